//! A kernel that is being built: its arguments, and the ops that touch memory.

use std::cell::Cell;

use metalx_dialect::index::Expr;
use metalx_dialect::{Attr, Block, Builder, Location, Space, Type, Value, types};
use metalx_program::MAX_THREADGROUP_BYTES;
use rustc_hash::FxHashMap;

use crate::target::machine::WORKSPACE_BYTES;
use crate::util::ceil_div;

/// The workspace that is used before any is used again. Each reuse costs a barrier, and each byte occupancy.
const FRESH_WORKSPACE: i64 = 2048;

pub struct Kernel {
    pub b: Builder,
    pub block: Block,
    pub threads: i64,
    /// The argument for each buffer of the host.
    buffers: FxHashMap<Value, Value>,
    /// The host's loop counters, in the order of the words.
    counters: Vec<Value>,
    words: Option<Value>,
    shared: Value,
    /// Where the workspace starts in threadgroup memory, and how much of it was last handed out.
    workspace: Cell<(i64, i64)>,
}

impl Kernel {
    /// After the `counters` come `more_words`.
    pub fn new(buffers: &[Value], counters: &[Value], more_words: usize, threads: i64, location: Location) -> Kernel {
        let block = Block::new(&types(buffers), location);
        let buffers = buffers.iter().copied().zip(block.arguments()).collect();
        let count = (counters.len() + more_words) as i64;
        let words =
            (count > 0).then(|| block.add_argument(Type::memory(count, Type::int(32), Space::Constant), location));
        let shared =
            block.add_argument(Type::memory(MAX_THREADGROUP_BYTES.into(), Type::int(8), Space::Threadgroup), location);
        let (b, counters) = (Builder::at_end(block, location), counters.to_vec());
        Kernel { b, block, threads, buffers, counters, words, shared, workspace: Cell::new((0, 0)) }
    }

    pub fn buffer(&self, host: Value) -> Value {
        self.buffers[&host]
    }

    /// The number of this dispatch, among those that share the kernel's work: the word after the counters.
    pub fn slice(&self) -> Value {
        self.word(self.counters.len())
    }

    /// The last word.
    pub fn seed(&self) -> Value {
        self.word(self.words.map_or(0, |words| words.ty().count() as usize - 1))
    }

    fn word(&self, position: usize) -> Value {
        let (words, position) = (self.words.expect("the kernel has words"), Expr::from(position as i64));
        self.b.element(words, std::slice::from_ref(&position), || self.load(words, &position))
    }

    /// The value of one of the host's loop counters.
    pub fn counter(&self, host: Value) -> Expr {
        let position = self.counters.iter().position(|&counter| counter == host).expect("the counter is a word");
        let (low, high) = Expr::of(host).range();
        self.b.clamp(self.word(position), low, high)
    }

    /// The thread's position in its threadgroup.
    pub fn thread(&self) -> Expr {
        Expr::of(self.b.op("metalx.thread").attr("count", Attr::int(self.threads)).value(Type::index()))
    }

    /// Threadgroup memory for `length` elements from a byte offset, of which one team touches the first `extent` bytes.
    pub fn shared(&self, offset: i64, length: i64, element: Type, extent: i64) -> Value {
        let view = self.b.op("metalx.view").operands(&[self.shared]).attr("offset", Attr::int(offset));
        view.attr("extent", Attr::int(extent)).value(Type::memory(length, element, Space::Threadgroup))
    }

    /// Lets the workspace start after `bytes` of tensors.
    pub fn reserve(&self, bytes: i64) {
        self.workspace.set((bytes, 0));
    }

    /// The bytes that [`Kernel::workspace`] takes.
    pub fn workspace_bytes(length: i64, elements: &[Type]) -> i64 {
        elements.iter().map(|element| ceil_div(length * element.bytes(), 16) * 16).sum()
    }

    /// Whether an op may have a workspace of that size.
    pub fn fits_workspace(length: i64, elements: &[Type]) -> bool {
        Kernel::workspace_bytes(length, elements) <= WORKSPACE_BYTES
    }

    /// Whether one that large would fit beside this kernel's tensors, which may take less than they are allowed.
    pub fn has_room(&self, length: i64, elements: &[Type]) -> bool {
        self.workspace.get().0 + Kernel::workspace_bytes(length, elements) <= MAX_THREADGROUP_BYTES.into()
    }

    /// Threadgroup memory for one op: `length` of each of `elements`.
    pub fn workspace(&self, length: i64, elements: &[Type]) -> Vec<Value> {
        let (start, used) = self.workspace.get();
        let mut used = if used + Kernel::workspace_bytes(length, elements) > FRESH_WORKSPACE { 0 } else { used };
        let take = |&element: &Type| {
            let bytes = Kernel::workspace_bytes(length, &[element]);
            used += bytes;
            self.shared(start + used - bytes, length, element, bytes)
        };
        let memories = elements.iter().map(take).collect();
        self.workspace.set((start, used));
        memories
    }

    pub fn private(&self, length: i64, element: Type) -> Value {
        self.b.op("metalx.private").result(Type::memory(length, element, Space::Thread))
    }

    pub fn load(&self, memory: Value, position: &Expr) -> Value {
        let load = self.b.op("metalx.load").operands(&[memory]).indices(std::slice::from_ref(position));
        load.result(memory.element())
    }

    pub fn store(&self, memory: Value, position: &Expr, value: Value) {
        self.b.op("metalx.store").access(memory, position, &[value]).build();
    }

    pub fn load_all(&self, memories: &[Value], position: &Expr) -> Vec<Value> {
        memories.iter().map(|&memory| self.load(memory, position)).collect()
    }

    pub fn store_all(&self, memories: &[Value], position: &Expr, values: &[Value]) {
        memories.iter().zip(values).for_each(|(&memory, &value)| self.store(memory, position, value));
    }

    /// `values` as another lane has them; `kind` is that of `metalx.shuffle`.
    pub fn shuffle(&self, kind: &str, values: &[Value], lane: &Expr) -> Vec<Value> {
        let lane = self.b.integer(lane, Type::int(32));
        let shuffle = |&value: &Value| {
            let op = self.b.op("metalx.shuffle").attr("kind", Attr::string(kind)).operands(&[value, lane]);
            op.result(value.ty())
        };
        values.iter().map(shuffle).collect()
    }
}
