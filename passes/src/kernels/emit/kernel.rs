//! A kernel that is being built: its arguments, its threadgroup memory, and the ops that touch memory.
//!
//! Threadgroup memory is one argument of bytes. The tensors of the kernel's teams lie at its start, where the plan
//! stage put them. The rest is the *workspace*, through which the threads of one op exchange partial results.

use std::cell::Cell;

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{self, ShuffleKind};
use metalx_dialect::{Block, Builder, Location, Space, Type, Value, types};
use metalx_program::MAX_THREADGROUP_BYTES;
use rustc_hash::FxHashMap;

use crate::target::Target;
use crate::target::metal::WORKSPACE_BYTES;
use crate::util::ceil_div;

/// Each array in the workspace starts at a multiple of this, the size of the widest access.
const ALIGNMENT_BYTES: i64 = 16;

/// The 32-bit values that the host passes with each dispatch, in this order.
pub struct Words {
    /// The counters of the host's loops that the kernel reads.
    pub counters: Vec<Value>,
    /// Whether the kernel's work takes several dispatches, its *slices*, and so needs the number of this one.
    pub has_slice: bool,
    /// Whether it needs bits that differ from one dispatch to the next.
    pub has_seed: bool,
}

impl Words {
    fn count(&self) -> usize {
        self.counters.len() + usize::from(self.has_slice) + usize::from(self.has_seed)
    }
}

/// The body of a `metalx.kernel`, while ops are added to it.
pub struct KernelBuilder<'a> {
    pub b: Builder,
    pub block: Block,
    pub target: &'a Target,
    /// The threads of each threadgroup.
    pub threads: i64,
    /// The kernel's argument for each buffer of the host.
    buffers: FxHashMap<Value, Value>,
    words: &'a Words,
    /// The argument that holds the words, unless there are none.
    word_memory: Option<Value>,
    /// All the threadgroup memory that Metal allows. `metalx-trim-memory` shrinks it to what is used.
    threadgroup_memory: Value,
    /// The byte at which the workspace starts.
    workspace_start: Cell<i64>,
    /// The bytes of the workspace that were handed out since it was last reused from its start.
    workspace_used: Cell<i64>,
}

impl<'a> KernelBuilder<'a> {
    /// An empty kernel that takes the host's `buffers` and `words`.
    pub fn new(target: &'a Target, buffers: &[Value], words: &'a Words, threads: i64, location: Location) -> Self {
        let block = Block::new(&types(buffers), location);
        let buffers = buffers.iter().copied().zip(block.arguments()).collect();
        let add_memory = |length, element, space| block.add_argument(Type::memory(length, element, space), location);
        let word_memory = (words.count() > 0).then(|| add_memory(words.count() as i64, Type::int(32), Space::Constant));
        let threadgroup_memory = add_memory(MAX_THREADGROUP_BYTES.into(), Type::int(8), Space::Threadgroup);
        KernelBuilder {
            b: Builder::at_end(block, location),
            block,
            target,
            threads,
            buffers,
            words,
            word_memory,
            threadgroup_memory,
            workspace_start: Cell::new(0),
            workspace_used: Cell::new(0),
        }
    }

    /// The kernel's argument for a buffer of the host.
    pub fn buffer(&self, host: Value) -> Value {
        self.buffers[&host]
    }

    /// The value of one of the host's loop counters.
    pub fn host_counter(&self, host: Value) -> Expr {
        let position = self.words.counters.iter().position(|&counter| counter == host).expect("the counter is a word");
        let (low, high) = Expr::of(host).range();
        self.b.clamp(self.word(position), low, high)
    }

    /// The number of this dispatch among the kernel's slices, as an `i32`.
    pub fn slice(&self) -> Value {
        self.word(self.words.counters.len())
    }

    /// The seed of this dispatch, as an `i32`.
    pub fn seed(&self) -> Value {
        self.word(self.words.count() - 1)
    }

    fn word(&self, position: usize) -> Value {
        let (memory, position) = (self.word_memory.expect("the kernel has words"), Expr::from(position as i64));
        self.b.element(memory, std::slice::from_ref(&position), || self.load(memory, &position))
    }

    /// The thread's position in its threadgroup.
    pub fn thread(&self) -> Expr {
        Expr::of(ops::Thread::build(&self.b, self.threads).value(Type::index()))
    }

