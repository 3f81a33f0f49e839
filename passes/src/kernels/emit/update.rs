//! One update of a `scatter`, made in the target's own memory.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{self, AtomicKind, arith};
use metalx_dialect::{Block, Value};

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
    pub fn at(e: &Emitter, scatter: ops::Scatter, point: &[Expr]) -> Update {
        let (yielded, rank) = (e.body(scatter.body(), point), scatter.result(0).shape().len());
        Update {
            happens: yielded[0],
            index: yielded[1..=rank].iter().map(|&i| Expr::of(i)).collect(),
            values: yielded[rank + 1..].to_vec(),
        }
    }

    /// Makes `updates` with plain loads and stores. They must all happen, and change distinct elements that no other
    /// thread touches. All loads come before all stores, so that neighbours can become one wide access.
    pub fn apply_all(e: &Emitter, scatter: ops::Scatter, updates: &[Update]) {
        let combined = |update: &Update| {
            let storage = scatter.results().into_iter().filter_map(|target| e.storage(target));
            let old: Vec<Value> =
                storage.map(|storage| e.kernel.load(storage.memory(), &storage.position(&update.index))).collect();
            e.combine(scatter.combiner(), &old, &update.values)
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
    pub fn apply_atomically(self, e: &Emitter, scatter: ops::Scatter) {
        let (b, target, combiner) = (e.b(), scatter.result(0), scatter.combiner());
        let storage = e.storage(target).expect("a scatter's target has memory");
        let (position, element) = (storage.position(&self.index), target.element());
        // Metal's atomic instructions work on whole words only.
        let instruction = atomic_instruction(combiner).filter(|_| element.bits() == 32);
        b.when(self.happens, || {
            if let Some(kind) = instruction {
                ops::Atomic::build(b, kind, storage.memory(), &[position], &self.values).finish();
            } else {
                let body = b.block(&[element], ops::Yield::NAME, |old| e.combine(combiner, old, &self.values));
                ops::AtomicUpdate::build(b, storage.memory(), &[position], body).finish();
            }
        });
    }
}

/// The kind of `metalx.atomic` that does what `combiner` does, if there is one.
fn atomic_instruction(combiner: Block) -> Option<AtomicKind> {
    if overwrites(combiner) {
        return Some(AtomicKind::Store);
    }
    match plain_combiners(combiner)?[..] {
        [arith::AddI::NAME | arith::AddF::NAME] => Some(AtomicKind::Add),
        [arith::AndI::NAME] => Some(AtomicKind::And),
        [arith::OrI::NAME] => Some(AtomicKind::Or),
        [arith::XOrI::NAME] => Some(AtomicKind::Xor),
        [arith::MinSI::NAME] => Some(AtomicKind::Smin),
        [arith::MaxSI::NAME] => Some(AtomicKind::Smax),
        [arith::MinUI::NAME] => Some(AtomicKind::Umin),
        [arith::MaxUI::NAME] => Some(AtomicKind::Umax),
        _ => None,
    }
}
