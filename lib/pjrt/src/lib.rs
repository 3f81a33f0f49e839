//! The PJRT plugin: the compiler and the runtime behind the C API that JAX, EXLA, GoMLX and ZML load.
//!
//! A client drives one device, and knows those of the other processes of its job. [`abi`] holds the API's data layouts and its table of functions, and the
//! other modules each implement the functions of one kind of object. The library needs no Python; when the Python
//! package attaches itself ([`python`]), programs can also call back into it and be interrupted.

#[macro_use]
mod abi;
mod buffer;
mod client;
mod cluster;
mod compile;
mod device;
mod error;
mod event;
mod executable;
mod execute;
mod inspect;
mod memory;
mod options;
mod placement;
mod profiler;
mod python;
mod saved;
mod strides;
mod waiter;

use std::ffi::c_void;
use std::sync::LazyLock;

use abi::table::Api;

/// The entry point that PJRT clients look up: it returns a `PJRT_Api`.
#[unsafe(no_mangle)]
pub extern "C" fn GetPjrtApi() -> *const c_void {
    static API: LazyLock<Api> = LazyLock::new(|| {
        Api::new(&[
            buffer::FUNCTIONS,
            client::FUNCTIONS,
            cluster::FUNCTIONS,
            compile::FUNCTIONS,
            device::FUNCTIONS,
            error::FUNCTIONS,
            event::FUNCTIONS,
            executable::FUNCTIONS,
            execute::FUNCTIONS,
            memory::FUNCTIONS,
        ])
    });
    std::ptr::from_ref::<Api>(&API).cast()
}

/// Whether the `metal` device can be opened. A client that fails to start takes JAX down with it, so the Python
/// package asks before it makes metalx the default.
#[unsafe(no_mangle)]
pub extern "C" fn metalx_has_metal() -> bool {
    metalx_runtime::devices::open("metal").is_ok()
}
