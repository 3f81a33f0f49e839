//! Just enough of a reader of MSL for a device to find a program's kernels, and for the stand-ins to call them.

mod edits;
mod entry;
mod lexer;
#[cfg(any(target_os = "macos", test))]
mod libraries;
mod unit;
mod user_units;

pub use edits::Edits;
#[cfg(target_os = "linux")]
pub use entry::Slot;
pub use entry::{Entry, Parameter, Role};
pub use lexer::{Token, TokenKind};
#[cfg(target_os = "macos")]
pub use libraries::{Library, libraries};
pub use unit::{Function, Unit};
pub use user_units::{UserUnit, split_units};

/// The name by which diagnostics refer to a program's source.
pub const FILE_NAME: &str = "program.metal";

/// The headers of Metal 4's tensor ops. A source that includes them needs version 4.0 of the language.
pub const TENSOR_HEADERS: [&str; 2] = ["<metal_tensor>", "<MetalPerformancePrimitives/MetalPerformancePrimitives.h>"];

/// The stand-in headers that `cpu` and `cuda` share, in order, each with its name.
pub const COMMON_HEADERS: [(&str, &str); 5] = [
    header!("common/vectors.h"),
    header!("common/integer.h"),
    header!("common/math.h"),
    header!("common/simd.h"),
    header!("common/atomic.h"),
];

macro_rules! header {
    ($name:literal) => {
        ($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/include/", $name)))
    };
}
pub(crate) use header;

/// Joins headers into one text, in which diagnostics still name each.
pub fn join_headers<'a>(headers: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    headers.into_iter().map(|(name, text)| format!("#line 1 \"metal_stdlib/{name}\"\n{text}\n")).collect()
}

/// An error at a line of the source.
pub fn error_at(line: u32, message: impl std::fmt::Display) -> crate::Error {
    crate::Error::Compile(format!("{FILE_NAME}:{line}: error: {message}"))
}
