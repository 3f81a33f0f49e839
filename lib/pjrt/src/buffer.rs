//! `PJRT_Buffer`, and transfers to and from the host.

use std::ffi::c_int;
use std::sync::Arc;

use metalx_program::TensorType;
use parking_lot::Mutex;

use crate::abi::values::{BufferType, Layout};
use crate::abi::{self, List, Out};
use crate::device::Device;
use crate::error::{Code, Error, Result};
use crate::event::{Event, Promise};
use crate::memory::Memory;
use crate::strides::{self, Runs};

pub struct Buffer {
    memory: &'static Memory,
    /// Callers keep pointers to the shape, even after the data is gone.
    ty: Arc<TensorType>,
    state: Mutex<State>,
    /// A handle for each reader outside PJRT, such as a NumPy array. While one is held, the memory is not recycled, and
    /// a program to which the buffer is donated works on a copy.
    loans: Mutex<Vec<metalx_runtime::Buffer>>,
}

enum State {
    Live(metalx_runtime::Buffer),
    /// Deleted or donated.
    Gone,
    /// The result of a run that did not finish.
    Failed(Error),
}

impl Buffer {
    pub fn new(memory: &'static Memory, ty: Arc<TensorType>, data: Result<metalx_runtime::Buffer>) -> Buffer {
        Buffer { memory, ty, state: Mutex::new(data.map_or_else(State::Failed, State::Live)), loans: Mutex::default() }
    }

    fn with_data<T>(&self, work: impl FnOnce(&metalx_runtime::Buffer) -> T) -> Result<T> {
        match &*self.state.lock() {
            State::Live(data) => Ok(work(data)),
            State::Gone => Err(Error::invalid("the buffer has been deleted or donated")),
            State::Failed(error) => Err(error.clone()),
        }
    }

    /// Another handle to the data.
    pub fn data(&self) -> Result<metalx_runtime::Buffer> {
        self.with_data(Clone::clone)
    }

    pub fn delete(&self) {
        *self.state.lock() = State::Gone;
    }

    /// Where the host can read the elements in place, once they are ready.
    fn host_address(&self) -> Result<Option<usize>> {
        let address = |data: &metalx_runtime::Buffer| data.host_address().map(|start| start.expose_provenance().get());
        let lent = self.loans.lock().last().map(address);
        lent.map_or_else(|| self.with_data(address), Ok)
    }

    fn copy_to(&self, memory: &'static Memory) -> Result<Buffer> {
        let copy = memory.client.runtime.copy(&self.data()?)?;
        Ok(Buffer::new(memory, self.ty.clone(), Ok(copy)))
    }

    /// Writes the elements to `host` once they are ready. `host` must stay valid until the event says so.
    fn download(&self, runs: Runs, host: &'static mut [u8]) -> Result<Event> {
        let data = self.data()?;
        let ready = data.event();
        let mut copy = move || -> Result<()> {
            if runs.is_row_major() {
                return Ok(data.read(host)?);
            }
            runs.scatter(&data.to_vec()?, host);
            Ok(())
        };
        if ready.is_ready() {
            return Ok(Event::Known(copy()));
        }
        let promise = Arc::new(Promise::default());
        let event = Event::Promised(promise.clone());
        self.memory.client.waiter.after(ready, move |_| {
            let outcome = copy();
            // Whoever hears of this may donate the buffer at once, which another handle would turn into a copy.
            drop(copy);
            promise.keep(outcome);
        });
        Ok(event)
    }
}

/// Copies a host array to the device.
///
/// # Safety
/// `start` is the first element of a `ty` with these strides, which lies within one allocation.
unsafe fn upload(memory: &'static Memory, ty: TensorType, start: *const u8, strides: &[i64]) -> Result<Buffer> {
    let runtime = &memory.client.runtime;
    let limit = runtime.info().max_buffer_bytes;
    if ty.packed_bytes() > limit {
        let message = format!("out of memory: a {ty} is over the device's limit of {limit} bytes for a buffer");
        return Err(Error::new(Code::ResourceExhausted, message));
    }
    let runs = match strides.len() {
        0 => Runs::new(&ty, &strides::row_major(&ty)),
        count if count == ty.shape.len() => Runs::new(&ty, strides),
        count => return Err(Error::invalid(format!("{count} strides do not fit {ty}"))),
    };
    let (low, high) = runs.extent();
    // SAFETY: the caller's promise.
    let dense = runs.gather(unsafe { abi::slice(start.wrapping_offset(low), high.abs_diff(low)) })?;
    let data = runtime.upload(ty.clone(), &dense)?;
    Ok(Buffer::new(memory, Arc::new(ty), Ok(data)))
}

