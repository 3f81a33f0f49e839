//! The normalize stage: from any StableHLO to a small one.
//!
//! Afterwards the module holds one function, `main`, on static tensors, with no tuple, token or call. Its ops are those
//! that [`legality`] lists; on complex numbers the only arithmetic left is addition, subtraction and multiplication.
//! Every op keeps the source location of the one that it came from.

mod approx_top_k;
mod batch_norm;
mod chlo;
mod complex;
mod dsl;
mod fft;
mod host_calls;
mod inline;
mod interpreter;
mod lanewise;
mod legacy;
mod legality;
mod linalg;
mod one_device;
mod packed_dot;
mod packing;
mod random;
mod rewrite;
mod scalar_function;
mod shape_arithmetic;
mod signature;
mod simplify;
mod static_shapes;
mod top_k;
mod tuples;
mod verify;

pub use legality::{is_elementwise, type_problem};
pub use scalar_function::scalar_function;

use crate::{Level, Stage};

pub const STAGE: Stage = Stage {
    name: "metalx-normalize",
    summary: "Reduce StableHLO to the few ops that later stages know",
    takes: Level::Input..=Level::Input,
    // An expansion may use the ops that a later one expands.
    passes: &[
        verify::PASS,
        approx_top_k::PASS,
        interpreter::PASS,
        inline::PASS,
        one_device::PASS,
        host_calls::PASS,
        tuples::PASS,
        static_shapes::PASS,
        verify::PASS,
        legacy::PASS,
        packed_dot::PASS,
        batch_norm::PASS,
        chlo::PASS,
        random::PASS,
        fft::PASS,
        top_k::PASS,
        linalg::cholesky::PASS,
        linalg::triangular_solve::PASS,
        linalg::qr::PASS,
        linalg::eigh::PASS,
        complex::PASS,
        simplify::PASS,
        lanewise::PASS,
        legality::PASS,
    ],
};

/// Whether a pass of this stage expands custom calls to `target`.
fn expands(target: &str) -> bool {
    [approx_top_k::TARGET, linalg::eigh::TARGET, top_k::TARGET].contains(&target)
        || chlo::TARGETS.contains(&target)
        || linalg::qr::TARGETS.contains(&target)
}
