//! The thread that runs a cpu device's batches, in order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use metalx_program::{Kernel, MAX_DIRECT_BUFFERS, MAX_THREADGROUP_BYTES, MAX_WORDS};

use super::Mode;
use super::check::{Checker, Fault};
use super::group::{self, CONTEXT};
use super::memory::HostMemory;
use super::module::{Invocation, Module};
use super::order::Turns;
use crate::device::{Fence, Memory};
use crate::{Error, Result};

/// Kernels that need no fibers run on the worker's own stack.
const STACK_BYTES: usize = 64 << 20;

/// One kernel of a module.
pub struct Function {
    pub module: Arc<Module>,
    pub index: usize,
    pub kernel: Kernel,
    /// The file that its line numbers refer to.
    pub file: String,
}

/// A range of a buffer, which it keeps alive.
pub struct Bound {
    pub memory: Arc<dyn Memory>,
    pub offset: u64,
    pub bytes: u64,
    /// That of the memory when the dispatch was queued.
    pub generation: u64,
}

pub struct Dispatch {
    pub function: Arc<Function>,
    pub groups: u32,
    pub buffers: Vec<Bound>,
    pub words: Vec<u32>,
}

/// The outcome of a batch, and the time that it took.
#[derive(Default)]
pub struct Completion(OnceLock<(Result<()>, Duration)>);

impl Fence for Completion {
    fn is_done(&self) -> bool {
        self.0.get().is_some()
    }

    fn wait(&self) -> Result<()> {
        self.0.wait().0.clone()
    }

    fn elapsed(&self) -> Option<Duration> {
        self.0.get().map(|(_, time)| *time)
    }
}

/// The thread ends when this is dropped.
pub struct Worker(Sender<(Vec<Dispatch>, Arc<Completion>)>);

impl Worker {
    pub fn start(mode: Mode) -> Result<Worker> {
        let (sender, batches) = channel::<(Vec<Dispatch>, Arc<Completion>)>();
        let threadgroup_memory = Arc::new(HostMemory::new(MAX_THREADGROUP_BYTES.into(), mode)?);
        let mut runner = Runner { mode, threadgroup_memory, turns: Turns::new(mode == Mode::Hostile) };
        let work = move || {
            let mut has_panicked = false;
            for (batch, completion) in batches {
                let start = Instant::now();
                // A fault ends only its batch. A panic must not leave waiters, but may leave the runner in any state.
                let run = AssertUnwindSafe(|| batch.iter().try_for_each(|dispatch| runner.run(dispatch)));
                let outcome = if has_panicked { None } else { catch_unwind(run).ok() };
                has_panicked = outcome.is_none();
                let bug = || Err(Error::Device("internal error in metalx, which is a bug to report".into()));
                drop(batch);
                completion.0.get_or_init(|| (outcome.unwrap_or_else(bug), start.elapsed()));
            }
        };
        let thread = std::thread::Builder::new().name("metalx-cpu".into()).stack_size(STACK_BYTES);
        thread.spawn(work).map_err(|cause| Error::Unavailable(format!("cannot start a thread: {cause}")))?;
        Ok(Worker(sender))
    }

    pub fn submit(&self, batch: Vec<Dispatch>) -> Result<Arc<Completion>> {
        let completion = Arc::new(Completion::default());
        self.0.send((batch, completion.clone())).map_err(|_| Error::Device("its thread has ended".into()))?;
        Ok(completion)
    }
}

impl Bound {
    pub fn address(&self) -> u64 {
        self.memory.concrete::<HostMemory>().address() + self.offset
    }
}

fn address_of<T>(items: &[T]) -> u64 {
    items.as_ptr().expose_provenance() as u64
}

struct Runner {
    mode: Mode,
    threadgroup_memory: Arc<dyn Memory>,
    turns: Turns,
}

impl Runner {
    fn run(&mut self, dispatch: &Dispatch) -> Result<()> {
        let Function { module, index, kernel, file } = &*dispatch.function;
        let facts = &module.translation.kernels[*index];
        dispatch.buffers.iter().for_each(|bound| bound.memory.concrete::<HostMemory>().enter(bound.generation));
        let table: Vec<u64> = dispatch.buffers.iter().map(Bound::address).collect();
        let mut words = vec![0; MAX_WORDS];
        words[..dispatch.words.len()].copy_from_slice(&dispatch.words);
        let mut slots = if table.len() > MAX_DIRECT_BUFFERS { vec![address_of(&table)] } else { table.clone() };
        slots.push(address_of(&words));

        let threadgroup_bytes =
            if facts.has_variables { MAX_THREADGROUP_BYTES } else { kernel.threadgroup_bytes }.into();
        if self.mode == Mode::Checked {
            let checker = Checker::new(dispatch, (&self.threadgroup_memory, threadgroup_bytes), address_of(&words));
            let checker = checker.map_err(|message| Error::Device(format!("in `{}`: {message}", kernel.name)))?;
            CONTEXT.with(|context| context.checker.replace(Some(checker)));
        }
        // A fault ends a thread by never resuming its fiber.
        let on_fibers = facts.synchronizes || self.mode == Mode::Checked;

        let threadgroup_memory = self.threadgroup_memory.concrete::<HostMemory>();
        let mut code = module.code();
        for group in self.turns.take(dispatch.groups) {
            if self.mode != Mode::Plain {
                threadgroup_memory.forget(threadgroup_bytes);
            }
            let invocation = Invocation {
                slots: address_of(&slots),
                threadgroup_memory: threadgroup_memory.address(),
                group,
                groups: dispatch.groups,
                index: 0,
                threads: kernel.threads,
            };
            let start = Instant::now();
            // SAFETY: `code` keeps the library loaded, and the translation checked that the kernel uses only these
            // slots. A program is trusted to stay within its buffers, as on a GPU.
            let outcome = unsafe { group::run(code.entry_points[*index], invocation, on_fibers, &mut self.turns) };
            outcome.map_err(|(thread, Fault { line, message })| {
                let place = format!("{file}:{line}: in `{}`, threadgroup {group}, thread {thread}", kernel.name);
                Error::Device(format!("{place}: {message}"))
            })?;
            module.account(&mut code, start.elapsed());
        }
        CONTEXT.with(|context| context.checker.take());
        Ok(())
    }
}
