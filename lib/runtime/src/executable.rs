//! A loaded program: how a run gets its memory, and what it returns.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use metalx_program::{Allocation, Call, Program, TensorType};

use crate::device::Pipeline;
use crate::executor::Executor;
use crate::pool::Block;
use crate::queue::{Job, Pace};
use crate::{Buffer, Error, Event, Hooks, Result, Runtime, scratch};

/// A program that is ready to run, any number of times and from any number of threads.
pub struct Executable {
    pub(crate) runtime: Runtime,
    pub(crate) program: Arc<Program>,
    pub(crate) pipelines: Vec<Pipeline>,
    /// The constant allocations, in order.
    constants: Vec<Arc<Block>>,
    /// The bits in which the kernels take each byte of an argument, as a [`Buffer`] counts them.
    argument_bits: Vec<u32>,
    /// The type of each result, and those bits.
    result_types: Vec<(Arc<TensorType>, u32)>,
    scratch_bytes: u64,
    pace: Arc<Pace>,
}

/// Answers a [`Call`]: given the bytes of its operands, returns those of its results, or a message.
///
/// It runs on the thread that runs the program, and may itself use the runtime.
pub type HostHandler<'a> = dyn FnMut(&Call, Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, String> + 'a;

/// What an application can add to a run.
#[derive(Default)]
pub struct RunOptions<'a> {
    /// Answers the program's calls to the host. Without it they fail.
    pub host: Option<&'a mut HostHandler<'a>>,
    /// Polled in loops, some tens of times a second. If it returns true, the run ends with [`Error::Interrupted`].
    /// A loop then keeps only about a tenth of a second of work queued, so that little is left to wait for.
    pub interrupt: Option<&'a dyn Fn() -> bool>,
    /// Runs each dispatch alone, and fills [`Stats::kernels`].
    pub time_kernels: bool,
}

/// What a run gives back.
pub struct Output {
    /// The program's results, which may not be ready yet.
    pub results: Vec<Buffer>,
    /// The end of the run's work.
    pub done: Event,
    /// What the run took.
    pub stats: Stats,
}

/// What a run took.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stats {
    /// The kernels queued, the executor's own included.
    pub dispatches: u64,
    /// The times that the host waited for a value, not counting the wait for the results.
    pub readbacks: u64,
    /// The memory allocated for the run, other than for its results.
    pub scratch_bytes: u64,
    /// With [`RunOptions::time_kernels`], an entry for each of [`Program::kernels`]; otherwise empty.
    pub kernels: Vec<KernelTime>,
}

/// The time that a run spent in one kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KernelTime {
    /// How often it was dispatched.
    pub dispatches: u64,
    /// The time of all those dispatches.
    pub total: Duration,
}

impl Executable {
    pub(crate) fn new(runtime: Runtime, program: Arc<Program>) -> Result<Executable> {
        program.validate()?;
        let program = scratch::split(&program, runtime.pool().largest()).map_or(program, Arc::new);
        for allocation in 0..program.allocations.len() {
            runtime.pool().check_size(program.allocation_bytes(allocation))?;
        }
        let pipelines = runtime.compile(&program.source, &program.kernels)?;

        let returned: HashSet<_> = program.results.iter().map(|result| program.views[result.view].allocation).collect();
        let mut constants = Vec::new();
        let mut scratch_bytes = 0;
        for (index, allocation) in program.allocations.iter().enumerate() {
            match allocation {
                Allocation::Constant(data) => constants.push(runtime.upload_block(data)?),
                Allocation::Fresh(bytes) if !returned.contains(&index) => scratch_bytes += bytes,
                Allocation::Fresh(_) | Allocation::Argument(_) => {}
            }
        }
        let bits = |ty: &TensorType, bytes: u64| if bytes < ty.bytes() { ty.element.bits() } else { u8::BITS };
        let arguments = program.arguments.iter().enumerate();
        let argument_bits = arguments.map(|(k, argument)| bits(&argument.ty, program.argument_bytes(k))).collect();
        let results = program.results.iter().enumerate();
        let result_types = results
            .map(|(k, result)| (Arc::new(result.ty.clone()), bits(&result.ty, program.result_bytes(k))))
            .collect();
        let pace = runtime.new_pace();
        Ok(Executable { runtime, program, pipelines, constants, argument_bits, result_types, scratch_bytes, pace })
    }

