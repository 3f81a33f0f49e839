//! `metalx-recompute-stacks`: where a loop stacks a large tensor of each trip for a later loop, it stacks the small ones
//! that this is made from instead, and the later loop computes it again.
//!
//! The gradient of a `scan` over layers stacks the weights of every layer's attention. Those are made from the queries,
//! the keys and two numbers for each row.
//!
//! ```mlir
//! %ps = metalx.for 12 ... { %s = contract %q, %k    %ps[%trip] = exp(%s) }
//! metalx.for 12 ...       { ... %ps[11 - %trip, %i, %j] ... }
//! // becomes
//! %qs, %ks = metalx.for 12 ... { %qs[%trip] = %q    %ks[%trip] = %k }
//! metalx.for 12 ...            { %s = contract %qs[11 - %trip], %ks[11 - %trip]    %p = exp(%s)    ... %p[%i, %j] ... }
//! ```

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{For, Map, Scatter};
use metalx_dialect::{Builder, Op, Pass, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fuse_producers;
use super::fuse_scores::gives_scores;
use crate::analysis::{inputs, main_block, overwrites, reader, tensor_ops};
use crate::rewrite::{Inliner, erase_dead, rebuild};
use crate::target::{self, Target};

pub const PASS: Pass = Pass {
    name: "metalx-recompute-stacks",
    summary: "Compute large tensors again in place of stacking them for a later loop",
    run,
};

/// A tensor is computed again if it has at least this share of the elements of a trip's slice. One that all heads of
/// attention share, such as a mask, still has.
const LEAST_SHARE: i64 = 32;
/// The most ops that are computed again for one stack.
const MAX_OPS: usize = 32;

fn run(module: Op) -> Result {
    let (target, block, mut has_changed) = (&target::of(module)?, main_block(module)?, false);
    for stacking in tensor_ops(block).into_iter().filter_map(For::cast) {
        let stacks: Vec<Stack> = (0..stacking.result_count()).filter_map(|n| Stack::at(target, stacking, n)).collect();
        if !stacks.is_empty() {
            replace(stacking, &stacks);
            has_changed = true;
        }
    }
    if !has_changed {
        return Ok(());
    }
    erase_dead(block);
    (fuse_producers::PASS.run)(module)
}

/// A carried tensor of which each trip writes its own row, and which is worth computing again.
struct Stack {
    position: usize,
    write: Scatter,
    /// The loop that reads it, and the row that a trip of that reads.
    reading: For,
    row: Expr,
    /// The ops of the first loop that have to be repeated for a row, and its other tensors that they read.
    repeated: FxHashSet<Op>,
    sources: Vec<Value>,
}

impl Stack {
    fn at(target: &Target, stacking: For, position: usize) -> Option<Stack> {
        let (body, result) = (stacking.body(), stacking.result(position));
        // 1. It is large, and nothing in the loop but the write of a row touches it.
        let write = Scatter::defining(body.yielded()[position])?;
        let is_private = |value: Value| value.users().count() == 1;
        let before = body.argument(1 + position);
        let is_only_written = write.targets() == [before] && is_private(before) && is_private(write.result(0));
        if result.ty().bytes() < 2 * target.block_bytes() || !is_only_written || !writes_own_row(stacking, write) {
            return None;
        }

        // 2. All reads of it are in one later loop, and of one row in each trip.
        let place = |user: Op| Some((For::cast(reader(user)?.parent()?)?, user.indices().remove(0)));
        let (reading, row) = place(result.users().next()?)?;
        let mut is_of_counter = true;
        row.for_each_var(&mut |var| is_of_counter &= var.value == Some(reading.counter()));
        let is_of_counter = is_of_counter && row.is_within(stacking.trips()) == Some(true);
        if !is_of_counter || !result.users().all(|user| place(user) == Some((reading, row.clone()))) {
            return None;
        }

        // 3. Cheap ops make a row from tensors that are much smaller.
        let elements = result.ty().count() / stacking.trips();
        let is_cheap = |op: &Op| Map::is(*op) || gives_scores(target, *op);
        let (mut repeated, mut sources, mut pending) = (FxHashSet::default(), Vec::new(), vec![*write]);
        while let Some(op) = pending.pop() {
            for input in inputs(op).into_iter().filter(|&x| x.ty().is_tensor() && body.defines(x) && x != before) {
                match input.op().filter(|op| is_cheap(op) && input.ty().count() * LEAST_SHARE >= elements) {
                    Some(producer) => pending.extend(repeated.insert(producer).then_some(producer)),
                    None => sources.extend((!sources.contains(&input)).then_some(input)),
                }
            }
        }
        let source_elements: i64 = sources.iter().map(|source: &Value| source.ty().count()).sum();
        let stack = Stack { position, write, reading, row, repeated, sources };
        (2 * source_elements <= elements && stack.repeated.len() <= MAX_OPS).then_some(stack)
    }
}

/// Whether each trip of `stacking` overwrites the whole row that has its number.
fn writes_own_row(stacking: For, write: Scatter) -> bool {
    let (yielded, shape, over) = (write.body().yielded(), write.result(0).shape(), write.over());
    let is_one_row = shape.first() == Some(&stacking.trips()) && over == [&[1], &shape[1..]].concat();
    let own_index = |axis: usize| Expr::of(if axis == 0 { stacking.counter() } else { write.body().argument(axis) });
    is_one_row
        && stacking.trips() > 1
        && overwrites(write.combiner())
        && yielded[0].constant_int().is_some_and(|happens| happens != 0)
        && (0..shape.len()).all(|axis| Expr::of(yielded[1 + axis]) == own_index(axis))
}

/// Replaces `stacking` by a loop that stacks the sources of `stacks` in their place.
fn replace(stacking: For, stacks: &[Stack]) {
    let (b, trips, old) = (&Builder::before(*stacking), stacking.trips(), stacking.body());
    let mut sources: Vec<Value> = Vec::new();
    stacks.iter().flat_map(|stack| &stack.sources).for_each(|x| sources.extend((!sources.contains(x)).then_some(x)));
    let is_kept = |position: &usize| stacks.iter().all(|stack| stack.position != *position);
    let kept: Vec<usize> = (0..stacking.result_count()).filter(is_kept).collect();

    let empty = |source: &Value| b.map(&[&[trips], &source.shape()[..]].concat(), |_| b.zero(source.element()));
    let initial: Vec<Value> = kept.iter().map(|&n| stacking.operand(n)).chain(sources.iter().map(empty)).collect();
    // The body at first has only the new writes. The old one's ops follow once they have been copied for the readers.
    let new = b.tensor_for(trips, &initial, |trip, carried| {
        let written = sources.iter().zip(&carried[kept.len()..]).map(|(&row, &stack)| write_row(b, stack, &trip, row));
        carried[..kept.len()].iter().copied().chain(written).collect()
    });
    let stacked: FxHashMap<Value, Value> = sources.iter().copied().zip(new.results().split_off(kept.len())).collect();

    let mut replays: FxHashMap<(For, Expr), Replay> = FxHashMap::default();
    for stack in stacks {
        let replay = replays.entry((stack.reading, stack.row.clone())).or_insert_with(|| Replay {
            b: Builder::before(stack.reading.body().first().expect("a body has a terminator")),
            counter: stacking.counter(),
            row: stack.row.clone(),
            stacked: &stacked,
            copies: FxHashMap::default(),
        });
        let row = replay.row_of(stack, &old.ops());
        for read in stacking.result(stack.position).users().collect::<Vec<Op>>() {
            read.replace_with(&[Builder::before(read).read(row, &read.indices()[1..])]);
        }
    }

    let (first_write, end) = (new.body().first().expect("a body has a terminator"), old.terminator());
    let is_moved = |op: &Op| *op != end && stacks.iter().all(|stack| *stack.write != *op);
    old.ops().into_iter().filter(is_moved).for_each(|op| op.move_before(first_write));
    stacking.counter().replace_with(new.counter());
    for (nth, &position) in kept.iter().enumerate() {
        new.body().terminator().set_operand(nth, end.operand(position));
    }
    for (nth, &position) in kept.iter().enumerate() {
        old.argument(1 + position).replace_with(new.body().argument(1 + nth));
        stacking.result(position).replace_with(new.result(nth));
    }
    stacking.erase();
}

/// `stack` with `row` as its row number `trip`.
fn write_row(b: &Builder, stack: Value, trip: &Expr, row: Value) -> Value {
    let body = b.body(&row.shape(), |index| {
        let place = [trip].into_iter().chain(index).map(|i| b.index(i));
        [b.bool(true)].into_iter().chain(place).chain([b.read(row, index)]).collect()
    });
    let overwrite = b.combiner(&[row.element()], |_, new| new.to_vec());
    Scatter::build(b, &[stack], &row.shape(), &[], body, overwrite).result(stack.ty())
}

/// Copies ops of one trip of the stacking loop into the loop that reads that trip's `row`.
struct Replay<'a> {
    b: Builder,
    counter: Value,
    row: Expr,
    /// The stack of each source, and the copy of each result so far.
    stacked: &'a FxHashMap<Value, Value>,
    copies: FxHashMap<Value, Value>,
}

impl Inliner for Replay<'_> {
    fn builder(&self) -> &Builder {
        &self.b
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        match (self.copies.get(&tensor), self.stacked.get(&tensor)) {
            (Some(&copy), _) => self.b.read(copy, index),
            (_, Some(&stack)) => self.b.read(stack, &[std::slice::from_ref(&self.row), index].concat()),
            _ => self.b.read(tensor, index),
        }
    }

    fn outer_index(&self, value: Value) -> Expr {
        if value == self.counter { self.row.clone() } else { Expr::of(value) }
    }
}

impl Replay<'_> {
    /// The row of `stack`. `ops` are those of the stacking loop, in order.
    fn row_of(&mut self, stack: &Stack, ops: &[Op]) -> Value {
        for &op in ops.iter().filter(|op| stack.repeated.contains(op)) {
            if !self.copies.contains_key(&op.result(0)) {
                let copy = self.b.located(op.location(), || rebuild(self, op));
                self.copies.extend(op.results().into_iter().zip(copy.results()));
            }
        }
        self.b.map(&stack.write.over()[1..], |index| {
            let yielded = self.body(stack.write.body(), &[&[Expr::from(0)], index].concat());
            yielded[yielded.len() - 1]
        })
    }
}
