//! `metalx-guard-updates`: a choice between a tensor and an update of it becomes an update that may not happen. It can
//! then be made in place, where the choice would copy the tensor and pass over all of it.
//!
//! ```mlir
//! %new = metalx.scatter %old ... { yield %happens, %i, %value }
//! %y = metalx.map tensor<400000xf32> (%k) { yield select %flag[%k], %new[%k], %old[%k] }
//! // becomes
//! %y = metalx.scatter %old ... { yield %happens and %flag[%i], %i, %value }
//! ```
//!
//! Either side may have any number of updates. That is also how a `vmap`ped branch or loop keeps its idle lanes' state.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{Map, Read, Scatter, arith};
use metalx_dialect::{Builder, Op, Pass, Result, Value};

use crate::analysis::{Body, main_block, tensor_ops};
use crate::rewrite::{Inliner, Update, Verbatim, erase_dead};

pub const PASS: Pass =
    Pass { name: "metalx-guard-updates", summary: "Turn a choice between updates into guarded updates", run };

fn run(module: Op) -> Result {
    let block = main_block(module)?;
    let mut is_changed = false;
    for map in tensor_ops(block).into_iter().filter_map(Map::cast) {
        if let Some(choice) = Choice::of(map) {
            choice.rewrite();
            is_changed = true;
        }
    }
    if is_changed {
        erase_dead(block);
    }
    Ok(())
}

/// A map that selects between two versions of one tensor.
struct Choice {
    map: Map,
    condition: Read,
    original: Value,
    /// The updates that make the version for true, and those that make the one for false, each in order.
    updates: [Vec<Scatter>; 2],
}

impl Choice {
    fn of(map: Map) -> Option<Choice> {
        let &[element] = &map.body().yielded()[..] else { return None };
        let select = arith::Select::defining(element)?;
        let index: Vec<Expr> = map.body().arguments().into_iter().map(Expr::of).collect();
        let version = |value: Value| {
            let read = Read::defining(value)?;
            (read.tensor().ty() == map.result(0).ty() && read.indices() == index).then(|| history(read.tensor(), map))
        };
        let ((original, if_true), (other, if_false)) = (version(select.true_value())?, version(select.false_value())?);
        let condition = Read::defining(select.condition())?;
        let is_plain = condition.indices().iter().all(|i| i.as_constant().is_some() || index.contains(i));
        let has_updates = !if_true.is_empty() || !if_false.is_empty();
        (original == other && has_updates && is_plain).then_some(Choice {
            map,
            condition,
            original,
            updates: [if_true, if_false],
        })
    }

    fn rewrite(self) {
        let b = &Builder::before(*self.map);
        let mut tensor = self.original;
        for (updates, is_for_true) in self.updates.iter().zip([true, false]) {
            for &scatter in updates {
                let body = b.body(&scatter.over(), |point| {
                    let update = Update::at(b, scatter, point);
                    let holds = self.condition_at(b, &update.index);
                    let happens = b.and(update.happens, if is_for_true { holds } else { b.not(holds) });
                    Update { happens, ..update }.yielded(b)
                });
                let combine = |old: &[Value], new: &[Value]| Verbatim(b).combine(scatter.combiner(), old, new);
                let combiner = b.combiner(&[tensor.element()], combine);
                let guarded = Scatter::build(b, &[tensor], &scatter.over(), &scatter.colliding(), body, combiner);
                tensor = b.located(scatter.location(), || guarded.result(tensor.ty()));
            }
        }
        self.map.replace_with(&[tensor]);
        // At once, so that a choice around this one finds that it is the only user of what it reads.
        self.updates.iter().flatten().rev().for_each(|scatter| scatter.erase());
    }

    fn condition_at(&self, b: &Builder, index: &[Expr]) -> Value {
        let at = self.condition.indices_with(&mut |argument| index[argument.number()].clone());
        ThroughViews(b).read(self.condition.tensor(), &at)
    }
}

/// The tensor from which `version` is made by scatters that only `map` needs, and those scatters in order.
fn history(mut version: Value, map: Map) -> (Value, Vec<Scatter>) {
    let mut updates = Vec::new();
    while let Some(scatter) = Scatter::defining(version)
        && scatter.result_count() == 1
        && scatter.block() == map.block()
        && version.users().filter(|user| !user.is_erased()).count() == 1
    {
        updates.push(scatter);
        version = scatter.targets()[0];
    }
    updates.reverse();
    // Each side of a `vmap`ped branch starts from its own copy.
    (copied_from(version).unwrap_or(version), updates)
}

/// The tensor of which `tensor` is a plain copy, if it is one.
fn copied_from(tensor: Value) -> Option<Value> {
    let body = Map::defining(tensor)?.body();
    let read = Read::defining(body.yielded()[tensor.number()])?;
    let is_same_index = read.indices().into_iter().eq(body.arguments().into_iter().map(Expr::of));
    (is_same_index && read.tensor().ty() == tensor.ty()).then(|| read.tensor())
}

/// Reads a broadcast flag at its source. If the flag comes from the tensor that is updated, fusion has to store it
/// before the update, and should not store all of the broadcast.
struct ThroughViews<'a>(&'a Builder);

impl Inliner for ThroughViews<'_> {
    fn builder(&self) -> &Builder {
        self.0
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        match Map::defining(tensor).filter(|&map| is_view(map) || tests_broadcasts(map)) {
            Some(map) => self.body(map.body(), index)[tensor.number()],
            None => self.0.read(tensor, index),
        }
    }
}

fn is_view(map: Map) -> bool {
    Body::of(*map).flops == 0.0
}

/// Whether `map` reads only broadcasts of smaller tensors, as the test of a `vmap`ped branch's index does.
fn tests_broadcasts(map: Map) -> bool {
    let elements = map.result(0).ty().count();
    let is_broadcast =
        |view: Map| is_view(view) && Body::of(*view).reads.iter().all(|read| read.tensor.ty().count() < elements);
    Body::of(*map).reads.iter().all(|read| Map::defining(read.tensor).is_some_and(is_broadcast))
}
