//! Tensors on the device.

use std::borrow::Cow;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use metalx_program::{Element, TensorType};

use crate::pool::Block;
use crate::queue::{Lineage, Queue};
use crate::{Error, Result, packing};

/// A dense, row-major tensor on a device, whose value may still be on its way.
///
/// Clones share the memory, and never see it change: a program overwrites a donated argument in place only when it is
/// given the last handle, and otherwise works on a copy.
#[derive(Clone)]
pub struct Buffer {
    pub(crate) ty: Arc<TensorType>,
    pub(crate) block: Arc<Block>,
    /// The bits that the block has for each byte that the host sees: 8, unless it is [packed](packing).
    pub(crate) bits: u32,
    pub(crate) lineage: Lineage,
}

/// A point in the queue. It holds no buffer, so keeping it does not prevent donation.
#[derive(Clone)]
pub struct Event {
    pub(crate) queue: Arc<Queue>,
    pub(crate) lineage: Lineage,
}

impl Event {
    /// Whether [`Event::wait`] would return at once, with success or failure.
    pub fn is_ready(&self) -> bool {
        self.queue.poll(self.position())
    }

    /// Blocks until the work before this point has ended. It fails if work that led to this point did.
    pub fn wait(&self) -> Result<()> {
        self.queue.wait(self.lineage)
    }

    /// Its place in the queue: no event is ready before one with a smaller position.
    pub fn position(&self) -> u64 {
        self.lineage.last()
    }

    /// Blocks for at most one batch of work. Returns the outcome of [`Event::wait`] if that is then known.
    pub fn wait_one_batch(&self) -> Option<Result<()>> {
        let reached = self.queue.reach(self.position().min(self.queue.oldest_unfinished()));
        (reached.is_err() || self.queue.has_ended(self.position())).then(|| self.wait())
    }
}

impl Buffer {
    /// Its type.
    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    /// The memory that it takes on the device, where elements of 4 and 2 bits are packed.
    pub fn device_bytes(&self) -> u64 {
        packing::device_bytes(self.ty.bytes(), self.bits)
    }

    /// A number that two live buffers share only if they share their memory.
    pub fn memory_id(&self) -> usize {
        Arc::as_ptr(&self.block.memory).addr()
    }

    /// Where the host can read its value without a copy, on a device that shares the host's memory. A packed
    /// buffer has no such place.
    ///
    /// The bytes are valid from when [`Buffer::wait`] returns until the last handle is dropped or given to a program.
    /// They must not be written.
    pub fn host_address(&self) -> Option<NonNull<u8>> {
        self.block.memory.host_address().filter(|_| self.bits == u8::BITS)
    }

    /// The point at which its value is complete.
    pub fn event(&self) -> Event {
        Event { queue: self.block.pool.queue.clone(), lineage: self.lineage }
    }

    /// Whether [`Buffer::wait`] would return at once, with success or failure.
    pub fn is_ready(&self) -> bool {
        self.block.pool.queue.poll(self.lineage.last())
    }

    /// Blocks until its value is complete.
    pub fn wait(&self) -> Result<()> {
        self.block.pool.queue.wait(self.lineage)
    }

    /// Waits for its value and copies it into `data`, which has exactly its size.
    pub fn read(&self, data: &mut [u8]) -> Result<()> {
        check_length(&self.ty, data.len())?;
        self.wait()?;
        if data.is_empty() {
            return Ok(());
        }
        if self.bits == u8::BITS {
            return self.block.memory.read(0, data);
        }
        let mut packed = vec![0; self.device_bytes() as usize];
        self.block.memory.read(0, &mut packed)?;
        packing::unpack(&packed, self.bits, data);
        Ok(())
    }

    /// Waits for its value and returns it.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut data = vec![0; self.ty.bytes() as usize];
        self.read(&mut data)?;
        Ok(data)
    }

    /// The same memory as another type of the same size.
    pub fn bitcast(&self, ty: TensorType) -> Result<Buffer> {
        check_length(&ty, self.ty.bytes() as usize)?;
        Ok(Buffer { ty: Arc::new(ty), ..self.clone() })
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({})", self.ty)
    }
}

pub(crate) fn check_length(ty: &TensorType, length: usize) -> Result<()> {
    if ty.bytes() != length as u64 {
        return Err(Error::InvalidArgument(format!("{ty} takes {} bytes, not {length}", ty.bytes())));
    }
    Ok(())
}

/// `data` without the bits above an element that is narrower than its byte. Kernels rely on that, and hosts do not
/// promise it. Any byte but zero is a true boolean.
pub(crate) fn without_spare_bits(element: Element, data: &[u8]) -> Cow<'_, [u8]> {
    let mask = u8::MAX >> 8u32.saturating_sub(element.bits());
    if mask == u8::MAX || data.iter().fold(0, |bits, byte| bits | byte) <= mask {
        return Cow::Borrowed(data);
    }
    data.iter().map(|&byte| if element == Element::Bool { u8::from(byte != 0) } else { byte & mask }).collect()
}
