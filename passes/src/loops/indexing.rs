//! Ops whose positions come from data.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{self, arith, stablehlo};
use metalx_dialect::{Builder, Predicate, Type, Value, types};

use super::convert::Lowering;
use crate::analysis::indexing::IndexingAxes;
use crate::util::{other_axes, pick};

/// An index of StableHLO type `ty` as a signed integer of 32 or 64 bits that compares alike with 0 and with `limit`.
fn signed(b: &Builder, value: Value, ty: Type, limit: i64) -> Value {
    let wide = Type::int(if ty.bits() == 64 || limit >= i32::MAX.into() { 64 } else { 32 });
    match ty.is_unsigned() {
        true if ty.bits() == wide.bits() => b.apply(arith::MinUI::NAME, &[value, b.int(wide, limit + 1)]),
        true => b.cast(arith::ExtUI::NAME, value, wide),
        false => b.cast(arith::ExtSI::NAME, value, wide),
    }
}

/// The start of a slice, moved so that it is from 0 to `last`.
fn clamped_start(cx: &Lowering, indices: Value, at: &[Expr], last: i64) -> Expr {
    cx.b.clamp(signed(&cx.b, cx.read(indices, at), indices.element(), last), 0, last)
}

/// `index` within a slice of `sizes`, as an index of `shape`.
fn offset_by(cx: &Lowering, starts: &[Value], shape: &[i64], sizes: &[i64], index: &[Expr]) -> Vec<Expr> {
    (0..shape.len())
        .map(|axis| clamped_start(cx, starts[axis], &[], shape[axis] - sizes[axis]) + &index[axis])
        .collect()
}

pub fn dynamic_slice(cx: &Lowering, op: stablehlo::DynamicSlice, index: &[Expr]) -> Value {
    let source = offset_by(cx, &op.start_indices(), &op.operand().shape(), &op.result().shape(), index);
    cx.read(op.operand(), &source)
}

pub fn dynamic_update_slice(cx: &Lowering, op: stablehlo::DynamicUpdateSlice) -> Value {
    let (b, target, update) = (&cx.b, op.operand(), op.update());
    if update.ty() == target.ty() {
        return cx.tensor(update);
    }
    if update.ty().count() == 0 {
        return cx.tensor(target);
    }
    overwrite(b, cx.tensor(target), &update.shape(), |index| {
        (offset_by(cx, &op.start_indices(), &target.shape(), &update.shape(), index), cx.read(update, index))
    })
}

/// `target` with one element replaced for each point of `domain`. `update` gives its place, which no other point has,
/// and its value.
pub fn overwrite(
    b: &Builder,
    target: Value,
    domain: &[i64],
    update: impl FnOnce(&[Expr]) -> (Vec<Expr>, Value),
) -> Value {
    let body = b.body(domain, |index| {
        let (place, value) = update(index);
        [b.bool(true)].into_iter().chain(place.iter().map(|i| b.index(i))).chain([value]).collect()
    });
    let keep_new = b.combiner(&[target.element()], |_, new| new.to_vec());
    ops::Scatter::build(b, &[target], domain, &[], body, keep_new).result(target.ty())
}

/// How `gather` and `scatter` relate a point of the gathered or scattered tensor to the one that is indexed.
struct Addressing {
    indices: Value,
    /// The axis of `indices` along which one index vector lies.
    vector_axis: usize,
    /// The axes of the point that run within a window, and the axes of the operand that they run along.
    window: Vec<(usize, usize)>,
    /// The other axes of the point, which choose an index vector.
    choosing: Vec<usize>,
    /// The axis of the operand for each entry of an index vector.
    indexed: Vec<usize>,
    /// The axes of the point that are batch axes of the operand too, with those.
    batching: Vec<(usize, usize)>,
}

impl Addressing {
    fn new(numbers: IndexingAxes, [operand, indices, point]: [Value; 3]) -> Addressing {
        let IndexingAxes { window, collapsed, batching, index_batching, index_map: indexed, vector_axis } = numbers;
        let choosing = other_axes(point.shape().len(), &window);
        let along = other_axes(operand.shape().len(), &[collapsed, batching.clone()].concat());
        let batch_axes = index_batching.iter().map(|&axis| choosing[axis - usize::from(axis > vector_axis)]);
        let batching = batch_axes.zip(batching).collect();
        Addressing {
            indices,
            vector_axis,
            window: window.into_iter().zip(along).collect(),
            choosing,
            indexed,
            batching,
        }
    }

