//! Runs compiled metalx programs. It has no MLIR in it, so an application can ship it alone.
//!
//! ```no_run
//! use metalx_runtime::Runtime;
//! use metalx_runtime::program::Program;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let runtime = Runtime::open_default()?;
//! let executable = runtime.load(Program::load("square.mtlx")?)?;
//! let input = runtime.upload(executable.program().arguments[0].ty.clone(), &3f32.to_le_bytes())?;
//! let output = executable.run(vec![input])?;
//! assert_eq!(output.results[0].to_vec()?, 9f32.to_le_bytes());
//! # Ok(())
//! # }
//! ```
//!
//! A [`Runtime`] has one queue, which any number of threads may feed. A run returns once its last kernel is queued,
//! and its results become ready later. A [`device::Device`] only allocates, compiles, dispatches and submits;
//! pooling, batching, control flow and errors are the same code on every device.

mod buffer;
mod builtin;
mod cache;
pub mod device;
pub mod devices;
mod error;
mod executable;
mod executor;
mod fork;
mod hooks;
mod msl;
mod packing;
mod pool;
pub mod probes;
mod queue;
mod runtime;
mod scratch;

pub use buffer::{Buffer, Event};
pub use device::DeviceInfo;
pub use error::{Error, Result};
pub use executable::{Executable, HostHandler, KernelTime, Output, RunOptions, Stats};
pub use hooks::{CallHook, Hooks, Transfer};
pub use metalx_program as program;
pub use pool::MemoryStats;
pub use runtime::Runtime;
