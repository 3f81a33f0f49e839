//! Owned handles to what the CUDA driver makes.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cudarc::driver::sys::{self, CUdevice_attribute, CUevent_flags, CUresult};

use super::confine;
use crate::device::{Fence, Memory, assert_within};
use crate::{Error, Result};

/// The first GPU's primary context, or a green context within it, which this process keeps for good.
pub struct Context {
    handle: sys::CUcontext,
    /// Copies to and from the host, which need not wait for kernels.
    copies: Stream,
    pub name: String,
    pub memory_bytes: u64,
    /// The compute capability, such as 90.
    pub architecture: i32,
    /// The newest major release of CUDA that the driver runs.
    pub release: i32,
}

pub struct Stream(sys::CUstream);
pub struct Event(sys::CUevent, &'static Context);
pub struct Module(sys::CUmodule, &'static Context);

pub struct Function {
    handle: sys::CUfunction,
    _module: Arc<Module>,
}

pub struct DeviceMemory {
    pub address: u64,
    bytes: u64,
    context: &'static Context,
}

macro_rules! thread_safe {
    ($($handle:ty),*) => {$(
        // SAFETY: the driver's handles may be used from any thread on which their context is current.
        unsafe impl Send for $handle {}
        // SAFETY: the driver does its own locking.
        unsafe impl Sync for $handle {}
    )*};
}
thread_safe!(Context, Stream, Event, Module, Function);

pub fn check(status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory("the driver refused".into())),
        other => Err(Error::Device(format!("{other:?}"))),
    }
}

/// Calls a function that returns a value through its first argument.
pub fn output<T>(mut value: T, call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    check(call(&mut value))?;
    Ok(value)
}

impl Context {
    pub fn get() -> Result<&'static Context> {
        static CONTEXT: OnceLock<Result<Context>> = OnceLock::new();
        // SAFETY: the driver is safe to load.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Unavailable("the cuda device needs NVIDIA's driver, and libcuda.so is not here".into()));
        }
        let context = CONTEXT.get_or_init(Context::new).as_ref();
        context.map_err(|cause| Error::Unavailable(format!("cannot open the cuda device: {cause}")))
    }

    fn new() -> Result<Context> {
        // SAFETY: the driver is present, and every pointer is to a local of the size that the call writes.
        unsafe {
            check(sys::cuInit(0))?;
            let device = output(0, |out| sys::cuDeviceGet(out, 0))?;
            let attribute = |which| output(0, |out| sys::cuDeviceGetAttribute(out, which, device));
            let major = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let name = output([0u8; 256], |out| sys::cuDeviceGetName(out.cast(), 255, device))?;
            let mut name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
            let mut handle = output(ptr::null_mut(), |out| sys::cuDevicePrimaryCtxRetain(out, device))?;
            if let Some(wanted) = confine::wanted()? {
                let count;
                (handle, count) = confine::green_context(device, wanted)?;
                name += &format!(", {count} multiprocessors");
            }
            check(sys::cuCtxSetCurrent(handle))?;
            Ok(Context {
                handle,
                copies: Stream::in_current_context()?,
                name,
                memory_bytes: output(0, |out| sys::cuDeviceTotalMem_v2(out, device))? as u64,
                architecture: major * 10 + minor,
                release: output(0, |out| sys::cuDriverGetVersion(out))? / 1000,
            })
        }
    }

    /// Makes the context current on this thread, as every call needs.
    fn enter(&self) -> Result<()> {
        // SAFETY: the context is never released.
        check(unsafe { sys::cuCtxSetCurrent(self.handle) })
    }

    pub fn stream(&self) -> Result<Stream> {
        self.enter()?;
        Stream::in_current_context()
    }

    pub fn allocate(&'static self, bytes: u64) -> Result<DeviceMemory> {
        self.enter()?;
        // SAFETY: the call writes one address.
        let address = output(0, |out| unsafe { sys::cuMemAlloc_v2(out, bytes as usize) })?;
        Ok(DeviceMemory { address, bytes, context: self })
    }

    /// # Safety
    /// `cubin` must be a whole image from NVRTC: the driver is not told its length.
    pub unsafe fn load(&'static self, cubin: &[u8]) -> Result<Arc<Module>> {
        self.enter()?;
        // SAFETY: the caller vouches for the image.
        let handle = output(ptr::null_mut(), |out| unsafe { sys::cuModuleLoadData(out, cubin.as_ptr().cast()) })?;
        Ok(Arc::new(Module(handle, self)))
    }

    /// Marks the present end of a stream.
    pub fn record(&'static self, stream: &Stream, timed: bool) -> Result<Event> {
        self.enter()?;
        let flags = if timed { CUevent_flags::CU_EVENT_DEFAULT } else { CUevent_flags::CU_EVENT_DISABLE_TIMING };
        // SAFETY: the call writes one handle.
        let event = Event(output(ptr::null_mut(), |out| unsafe { sys::cuEventCreate(out, flags as u32) })?, self);
        // SAFETY: both handles are live.
        check(unsafe { sys::cuEventRecord(event.0, stream.0) })?;
        Ok(event)
    }

    /// # Safety
    /// `parameters` must point at a value for each of the function's parameters. More may follow. With `overlap`,
    /// the function must wait for its predecessor itself.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        function: &Function,
        (groups, threads): (u32, u32),
        overlap: bool,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        self.enter()?;
        let mut early = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = sys::CUlaunchConfig {
            gridDimX: groups,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: stream.0,
            attrs: &mut early,
            numAttrs: overlap.into(),
        };
        // SAFETY: the handles are live, and the driver copies the values before it returns.
        check(unsafe { sys::cuLaunchKernelEx(&config, function.handle, parameters.as_mut_ptr(), ptr::null_mut()) })
    }
}

