//! Buffers in this process's memory.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use metalx_program::ALIGNMENT;
use parking_lot::{Mutex, MutexGuard};

use super::Mode;
use crate::device::{Memory, assert_within};
use crate::{Error, Result};

/// What uninitialised memory holds, outside the plain mode: a NaN in every float type, and an absurd index.
const POISON: u8 = 0xff;

pub struct HostMemory {
    allocation: NonNull<u8>,
    layout: Layout,
    bytes: u64,
    mode: Mode,
    /// How often the runtime has discarded its contents, counting its allocation.
    generation: AtomicU64,
    /// The generation that its contents belong to. It lags while earlier kernels are still queued.
    contents: AtomicU64,
    /// In the checked mode, whether each byte has been written in that generation.
    written: Mutex<Vec<bool>>,
}

// SAFETY: it owns its allocation, and the runtime orders the host's copies with the kernels that use it.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub fn new(bytes: u64, mode: Mode) -> Result<HostMemory> {
        let refused = || Error::OutOfMemory("the system refused".into());
        // Aligning by hand lets the allocator hand out untouched zero pages.
        let layout = Layout::array::<u8>((bytes + ALIGNMENT) as usize).map_err(|_| refused())?;
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or_else(refused)?;
        let written = Mutex::new(if mode == Mode::Checked { vec![false; bytes as usize] } else { Vec::new() });
        Ok(HostMemory { allocation, layout, bytes, mode, generation: 1.into(), contents: 0.into(), written })
    }

    pub fn address(&self) -> u64 {
        (self.allocation.as_ptr().expose_provenance() as u64).next_multiple_of(ALIGNMENT)
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    pub fn discard(&self) {
        self.generation.fetch_add(1, Ordering::Relaxed);
    }

    /// Prepares for a use that was queued in `generation`.
    pub fn enter(&self, generation: u64) {
        if self.mode != Mode::Plain && self.contents.fetch_max(generation, Ordering::Relaxed) < generation {
            self.forget(self.bytes);
        }
    }

    /// Makes its first bytes uninitialised. Nothing else may be using them.
    pub fn forget(&self, bytes: u64) {
        // SAFETY: the range lies within the allocation, to which no reference exists.
        unsafe { self.range(0, bytes as usize).write_bytes(POISON, bytes as usize) };
        self.mark_written(0, bytes as usize, false);
    }

    pub fn written(&self) -> MutexGuard<'_, Vec<bool>> {
        self.written.lock()
    }

    pub fn copy_out(&self, offset: u64, data: &mut [u8]) {
        // SAFETY: the range lies within the allocation, to which no reference exists.
        unsafe { self.range(offset, data.len()).copy_to_nonoverlapping(data.as_mut_ptr(), data.len()) };
    }

    fn mark_written(&self, offset: u64, length: usize, written: bool) {
        if self.mode == Mode::Checked {
            self.written()[offset as usize..][..length].fill(written);
        }
    }

    fn range(&self, offset: u64, length: usize) -> *mut u8 {
        assert_within(offset, length, self.bytes);
        self.allocation.as_ptr().with_addr((self.address() + offset) as usize)
    }
}

impl Memory for HostMemory {
    fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        self.enter(self.generation());
        // SAFETY: the range lies within the allocation, to which no reference exists.
        unsafe { self.range(offset, data.len()).copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        self.mark_written(offset, data.len(), true);
        Ok(())
    }

    fn read(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        self.enter(self.generation());
        self.copy_out(offset, data);
        Ok(())
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.range(0, 0))
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.allocation.as_ptr(), self.layout) };
    }
}
