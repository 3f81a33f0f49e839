//! `metalx-size-indices`: a kernel is `wide`, and computes indices in 64 bits, only if one of them needs that.
//!
//! ```mlir
//! metalx.kernel @k threads 256 (%x: memref<5000000000xi8, "device">) { ... metalx.load %x[%group * 256 + %t] ... }
//! // becomes
//! metalx.kernel @k threads 256 wide (%x: memref<5000000000xi8, "device">) { ... }
//! ```

use metalx_dialect::{Op, Pass, Result};

use crate::analysis::accesses::needs_wide_indices;
use crate::analysis::kernels;

pub const PASS: Pass =
    Pass { name: "metalx-size-indices", summary: "Choose 32 or 64 bits for a kernel's indices", run };

fn run(module: Op) -> Result {
    for kernel in kernels(module) {
        if kernel.walk().into_iter().any(needs_wide_indices) {
            kernel.set_wide(true);
        }
    }
    Ok(())
}
