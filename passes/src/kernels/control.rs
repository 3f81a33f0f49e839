//! The ops of a team, one after another, with its loops and branches around them.
//!
//! Every tensor has its memory, and a carried one keeps it, so control flow carries nothing. All threads of a team see
//! the same flags and so go the same way.

use metalx_dialect::index::Expr;
use metalx_dialect::{Attr, Block, Op, Value};

use super::emitter::{Counter, Emitter};
use super::{contract, map, reduce, scan, scatter};
use crate::analysis::{flag_read, is_control, is_loop_op};
use crate::rewrite::Inliner;
use crate::target::tiles::Tile;

/// The trips from which a loop's counter is `volatile`: Apple's compiler is reported to miscompile long loops otherwise.
const LONG_LOOP: i64 = 256;

/// The ops of `block` that do something.
pub fn steps(block: Block) -> Vec<Op> {
    let has_elements = |op: Op| op.result(0).ty().count() > 0;
    let is_step = |&op: &Op| is_control(op) || op.is("metalx.seed") || (is_loop_op(op) && has_elements(op));
    block.ops().into_iter().filter(is_step).collect()
}

pub fn lower_all(e: &Emitter, ops: &[Op]) {
    for &op in ops {
        e.k.b.located(op.location(), || lower(e, op));
        e.barrier();
    }
}

/// The flag of an `scf.if` or an `scf.condition`.
pub fn flag(e: &Emitter, op: Op) -> Value {
    e.read(flag_read(op).expect("a flag is read from a tensor").operand(0), &[])
}

/// The trips of an `scf.for`.
pub fn trips(op: Op) -> i64 {
    Expr::of(op.operand(1)).range().1
}

pub fn lower(e: &Emitter, op: Op) {
    let b = &e.k.b;
    let region = |region: usize| {
        e.barrier();
        lower_all(e, &steps(op.body(region)));
        Vec::new()
    };
    let alone = e.alone();
    let sharing = if is_loop_op(op) && e.is_uniform(op) { &alone } else { e };
    match op.name() {
        "metalx.map" => map::lower(sharing, op),
        "metalx.scan" => scan::lower(sharing, op),
        "metalx.scatter" => scatter::lower(sharing, op),
        "metalx.contract" if e.is_grid() && Tile::of(op).is_some() => contract::plain::lower(e, op),
        "metalx.attention" => contract::attention::lower(e, op),
        "metalx.reduce" | "metalx.contract" => reduce::lower(e, op),
        "metalx.seed" => e.finish(op, vec![(Vec::new(), vec![e.k.seed()])]),
        "scf.if" => _ = b.if_else(flag(e, op), || region(0), || region(1)),
        "scf.while" => {
            let test = |_: &[Value]| {
                region(0);
                flag(e, op.body(0).terminator())
            };
            b.while_loop(&[], test, |_| region(1));
        }
        _ => {
            let mut counter = None;
            b.for_loop(trips(op), &[], |trip, _| {
                counter = trip.as_var().and_then(|var| var.value);
                e.shared.counters.borrow_mut().insert(op.body(0).argument(0), Counter::Known(trip));
                region(0)
            });
            if let Some(lowered) =
                counter.and_then(|counter| counter.block()?.parent()).filter(|_| trips(op) >= LONG_LOOP)
            {
                lowered.set_attr("volatile", Attr::unit());
            }
        }
    }
}
