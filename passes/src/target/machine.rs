//! The figures of the `h100` profile, for the passes that do not take a [`Target`](super::Target) yet.

#![allow(dead_code)]

pub use super::metal::*;

pub const PRIVATE_BYTES: i64 = 2048;
pub const CORES: f64 = 96.0;
pub const CORE_THREADS: i64 = 1536;
pub const CORE_MEMORY: i64 = 128 * 1024;
pub const CORE_FLOPS: f64 = 200.0;
pub const CORE_BANDWIDTH: f64 = 40.0;
pub const BANDWIDTH: f64 = 2400.0;
pub const LAUNCH: f64 = 3000.0;
pub const INSTRUCTION: f64 = 1.5;
pub const PHASE: f64 = 50.0;
pub const SHUFFLE: f64 = 20.0;
pub const LOAD_FLOPS: f64 = 3.0;
pub const SMALL_GPU_FACTOR: f64 = 12.0;
pub const DISPATCH_BUDGET: f64 = 250e6;
