//! What the runtime asks of a device.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use metalx_program::Kernel;

use crate::Result;

/// The lanes in a SIMD group, on every device.
pub const SIMD_WIDTH: u32 = 32;

/// Something that runs MSL kernels, in the order in which it is given them.
///
/// The runtime never calls [`Device::dispatch`], [`Device::submit`] or [`Device::time`] from two threads at once.
/// After an error from either of the first two it gives the device up. After one from a [`Fence`] it goes on.
pub trait Device: Send + Sync {
    /// Its name and limits.
    fn info(&self) -> &DeviceInfo;

    /// Makes an uninitialised buffer. `bytes` is a positive multiple of [`metalx_program::ALIGNMENT`].
    fn allocate(&self, bytes: u64) -> Result<Arc<dyn Memory>>;

    /// Compiles `source`, and returns a pipeline for each of `kernels`.
    fn compile(&self, source: &str, kernels: &[Kernel]) -> Result<Vec<Pipeline>>;

    /// Adds a kernel to the open batch. It need not start before [`Device::submit`].
    fn dispatch(&self, launch: &Launch) -> Result<()>;

    /// Closes the open batch, which is not empty, and starts it.
    fn submit(&self) -> Result<Arc<dyn Fence>>;

    /// Runs one kernel on an idle device, waits for it, and returns the time that it took.
    fn time(&self, launch: &Launch) -> Result<Duration> {
        let start = Instant::now();
        self.dispatch(launch)?;
        self.submit()?.wait()?;
        Ok(start.elapsed())
    }

    /// How many times slower than the compiler's estimates a program is assumed to be, until it has been measured.
    fn expected_slowdown(&self) -> f64 {
        1.0
    }

    /// Says that queued work is the last to need what `memory` now holds. A checking device poisons it.
    fn discard(&self, _memory: &Arc<dyn Memory>) {}
}

/// A device's name and limits.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceInfo {
    /// `metal`, `cuda` or `cpu`.
    pub kind: &'static str,
    /// The hardware's own name.
    pub name: String,
    /// What compiles its kernels.
    pub compiler: String,
    /// The most memory that the runtime may hold.
    pub memory_bytes: u64,
    /// The size of the largest buffer.
    pub max_buffer_bytes: u64,
}

/// A buffer on a device. Copies happen at once: the runtime first waits for queued work that could conflict.
pub trait Memory: Any + Send + Sync {
    /// Copies from the host.
    fn write(&self, offset: u64, data: &[u8]) -> Result<()>;
    /// Copies to the host.
    fn read(&self, offset: u64, data: &mut [u8]) -> Result<()>;
    /// Where the host sees the buffer, if it shares the device's memory.
    fn host_address(&self) -> Option<NonNull<u8>> {
        None
    }
}

/// The end of a batch.
pub trait Fence: Send + Sync {
    /// Whether [`Fence::wait`] would return at once.
    fn is_done(&self) -> bool;
    /// Blocks until the batch has ended, and says whether it succeeded.
    fn wait(&self) -> Result<()>;
    /// The time that the device spent on a batch that has ended, if it knows.
    fn elapsed(&self) -> Option<Duration> {
        None
    }
}

/// A compiled kernel.
pub struct Pipeline {
    /// The most threads that one of its threadgroups can have.
    pub max_threads: u32,
    /// The device's own object.
    pub handle: Arc<dyn Any + Send + Sync>,
}

/// A range of a buffer, as a kernel's argument.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    /// The buffer.
    pub memory: &'a Arc<dyn Memory>,
    /// Where the range starts.
    pub offset: u64,
    /// Its length, without padding.
    pub bytes: u64,
}

/// One launch of a kernel.
pub struct Launch<'a> {
    /// Its threads, threadgroup memory and written buffers.
    pub kernel: &'a Kernel,
    /// Its code.
    pub pipeline: &'a Pipeline,
    /// The number of threadgroups.
    pub groups: u32,
    /// Its buffers.
    pub buffers: &'a [Binding<'a>],
    /// Its words.
    pub words: &'a [u32],
}

impl Pipeline {
    /// The object that the device put in [`Pipeline::handle`].
    pub(crate) fn handle<T: Any>(&self) -> &T {
        self.handle.downcast_ref().expect("a pipeline runs on the device that compiled it")
    }
}

impl dyn Memory {
    /// The object that the device allocated.
    pub(crate) fn concrete<T: Any>(&self) -> &T {
        (self as &dyn Any).downcast_ref().expect("a buffer is used on the device that allocated it")
    }
}

/// Panics unless `length` bytes at `offset` lie within a buffer of `size` bytes.
pub(crate) fn assert_within(offset: u64, length: usize, size: u64) {
    assert!(offset <= size && length as u64 <= size - offset, "a copy lies outside its buffer");
}
