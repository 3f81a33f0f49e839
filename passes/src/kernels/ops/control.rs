//! The ops of a team, one after another, with its loops and branches around them.
//!
//! Every tensor has its memory, and a carried one keeps it, so the loops and branches of the kernel carry no values.
//! All threads of a team read the same conditions and go the same way, which is what allows barriers inside them.

use metalx_dialect::{Attr, Block, Op, Value, ops};

use super::{map, product, reduce, scan, scatter};
use crate::analysis::{is_control, is_loop_op};
use crate::kernels::emit::{Counter, Emitter};
use crate::rewrite::Inliner;
use crate::target::tiles::Tile;

/// The trips from which a loop's counter is `volatile`: Apple's compiler is reported to miscompile long loops otherwise.
const LONG_LOOP: i64 = 256;

/// The ops of `block` for which threads have something to do. The others name memory, or have no elements.
pub fn steps(block: Block) -> Vec<Op> {
    let has_elements = |op: Op| op.result(0).ty().count() > 0;
    let is_step = |&op: &Op| is_control(op) || op.is("metalx.seed") || (is_loop_op(op) && has_elements(op));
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

/// The trips of a `metalx.for`.
pub fn trips(op: Op) -> i64 {
    ops::For::cast(op).expect("the loop is counted").trips()
}

/// Lowers one of the [`steps`].
pub fn lower(e: &Emitter, op: Op) {
    // Where every thread keeps its own copy of the result, each computes it. A reduction can do better: its threads
    // share the work, and all get the total.
    let owners = || if e.is_replicated(op) { e.single_thread() } else { e.clone() };
    match op.name() {
        "metalx.map" => map::lower(&owners(), op),
        "metalx.scan" => scan::lower(&owners(), op),
        "metalx.scatter" => scatter::lower(&owners(), op),
        "metalx.contract" if e.is_grid && Tile::of(op).is_some() => product::lower_contract(e, op),
        "metalx.attention" => product::lower_attention(e, op),
        "metalx.reduce" | "metalx.contract" => reduce::lower(e, op),
        "metalx.seed" => e.finish(op, Vec::new(), vec![e.kernel.seed()]),
        ops::If::NAME => _ = e.b().if_else(condition(e, op), || region(e, op.body(0)), || region(e, op.body(1))),
        ops::While::NAME => {
            let test = |_: &[Value]| {
                region(e, op.body(0));
                condition(e, op.body(0).terminator())
            };
            e.b().while_loop(&[], test, |_| region(e, op.body(1)));
        }
        _ => counted_loop(e, op),
    }
}

/// Lowers a block of a loop or a branch, which yields nothing.
fn region(e: &Emitter, block: Block) -> Vec<Value> {
    // The block may overwrite the condition, which slower threads have yet to read.
    e.barrier();
    lower_all(e, &steps(block));
    Vec::new()
}

fn counted_loop(e: &Emitter, op: Op) {
    let mut counter = None;
    e.b().for_loop(trips(op), &[], |trip, _| {
        counter = trip.as_var().and_then(|var| var.value);
        e.bind_counter(op.body(0).argument(0), Counter::Index(trip));
        region(e, op.body(0))
    });
    if let Some(lowered) = counter.and_then(|counter| counter.block()?.parent()).filter(|_| trips(op) >= LONG_LOOP) {
        lowered.set_attr("metalx.volatile", Attr::unit());
    }
}
