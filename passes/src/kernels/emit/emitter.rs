//! The threads that run an op together, and how they read and write tensors.
//!
//! The lowering of each op is written once, against an [`Emitter`]: some `threads` that work together, each with its
//! `lane` from 0. What those threads are depends on the team:
//!
//! | Team | `threads` | An op's work |
//! |---|---|---|
//! | `of 1` | One thread | That thread does all of its instance's work, in a loop |
//! | `of 32`, `of 256` | A SIMD group, or a threadgroup | The threads share their instance's work |
//! | The grid | One threadgroup | There are as many threadgroups as the op has work for |
//!
//! Scalar bodies are copied into the kernel through [`Inliner`], with each `metalx.read` turned into a load.

use metalx_dialect::ops::{self, Team};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use metalx_dialect::index::{Expr, flatten, unflatten};
use metalx_dialect::{Builder, Op, Space, Value};
use rustc_hash::FxHashMap;

use super::kernel::KernelBuilder;
use super::storage::{Array, Storage, make_arrays, storage_of_tensors};
use super::subdomain::Subdomain;
use crate::analysis::instance_axes;
use crate::rewrite::Inliner;
use crate::target::Target;
use crate::target::metal::SIMD;
use crate::util::ceil_div;

/// What stands in the kernel for the counter of one of the program's loops.
#[derive(Clone)]
pub enum Counter {
    /// The counter of a loop in the kernel.
    Index(Expr),
    /// A private variable, which a loop that suspends can save. It is below `trips` whenever the body runs.
    Variable { memory: Value, trips: i64 },
}

/// What all the ops of one team have in common.
pub(super) struct TeamState {
    /// The array in the kernel for each memory that the plan names.
    arrays: FxHashMap<Value, Array>,
    storage: FxHashMap<Value, Storage>,
    counters: RefCell<FxHashMap<Value, Counter>>,
    /// The index of this instance along each axis of the team's `instances`.
    point: Vec<Expr>,
    /// The threadgroups that all instances need together. On the grid, the lowering of the main op decides it.
    pub(super) groups: Cell<i64>,
    /// On the grid, the ops after the main one.
    pub(super) epilogue: Vec<Op>,
    /// On the grid, the element that the thread has just computed of each tensor. The place stage puts an op in the
    /// epilogue only if it reads nothing else of them, so the index need not be compared.
    pub(super) latest_elements: RefCell<FxHashMap<Value, Value>>,
}

/// Some threads that run ops of a team together.
#[derive(Clone)]
pub struct Emitter<'a> {
    pub kernel: &'a KernelBuilder<'a>,
    pub(super) state: Rc<TeamState>,
    /// The number of this instance of the team.
    pub instance: Expr,
    /// Whether each threadgroup does only a part of each op, rather than a team all of it.
    pub is_grid: bool,
    /// How many threads work together.
    pub threads: i64,
    /// This thread's position among them.
    pub lane: Expr,
    /// Where several threads each do the same work, which of them this is; else 0. See [`Emitter::single_thread`].
    replica: Expr,
}

impl<'a> Emitter<'a> {
    /// Runs `build` in the threads that belong to an instance of `team`, and returns the threadgroups that they need.
    pub fn for_team(kernel: &'a KernelBuilder<'a>, team: Team, build: impl FnOnce(&Emitter)) -> i64 {
        let is_grid = team.size().is_none();
        let threads = team.size().unwrap_or(kernel.threads);
        let thread = kernel.thread();

        // Teams that are smaller than a threadgroup lie side by side in it, each in its slot.
        let teams_per_group = kernel.threads / threads;
        let groups = ceil_div(team.instance_count(), teams_per_group);
        let slot = &thread / threads;
        let instance = if is_grid { 0.into() } else { kernel.group(groups) * teams_per_group + &slot };

        let arrays = make_arrays(kernel, team, &slot);
        let after_prologue =
            team.body().ops().into_iter().filter(|&op| ops::LoopOp::cast(op).is_some_and(|op| !op.prologue()));
        let state = TeamState {
            storage: storage_of_tensors(team, &arrays),
            arrays,
            counters: Default::default(),
            point: unflatten(&instance, &team.instances()),
            groups: Cell::new(groups),
            epilogue: if is_grid { after_prologue.skip(1).collect() } else { Vec::new() },
            latest_elements: Default::default(),
        };
        let lane = thread % threads;
        let emitter = Emitter { kernel, state: Rc::new(state), instance, is_grid, threads, lane, replica: 0.into() };

        // The last threadgroup may have more slots than there are instances left.
        let exists = kernel.b.within(&[(emitter.instance.clone(), team.instance_count())]);
        kernel.b.when(exists, || build(&emitter));
        emitter.state.groups.get()
    }

