//! Runs the threads of one threadgroup, as fibers if they wait for each other.
//!
//! A thread runs until it returns or reaches a rendezvous. When no lane of a SIMD group can run, those that wait at
//! the earliest source line meet and go on, which is how hardware brings diverged lanes back together. When every
//! thread is at a barrier or has returned, the barrier opens.

use std::cell::{Cell, RefCell};
use std::ptr;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use metalx_program::MAX_THREADS;

use super::check::{Checker, Fault};
use super::module::{EntryPoint, Invocation};
use super::order::Turns;
use crate::device::SIMD_WIDTH;

const LANES: usize = SIMD_WIDTH as usize;
/// Unoptimised code gives every value a place of its own. Pages that are not touched cost nothing.
const STACK_BYTES: usize = 2 << 20;

/// Why a thread is not running.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Runnable,
    AtSimd {
        line: i32,
        flags: i32,
    },
    AtBarrier {
        line: i32,
        flags: i32,
    },
    Returned,
    /// It did something undefined, and is never resumed.
    Faulted,
}

/// What the lanes that last met brought with them.
#[derive(Default)]
pub struct Meeting {
    pub active: Cell<u32>,
    pub values: Cell<[[u32; 4]; LANES]>,
}

/// What the running thread can reach from the functions that its kernel calls.
#[derive(Default)]
pub struct Context {
    pub invocation: Cell<Invocation>,
    /// What each lane of the running SIMD group brings to its next meeting.
    pub offers: [Cell<[u32; 4]>; LANES],
    pub meeting: Meeting,
    /// Present in the checked mode.
    pub checker: RefCell<Option<Checker>>,
    fault: Cell<Option<Fault>>,
    entry_point: Cell<Option<EntryPoint>>,
    yielder: Cell<Option<ptr::NonNull<Yielder<(), State>>>>,
}

thread_local! {
    pub static CONTEXT: Context = Context::default();
    static FIBERS: RefCell<Fibers> = RefCell::default();
}

type Fiber = Coroutine<(), State, ()>;

#[derive(Default)]
struct Fibers {
    /// Fibers between two threads.
    idle: Vec<Fiber>,
    /// The fiber of each thread that has started and not returned.
    busy: Vec<Option<Fiber>>,
}

impl Context {
    pub fn lane(&self) -> usize {
        self.invocation.get().index as usize % LANES
    }

    /// Suspends the running thread until what it waits for has happened.
    pub fn wait(&self, state: State) {
        let yielder = self.yielder.get().expect("a kernel that synchronizes runs on fibers");
        // SAFETY: the yielder belongs to the running fiber, and lies on its stack.
        unsafe { yielder.as_ref() }.suspend(state);
        self.yielder.set(Some(yielder));
    }

    /// Whether the checked mode is on.
    pub fn is_checked(&self) -> bool {
        self.checker.borrow().is_some()
    }

    /// Ends the running thread, and with it the dispatch.
    pub fn fail(&self, fault: Fault) -> ! {
        self.fault.set(Some(fault));
        self.wait(State::Faulted);
        unreachable!("a thread is not resumed after a fault")
    }

    fn run_thread(&self) {
        let invocation = self.invocation.get();
        let entry_point = self.entry_point.get().expect("a group is running");
        // SAFETY: `run` was promised that the entry point can be called with this invocation.
        unsafe { entry_point(&invocation) };
    }
}

/// The thread that ended a dispatch, and why.
type Outcome<T = ()> = Result<T, (u32, Fault)>;

/// Runs every thread of a threadgroup.
///
/// # Safety
/// The entry point's library must stay loaded, and `invocation` must hold the addresses of what its kernel uses.
pub unsafe fn run(entry_point: EntryPoint, invocation: Invocation, on_fibers: bool, turns: &mut Turns) -> Outcome {
    CONTEXT.with(|context| {
        context.entry_point.set(Some(entry_point));
        if on_fibers {
            let outcome = FIBERS.with_borrow_mut(|fibers| Scheduler { context, fibers, turns }.run_group(invocation));
            // A fault leaves threads in the middle of the kernel, and the next dispatch must not resume them.
            return outcome.inspect_err(|_| drop(FIBERS.take()));
        }
        context.yielder.set(None);
        for index in turns.take(invocation.threads) {
            context.invocation.set(Invocation { index, ..invocation });
            context.run_thread();
        }
        Ok(())
    })
}

struct Scheduler<'a> {
    context: &'a Context,
    fibers: &'a mut Fibers,
    turns: &'a mut Turns,
}

