//! `metalx-unroll-reductions`: a reduction of a few values is a `map`, which can be fused into its consumers.
//!
//! ```mlir
//! %y = metalx.reduce tensor<1000xf32> over [3] (%i, %k) { yield %x[%i, %k] } ...
//! // becomes
//! %y = metalx.map tensor<1000xf32> (%i) { yield 0 + %x[%i, 0] + %x[%i, 1] + %x[%i, 2] }
//! ```

use metalx_dialect::{Builder, Op, Pass, Result};

use crate::analysis::{Reduction, main_block, tensor_ops_where};
use crate::rewrite::Verbatim;

pub const PASS: Pass =
    Pass { name: "metalx-unroll-reductions", summary: "Write out very short reductions as maps", run };

/// The most values that are written out: enough for the coordinates of a point in space, or the channels of a pixel.
const SHORT: i64 = 4;

fn run(module: Op) -> Result {
    for reduction in tensor_ops_where(main_block(module)?, |op| Reduction::of(op).is_some()).into_iter().map(Reduction)
    {
        let op = reduction.0;
        if reduction.length() <= SHORT && !reduction.is_lanewise() {
            let b = Builder::before(op);
            op.replace_with(&b.map_many(&op.result(0).shape(), |index| reduction.evaluate(&Verbatim(&b), index)));
        }
    }
    Ok(())
}
