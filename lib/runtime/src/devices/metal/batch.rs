//! Command buffers, from their first dispatch to their completion.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use metalx_program::MAX_DIRECT_BUFFERS;
use objc2::rc::autoreleasepool;
use objc2::runtime::ProtocolObject;
use objc2_metal::{
    MTLBuffer, MTLCommandBuffer, MTLCommandBufferStatus, MTLCommandEncoder, MTLCommandQueue, MTLComputeCommandEncoder,
    MTLComputePipelineState, MTLResource, MTLResourceUsage, MTLSize,
};

use super::Object;
use super::buffer::SharedBuffer;
use crate::device::{Binding, Fence, Launch};
use crate::devices::watchdog;
use crate::{Error, Result};

/// A command buffer that is being encoded. It retains the pipelines and buffers that it is given.
pub struct OpenBatch {
    commands: Object<dyn MTLCommandBuffer>,
    encoder: Encoder,
}

/// Ends its encoding when dropped: Metal aborts if an encoder is released without that.
struct Encoder(Object<dyn MTLComputeCommandEncoder>);

pub struct Committed {
    commands: Object<dyn MTLCommandBuffer>,
    /// Tells the queue of a failure.
    has_failed: Arc<AtomicBool>,
}

// SAFETY: a command buffer and its encoder may be used by one thread at a time, which `&mut` and a mutex ensure.
unsafe impl Send for OpenBatch {}
// SAFETY: once it is committed, we only wait for a command buffer and read its outcome, which any thread may do.
unsafe impl Send for Committed {}
// SAFETY: as above.
unsafe impl Sync for Committed {}

fn buffer<'a>(binding: &Binding<'a>) -> &'a ProtocolObject<dyn MTLBuffer> {
    binding.memory.concrete::<SharedBuffer>().buffer()
}

fn along_x(width: u32) -> MTLSize {
    MTLSize { width: width as usize, height: 1, depth: 1 }
}

impl OpenBatch {
    pub fn new(queue: &ProtocolObject<dyn MTLCommandQueue>) -> Result<OpenBatch> {
        let commands = queue.commandBuffer().ok_or_else(|| Error::Device("Metal gave no command buffer".into()))?;
        let encoder = commands.computeCommandEncoder().ok_or_else(|| Error::Device("Metal gave no encoder".into()))?;
        Ok(OpenBatch { commands: commands.into(), encoder: Encoder(encoder.into()) })
    }

    pub fn encode(&mut self, launch: &Launch) {
        let encoder = &self.encoder.0;
        encoder.setComputePipelineState(launch.pipeline.handle::<Object<dyn MTLComputePipelineState>>());
        let words_slot = if launch.buffers.len() > MAX_DIRECT_BUFFERS {
            self.bind_table(launch);
            1
        } else {
            for (index, binding) in launch.buffers.iter().enumerate() {
                // SAFETY: the index is below 31, and a valid program's offsets lie within their buffers.
                unsafe { encoder.setBuffer_offset_atIndex(Some(buffer(binding)), binding.offset as usize, index) };
            }
            launch.buffers.len()
        };
        if !launch.words.is_empty() {
            self.bind_values(launch.words, words_slot);
        }
        if launch.kernel.threadgroup_bytes > 0 {
            // SAFETY: the length is a multiple of 16, and was checked against the device's limit.
            unsafe { encoder.setThreadgroupMemoryLength_atIndex(launch.kernel.threadgroup_bytes as usize, 0) };
        }
        encoder.dispatchThreadgroups_threadsPerThreadgroup(along_x(launch.groups), along_x(launch.kernel.threads));
    }

    /// Metal cannot see through an address, so it is told which buffers to keep resident and to order.
    fn bind_table(&self, launch: &Launch) {
        let addresses: Vec<u64> =
            launch.buffers.iter().map(|binding| buffer(binding).gpuAddress() + binding.offset).collect();
        self.bind_values(&addresses, 0);
        for (written, usage) in
            [(false, MTLResourceUsage::Read), (true, MTLResourceUsage::Read | MTLResourceUsage::Write)]
        {
            let used = launch.buffers.iter().zip(&launch.kernel.writes).filter(|(_, writes)| **writes == written);
            let mut resources: Vec<NonNull<ProtocolObject<dyn MTLResource>>> =
                used.map(|(binding, _)| NonNull::from(ProtocolObject::from_ref(buffer(binding)))).collect();
            let count = resources.len();
            if count > 0 {
                // SAFETY: the list has `count` live resources, which the pool keeps until this batch has finished.
                unsafe {
                    self.encoder.0.useResources_count_usage(NonNull::from(&mut resources[..]).cast(), count, usage)
                };
            }
        }
    }

    fn bind_values<T: Copy>(&self, values: &[T], index: usize) {
        // SAFETY: Metal copies the bytes at once. A valid program has at most 4 KB of them, and the index is below 31.
        unsafe { self.encoder.0.setBytes_length_atIndex(NonNull::from(values).cast(), size_of_val(values), index) };
    }

    pub fn commit(self, has_failed: Arc<AtomicBool>) -> Committed {
        drop(self.encoder);
        self.commands.commit();
        Committed { commands: self.commands, has_failed }
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        autoreleasepool(|_| self.0.endEncoding());
    }
}

/// A command buffer that is killed signals no event, but it does complete, with the status `Error`.
impl Fence for Committed {
    fn is_done(&self) -> bool {
        matches!(self.commands.status(), MTLCommandBufferStatus::Completed | MTLCommandBufferStatus::Error)
    }

    fn wait(&self) -> Result<()> {
        autoreleasepool(|_| {
            self.commands.waitUntilCompleted();
            if self.commands.status() == MTLCommandBufferStatus::Completed {
                return Ok(());
            }
            self.has_failed.store(true, Ordering::Relaxed);
            Err(Error::Device(match self.commands.error() {
                Some(error) => watchdog::explain(error.code(), &error.localizedDescription().to_string()),
                None => "a command buffer failed, and Metal gave no reason".into(),
            }))
        })
    }

    fn elapsed(&self) -> Option<Duration> {
        // Either time is zero if the GPU never got that far.
        let (start, end) = (self.commands.GPUStartTime(), self.commands.GPUEndTime());
        Duration::try_from_secs_f64(end - start).ok().filter(|_| start > 0.0)
    }
}