impl Stream {
    fn in_current_context() -> Result<Stream> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call writes one handle.
        output(ptr::null_mut(), |out| unsafe { sys::cuStreamCreate(out, flags) }).map(Stream)
    }
}

impl Module {
    pub fn function(self: &Arc<Self>, name: &str) -> Result<Function> {
        self.1.enter()?;
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the module is live, and the call writes one handle.
        let handle = output(ptr::null_mut(), |out| unsafe { sys::cuModuleGetFunction(out, self.0, name.as_ptr()) })?;
        Ok(Function { handle, _module: self.clone() })
    }
}

impl Event {
    /// The time from an earlier event to this one. Both are timed, and done.
    pub fn since(&self, start: &Event) -> Result<Duration> {
        // SAFETY: both events are live, and the call writes one float.
        let milliseconds = output(0.0, |out| unsafe { sys::cuEventElapsedTime(out, start.0, self.0) })?;
        Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1000.0))
    }
}

impl Fence for Event {
    fn is_done(&self) -> bool {
        // SAFETY: the event is live.
        self.1.enter().is_err() || unsafe { sys::cuEventQuery(self.0) } != CUresult::CUDA_ERROR_NOT_READY
    }

    fn wait(&self) -> Result<()> {
        self.1.enter()?;
        // SAFETY: the event is live.
        check(unsafe { sys::cuEventSynchronize(self.0) })
    }
}

impl Memory for DeviceMemory {
    fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        assert_within(offset, data.len(), self.bytes);
        self.context.enter()?;
        let stream = self.context.copies.0;
        // SAFETY: both ranges are valid, and the copy ends before `data` is given back.
        unsafe {
            check(sys::cuMemcpyHtoDAsync_v2(self.address + offset, data.as_ptr().cast(), data.len(), stream))?;
            check(sys::cuStreamSynchronize(stream))
        }
    }

    fn read(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        assert_within(offset, data.len(), self.bytes);
        self.context.enter()?;
        let stream = self.context.copies.0;
        // SAFETY: both ranges are valid, and the copy ends before `data` is given back.
        unsafe {
            check(sys::cuMemcpyDtoHAsync_v2(data.as_mut_ptr().cast(), self.address + offset, data.len(), stream))?;
            check(sys::cuStreamSynchronize(stream))
        }
    }
}

// A failure in a destructor can only be the context's own, which every other call reports too.

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and the driver waits for kernels before it frees one.
        let _ = self.context.enter().map(|()| unsafe { sys::cuMemFree_v2(self.address) });
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: no function of it is left, and queued launches have ended after the synchronisation.
        let _ = self.1.enter().map(|()| unsafe { (sys::cuCtxSynchronize(), sys::cuModuleUnload(self.0)) });
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and may be destroyed before it is done.
        let _ = self.1.enter().map(|()| unsafe { sys::cuEventDestroy_v2(self.0) });
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and its queued work still completes.
        unsafe { sys::cuStreamDestroy_v2(self.0) };
    }
}
