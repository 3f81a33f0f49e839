//! The `cuda` device: NVRTC compiles the MSL against a stand-in `metal_stdlib`, and an NVIDIA GPU runs it.
//!
//! It is real parallel hardware with Metal's SIMD width, for finding races and measuring kernels without a Mac.

mod confine;
mod driver;
mod matrices;
mod nvrtc;
mod prelude;
mod translate;

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use metalx_program::{Kernel, MAX_DIRECT_BUFFERS, MAX_WORDS};

use self::driver::{Context, DeviceMemory, Function, Stream};
use self::nvrtc::{Nvrtc, Output};
use self::translate::translate;
use crate::cache::{self, Cache};
use crate::device::{Binding, Device, DeviceInfo, Fence, Launch, Memory, Pipeline};
use crate::msl::Unit;
use crate::{Error, Result};

/// The kernels that are worth a module and a thread of their own: each module parses the headers again.
const FEWEST_KERNELS: usize = 4;

/// The device.
pub struct Cuda {
    info: DeviceInfo,
    context: &'static Context,
    stream: Stream,
    nvrtc: Nvrtc,
    options: Vec<String>,
    /// Whether a kernel is launched while the one before it still runs, and waits for it on the GPU.
    overlap: bool,
    cache: Cache,
}

/// Compiles kernels to PTX for an architecture such as 90, as the device would. It needs NVRTC, but no GPU.
///
/// Without `kernels`, it compiles every kernel of the source.
pub fn compile_to_ptx(source: &str, kernels: Option<&[Kernel]>, architecture: i32) -> Result<String> {
    let unit = Unit::parse(source)?;
    let translation = translate(&unit, &kernels.map_or_else(|| unit.guess_kernels(), |kernels| Ok(kernels.into()))?)?;
    let nvrtc = Nvrtc::load(i32::MAX)?;
    let ptx = nvrtc.compile(&translation.source, &options(&nvrtc, architecture), Output::Ptx)?;
    Ok(String::from_utf8_lossy(&ptx).trim_end_matches('\0').into())
}

fn overlaps(architecture: i32) -> bool {
    architecture >= 90 && std::env::var_os("METALX_CUDA_OVERLAP").is_some_and(|value| value == "1")
}

fn options(nvrtc: &Nvrtc, architecture: i32) -> Vec<String> {
    let mut options = nvrtc.options(architecture);
    options.extend(overlaps(architecture).then(|| "-D__MX_OVERLAP".into()));
    options
}

impl Cuda {
    /// Loads the driver and NVRTC, and opens the first GPU.
    pub fn open() -> Result<Cuda> {
        let context = Context::get()?;
        let nvrtc = Nvrtc::load(context.release)?;
        let (major, minor) = nvrtc.version;
        let info = DeviceInfo {
            kind: "cuda",
            name: context.name.clone(),
            compiler: format!("NVRTC {major}.{minor} for sm_{}", context.architecture),
            memory_bytes: context.memory_bytes,
            max_buffer_bytes: context.memory_bytes,
        };
        let (options, overlap) = (options(&nvrtc, context.architecture), overlaps(context.architecture));
        let cache = Cache::new("cuda", [&*options.join(" "), &info.compiler])?;
        Ok(Cuda { info, context, stream: context.stream()?, nvrtc, options, overlap, cache })
    }

    fn compile_module(&self, unit: &Unit, kernels: &[Kernel]) -> Result<Vec<Pipeline>> {
        let translation = translate(unit, kernels)?;
        let path = self.cache.entry(&format!("{}.cubin", cache::hash([&*translation.source])), |path| {
            cache::write(path, self.nvrtc.compile(&translation.source, &self.options, Output::Cubin)?)
        })?;
        let cubin = std::fs::read(&path).map_err(|cause| cache::unusable(&path, cause))?;
        let unloadable = |cause| Error::Compile(format!("cannot load {}: {cause}", path.display()));
        // SAFETY: the cache holds only whole outputs of NVRTC.
        let module = unsafe { self.context.load(&cubin) }.map_err(unloadable)?;
        let mut pipelines = Vec::new();
        for kernel in translation.kernels {
            // `__launch_bounds__` makes the compiler fit the kernel's threads.
            let function = module.function(&kernel.symbol).map_err(unloadable)?;
            pipelines.push(Pipeline { max_threads: kernel.max_threads, handle: Arc::new(function) });
        }
        Ok(pipelines)
    }
}

impl Device for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: u64) -> Result<Arc<dyn Memory>> {
        Ok(Arc::new(self.context.allocate(bytes)?))
    }

    fn compile(&self, source: &str, kernels: &[Kernel]) -> Result<Vec<Pipeline>> {
        let unit = Unit::parse(source)?;
        let modules: Vec<_> = kernels.chunks(kernels.len().div_ceil(super::cores()).max(FEWEST_KERNELS)).collect();
        let pipelines = super::in_parallel(&modules, |kernels| self.compile_module(&unit, kernels))?;
        Ok(pipelines.into_iter().flatten().collect())
    }

    fn dispatch(&self, launch: &Launch) -> Result<()> {
        let address = |binding: &Binding| binding.memory.concrete::<DeviceMemory>().address + binding.offset;
        let mut addresses = [0u64; MAX_DIRECT_BUFFERS];
        let mut table: Vec<u64>;
        let mut parameters = [ptr::null_mut::<c_void>(); MAX_DIRECT_BUFFERS + 1];
        let words_slot = if launch.buffers.len() > MAX_DIRECT_BUFFERS {
            table = launch.buffers.iter().map(address).collect();
            parameters[0] = table.as_mut_ptr().cast();
            1
        } else {
            for ((binding, value), parameter) in launch.buffers.iter().zip(&mut addresses).zip(&mut parameters) {
                *value = address(binding);
                *parameter = ptr::from_mut(value).cast();
            }
            launch.buffers.len()
        };
        let mut words = [0u32; MAX_WORDS];
        words[..launch.words.len()].copy_from_slice(launch.words);
        parameters[words_slot] = words.as_mut_ptr().cast();

        let (function, shape) = (launch.pipeline.handle::<Function>(), (launch.groups, launch.kernel.threads));
        // SAFETY: these are the parameters of the entry point that `translate` wrote for this kernel.
        unsafe { self.context.launch(&self.stream, function, shape, self.overlap, &mut parameters) }
    }

    fn submit(&self) -> Result<Arc<dyn Fence>> {
        Ok(Arc::new(self.context.record(&self.stream, false)?))
    }

    fn time(&self, launch: &Launch) -> Result<Duration> {
        let start = self.context.record(&self.stream, true)?;
        self.dispatch(launch)?;
        let end = self.context.record(&self.stream, true)?;
        end.wait()?;
        end.since(&start)
    }
}