    /// The threadgroup's position among `count`.
    pub fn group(&self, count: i64) -> Expr {
        Expr::of(ops::Group::build(&self.b, count).value(Type::index()))
    }

    /// An array in threadgroup memory, from the byte `offset`.
    pub fn threadgroup_array(&self, offset: i64, length: i64, element: Type) -> Value {
        self.strided_array(offset, length, element, length * element.bytes())
    }

    /// The same for an array that holds one tensor of each team in the threadgroup, with their other tensors between.
    /// The first team's takes `extent` bytes, which is all that `metalx-place-barriers` need compare.
    pub fn strided_array(&self, offset: i64, length: i64, element: Type, extent: i64) -> Value {
        let view = ops::View::build(&self.b, self.threadgroup_memory, offset).extent(extent);
        view.value(Type::memory(length, element, Space::Threadgroup))
    }

    /// An array that each thread has for itself.
    pub fn private_array(&self, length: i64, element: Type) -> Value {
        ops::Private::build(&self.b).result(Type::memory(length, element, Space::Thread))
    }

    /// Lets the workspace start after `bytes` of tensors.
    pub fn reserve_for_tensors(&self, bytes: i64) {
        self.workspace_start.set(bytes);
        self.workspace_used.set(0);
    }

    /// Whether a workspace of that size is within what the plan stage leaves free in every kernel.
    pub fn fits_workspace(&self, length: i64, elements: &[Type]) -> bool {
        workspace_bytes(length, elements) <= WORKSPACE_BYTES
    }

    /// Whether it fits beside this kernel's own tensors, which may take less than they are allowed.
    pub fn fits_beside_tensors(&self, length: i64, elements: &[Type]) -> bool {
        self.workspace_start.get() + workspace_bytes(length, elements) <= MAX_THREADGROUP_BYTES.into()
    }

    /// The workspace for one op: an array of `length` for each of `elements`.
    ///
    /// Reusing an earlier op's bytes costs a barrier, and taking new ones costs occupancy. So small requests get new
    /// bytes until [`Target::fresh_workspace_bytes`] are taken, and then the workspace is reused from its start.
    pub fn workspace(&self, length: i64, elements: &[Type]) -> Vec<Value> {
        if self.workspace_used.get() + workspace_bytes(length, elements) > self.target.fresh_workspace_bytes {
            self.workspace_used.set(0);
        }
        let take = |&element: &Type| {
            let bytes = workspace_bytes(length, &[element]);
            let offset = self.workspace_start.get() + self.workspace_used.get();
            self.workspace_used.set(self.workspace_used.get() + bytes);
            self.strided_array(offset, length, element, bytes)
        };
        elements.iter().map(take).collect()
    }

    pub fn load(&self, memory: Value, position: &Expr) -> Value {
        ops::Load::build(&self.b, memory, std::slice::from_ref(position)).result(memory.element())
    }

    pub fn store(&self, memory: Value, position: &Expr, value: Value) {
        ops::Store::build(&self.b, memory, std::slice::from_ref(position), &[value]).finish();
    }

    /// The element at one position of each of `memories`.
    pub fn load_all(&self, memories: &[Value], position: &Expr) -> Vec<Value> {
        memories.iter().map(|&memory| self.load(memory, position)).collect()
    }

    /// Stores each of `values` at one position of its own memory.
    pub fn store_all(&self, memories: &[Value], position: &Expr, values: &[Value]) {
        memories.iter().zip(values).for_each(|(&memory, &value)| self.store(memory, position, value));
    }

    /// `values` as another lane of the SIMD group has them. `kind` says how `lane` names that one.
    pub fn shuffle(&self, kind: ShuffleKind, values: &[Value], lane: &Expr) -> Vec<Value> {
        let lane = self.b.integer(lane, Type::int(32));
        values.iter().map(|&value| ops::Shuffle::build(&self.b, kind, value, lane).result(value.ty())).collect()
    }
}

/// The bytes of an array of `length` for each of `elements`.
fn workspace_bytes(length: i64, elements: &[Type]) -> i64 {
    elements.iter().map(|element| ceil_div(length * element.bytes(), ALIGNMENT_BYTES) * ALIGNMENT_BYTES).sum()
}
