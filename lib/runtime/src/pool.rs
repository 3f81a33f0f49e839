//! Recycles device buffers.
//!
//! The queue runs in order, so a released buffer can go to a later kernel at once, even while earlier kernels still
//! use it. Only the host must wait: each idle buffer remembers a ticket after which the device is done with it.

use std::collections::VecDeque;
use std::sync::Arc;

use metalx_program::ALIGNMENT;
use parking_lot::Mutex;

use crate::device::{Device, Memory};
use crate::queue::{Queue, Ticket};
use crate::{Error, Result};

/// Each doubling of size has `1 << CLASS_BITS` classes, so at most an eighth of a buffer is wasted.
const CLASS_BITS: u32 = 3;
/// Idle buffers may hold this much, or as much as was ever in use at once, before the pool stops growing.
const IDLE_ALLOWANCE: u64 = 256 << 20;
/// An upload of at most this size takes a new buffer rather than wait for the device to finish with an idle one.
const EAGER_UPLOAD_BYTES: u64 = 16 << 20;

/// How much device memory a runtime holds. Sizes include padding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MemoryStats {
    /// The bytes of live buffers.
    pub bytes_in_use: u64,
    /// The most that `bytes_in_use` has been.
    pub peak_bytes_in_use: u64,
    /// The bytes of idle buffers that are kept for reuse.
    pub bytes_idle: u64,
    /// The most that the two may add up to.
    pub bytes_limit: u64,
    /// The size of the largest buffer so far.
    pub largest_allocation: u64,
    /// The buffers handed out so far, recycled ones included.
    pub allocations: u64,
}

pub struct Pool {
    device: Arc<dyn Device>,
    pub queue: Arc<Queue>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For each size class, its idle buffers, oldest first.
    idle: Vec<VecDeque<(Arc<dyn Memory>, Ticket)>>,
    stats: MemoryStats,
}

/// A device buffer that returns to its pool when dropped.
pub struct Block {
    pub memory: Arc<dyn Memory>,
    class: SizeClass,
    pub pool: Arc<Pool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct SizeClass {
    index: usize,
    bytes: u64,
}

impl SizeClass {
    fn of(bytes: u64) -> SizeClass {
        let units = bytes.div_ceil(ALIGNMENT).max(1);
        let shift = units.ilog2().saturating_sub(CLASS_BITS);
        let steps = units.div_ceil(1 << shift);
        SizeClass { index: ((shift as usize) << CLASS_BITS) + steps as usize, bytes: (steps << shift) * ALIGNMENT }
    }
}

impl State {
    fn idle(&mut self, class: SizeClass) -> &mut VecDeque<(Arc<dyn Memory>, Ticket)> {
        if self.idle.len() <= class.index {
            self.idle.resize_with(class.index + 1, VecDeque::new);
        }
        &mut self.idle[class.index]
    }

    fn count_in_use(&mut self, class: SizeClass) {
        let stats = &mut self.stats;
        stats.allocations += 1;
        stats.bytes_in_use += class.bytes;
        stats.peak_bytes_in_use = stats.peak_bytes_in_use.max(stats.bytes_in_use);
        stats.largest_allocation = stats.largest_allocation.max(class.bytes);
    }
}

impl Pool {
    pub fn new(device: Arc<dyn Device>, queue: Arc<Queue>) -> Pool {
        let stats = MemoryStats { bytes_limit: device.info().memory_bytes, ..MemoryStats::default() };
        Pool { device, queue, state: Mutex::new(State { idle: Vec::new(), stats }) }
    }

    pub fn stats(&self) -> MemoryStats {
        self.state.lock().stats
    }

    /// Refuses a size that the device could never allocate.
    pub fn check_size(&self, bytes: u64) -> Result<()> {
        let limit = self.largest();
        if bytes > limit {
            return Err(Error::OutOfMemory(format!("a buffer of {bytes} bytes is over the device's limit of {limit}")));
        }
        Ok(())
    }

    /// A buffer for queued kernels to write.
    pub fn take(self: &Arc<Self>, bytes: u64) -> Result<Block> {
        let class = self.class(bytes)?;
        match self.reuse(class, VecDeque::pop_back) {
            Some((block, _)) => Ok(block),
            None => self.allocate(class),
        }
    }

