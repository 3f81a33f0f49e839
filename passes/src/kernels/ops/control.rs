//! The ops of a team, one after another, with its loops and branches around them.
//!
//! Every tensor has its memory, and a carried one keeps it, so the loops and branches of the kernel carry no values.
//! All threads of a team read the same conditions and go the same way, which is what allows barriers inside them.

use metalx_dialect::ops::annotations::VOLATILE;
use metalx_dialect::ops::{self, AnyOp};
use metalx_dialect::{Block, Error, Op, Value};

use super::{map, product, reduce, scan, scatter};
use crate::analysis::{is_control, is_loop_op};
use crate::kernels::emit::{Counter, Emitter};
use crate::rewrite::Inliner;
use crate::target::tiles::Tile;

/// The ops of `block` for which threads have something to do. The others name memory, or have no elements.
pub fn steps(block: Block) -> Vec<Op> {
    let has_elements = |op: Op| op.result(0).ty().count() > 0;
    let is_step = |&op: &Op| is_control(op) || ops::Seed::is(op) || (is_loop_op(op) && has_elements(op));
    block.ops().into_iter().filter(is_step).collect()
}

/// Lowers `ops` in order. A thread may read what another wrote in the op before, so a barrier follows each.
pub fn lower_all(e: &Emitter, ops: &[Op]) {
    for &op in ops {
        e.b().located(op.location(), || lower(e, op));
        e.barrier();
    }
}

/// The value on which a `metalx.if` or a `metalx.condition` decides.
pub fn condition(e: &Emitter, op: Op) -> Value {
    e.read(op.operand(0), &[])
}

/// Lowers one of the [`steps`].
pub fn lower(e: &Emitter, op: Op) {
    // Where every thread keeps its own copy of the result, each computes it. A reduction can do better: its threads
    // share the work, and all get the total.
    let owners = || if e.is_replicated(op) { e.single_thread() } else { e.clone() };
    match AnyOp::cast(op) {
        Some(AnyOp::Map(_)) => map::lower(&owners(), op),
        Some(AnyOp::Scan(op)) => scan::lower(&owners(), op),
        Some(AnyOp::Scatter(op)) => scatter::lower(&owners(), op),
        Some(AnyOp::Contract(_)) if e.is_grid && Tile::of(op).is_some() => product::lower_contract(e, op),
        Some(AnyOp::Attention(_)) => product::lower_attention(e, op),
        Some(AnyOp::Reduce(_) | AnyOp::Contract(_)) => reduce::lower(e, op),
        Some(AnyOp::Seed(_)) => e.finish(op, Vec::new(), vec![e.kernel.seed()]),
        Some(AnyOp::If(branch)) => {
            e.b().if_else(condition(e, op), || region(e, branch.then_branch()), || region(e, branch.else_branch()));
        }
        Some(AnyOp::While(open)) => {
            let test = |_: &[Value]| {
                region(e, open.test());
                condition(e, open.condition().op())
            };
            e.b().while_loop(&[], test, |_| region(e, open.body()));
        }
        Some(AnyOp::For(counted)) => counted_loop(e, counted),
        _ => unreachable!("`refusal` rules out '{}'", op.name()),
    }
}

/// Why `op`, in a team, cannot be lowered, if it cannot.
pub fn refusal(op: Op) -> Option<Error> {
    if ops::Sort::is(op) {
        return Some(Error::at(
            op,
            "has no kernel of its own; run --metalx-expand-sorts, of the stage --metalx-fuse, first",
        ));
    }
    let lacks_tile = ops::Attention::is(op) && Tile::of(op).is_none();
    lacks_tile.then(|| Error::at(op, "has no tile; run --metalx-choose-tiles, of the stage --metalx-place, first"))
}

/// Lowers a block of a loop or a branch, which yields nothing.
fn region(e: &Emitter, block: Block) -> Vec<Value> {
    // The block may overwrite the condition, which slower threads have yet to read.
    e.barrier();
    lower_all(e, &steps(block));
    Vec::new()
}

fn counted_loop(e: &Emitter, op: ops::For) {
    let mut counter = None;
    e.b().for_loop(op.trips(), &[], |trip, _| {
        counter = trip.as_var().and_then(|var| var.value);
        e.bind_counter(op.counter(), Counter::Index(trip));
        region(e, op.body())
    });
    // Apple's compiler is reported to miscompile a loop of the program's unless its counter is `volatile`. A single trip
    // is emitted without a loop, and has no counter.
    let lowered = counter.and_then(|counter| counter.block()?.parent());
    if let Some(lowered) = lowered.filter(|_| e.target().volatile_counters) {
        VOLATILE.set(lowered);
    }
}
