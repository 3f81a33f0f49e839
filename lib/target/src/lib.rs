//! The GPU that a program is compiled for, as plain data.
//!
//! A [`Target`] holds the figures that the compiler's decisions depend on. It changes speed and never meaning: every
//! device runs what was compiled for any target. What Metal fixes for all GPUs is in [`metal`].
//!
//! ```
//! use metalx_target::Target;
//!
//! let binned: Target = "m1-max,cores=24".parse()?;
//! assert_eq!((binned.cores, binned.bandwidth), (24, 400.0));
//! # Ok::<(), metalx_target::InvalidTarget>(())
//! ```

#![forbid(unsafe_code)]

mod choice;
mod figures;
pub mod metal;
mod profiles;
pub mod record;
mod settings;
mod thresholds;

pub use figures::{MatrixInstruction, RatedTile, Target};
pub use settings::InvalidTarget;
