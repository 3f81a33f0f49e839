//! The profiler extension: `jax.profiler.trace` records the time of each kernel.
//!
//! While it records, each dispatch runs alone and is waited for, because that is how a device can time one. While it
//! does not, a run pays one atomic load.

mod xplane;

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use metalx_program::Program;
use metalx_runtime::{Buffer, CallHook, Executable, Hooks, Output, RunOptions};
use parking_lot::Mutex;

use crate::executable::Facts;

/// The most dispatches that a profile keeps. Viewers show about a million events, and a long loop would fill the memory.
const MAX_DISPATCHES: usize = 1 << 21;

static IS_RECORDING: AtomicBool = AtomicBool::new(false);
static RECORDING: Mutex<Recording> = Mutex::new(Recording { runs: Vec::new(), dispatches: 0, dropped: 0 });

#[derive(Default)]
struct Recording {
    runs: Vec<Run>,
    dispatches: usize,
    /// The dispatches that came after [`MAX_DISPATCHES`].
    dropped: usize,
}

/// One run of a program, which has at least one dispatch.
struct Run {
    program: Arc<Program>,
    device: usize,
    dispatches: Vec<Dispatch>,
}

struct Dispatch {
    kernel: usize,
    start: SystemTime,
    time: Duration,
}

/// Runs `executable` on the device with the id `device`, and records its kernels if a profile is being taken.
pub fn run(
    executable: &Executable,
    facts: &Facts,
    device: usize,
    arguments: Vec<Buffer>,
    options: RunOptions,
    on_call: Option<&mut CallHook>,
) -> metalx_runtime::Result<Output> {
    let mut hooks = Hooks::default();
    hooks.on_call = on_call.map(|hook| hook as _);
    if !IS_RECORDING.load(Ordering::Relaxed) {
        return executable.run_hooked(arguments, options, hooks);
    }
    let room = MAX_DISPATCHES.saturating_sub(RECORDING.lock().dispatches);
    let (mut dispatches, mut dropped) = (Vec::new(), 0);
    let mut last_end = SystemTime::now();
    let mut record = |kernel: usize, time: Duration| {
        // The device says only how long it took. Events of one timeline must not overlap, whatever the two clocks say.
        let start = (SystemTime::now() - time).max(last_end);
        last_end = start + time;
        if dispatches.len() < room { dispatches.push(Dispatch { kernel, start, time }) } else { dropped += 1 }
    };
    hooks.on_dispatch = Some(&mut record);
    let outcome = executable.run_hooked(arguments, options, hooks);
    let mut recording = RECORDING.lock();
    recording.dropped += dropped;
    recording.dispatches += dispatches.len();
    if !dispatches.is_empty() && IS_RECORDING.load(Ordering::Relaxed) {
        recording.runs.push(Run { program: facts.program.clone(), device, dispatches });
    }
    outcome
}

/// `PLUGIN_Profiler`: what one session recorded, as a serialized `XSpace`.
#[derive(Default)]
struct Session(Vec<u8>);

/// The arguments of `destroy`, `start` and `stop`, and the start of those of `collect_data`.
#[repr(C)]
struct About<Rest = ()> {
    struct_size: usize,
    session: *mut Session,
    rest: Rest,
}

#[repr(C)]
struct Create {
    struct_size: usize,
    options: [usize; 2],
    session: *mut Session,
}

#[repr(C)]
struct Data {
    start: *const u8,
    length: usize,
}

/// A `PLUGIN_Profiler_Error*`. Nothing here can fail, so it is always null.
type NoError = Option<&'static c_void>;

extern "C" fn create(arguments: &mut Create) -> NoError {
    arguments.session = Box::into_raw(Box::default());
    None
}

unsafe extern "C" fn destroy(arguments: &mut About) -> NoError {
    // SAFETY: the session came from `create`, and is not used again.
    drop(unsafe { Box::from_raw(arguments.session) });
    None
}

extern "C" fn start(_: &mut About) -> NoError {
    *RECORDING.lock() = Recording::default();
    IS_RECORDING.store(true, Ordering::Relaxed);
    None
}

unsafe extern "C" fn stop(arguments: &mut About) -> NoError {
    if IS_RECORDING.swap(false, Ordering::Relaxed) {
        let recording = std::mem::take(&mut *RECORDING.lock());
        // SAFETY: the session came from `create`, and its client uses it from one thread at a time.
        unsafe { (*arguments.session).0 = xplane::serialize(&recording) };
    }
    None
}

/// Lends the data, as XLA's own plugins do and its client expects, although the header speaks of two calls and a copy.
unsafe extern "C" fn collect_data(arguments: &mut About<Data>) -> NoError {
    // SAFETY: as in `stop`.
    let Session(bytes) = unsafe { &*arguments.session };
    arguments.rest = Data { start: bytes.as_ptr(), length: bytes.len() };
    None
}

extern "C" fn about_an_error(_: *mut c_void) -> NoError {
    None
}

/// `PLUGIN_Profiler_Api`. The functions for profiling without end are left out.
#[repr(C)]
struct Api {
    struct_size: usize,
    private: usize,
    error_functions: [extern "C" fn(*mut c_void) -> NoError; 3],
    create: extern "C" fn(&mut Create) -> NoError,
    destroy: unsafe extern "C" fn(&mut About) -> NoError,
    start: extern "C" fn(&mut About) -> NoError,
    stop: unsafe extern "C" fn(&mut About) -> NoError,
    collect_data: unsafe extern "C" fn(&mut About<Data>) -> NoError,
    continuous_functions: [usize; 3],
}

/// `PJRT_Profiler_Extension`.
#[repr(C)]
pub struct Extension {
    struct_size: usize,
    kind: c_int,
    next: usize,
    api: &'static Api,
    trace_context: i64,
}

const PROFILER_EXTENSION: c_int = 1;

pub static EXTENSION: Extension = Extension {
    struct_size: size_of::<Extension>(),
    kind: PROFILER_EXTENSION,
    next: 0,
    api: &Api {
        struct_size: size_of::<Api>(),
        private: 0,
        error_functions: [about_an_error; 3],
        create,
        destroy,
        start,
        stop,
        collect_data,
        continuous_functions: [0; 3],
    },
    trace_context: 0,
};
