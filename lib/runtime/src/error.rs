//! What can go wrong.

use metalx_program::InvalidProgram;

/// The result of a call to the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Only [`Error::Device`] can outlast the call that met it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The device does not exist here, cannot be opened, or belongs to the process that this one was forked from.
    #[error("{0}")]
    Unavailable(String),
    /// The program breaks a rule of its format.
    #[error(transparent)]
    InvalidProgram(#[from] InvalidProgram),
    /// The device cannot compile or cannot launch a kernel.
    #[error("the kernels do not compile: {0}")]
    Compile(String),
    /// The caller passed the wrong number, type or size of something.
    #[error("{0}")]
    InvalidArgument(String),
    /// The device has no room.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// Queued work failed, and what depended on it has no value. Other buffers are intact, and the runtime goes on
    /// unless the device refuses further work.
    #[error("the device failed: {0}")]
    Device(String),
    /// A call to the host failed, or had no handler.
    #[error("{location}: {target}: {message}")]
    HostCall {
        /// The function that the program called.
        target: String,
        /// The source location of the call.
        location: String,
        /// What went wrong.
        message: String,
    },
    /// The interrupt hook asked the run to stop.
    #[error("interrupted")]
    Interrupted,
}
