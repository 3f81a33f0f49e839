//! A compiled program as plain data: MSL source, the memory that it needs, and the steps that the host takes.

#![forbid(unsafe_code)]

mod file;
mod packing;
mod program;
mod tensor;
mod validate;

pub use file::{FORMAT_VERSION, FileError, MAGIC, write_atomically};
pub use program::*;
pub use tensor::*;
pub use validate::{InvalidProgram, MAX_NESTING, MAX_THREADS, MAX_WORDS};