impl Scheduler<'_> {
    fn run_group(&mut self, invocation: Invocation) -> Outcome {
        self.fibers.busy.resize_with(MAX_THREADS as usize, || None);
        self.context.checker.borrow_mut().iter_mut().for_each(Checker::start_group);
        let mut states = vec![State::Runnable; invocation.threads as usize];
        loop {
            for simd_group in self.turns.take(invocation.threads.div_ceil(SIMD_WIDTH)) {
                let (first, end) = (simd_group * SIMD_WIDTH, invocation.threads.min((simd_group + 1) * SIMD_WIDTH));
                self.run_simd_group(
                    Invocation { index: first, ..invocation },
                    &mut states[first as usize..end as usize],
                )?;
            }
            let Some(&barrier @ State::AtBarrier { line, flags }) =
                states.iter().find(|state| **state != State::Returned)
            else {
                return Ok(());
            };
            if let Some(checker) = &mut *self.context.checker.borrow_mut() {
                if let Some(thread) = states.iter().position(|state| ![barrier, State::Returned].contains(state)) {
                    let message = "the barrier is divergent: this thread waits at another".into();
                    return Err((thread as u32, Fault { line, message }));
                }
                checker.group_barrier(flags);
            }
            states.iter_mut().filter(|state| **state != State::Returned).for_each(|state| *state = State::Runnable);
        }
    }

    /// Runs a SIMD group until each lane is at a barrier or has returned.
    fn run_simd_group(&mut self, first: Invocation, lanes: &mut [State]) -> Outcome {
        loop {
            let (mut earliest, mut active) = (i32::MAX, 0u32);
            for lane in self.turns.take(lanes.len() as u32) {
                let state = &mut lanes[lane as usize];
                if matches!(state, State::Runnable) {
                    *state = self.resume(Invocation { index: first.index + lane, ..first })?;
                }
                if let State::AtSimd { line, .. } = *state {
                    if line < earliest {
                        (earliest, active) = (line, 0);
                    }
                    active |= u32::from(line == earliest) << lane;
                }
            }
            if active == 0 {
                return Ok(());
            }
            self.check_meeting(first.index, lanes, active)?;
            self.context.meeting.active.set(active);
            let values = self.context.meeting.values.as_array_of_cells();
            for (lane, state) in lanes.iter_mut().enumerate() {
                if active >> lane & 1 == 1 {
                    values[lane].set(self.context.offers[lane].get());
                    *state = State::Runnable;
                }
            }
        }
    }

    fn check_meeting(&self, first_thread: u32, lanes: &[State], active: u32) -> Outcome {
        let mut checker = self.context.checker.borrow_mut();
        let (Some(checker), State::AtSimd { line, flags }) = (&mut *checker, lanes[active.trailing_zeros() as usize])
        else {
            return Ok(());
        };
        if let Some(lane) = lanes.iter().position(|state| matches!(state, State::AtBarrier { .. })) {
            let message = "this thread waits at a threadgroup barrier while its SIMD group meets here, \
                           which Metal allows but which hangs the cuda device";
            return Err((first_thread + lane as u32, Fault { line, message: message.into() }));
        }
        checker.simd_barrier(flags, first_thread, active);
        Ok(())
    }

    fn resume(&mut self, invocation: Invocation) -> Outcome<State> {
        let thread = invocation.index;
        let slot = &mut self.fibers.busy[thread as usize];
        let fiber = match slot {
            Some(fiber) => fiber,
            None => slot.insert(self.fibers.idle.pop().map_or_else(new_fiber, Ok).map_err(|fault| (thread, fault))?),
        };
        self.context.invocation.set(invocation);
        let CoroutineResult::Yield(state) = fiber.resume(()) else { unreachable!("a fiber never ends") };
        match state {
            State::Returned => self.fibers.idle.extend(slot.take()),
            State::Faulted => return Err((thread, self.context.fault.take().expect("the thread left its fault"))),
            _ => {}
        }
        if let Some(checker) = &mut *self.context.checker.borrow_mut() {
            checker.settle().map_err(|fault| (thread, fault))?;
        }
        Ok(state)
    }
}

impl Drop for Fibers {
    fn drop(&mut self) {
        for fiber in self.idle.iter_mut().chain(self.busy.iter_mut().flatten()) {
            // SAFETY: a fiber's stack holds nothing that needs dropping. Unwinding it through a kernel would abort.
            unsafe { fiber.force_reset() };
        }
    }
}

/// A fiber that runs one thread after another.
fn new_fiber() -> Result<Fiber, Fault> {
    let stack = DefaultStack::new(STACK_BYTES)
        .map_err(|cause| Fault { line: 0, message: format!("there is no room for its stack: {cause}") })?;
    Ok(Coroutine::with_stack(stack, |yielder, ()| {
        CONTEXT.with(|context| {
            loop {
                context.yielder.set(Some(ptr::NonNull::from(yielder)));
                context.run_thread();
                yielder.suspend(State::Returned);
            }
        })
    }))
}
