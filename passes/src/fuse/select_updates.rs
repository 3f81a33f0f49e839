//! `metalx-select-updates`: a scatter into a large constant tensor, in which each element can be reached by one known
//! point only, is a map. It can then be computed where it is read.
//!
//! That is the gradient of picking one element of each row, as a cross-entropy picks its label's:
//!
//! ```mlir
//! %g = metalx.scatter %zeros : tensor<4096x32000xf32> over [4096] (%i) { yield true, %i, %label[%i], %d[%i] } ...
//! // becomes
//! %g = metalx.map tensor<4096x32000xf32> (%i, %j) { yield %j == %label[%i] ? 0 + %d[%i] : 0 }
//! ```

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{Map, Scatter};
use metalx_dialect::{Builder, Op, Pass, Result, Value};

use super::cone::is_needed_whole;
use super::fuse_producers;
use crate::analysis::{Body, main_block, tensor_ops};
use crate::rewrite::{Inliner, Verbatim};
use crate::target::{self, Target};

pub const PASS: Pass =
    Pass { name: "metalx-select-updates", summary: "Write scatters of one update a row as maps", run };

/// The most instructions of an update. Every element of its row will repeat them.
const MAX_FLOPS: f64 = 32.0;

fn run(module: Op) -> Result {
    let (target, mut has_changed) = (target::of(module)?, false);
    for scatter in tensor_ops(main_block(module)?).into_iter().filter_map(Scatter::cast) {
        if is_worthwhile(&target, scatter)
            && let Some(axes) = axes_of_points(scatter)
        {
            scatter.replace_with(&as_map(scatter, &axes));
            has_changed = true;
        }
    }
    if has_changed { (fuse_producers::PASS.run)(module) } else { Ok(()) }
}

/// Whether the results are large, and as a map would cost less to compute again than to store.
fn is_worthwhile(target: &Target, scatter: Scatter) -> bool {
    let is_constant = |tensor: Value| Map::defining(tensor).is_some_and(|map| Body::of(*map).reads.is_empty());
    scatter.result(0).ty().bytes() > target.block_bytes() / 2
        && scatter.targets().into_iter().all(is_constant)
        && !is_needed_whole(*scatter)
        && Body::of(*scatter).flops <= MAX_FLOPS
}

/// For each axis of the domain, the axis of the targets that has the same index; `None` for one of size 1.
fn axes_of_points(scatter: Scatter) -> Option<Vec<Option<usize>>> {
    let (body, shape) = (scatter.body(), scatter.result(0).shape());
    let place: Vec<Expr> = body.yielded()[1..=shape.len()].iter().map(|&i| Expr::of(i)).collect();
    let axis = |(index, size): (Value, i64)| match size {
        1 => Some(None),
        _ => (0..shape.len()).find(|&axis| place[axis] == Expr::of(index) && shape[axis] == size).map(Some),
    };
    body.arguments().into_iter().zip(scatter.over()).map(axis).collect()
}

fn as_map(scatter: Scatter, axes: &[Option<usize>]) -> Vec<Value> {
    let b = &Builder::before(*scatter);
    b.map_many(&scatter.result(0).shape(), |index| {
        let point: Vec<Expr> = axes.iter().map(|axis| axis.map_or(0.into(), |axis| index[axis].clone())).collect();
        let yielded = Verbatim(b).body(scatter.body(), &point);
        let (place, update) = yielded[1..].split_at(index.len());
        let distances: Vec<(Expr, i64)> = place.iter().zip(index).map(|(&at, i)| (Expr::of(at) - i, 1)).collect();
        let old: Vec<Value> = scatter.targets().into_iter().map(|tensor| b.read(tensor, index)).collect();
        let new = Verbatim(b).combine(scatter.combiner(), &old, update);
        b.select_all(b.and(yielded[0], b.within(&distances)), &new, &old)
    })
}
