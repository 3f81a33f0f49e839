//! The `metal` device.
//!
//! Buffers are shared and hazard-tracked, and each command buffer has one serial encoder, so Metal itself keeps
//! dispatches in order. Every entry point opens an autorelease pool, because Rust threads have none.

mod batch;
mod buffer;
mod compile;
mod object;
mod queue;
mod residency;

use std::sync::Arc;
use std::time::{Duration, Instant};

use metalx_program::Kernel;
use objc2::rc::autoreleasepool;
use objc2::runtime::NSObjectProtocol;
use objc2::{available, sel};
use objc2_metal::{MTLCopyAllDevices, MTLCreateSystemDefaultDevice, MTLDevice};
use parking_lot::Mutex;

use self::buffer::SharedBuffer;
use self::object::Object;
use self::queue::CommandQueue;
use self::residency::Residency;
use super::watchdog;
use crate::device::{Device, DeviceInfo, Fence, Launch, Memory, Pipeline};
use crate::{Error, Result};

// `MTLCreateSystemDefaultDevice` finds nothing unless CoreGraphics is linked.
#[link(name = "CoreGraphics", kind = "framework")]
unsafe extern "C" {}

/// The device.
pub struct Metal {
    info: DeviceInfo,
    device: Object<dyn MTLDevice>,
    residency: Option<Arc<Residency>>,
    queue: Mutex<CommandQueue>,
}

impl Metal {
    /// Opens the system's GPU. It asks for no GPU family, because a virtual machine's understates what it can do.
    pub fn open() -> Result<Metal> {
        let unavailable = |reason: &str| Error::Unavailable(format!("the metal device needs {reason}"));
        if !available!(macos = 14.0) {
            return Err(unavailable("macOS 14 or later"));
        }
        if let Some((name, value)) = watchdog::relaxation(std::env::var_os) {
            // SAFETY: macOS's `setenv` and `getenv` share a lock, so other threads may read variables meanwhile.
            unsafe { std::env::set_var(name, value) };
        }
        autoreleasepool(|_| {
            // Either can come back empty in a session without a display.
            let device = MTLCreateSystemDefaultDevice().or_else(|| MTLCopyAllDevices().firstObject());
            let device = device.ok_or_else(|| unavailable("a GPU, and this session sees none"))?;
            // Without this, the system's compiler takes few of our libraries and pipelines at a time.
            if device.respondsToSelector(sel!(setShouldMaximizeConcurrentCompilation:)) {
                device.setShouldMaximizeConcurrentCompilation(true);
            }
            let residency = Residency::new(&device).map(Arc::new);
            let queue = CommandQueue::new(&device, residency.clone());
            let queue = queue.map_err(|_| unavailable("a command queue, and Metal gave none"))?;
            let info = DeviceInfo {
                kind: "metal",
                name: device.name().to_string(),
                compiler: "Metal Shading Language 3.1".into(),
                // Near the recommended size the system pages, which stalls the GPU until its watchdog fires.
                memory_bytes: device.recommendedMaxWorkingSetSize() / 10 * 9,
                max_buffer_bytes: device.maxBufferLength() as u64,
            };
            Ok(Metal { info, device: device.into(), residency, queue: Mutex::new(queue) })
        })
    }
}

impl Device for Metal {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: u64) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(autoreleasepool(|_| SharedBuffer::new(&self.device, bytes, self.residency.clone()))?))
    }

    fn compile(&self, source: &str, kernels: &[Kernel]) -> Result<Vec<Pipeline>> {
        compile::compile(&self.device, source, kernels)
    }

    fn dispatch(&self, launch: &Launch) -> Result<()> {
        autoreleasepool(|_| self.queue.lock().dispatch(launch))
    }

    fn submit(&self) -> Result<Arc<dyn Fence>> {
        Ok(autoreleasepool(|_| self.queue.lock().commit())?)
    }

    fn time(&self, launch: &Launch) -> Result<Duration> {
        let start = Instant::now();
        self.dispatch(launch)?;
        let batch = self.submit()?;
        batch.wait()?;
        Ok(batch.elapsed().unwrap_or_else(|| start.elapsed()))
    }
}
