//! The native library of the Python package: the PJRT plugin and the `metalx` command in one file, so that a wheel
//! holds one copy of the compiler.

use std::ffi::{CStr, OsStr, c_char};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

// Linking the plugin exports its C functions from this library too.
use metalx_pjrt as _;

/// Runs the `metalx` command, and returns whether it succeeded.
///
/// # Safety
/// `arguments` points to `count` C strings, of which the first is the program's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn metalx_command(arguments: *const *const c_char, count: usize) -> bool {
    // SAFETY: the caller's promise.
    let arguments = unsafe { std::slice::from_raw_parts(arguments, count).iter().map(|&text| CStr::from_ptr(text)) };
    let arguments: Vec<_> = arguments.map(|argument| OsStr::from_bytes(argument.to_bytes()).to_owned()).collect();
    let succeeded = std::panic::catch_unwind(|| metalx_cli::main(arguments) == ExitCode::SUCCESS).unwrap_or(false);
    // No Rust `main` is going to return and do this.
    std::io::stdout().flush().is_ok() && succeeded
}
