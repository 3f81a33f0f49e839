//! The devices, and the choice among them.

pub mod cpu;
#[cfg(target_os = "linux")]
pub mod cuda;
#[cfg(target_os = "macos")]
pub mod metal;
#[cfg(any(target_os = "macos", test))]
mod watchdog;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crate::device::Device;
use crate::fork::Process;
use crate::{Error, Result};

/// The names of the devices, best first.
pub const NAMES: [&str; 3] = ["metal", "cuda", "cpu"];

/// Opens one of [`NAMES`].
pub fn open(name: &str) -> Result<Arc<dyn Device>> {
    // Neither GPU's driver works in the child of a process that has used it.
    static FIRST_GPU_USER: OnceLock<Process> = OnceLock::new();
    let gpu = if cfg!(target_os = "macos") { "metal" } else { "cuda" };
    if name == gpu {
        FIRST_GPU_USER.get_or_init(Process::current).require()?;
    }
    match name {
        #[cfg(target_os = "macos")]
        "metal" => Ok(Arc::new(metal::Metal::open()?)),
        #[cfg(not(target_os = "macos"))]
        "metal" => Err(Error::Unavailable("the metal device needs macOS".into())),
        #[cfg(target_os = "linux")]
        "cuda" => Ok(Arc::new(cuda::Cuda::open()?)),
        #[cfg(not(target_os = "linux"))]
        "cuda" => Err(Error::Unavailable("the cuda device needs Linux".into())),
        "cpu" => Ok(Arc::new(cpu::Cpu::open(cpu::Mode::from_environment()?)?)),
        _ => Err(Error::Unavailable(format!("there is no device `{name}`; the devices are {}", NAMES.join(", ")))),
    }
}

/// Opens the device that `METALX_DEVICE` names, or else the first of [`NAMES`] that is present.
pub fn open_default() -> Result<Arc<dyn Device>> {
    if let Some(name) = std::env::var_os("METALX_DEVICE").filter(|name| !name.is_empty()) {
        return open(&name.to_string_lossy());
    }
    let mut reasons = String::new();
    for name in NAMES {
        match open(name) {
            Ok(device) => return Ok(device),
            Err(error) => reasons += &format!("\n  {name}: {error}"),
        }
    }
    Err(Error::Unavailable(format!("no device can be opened:{reasons}")))
}

/// The number of threads that are worth starting for compilations.
fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Compiles each of `jobs`, on up to a thread a core, and returns the results in order.
fn in_parallel<J: Sync, T: Send>(jobs: &[J], compile: impl Fn(&J) -> Result<T> + Sync) -> Result<Vec<T>> {
    /// A compiler expects the stack of a main thread.
    const STACK_BYTES: usize = 16 << 20;
    if jobs.len() <= 1 {
        return jobs.iter().map(compile).collect();
    }
    let next = AtomicUsize::new(0);
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        taken.map_while(|index| Some((index, compile(jobs.get(index)?)))).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for _ in 0..cores().min(jobs.len()) {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            threads.push(thread.map_err(|cause| Error::Compile(format!("cannot start a thread: {cause}")))?);
        }
        let mut outcomes = Vec::new();
        for thread in threads {
            outcomes.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outcomes.sort_by_key(|(index, _)| *index);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    })
}

/// Why a library did not load. The loader's own words are the error's source.
fn describe(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or(error.to_string(), ToString::to_string)
}
