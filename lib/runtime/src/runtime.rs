//! A device with its queue and its pool.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use metalx_program::{Kernel, Program, TensorType};

use crate::buffer::{check_length, without_spare_bits};
use crate::builtin::{
    self, Builtin, COPY_DISPATCH_BYTES, COPY_GROUP_BYTES, REPACK_DISPATCH_ELEMENTS, REPACK_GROUP_BYTES,
};
use crate::device::{Binding, Device, Launch, Pipeline};
use crate::pool::{Block, Pool};
use crate::queue::{Job, Lineage, Pace, Queue};
use crate::{Buffer, DeviceInfo, Error, Executable, MemoryStats, Result, devices, packing, probes};

/// An open device. Clones are handles to the same one, and may be used from any thread.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    device: Arc<dyn Device>,
    queue: Arc<Queue>,
    pool: Arc<Pool>,
    /// Compiled on first use: most programs need none of them.
    builtins: OnceLock<(Vec<Kernel>, Vec<Pipeline>)>,
    has_matrices: OnceLock<bool>,
    has_tensor_ops: OnceLock<bool>,
    seed: AtomicU64,
}

impl Runtime {
    /// Opens the device that `METALX_DEVICE` names, or else the best one present.
    pub fn open_default() -> Result<Runtime> {
        devices::open_default().map(Runtime::new)
    }

    /// Opens `metal`, `cuda` or `cpu`.
    pub fn open(name: &str) -> Result<Runtime> {
        devices::open(name).map(Runtime::new)
    }

    /// Runs on a device that nothing else dispatches to.
    pub fn new(device: Arc<dyn Device>) -> Runtime {
        let queue = Arc::new(Queue::new(device.clone()));
        let pool = Arc::new(Pool::new(device.clone(), queue.clone()));
        let seed = AtomicU64::new(RandomState::new().hash_one(0));
        Runtime(Arc::new(Shared {
            device,
            queue,
            pool,
            builtins: OnceLock::new(),
            has_matrices: OnceLock::new(),
            has_tensor_ops: OnceLock::new(),
            seed,
        }))
    }

    /// The device's name and limits.
    pub fn info(&self) -> &DeviceInfo {
        self.0.device.info()
    }

    /// Whether `simdgroup_matrix` compiles and multiplies rightly here. The first call runs a kernel to find out.
    pub fn has_matrices(&self) -> Result<bool> {
        self.passes_once(&probes::MATRIX_SUMS, &self.0.has_matrices)
    }

    /// Whether programs for this device may use Metal 4's tensor ops. The first call runs a kernel to find out.
    pub fn allows_tensor_ops(&self) -> bool {
        self.passes_once(&probes::TENSOR_OPS, &self.0.has_tensor_ops) == Ok(true)
    }

    fn passes_once(&self, probe: &probes::Probe, known: &OnceLock<bool>) -> Result<bool> {
        match known.get() {
            Some(&passes) => Ok(passes),
            None => probe.passes(self).map(|found| *known.get_or_init(|| found)),
        }
    }

    /// Whether programs for this device may use `simdgroup_matrix`: only once [`Self::has_matrices`] has shown it to work.
    pub fn allows_matrices(&self) -> bool {
        self.has_matrices() == Ok(true)
    }

    /// How much device memory is held.
    pub fn memory_stats(&self) -> MemoryStats {
        self.0.pool.stats()
    }

    /// Gives the buffers that are kept for reuse back to the device.
    pub fn trim(&self) -> Result<()> {
        self.0.pool.trim()
    }

    /// Blocks until everything queued so far has ended. It fails if any work has since the last call.
    pub fn synchronize(&self) -> Result<()> {
        self.queue().synchronize()
    }

    /// Validates a program, compiles its kernels and uploads its constants.
    pub fn load(&self, program: impl Into<Arc<Program>>) -> Result<Executable> {
        Executable::new(self.clone(), program.into())
    }

    /// Copies a dense, row-major tensor to the device. The buffer is ready when this returns.
    ///
    /// Of an element that is narrower than its byte, only the low bits count; any byte but zero is a true boolean.
    pub fn upload(&self, ty: TensorType, data: &[u8]) -> Result<Buffer> {
        check_length(&ty, data.len())?;
        let bits = packing::packed_bits(ty.element);
        let block = self.upload_block(&packing::pack(&without_spare_bits(ty.element, data), bits))?;
        Ok(Buffer { ty: Arc::new(ty), block, bits, lineage: Lineage::default() })
    }

    /// Queues a copy of a buffer into new memory.
    pub fn copy(&self, buffer: &Buffer) -> Result<Buffer> {
        if !self.owns(buffer) {
            return Err(Error::InvalidArgument("the buffer belongs to another runtime".into()));
        }
        let mut job = self.queue().job([buffer.lineage], self.new_pace())?;
        let block = self.copy_block(&buffer.block, buffer.device_bytes(), &mut job)?;
        Ok(Buffer { block, lineage: self.queue().flush(job.lineage)?, ..buffer.clone() })
    }