    /// The index into the operand for `point`, where `start` turns an entry of `indices` into a start along an axis.
    fn resolve(&self, rank: usize, point: &[Expr], mut start: impl FnMut(usize, &[Expr]) -> Expr) -> Vec<Expr> {
        let mut index = vec![Expr::from(0); rank];
        for (entry, &axis) in self.indexed.iter().enumerate() {
            let mut at = pick(point, &self.choosing);
            if self.vector_axis < self.indices.shape().len() {
                at.insert(self.vector_axis, (entry as i64).into());
            }
            index[axis] = start(axis, &at);
        }
        for &(from, axis) in self.window.iter().chain(&self.batching) {
            index[axis] = &index[axis] + &point[from];
        }
        index
    }
}

pub fn gather(cx: &Lowering, op: stablehlo::Gather, index: &[Expr]) -> Value {
    let (operand, indices) = (op.operand(), op.start_indices());
    let addressing = Addressing::new(op.dimension_numbers().into(), [operand, indices, op.result()]);
    let (shape, sizes) = (operand.shape(), op.slice_sizes());
    let start = |axis: usize, at: &[Expr]| clamped_start(cx, indices, at, shape[axis] - sizes[axis].max(1));
    cx.read(operand, &addressing.resolve(shape.len(), index, start))
}

/// A window that is partly out of bounds is dropped whole, as XLA does and JAX's gradients rely on.
pub fn scatter(cx: &Lowering, op: stablehlo::Scatter) -> Vec<Value> {
    let (b, operands, count) = (&cx.b, op.operands(), op.results().len());
    let (targets, indices, updates) = (&operands[..count], operands[count], &operands[count + 1..]);
    let targets: Vec<Value> = targets.iter().zip(op.results()).map(|(&old, new)| promoted(cx, old, new)).collect();
    let (shape, domain) = (targets[0].shape(), updates[0].shape());
    if domain.contains(&0) {
        return targets;
    }
    let addressing = Addressing::new(op.scatter_dimension_numbers().into(), [targets[0], indices, updates[0]]);
    let extent = |axis: usize| addressing.window.iter().find(|pair| pair.1 == axis).map_or(1, |pair| domain[pair.0]);
    let body = b.body(&domain, |point| {
        let mut inside = b.bool(true);
        let place = addressing.resolve(shape.len(), point, |axis, at| {
            let last = shape[axis] - extent(axis);
            let start = signed(b, cx.read(indices, at), indices.element(), last);
            inside = b.and(inside, b.compare(Predicate::Ule, start, b.int(start.ty(), last)));
            b.clamp(start, 0, last)
        });
        let values = updates.iter().zip(op.results()).map(|(&update, result)| {
            super::scalar::convert(b, cx.read(update, point), update.element(), result.element())
        });
        [inside].into_iter().chain(place.iter().map(|i| b.index(i))).chain(values).collect()
    });
    let elements: Vec<Type> = targets.iter().map(|target| target.element()).collect();
    let combiner = b.combiner(&elements, |old, new| cx.scalar_block(op.body(), &[old, new].concat()));

    let is_batch = |axis: &usize| addressing.batching.iter().any(|pair| pair.0 == *axis);
    let mut colliding: Vec<usize> = addressing.choosing.iter().copied().filter(|axis| !is_batch(axis)).collect();
    colliding.retain(|&axis| domain[axis] > 1 && op.unique_indices() != Some(true));
    if !colliding.is_empty() {
        // Windows with different starts can overlap along an indexed axis.
        let sliding = addressing.window.iter().filter(|pair| addressing.indexed.contains(&pair.1));
        colliding.extend(sliding.map(|pair| pair.0).filter(|&axis| domain[axis] > 1));
    }

    cx.finish(*ops::Scatter::build(b, &targets, &domain, &colliding, body, combiner).results(&types(&targets)))
}

/// A scatter's input in the element type of its result, which may be wider.
fn promoted(cx: &Lowering, input: Value, result: Value) -> Value {
    if input.ty() == result.ty() {
        return cx.tensor(input);
    }
    let convert =
        |index: &[Expr]| super::scalar::convert(&cx.b, cx.read(input, index), input.element(), result.element());
    cx.b.map(&input.shape(), convert)
}
