//! The GPU that a module is compiled for.

mod attribute;
pub mod metal;
pub mod tiles;

pub use attribute::{has_target, of, set_target};
pub use metalx_target::{MatrixInstruction, Target};
