//! The GPU that a program is compiled for.

pub mod machine;
pub mod tiles;
