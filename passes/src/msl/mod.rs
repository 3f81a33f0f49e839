//! The msl stage: the text of the kernels, and the module as a program for the runtime.

mod control;
mod custom;
mod emit;
mod export;
mod indices;
mod kernel;
mod library;
mod matrix;
mod memory;
mod printer;
mod scalars;
mod tensor_ops;
mod types;

pub use export::export;

use crate::{Level, Stage};

pub const STAGE: Stage = Stage {
    name: "metalx-msl",
    summary: "Attach the MSL source",
    takes: Level::Kernels..=Level::Kernels,
    passes: &[emit::PASS],
};
