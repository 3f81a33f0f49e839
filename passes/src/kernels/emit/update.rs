//! One update of a `scatter`, made in the target's own memory.

use metalx_dialect::index::Expr;
use metalx_dialect::{Attr, Block, Op, Value};

use super::emitter::Emitter;
use crate::analysis::{overwrites, plain_combiners};
use crate::rewrite::Inliner;

/// What the body of a `scatter` yields for one point of its domain.
pub struct Update {
    /// False if the update is dropped, as one out of bounds is.
    pub happens: Value,
    /// The element of the targets that it changes.
    index: Vec<Expr>,
    /// For each target, the value to combine with that element.
    values: Vec<Value>,
}

impl Update {
    /// Evaluates the body of `scatter` at `point`.
    pub fn at(e: &Emitter, scatter: Op, point: &[Expr]) -> Update {
        let (yielded, rank) = (e.body(scatter.body(0), point), scatter.result(0).shape().len());
        Update {
            happens: yielded[0],
            index: yielded[1..=rank].iter().map(|&i| Expr::of(i)).collect(),
            values: yielded[rank + 1..].to_vec(),
        }
    }

    /// Makes `updates` with plain loads and stores. They must all happen, and change distinct elements that no other
    /// thread touches. All loads come before all stores, so that neighbours can become one wide access.
    pub fn apply_all(e: &Emitter, scatter: Op, updates: &[Update]) {
        let combined = |update: &Update| {
            let storage = scatter.results().into_iter().filter_map(|target| e.storage(target));
            let old: Vec<Value> =
                storage.map(|storage| e.kernel.load(storage.memory(), &storage.position(&update.index))).collect();
            e.combine(scatter.body(1), &old, &update.values)
        };
        let new_elements: Vec<Vec<Value>> = updates.iter().map(combined).collect();
        for (update, values) in updates.iter().zip(new_elements) {
            for (target, value) in scatter.results().into_iter().zip(values) {
                e.write(target, &update.index, value);
            }
        }
    }

    /// Makes the update, if it happens, although other threads may be changing the same element. The scatter must have
    /// one target, of at most 32 bits an element.
    pub fn apply_atomically(self, e: &Emitter, scatter: Op) {
        let (b, target, combiner) = (e.b(), scatter.result(0), scatter.body(1));
        let storage = e.storage(target).expect("a scatter's target has memory");
        let (position, element) = (storage.position(&self.index), target.element());
        // Metal's atomic instructions work on whole words only.
        let instruction = atomic_instruction(combiner).filter(|_| element.bits() == 32);
        b.when(self.happens, || {
            if let Some(kind) = instruction {
                let atomic = b.op("metalx.atomic").attr("kind", Attr::string(kind));
                atomic.access(storage.memory(), &position, &self.values).build();
            } else {
                let body = b.block(&[element], "metalx.yield", |old| e.combine(combiner, old, &self.values));
                b.op("metalx.atomic_update").operands(&[storage.memory()]).indices(&[position]).region(body).build();
            }
        });
    }
}

/// The kind of `metalx.atomic` that does what `combiner` does, if there is one.
fn atomic_instruction(combiner: Block) -> Option<&'static str> {
    if overwrites(combiner) {
        return Some("store");
    }
    match plain_combiners(combiner)?[..] {
        ["arith.addi" | "arith.addf"] => Some("add"),
        ["arith.andi"] => Some("and"),
        ["arith.ori"] => Some("or"),
        ["arith.xori"] => Some("xor"),
        ["arith.minsi"] => Some("smin"),
        ["arith.maxsi"] => Some("smax"),
        ["arith.minui"] => Some("umin"),
        ["arith.maxui"] => Some("umax"),
        _ => None,
    }
}