    /// A buffer that no queued kernel uses, for the host to write.
    pub fn take_quiet(self: &Arc<Self>, bytes: u64) -> Result<Block> {
        let class = self.class(bytes)?;
        let oldest = self.state.lock().idle(class).front().map(|&(_, ticket)| ticket);
        let worth_reusing = oldest.is_some_and(|ticket| bytes > EAGER_UPLOAD_BYTES || self.queue.poll(ticket));
        if worth_reusing && let Some((block, ticket)) = self.reuse(class, VecDeque::pop_front) {
            self.queue.reach(ticket)?;
            return Ok(block);
        }
        self.allocate(class)
    }

    /// Gives every idle buffer back to the device.
    pub fn trim(&self) -> Result<()> {
        self.queue.owner.require()?;
        let mut state = self.state.lock();
        let idle = std::mem::take(&mut state.idle);
        state.stats.bytes_idle = 0;
        drop(state);
        let last_use = idle.iter().flatten().map(|&(_, ticket)| ticket).max();
        self.queue.reach(last_use.unwrap_or(0))
    }

    /// The size of the largest buffer.
    pub fn largest(&self) -> u64 {
        let info = self.device.info();
        info.max_buffer_bytes.min(info.memory_bytes) / ALIGNMENT * ALIGNMENT
    }

    fn class(&self, bytes: u64) -> Result<SizeClass> {
        self.queue.owner.require()?;
        self.check_size(bytes)?;
        let class = SizeClass::of(bytes);
        Ok(SizeClass { bytes: class.bytes.min(self.largest()), ..class })
    }

    fn reuse(
        self: &Arc<Self>,
        class: SizeClass,
        pick: impl FnOnce(&mut VecDeque<(Arc<dyn Memory>, Ticket)>) -> Option<(Arc<dyn Memory>, Ticket)>,
    ) -> Option<(Block, Ticket)> {
        let mut state = self.state.lock();
        let (memory, ticket) = pick(state.idle(class))?;
        state.stats.bytes_idle -= class.bytes;
        state.count_in_use(class);
        Some((Block { memory, class, pool: self.clone() }, ticket))
    }

    fn allocate(self: &Arc<Self>, class: SizeClass) -> Result<Block> {
        let MemoryStats { bytes_in_use, bytes_idle, bytes_limit, peak_bytes_in_use, .. } = self.stats();
        let exhausted = |cause: &str| {
            let wanted = class.bytes;
            Error::OutOfMemory(format!("cannot allocate {wanted} bytes with {bytes_in_use} in use: {cause}"))
        };
        if bytes_in_use + class.bytes > bytes_limit {
            return Err(exhausted(&format!("the device's limit is {bytes_limit}")));
        }
        if bytes_in_use + bytes_idle + class.bytes > bytes_limit || bytes_idle > peak_bytes_in_use.max(IDLE_ALLOWANCE) {
            self.trim()?;
        }
        let mut attempt = self.device.allocate(class.bytes);
        if let Err(Error::OutOfMemory(_)) = attempt {
            self.trim()?;
            attempt = self.device.allocate(class.bytes);
        }
        let memory = attempt.map_err(|error| match error {
            Error::OutOfMemory(cause) => exhausted(&cause),
            other => other,
        })?;
        self.state.lock().count_in_use(class);
        Ok(Block { memory, class, pool: self.clone() })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if !self.pool.queue.owner.is_current() {
            // A forked child must touch neither the device nor a lock that a thread of its parent may have held.
            return std::mem::forget(self.memory.clone());
        }
        self.pool.device.discard(&self.memory);
        let last_use = self.pool.queue.newest();
        let mut state = self.pool.state.lock();
        state.stats.bytes_in_use -= self.class.bytes;
        state.stats.bytes_idle += self.class.bytes;
        state.idle(self.class).push_back((self.memory.clone(), last_use));
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Kernels may still use the idle buffers. A failure has nobody left to hear of it.
        let _ = self.queue.reach(self.queue.newest());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_has_one_size_that_fits_closely() {
        let mut sizes = std::collections::HashMap::new();
        for bytes in (0..1 << 20).step_by(61).chain([1 << 40, (1 << 40) + 1]) {
            let class = SizeClass::of(bytes);
            assert!(class.bytes >= bytes.max(1) && class.bytes.is_multiple_of(ALIGNMENT));
            assert!(class.bytes <= bytes + bytes / 8 + ALIGNMENT);
            assert_eq!(*sizes.entry(class.index).or_insert(class.bytes), class.bytes);
        }
    }
}