    /// The pace of a program that has not run yet.
    pub(crate) fn new_pace(&self) -> Arc<Pace> {
        Arc::new(Pace::new(self.0.device.expected_slowdown()))
    }

    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.0.queue
    }

    pub(crate) fn pool(&self) -> &Arc<Pool> {
        &self.0.pool
    }

    pub(crate) fn owns(&self, buffer: &Buffer) -> bool {
        Arc::ptr_eq(&buffer.block.pool, self.pool())
    }

    /// The next value of a Weyl sequence: its high half does not repeat soon.
    pub(crate) fn next_seed(&self) -> u32 {
        (self.0.seed.fetch_add(0x9e37_79b9_7f4a_7c15, Ordering::Relaxed) >> 32) as u32
    }

    pub(crate) fn compile(&self, source: &str, kernels: &[Kernel]) -> Result<Vec<Pipeline>> {
        self.queue().owner.require()?;
        if kernels.is_empty() {
            return Ok(Vec::new());
        }
        let pipelines = self.compile_units(source, kernels)?;
        // Metal skips a dispatch that is over the pipeline's limit, and reports nothing.
        for (kernel, pipeline) in kernels.iter().zip(&pipelines) {
            if kernel.threads > pipeline.max_threads {
                return Err(Error::Compile(format!(
                    "`{}` needs {} threads in a threadgroup, and this device can give it only {}",
                    kernel.name, kernel.threads, pipeline.max_threads
                )));
            }
        }
        Ok(pipelines)
    }

    /// Compiles the generated kernels together, and each of the user's alone.
    fn compile_units(&self, source: &str, kernels: &[Kernel]) -> Result<Vec<Pipeline>> {
        let (generated_text, units) = crate::msl::split_units(source);
        let unit_of = |kernel: &Kernel| units.iter().find(|unit| unit.kernel == kernel.name);
        let generated: Vec<Kernel> = kernels.iter().filter(|kernel| unit_of(kernel).is_none()).cloned().collect();
        let pipelines =
            if generated.is_empty() { Vec::new() } else { self.0.device.compile(generated_text, &generated)? };
        let mut pipelines = pipelines.into_iter();
        let pipeline = |kernel: &Kernel| match unit_of(kernel) {
            Some(unit) => {
                let alone = self.0.device.compile(unit.text, std::slice::from_ref(kernel));
                Ok(alone.map_err(|error| unit.locate(error))?.remove(0))
            }
            None => Ok(pipelines.next().expect("a device returns a pipeline for each kernel")),
        };
        kernels.iter().map(pipeline).collect()
    }

    pub(crate) fn upload_block(&self, data: &[u8]) -> Result<Arc<Block>> {
        self.queue().healthy()?;
        let block = self.pool().take_quiet(data.len() as u64)?;
        if !data.is_empty() {
            block.memory.write(0, data)?;
        }
        Ok(Arc::new(block))
    }

    pub(crate) fn copy_block(&self, source: &Block, bytes: u64, job: &mut Job) -> Result<Arc<Block>> {
        let target = self.pool().take(bytes)?;
        for offset in (0..bytes).step_by(COPY_DISPATCH_BYTES as usize) {
            let bytes = COPY_DISPATCH_BYTES.min(bytes - offset);
            let buffers = [source, &target].map(|block| Binding { memory: &block.memory, offset, bytes });
            let groups = bytes.div_ceil(COPY_GROUP_BYTES) as u32;
            self.dispatch_builtin(Builtin::Copy, groups, &buffers, &[bytes.div_ceil(16) as u32], job)?;
        }
        Ok(Arc::new(target))
    }

    /// Queues a copy of `buffer` that has `bits` for each element.
    pub(crate) fn repack(&self, buffer: &Buffer, bits: u32, job: &mut Job) -> Result<Arc<Block>> {
        let count = buffer.ty.bytes();
        let target = self.pool().take(packing::device_bytes(count, bits))?;
        for first in (0..count).step_by(REPACK_DISPATCH_ELEMENTS as usize) {
            let count = REPACK_DISPATCH_ELEMENTS.min(count - first);
            let buffers = [(&*buffer.block, buffer.bits), (&target, bits)].map(|(block, bits)| {
                let [offset, bytes] = [first, count].map(|elements| packing::device_bytes(elements, bits));
                Binding { memory: &block.memory, offset, bytes }
            });
            let groups = buffers[1].bytes.div_ceil(REPACK_GROUP_BYTES) as u32;
            self.dispatch_builtin(Builtin::Repack, groups, &buffers, &[count as u32, buffer.bits, bits], job)?;
        }
        Ok(Arc::new(target))
    }

    pub(crate) fn dispatch_builtin(
        &self,
        which: Builtin,
        groups: u32,
        buffers: &[Binding],
        words: &[u32],
        job: &mut Job,
    ) -> Result<()> {
        let (kernels, pipelines) = match self.0.builtins.get() {
            Some(builtins) => builtins,
            None => {
                let kernels = builtin::kernels();
                let pipelines = self.compile(builtin::SOURCE, &kernels)?;
                self.0.builtins.get_or_init(|| (kernels, pipelines))
            }
        };
        let (kernel, pipeline) = (&kernels[which as usize], &pipelines[which as usize]);
        self.queue().dispatch(&Launch { kernel, pipeline, groups, buffers, words }, job)
    }
}
