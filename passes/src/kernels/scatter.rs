//! `scatter`: updates are made in the target's own memory.

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::{Attr, Op, Value};

use super::emitter::Emitter;
use crate::analysis::forms::Collisions;
use crate::analysis::{Body, overwrites, plain_combiners};
use crate::rewrite::Inliner;
use crate::target::machine::WIDE;
use crate::util::ceil_div;

/// The updates from which the grid has threads to spare, so that each makes several.
const LARGE: i64 = 1 << 15;

/// What the body yields for one point.
struct Update {
    happens: Value,
    index: Vec<Expr>,
    values: Vec<Value>,
}

impl Update {
    fn at(e: &Emitter, op: Op, point: &[Expr]) -> Update {
        let (yielded, rank) = (e.body(op.body(0), point), op.result(0).shape().len());
        Update {
            happens: yielded[0],
            index: yielded[1..=rank].iter().map(|&i| Expr::of(i)).collect(),
            values: yielded[rank + 1..].to_vec(),
        }
    }
}

pub fn lower(e: &Emitter, op: Op) {
    let (frame, code) = (e.frame(op), Body::of(op).size + 2);
    let update = |point: &[Expr]| Update::at(e, op, point);
    if e.is_grid() && Collisions::of(op) == Collisions::Atomic {
        // A thread loads several updates before it makes any. Those of neighbouring threads are neighbours.
        let count = frame.count(&frame.free);
        let rounds = if count >= LARGE && count % (WIDE * e.size) == 0 && code <= 256 { WIDE } else { 1 };
        return e.tiles(ceil_div(count, rounds * e.size), code, |tile| {
            let at = |round: i64| (&tile * rounds + round) * e.size + &e.lane;
            e.k.b.when(e.k.b.within(&[(at(rounds - 1), count)]), || {
                let updates: Vec<Update> =
                    (0..rounds).map(|round| update(&frame.index(&[(&frame.free, &at(round))]))).collect();
                updates.into_iter().for_each(|update| atomically(e, op, update));
            });
        });
    }
    let colliding = op.axes("colliding");
    let (serial, parallel): (Vec<usize>, Vec<usize>) = frame.free.iter().partition(|axis| colliding.contains(axis));
    let (count, steps) = (frame.count(&parallel), frame.count(&serial));
    let width = if e.is_grid() && count >= LARGE && count % WIDE == 0 && code <= 256 { WIDE } else { 1 };
    e.spread(count, width, code * steps.min(8) as usize, |positions| {
        e.steps(steps, code * 8, &[], |step, _| {
            let updates: Vec<Update> =
                positions.iter().map(|at| update(&frame.index(&[(&parallel, at), (&serial, &step)]))).collect();
            for alike in updates.chunk_by(|a, b| a.happens == b.happens) {
                e.k.b.when(alike[0].happens, || plainly(e, op, alike));
            }
            Vec::new()
        });
    });
}

/// On the grid, makes the update that takes the first op's element at `position`, if there is one.
pub fn follow(e: &Emitter, op: Op, position: &Expr) {
    let (b, domain, nth) = (&e.k.b, op.domain(), position - op.int("start"));
    b.when(b.within(&[(nth.clone(), domain.iter().product())]), || {
        let update = Update::at(e, op, &unflatten(&nth, &domain));
        b.when(update.happens, || plainly(e, op, &[update]));
    });
}

/// Makes updates of distinct elements.
fn plainly(e: &Emitter, op: Op, updates: &[Update]) {
    let combined = |update: &Update| {
        let load =
            |target: Value| e.home(target).map(|home| e.k.load(home.memory, &home.position(target, &update.index)));
        let old: Vec<Value> = op.results().into_iter().filter_map(load).collect();
        e.combine(op.body(1), &old, &update.values)
    };
    for (update, values) in updates.iter().map(|update| (update, combined(update))).collect::<Vec<_>>() {
        op.results().into_iter().zip(values).for_each(|(target, value)| e.write(target, &update.index, value));
    }
}

fn atomically(e: &Emitter, op: Op, update: Update) {
    let (b, target, combiner) = (&e.k.b, op.result(0), op.body(1));
    let home = e.home(target).expect("a scatter's target has memory");
    let (position, element) = (home.position(target, &update.index), target.element());
    let kind = match plain_combiners(combiner).as_deref() {
        _ if overwrites(combiner) => Some("store"),
        Some(["arith.addi" | "arith.addf"]) => Some("add"),
        Some(["arith.andi"]) => Some("and"),
        Some(["arith.ori"]) => Some("or"),
        Some(["arith.xori"]) => Some("xor"),
        Some(["arith.minsi"]) => Some("smin"),
        Some(["arith.maxsi"]) => Some("smax"),
        Some(["arith.minui"]) => Some("umin"),
        Some(["arith.maxui"]) => Some("umax"),
        _ => None,
    };
    b.when(update.happens, || {
        if let Some(kind) = kind.filter(|_| element.bits() == 32) {
            b.op("metalx.atomic")
                .attr("kind", Attr::string(kind))
                .access(home.memory, &position, &update.values)
                .build();
        } else {
            let body = b.block(&[element], "metalx.yield", |old| e.combine(combiner, old, &update.values));
            b.op("metalx.atomic_update").operands(&[home.memory]).indices(&[position]).region(body).build();
        }
    });
}
