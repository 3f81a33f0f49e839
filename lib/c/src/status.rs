//! How failures cross into C.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use metalx_runtime::Error;
use metalx_runtime::program::FileError;

/// The outcome of a call. `metalx_last_error` describes any other than OK.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MetalxStatus {
    /// It succeeded.
    Ok = 0,
    /// An argument is null, or has the wrong count, type or size.
    InvalidArgument = 1,
    /// The compiled program is truncated, damaged, invalid, or from a newer release.
    InvalidProgram = 2,
    /// The device is not present.
    Unavailable = 3,
    /// The device cannot compile the program's kernels.
    CompileFailed = 4,
    /// The device has no room. Freeing buffers may help.
    OutOfMemory = 5,
    /// Queued work failed. Buffers that did not depend on it are intact, and the call can be tried again.
    DeviceFailed = 6,
    /// The program calls its host, which this API does not offer.
    HostCallFailed = 7,
    /// A bug in metalx.
    Internal = 8,
}

pub struct Failure(MetalxStatus, String);

impl Failure {
    pub fn argument(message: impl Into<String>) -> Failure {
        Failure(MetalxStatus::InvalidArgument, message.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let status = match error {
            Error::Unavailable(_) => MetalxStatus::Unavailable,
            Error::InvalidProgram(_) => MetalxStatus::InvalidProgram,
            Error::Compile(_) => MetalxStatus::CompileFailed,
            Error::InvalidArgument(_) => MetalxStatus::InvalidArgument,
            Error::OutOfMemory(_) => MetalxStatus::OutOfMemory,
            Error::Device(_) => MetalxStatus::DeviceFailed,
            Error::HostCall { .. } => MetalxStatus::HostCallFailed,
            Error::Interrupted => MetalxStatus::Internal,
        };
        Failure(status, error.to_string())
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Failure {
        let unreadable = matches!(error, FileError::Io { .. });
        Failure(
            if unreadable { MetalxStatus::InvalidArgument } else { MetalxStatus::InvalidProgram },
            error.to_string(),
        )
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of a C function, and lets no panic out of it.
pub fn guard(body: impl FnOnce() -> Result<(), Failure>) -> MetalxStatus {
    let panicked =
        |_| Err(Failure(MetalxStatus::Internal, "internal error in metalx, which is a bug to report".into()));
    let Err(Failure(status, message)) = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked) else {
        return MetalxStatus::Ok;
    };
    LAST_ERROR.set(CString::new(message.replace('\0', "\\0")).unwrap_or_default());
    status
}

/// The message of the last failure on this thread, in UTF-8. It is valid until the next failure on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn metalx_last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.as_ptr())
}
