//! Handles to MLIR's objects.

/// Calls MLIR's C API or our glue.
macro_rules! ffi {
    ($call:expr) => {{
        // SAFETY: every handle comes from the context of the running pass, whose session frees nothing before the
        // pass returns. Each caller checks the kind of a handle, and any position, where MLIR would only assume it.
        unsafe { $call }
    }};
}
pub(crate) use ffi;

/// Declares a handle that compares and hashes by identity.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(pub(crate) $raw);

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.0.ptr == other.0.ptr
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.ptr.hash(state)
            }
        }
    };
}

/// Prints a handle as melior prints the same object.
macro_rules! display {
    ($name:ident as $melior:ty) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&ffi!(<$melior>::from_raw(self.0)), f)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

mod attribute;
mod block;
mod elements;
pub(crate) mod glue;
mod location;
mod op;
pub(crate) mod session;
mod target;
mod types;
mod value;

pub use attribute::Attr;
pub use block::Block;
pub use location::Location;
pub use op::Op;
pub use types::{Space, Type};
pub use value::{Value, types};

pub(crate) fn string_ref(text: &str) -> mlir_sys::MlirStringRef {
    melior::StringRef::new(text).to_raw()
}

/// A copy of bytes that the context owns. A reference to them could outlive the context.
pub(crate) fn context_bytes(text: mlir_sys::MlirStringRef) -> Vec<u8> {
    if text.length == 0 { Vec::new() } else { ffi!(std::slice::from_raw_parts(text.data.cast(), text.length)).to_vec() }
}

/// A copy of a name that the context owns; empty if it is not UTF-8.
pub(crate) fn context_name(name: mlir_sys::MlirIdentifier) -> String {
    String::from_utf8(context_bytes(ffi!(mlir_sys::mlirIdentifierStr(name)))).unwrap_or_default()
}
