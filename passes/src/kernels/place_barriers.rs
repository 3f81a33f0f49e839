//! `metalx-place-barriers`: of the barriers between a team's ops, only those stay that separate a write from another
//! access to the same memory, and each orders only the kinds of memory that need it.
//!
//! A loop or branch with barriers inside is entered and left with nothing pending, so each block is judged alone.

use metalx_dialect::{Attr, Block, Builder, Op, Pass, Result, Space, Value};
use rustc_hash::FxHashSet;

use crate::analysis::accesses::written_memory;
use crate::analysis::kernels;

pub const PASS: Pass = Pass { name: "metalx-place-barriers", summary: "Keep only the barriers that are needed", run };

fn run(module: Op) -> Result {
    for kernel in kernels(module) {
        let (ops, written) = (kernel.walk(), written_memory(kernel).collect());
        let holders = ops.iter().filter(|&&op| is_candidate(op)).flat_map(|op| op.ancestors().skip(1)).collect();
        Placer { written, holders }.block(kernel.body(0), true);
    }
    Ok(())
}

/// Whether `op` is a barrier that may not be needed.
fn is_candidate(op: Op) -> bool {
    op.is("metalx.barrier") && !op.flag("placed")
}

/// The memory, shared among threads, that `op` accesses.
fn memory(op: Op) -> Option<Value> {
    op.operands()
        .into_iter()
        .find(|operand| operand.ty().is_memory() && operand.ty().space() != Space::Thread)
        .filter(|_| !op.is("metalx.view"))
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Access {
    memory: Value,
    writes: bool,
}

impl Access {
    fn conflicts_with(self, other: Access) -> bool {
        let bytes = |memory: Value| {
            let view = memory.defined_by("metalx.view")?;
            let extent = view.attr("extent").and_then(Attr::as_int).unwrap_or(memory.ty().bytes());
            Some((view.operand(0), view.int("offset"), view.int("offset") + extent))
        };
        let overlaps =
            || bytes(self.memory).zip(bytes(other.memory)).is_some_and(|(a, b)| a.0 == b.0 && a.1 < b.2 && b.1 < a.2);
        (self.writes || other.writes) && (self.memory == other.memory || overlaps())
    }
}

struct Placer {
    /// The memory that the kernel writes; reads of any other cannot conflict.
    written: FxHashSet<Value>,
    /// The ops that have a barrier inside.
    holders: FxHashSet<Op>,
}

/// The accesses since the last barrier that stays.
#[derive(Default)]
struct Pending {
    /// The latest barrier, which is not yet known to be needed.
    candidate: Option<Op>,
    before: FxHashSet<Access>,
    after: FxHashSet<Access>,
}

impl Pending {
    fn pass(&mut self, barrier: Op) {
        if let Some(unneeded) = self.candidate.replace(barrier) {
            unneeded.erase();
        }
        self.before.extend(self.after.drain());
    }

    fn keep_candidate(&mut self) {
        let Some(barrier) = self.candidate.take() else { return };
        for space in [Space::Threadgroup, Space::Device] {
            if !self.before.iter().any(|access| access.memory.ty().space() == space) {
                barrier.remove_attr(space.name());
            }
        }
        if std::mem::take(&mut self.before).is_empty() {
            barrier.erase();
        }
    }

    /// Leaves nothing pending at `op`, which every thread reaches.
    fn settle(&mut self, op: Op, like: Option<Op>) {
        if let Some(like) = like.filter(|_| !self.after.is_empty()) {
            let b = Builder::before(op);
            let barrier = b.op("metalx.barrier").flag("simd", like.flag("simd"));
            self.pass(barrier.flag("threadgroup", true).flag("device", true).build());
        }
        self.keep_candidate();
    }
}

impl Placer {
    /// `is_last` says that the kernel ends with the block, so that nothing need be waited for there.
    fn block(&self, block: Block, is_last: bool) {
        let (ops, mut pending) = (block.ops(), Pending::default());
        let like = block.walk().into_iter().find(|&op| is_candidate(op));
        let is_step = |op: &Op| !op.is("metalx.barrier") && !op.is("scf.yield");
        let last_step = ops.iter().copied().rfind(is_step);
        for &op in &ops {
            if is_candidate(op) {
                pending.pass(op);
            } else if self.holders.contains(&op) {
                pending.settle(op, like);
                op.blocks()
                    .into_iter()
                    .for_each(|inner| self.block(inner, is_last && op.is("scf.if") && last_step == Some(op)));
            } else {
                for inner in std::iter::once(op).chain(op.walk()) {
                    let Some(memory) = memory(inner).filter(|memory| self.written.contains(memory)) else { continue };
                    let access = Access { memory, writes: inner.results().is_empty() };
                    if pending.after.insert(access)
                        && pending.before.iter().any(|earlier| earlier.conflicts_with(access))
                    {
                        pending.keep_candidate();
                    }
                }
            }
        }
        match ops.last().filter(|_| !is_last) {
            Some(&end) => pending.settle(end, like),
            None => pending.candidate.into_iter().for_each(Op::erase),
        }
    }
}