    /// On the grid, an emitter for the prologue: each threadgroup is a team, and runs the whole of each op.
    pub fn whole_threadgroup(&self) -> Emitter<'a> {
        // The main op has not yet decided how many threadgroups there are.
        let instance = self.kernel.group(i32::MAX.into());
        Emitter { instance, is_grid: false, ..self.clone() }
    }

    /// An emitter with which each of these threads does all the work by itself, as a *replica* of the others.
    pub fn single_thread(&self) -> Emitter<'a> {
        Emitter { threads: 1, lane: 0.into(), replica: self.lane.clone(), ..self.clone() }
    }

    pub fn b(&self) -> &'a Builder {
        &self.kernel.b
    }

    pub fn target(&self) -> &'a Target {
        self.kernel.target
    }

    /// The part of the domain of `op` that this instance has.
    pub fn subdomain(&self, op: Op) -> Subdomain {
        Subdomain::new(op, &self.state.point)
    }

    /// Where `tensor` lies. One that only an epilogue reads lies nowhere.
    pub fn storage(&self, tensor: Value) -> Option<&Storage> {
        self.state.storage.get(&tensor)
    }

    /// The kernel's array for memory that the plan names.
    pub fn array(&self, planned: Value) -> &Array {
        &self.state.arrays[&planned]
    }

    /// Whether each of several threads keeps its own copy of a result of `op`, and so must compute it.
    pub fn is_replicated(&self, op: Op) -> bool {
        let is_private = |result| self.storage(result).is_some_and(|storage| storage.space() == Space::Thread);
        self.threads > 1 && op.results().into_iter().any(is_private)
    }

    /// Says what stands for `counter`, of a loop of the program's, in the ops that are lowered from now on.
    pub fn bind_counter(&self, counter: Value, lowered: Counter) {
        self.state.counters.borrow_mut().insert(counter, lowered);
    }

    /// Marks a place that all these threads reach. `metalx-place-barriers` keeps the barrier only if one is needed.
    pub fn barrier(&self) {
        if self.threads > 1 {
            let barrier = ops::Barrier::build(self.b()).simd(self.threads <= SIMD);
            barrier.threadgroup(true).device(true).provisional(true).finish();
        }
    }

    /// Stores one element of `tensor`, if it has storage.
    ///
    /// Two threads may not write one place, even with equal values. So where several have the element, only the first
    /// stores it.
    pub fn write(&self, tensor: Value, index: &[Expr], value: Value) {
        let Some(storage) = self.storage(tensor) else { return };
        let mut must_be_zero = Vec::new();
        // Replicas share all memory but their private arrays.
        if storage.space() != Space::Thread {
            must_be_zero.push((self.replica.clone(), 1));
        }
        // Every instance computes the whole of a tensor that has no axis along which they divide it.
        if storage.space() == Space::Device && instance_axes(tensor).is_empty() {
            must_be_zero.push((self.instance.clone(), 1));
        }
        let is_first = self.b().within(&must_be_zero);
        self.b().when(is_first, || self.kernel.store(storage.memory(), &storage.position(index), value));
    }
}

impl Inliner for Emitter<'_> {
    fn builder(&self) -> &Builder {
        self.b()
    }

    /// An element, from the cheapest place that has it: the op before in an epilogue, a constant, an earlier load or
    /// store of this thread, or else memory.
    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        if let Some(&value) = self.state.latest_elements.borrow().get(&tensor) {
            return value;
        }
        let (storage, position) = (&self.state.storage[&tensor], flatten(index, &tensor.shape()));
        if let (Some(constant), Some(position)) = (storage.constant, position.as_constant())
            && let Some(value) = self.b().constant_element(constant, position)
        {
            return value;
        }
        self.b().element(tensor, &[position], || self.kernel.load(storage.memory(), &storage.position(index)))
    }

    fn outer_index(&self, counter: Value) -> Expr {
        let lowered = self.state.counters.borrow().get(&counter).cloned();
        match lowered {
            Some(Counter::Index(index)) => index,
            Some(Counter::Variable { memory, trips }) => {
                let value = self.b().element(counter, &[], || self.kernel.load(memory, &0.into()));
                self.b().clamp(value, 0, trips - 1)
            }
            // The loop is outside the team.
            None => self.kernel.host_counter(counter),
        }
    }
}
