//! Buffers that the host and the GPU share.

use std::ptr::NonNull;
use std::sync::Arc;

use objc2::runtime::ProtocolObject;
use objc2_metal::{MTLBuffer, MTLDevice, MTLResourceOptions};

use super::Object;
use super::residency::Residency;
use crate::device::{Memory, assert_within};
use crate::{Error, Result};

pub struct SharedBuffer {
    buffer: Object<dyn MTLBuffer>,
    contents: *mut u8,
    bytes: u64,
    residency: Option<Arc<Residency>>,
}

// SAFETY: a buffer may be retained, bound and released on any thread. It is not marked so because of its contents,
// and the runtime orders the host's copies with the kernels that use those.
unsafe impl Send for SharedBuffer {}
// SAFETY: as above.
unsafe impl Sync for SharedBuffer {}

impl SharedBuffer {
    /// `bytes` is not zero, and not over the device's limit: Metal's validation aborts on either.
    pub fn new(
        device: &ProtocolObject<dyn MTLDevice>,
        bytes: u64,
        residency: Option<Arc<Residency>>,
    ) -> Result<SharedBuffer> {
        let options = MTLResourceOptions::StorageModeShared | MTLResourceOptions::HazardTrackingModeTracked;
        let buffer = device.newBufferWithLength_options(bytes as usize, options);
        let buffer = buffer.ok_or_else(|| Error::OutOfMemory("Metal refused".into()))?;
        if let Some(residency) = &residency {
            residency.add(&buffer);
        }
        Ok(SharedBuffer { contents: buffer.contents().as_ptr().cast(), buffer: buffer.into(), bytes, residency })
    }

    pub fn buffer(&self) -> &ProtocolObject<dyn MTLBuffer> {
        &self.buffer
    }

    fn range(&self, offset: u64, length: usize) -> *mut u8 {
        assert_within(offset, length, self.bytes);
        self.contents.wrapping_add(offset as usize)
    }
}

impl Drop for SharedBuffer {
    fn drop(&mut self) {
        if let Some(residency) = &self.residency {
            residency.remove(&self.buffer);
        }
    }
}

impl Memory for SharedBuffer {
    fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        // SAFETY: the range lies within the contents, which live as long as the buffer and have no references.
        unsafe { self.range(offset, data.len()).copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        Ok(())
    }

    fn read(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        // SAFETY: the range lies within the contents, which live as long as the buffer and have no references.
        unsafe { self.range(offset, data.len()).copy_to_nonoverlapping(data.as_mut_ptr(), data.len()) };
        Ok(())
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.contents)
    }
}