functions! {
    // The copy is made during the call, which meets every promise that a caller can ask for.
    fn Client_BufferFromHostBuffer(
        _client: *const std::ffi::c_void,
        start: *const u8,
        element: BufferType,
        dimensions: List<i64>,
        strides: List<i64>,
        _semantics: c_int,
        device: Option<&'static Device>,
        memory: Option<&'static Memory>,
        layout: Option<&'static Layout>,
        done_with_host_buffer: Out<Box<Event>>,
        buffer: Out<Box<Buffer>>,
    ) {
        let ty = element.tensor(dimensions.get())?;
        Layout::require_row_major(*layout, &ty)?;
        let memory = match (*memory, *device) {
            (Some(memory), _) => memory,
            (None, Some(device)) => device.default_memory()?,
            (None, None) => return Err(Error::invalid("a new buffer needs a device or a memory")),
        };
        // SAFETY: the API's contract.
        buffer.give(unsafe { upload(memory, ty, *start, strides.get()) }?);
        done_with_host_buffer.give(Event::Known(Ok(())));
    }

    fn Buffer_ToHostBuffer(
        buffer: &'static Buffer,
        layout: Option<&'static Layout>,
        host: *mut u8,
        room: usize,
        event: Out<Option<Box<Event>>>,
    ) {
        let (ty, bytes) = (&buffer.ty, buffer.ty.bytes() as usize);
        if host.is_null() {
            *room = bytes;
            // Clients pass null for an empty array too, and then wait for the event.
            event.set((bytes == 0).then(|| Box::new(Event::Known(buffer.with_data(|_| ())))));
            return Ok(());
        }
        if *room < bytes {
            return Err(Error::invalid(format!("{ty} takes {bytes} bytes, and there is room for {room}")));
        }
        let strides = match layout {
            Some(layout) if bytes > 0 => layout.strides(ty)?,
            _ => strides::row_major(ty),
        };
        // SAFETY: the caller leaves this memory to us until the event is ready.
        let host = unsafe { std::slice::from_raw_parts_mut(*host, bytes) };
        event.set(Some(Box::new(buffer.download(Runs::new(ty, &strides), host)?)));
    }

    fn Buffer_CopyToDevice(buffer: &'static Buffer, device: &'static Device, copy: Out<Box<Buffer>>) {
        copy.give(buffer.copy_to(device.default_memory()?)?);
    }

    fn Buffer_CopyToMemory(buffer: &'static Buffer, memory: &'static Memory, copy: Out<Box<Buffer>>) {
        copy.give(buffer.copy_to(memory)?);
    }

    fn Buffer_Bitcast(
        buffer: &'static Buffer,
        element: BufferType,
        dimensions: List<i64>,
        layout: Option<&'static Layout>,
        result: Out<Box<Buffer>>,
    ) {
        let ty = element.tensor(dimensions.get())?;
        Layout::require_row_major(*layout, &ty)?;
        let (from, to) = (buffer.ty.element, ty.element);
        if from.bits() != to.bits() && from.bits().min(to.bits()) < 8 {
            let message = format!("metalx cannot bitcast {} to {ty}: their elements differ in size", buffer.ty);
            return Err(Error::new(Code::Unimplemented, message));
        }
        let data = buffer.data()?.bitcast(ty.clone())?;
        result.give(Buffer::new(buffer.memory, Arc::new(ty), Ok(data)));
    }

    fn Buffer_ReadyEvent(buffer: &'static Buffer, event: Out<Box<Event>>) {
        let queued = buffer.with_data(|data| Event::Queued(buffer.memory.client, data.event()));
        event.give(queued.unwrap_or_else(|error| Event::Known(Err(error))));
    }

    fn Buffer_Destroy(buffer: Option<Box<Buffer>>) {
        *buffer = None;
    }

    fn Buffer_Delete(buffer: &'static Buffer) {
        buffer.delete();
    }

    fn Buffer_IsDeleted(buffer: &'static Buffer, is_deleted: Out<bool>) {
        is_deleted.set(matches!(*buffer.state.lock(), State::Gone));
    }

    fn Buffer_ElementType(buffer: &'static Buffer, element: Out<BufferType>) {
        element.set(BufferType::of(buffer.ty.element));
    }

    fn Buffer_Dimensions(buffer: &'static Buffer, dimensions: Out<List<u64>>) {
        dimensions.lend(&buffer.ty.shape);
    }

    fn Buffer_UnpaddedDimensions(buffer: &'static Buffer, dimensions: Out<List<u64>>) {
        dimensions.lend(&buffer.ty.shape);
    }

    fn Buffer_DynamicDimensionIndices(_buffer: &'static Buffer, axes: Out<List<usize>>) {
        axes.lend(&[]);
    }

    fn Buffer_OnDeviceSizeInBytes(buffer: &'static Buffer, bytes: Out<usize>) {
        bytes.set(buffer.ty.packed_bytes() as usize);
    }

    fn Buffer_Device(buffer: &'static Buffer, device: Out<&'static Device>) {
        device.set(&buffer.memory.client.local_devices()[0]);
    }

    fn Buffer_Memory(buffer: &'static Buffer, memory: Out<&'static Memory>) {
        memory.set(buffer.memory);
    }

    // A client takes this to mean that it may borrow the elements instead of copying them.
    fn Buffer_IsOnCpu(buffer: &'static Buffer, is_on_cpu: Out<bool>) {
        is_on_cpu.set(matches!(buffer.host_address(), Ok(Some(_))));
    }

    fn Buffer_IncreaseExternalReferenceCount(buffer: &'static Buffer) {
        let data = buffer.data()?;
        buffer.loans.lock().push(data);
    }

    fn Buffer_DecreaseExternalReferenceCount(buffer: &'static Buffer) {
        buffer.loans.lock().pop().ok_or_else(|| Error::invalid("the buffer has no external reference"))?;
    }

    fn Buffer_OpaqueDeviceMemoryDataPointer(buffer: &'static Buffer, pointer: Out<usize>) {
        let apart = || Error::new(Code::Unimplemented, "this device does not share its memory with the host");
        pointer.set(buffer.host_address()?.ok_or_else(apart)?);
    }

    // Where the host cannot read the memory, this only tells buffers apart.
    fn Buffer_UnsafePointer(buffer: &'static Buffer, pointer: Out<usize>) {
        let id = buffer.with_data(metalx_runtime::Buffer::memory_id)?;
        pointer.set(buffer.host_address()?.unwrap_or(id));
    }
}