    /// The program. Scratch that is too large for one of the device's buffers is several allocations in it.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The memory that each run allocates, other than for its results.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }

    /// Runs the program with the default [`RunOptions`].
    pub fn run(&self, arguments: Vec<Buffer>) -> Result<Output> {
        self.run_with(arguments, RunOptions::default())
    }

    /// Queues the program's work. It blocks only where the host needs a value: to branch, or for a call.
    ///
    /// A donated argument is overwritten in place if `arguments` holds its last handle, and is copied first if not.
    pub fn run_with(&self, arguments: Vec<Buffer>, options: RunOptions) -> Result<Output> {
        self.run_hooked(arguments, options, Hooks::default())
    }

    /// Like [`Executable::run_with`], with [`Hooks`].
    pub fn run_hooked(&self, arguments: Vec<Buffer>, mut options: RunOptions, hooks: Hooks) -> Result<Output> {
        options.time_kernels |= hooks.on_dispatch.is_some();
        self.check_arguments(&arguments)?;
        let queue = self.runtime.queue();
        let mut job = queue.job(arguments.iter().map(|buffer| buffer.lineage), self.pace.clone())?;

        let mut stats = Stats { scratch_bytes: self.scratch_bytes, ..Stats::default() };
        let blocks = self.allocate(arguments, &mut stats, &mut job)?;
        let mut executor = Executor::new(self, &blocks, options, stats, job);
        executor.hooks.on_dispatch = hooks.on_dispatch.map(|hook| hook as _);
        executor.hooks.on_call = hooks.on_call.map(|hook| hook as _);
        let outcome = executor.run(&self.program.steps);
        let flushed = queue.flush(executor.job.lineage);
        outcome?;
        let lineage = flushed?;

        let results = self.program.results.iter().zip(&self.result_types);
        let results = results.map(|(result, (ty, bits))| Buffer {
            ty: ty.clone(),
            block: executor.block(result.view).clone(),
            bits: *bits,
            lineage,
        });
        let results = results.collect();
        Ok(Output { results, done: Event { queue: queue.clone(), lineage }, stats: executor.stats })
    }

    /// Checks what a run would check, for a caller that has to know before it gives up its buffers.
    pub fn check_arguments(&self, arguments: &[Buffer]) -> Result<()> {
        let (given, taken) = (arguments.len(), self.program.arguments.len());
        if given != taken {
            return Err(Error::InvalidArgument(format!("the program takes {taken} arguments, but was given {given}")));
        }
        for (position, (buffer, argument)) in arguments.iter().zip(&self.program.arguments).enumerate() {
            if *buffer.ty != argument.ty {
                let (given, taken) = (&buffer.ty, &argument.ty);
                return Err(Error::InvalidArgument(format!("argument {position} must be {taken}, but is {given}")));
            }
            if !self.runtime.owns(buffer) {
                return Err(Error::InvalidArgument(format!("argument {position} belongs to another runtime")));
            }
        }
        Ok(())
    }

    /// The memory of each of the program's allocations, for one run.
    fn allocate(&self, mut arguments: Vec<Buffer>, stats: &mut Stats, job: &mut Job) -> Result<Vec<Arc<Block>>> {
        for ((buffer, argument), &bits) in arguments.iter_mut().zip(&self.program.arguments).zip(&self.argument_bits) {
            // A program of format version 1 takes and gives narrow elements a byte each. One element is the same anyhow.
            if buffer.bits != bits && argument.ty.elements() > 1 {
                buffer.block = self.runtime.repack(buffer, bits, job)?;
                stats.dispatches += 1;
            } else if argument.donated && Arc::get_mut(&mut buffer.block).is_none() {
                buffer.block = self.runtime.copy_block(&buffer.block, buffer.device_bytes(), job)?;
                stats.dispatches += 1;
            }
        }
        let mut constants = self.constants.iter();
        let mut blocks = Vec::with_capacity(self.program.allocations.len());
        for allocation in &self.program.allocations {
            blocks.push(match allocation {
                Allocation::Argument(position) => arguments[*position].block.clone(),
                Allocation::Constant(_) => constants.next().expect("every constant was uploaded").clone(),
                Allocation::Fresh(bytes) => Arc::new(self.runtime.pool().take(*bytes)?),
            });
        }
        Ok(blocks)
    }
}
