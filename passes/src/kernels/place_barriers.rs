//! `metalx-place-barriers`: of the barriers between a team's ops, only those stay that separate a write from another
//! access to the same memory, and each orders only the kinds of memory that need it.
//!
//! ```mlir
//! metalx.store %shared[%t] = %a
//! metalx.barrier threadgroup device provisional
//! %b = metalx.load %input[0]
//! metalx.barrier threadgroup device provisional
//! %c = metalx.load %shared[63 - %t]
//! // becomes
//! metalx.store %shared[%t] = %a
//! %b = metalx.load %input[0]
//! metalx.barrier threadgroup
//! %c = metalx.load %shared[63 - %t]
//! ```
//!
//! Every barrier that is not `placed` is a *candidate*. Accesses with no candidate between them are taken not to
//! conflict, since the lowering puts one wherever a thread may depend on another.
//!
//! A loop or branch with candidates inside is entered and left with no access pending, so each block is judged alone.
//! That may take a barrier where there was none, which is why a kernel is not correct until this pass has run.

use metalx_dialect::ops::{self, scf};
use metalx_dialect::{Block, Builder, Op, Pass, Result, Space, Value};
use rustc_hash::FxHashSet;

use crate::analysis::accesses::written_memory;
use crate::analysis::kernels;

pub const PASS: Pass = Pass { name: "metalx-place-barriers", summary: "Keep only the barriers that are needed", run };

fn run(module: Op) -> Result {
    for kernel in kernels(module) {
        let candidates = kernel.find(|op| as_candidate(op).is_some());
        let placer = Placer {
            written: written_memory(kernel.op()).collect(),
            has_candidates: candidates.iter().flat_map(|op| op.ancestors().skip(1)).collect(),
        };
        placer.block(kernel.body(), true);
    }
    Ok(())
}

fn as_candidate(op: Op) -> Option<ops::Barrier> {
    ops::Barrier::cast(op).filter(|barrier| !barrier.placed())
}

/// A read or a write of any part of some memory that threads share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Access {
    memory: Value,
    writes: bool,
}

impl Access {
    fn of(op: Op) -> Option<Access> {
        let memory = ops::AccessOp::cast(op)?.memory();
        (memory.ty().space() != Space::Thread).then(|| Access { memory, writes: op.result_count() == 0 })
    }

    fn conflicts_with(self, other: Access) -> bool {
        (self.writes || other.writes) && (self.memory == other.memory || views_overlap(self.memory, other.memory))
    }
}

/// Whether both are views of one memory, and one team touches some byte through both.
fn views_overlap(first: Value, second: Value) -> bool {
    let (Some(first), Some(second)) = (ops::View::defining(first), ops::View::defining(second)) else { return false };
    let end = |view: ops::View| view.offset() + view.extent().unwrap_or(view.result().ty().bytes());
    first.source() == second.source() && first.offset() < end(second) && second.offset() < end(first)
}

/// The accesses since the last barrier that stays.
#[derive(Default)]
struct Pending {
    /// The latest candidate, which is not yet known to be needed.
    candidate: Option<ops::Barrier>,
    /// The accesses before it, and those since.
    before: FxHashSet<Access>,
    after: FxHashSet<Access>,
}

impl Pending {
    /// Moves on to a later candidate. Nothing has needed the last one, and this one can order all that it would have.
    fn reach(&mut self, barrier: ops::Barrier) {
        if let Some(unneeded) = self.candidate.replace(barrier) {
            unneeded.erase();
        }
        self.before.extend(self.after.drain());
    }

    fn record(&mut self, access: Access) {
        if self.after.insert(access) && self.before.iter().any(|earlier| earlier.conflicts_with(access)) {
            self.keep_candidate();
        }
    }

    /// Lets the candidate order the accesses before it, if there are any.
    fn keep_candidate(&mut self) {
        let Some(barrier) = self.candidate.take() else { return };
        let before = std::mem::take(&mut self.before);
        if before.is_empty() {
            return barrier.erase();
        }
        let touches = |space: Space| before.iter().any(|access| access.memory.ty().space() == space);
        barrier.set_threadgroup(touches(Space::Threadgroup));
        barrier.set_device(touches(Space::Device));
        barrier.set_provisional(false);
    }

    /// Leaves no access pending at `op`, which every thread reaches. A new barrier waits for the threads that `like`
    /// does. If there is none to be like, a single thread runs the block.
    fn settle(&mut self, op: Op, like: Option<ops::Barrier>) {
        if let Some(like) = like.filter(|_| !self.after.is_empty()) {
            let b = Builder::before(op);
            self.reach(ops::Barrier::build(&b).simd(like.simd()).threadgroup(true).device(true).finish());
        }
        self.keep_candidate();
    }
}

struct Placer {
    /// The memory that the kernel writes. Reads of any other cannot conflict.
    written: FxHashSet<Value>,
    /// The loops and branches that have a candidate inside.
    has_candidates: FxHashSet<Op>,
}

impl Placer {
    /// If the block `ends_kernel`, nothing need be waited for at its end.
    fn block(&self, block: Block, ends_kernel: bool) {
        let (ops, mut pending) = (block.ops(), Pending::default());
        let like = block.walk().into_iter().find_map(as_candidate);
        let last_with_work = ops.iter().copied().rfind(|&op| !ops::Barrier::is(op) && !scf::Yield::is(op));
        for &op in &ops {
            if let Some(barrier) = as_candidate(op) {
                pending.reach(barrier);
            } else if self.has_candidates.contains(&op) {
                pending.settle(op, like);
                // The end of a loop's body is followed by its start.
                let inner_ends_kernel = ends_kernel && scf::If::is(op) && last_with_work == Some(op);
                op.blocks().into_iter().for_each(|inner| self.block(inner, inner_ends_kernel));
            } else {
                let accesses = std::iter::once(op).chain(op.walk()).filter_map(Access::of);
                accesses
                    .filter(|access| self.written.contains(&access.memory))
                    .for_each(|access| pending.record(access));
            }
        }
        match ops.last() {
            Some(&terminator) if !ends_kernel => pending.settle(terminator, like),
            _ => pending.candidate.into_iter().for_each(|unneeded| unneeded.erase()),
        }
    }
}
