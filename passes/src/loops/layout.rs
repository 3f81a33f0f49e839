//! Ops that only move elements: each is index arithmetic, and perhaps a guard, around a read.

use metalx_dialect::index::{Expr, flatten, unflatten};
use metalx_dialect::ops::{annotations, arith, stablehlo};
use metalx_dialect::{Builder, Type, Value};

use super::convert::Lowering;
use super::scalar;
use crate::rewrite::bundle;
use crate::util::interleave;

/// The most operands that one `map` of a concatenation reads, well within what a kernel can bind.
const MAX_PIECES: usize = 128;

/// Each element is its own position along one axis.
pub fn iota(cx: &Lowering, op: stablehlo::Iota, index: &[Expr]) -> Value {
    let position = &index[op.iota_dimension()];
    let ty = Type::int(if position.range().1 <= i32::MAX.into() { 32 } else { 64 });
    scalar::convert(&cx.b, cx.b.integer(position, ty), ty, op.result().element())
}

/// Each axis of the operand follows one of the result, unless it has a single element.
pub fn broadcast_in_dim(cx: &Lowering, op: stablehlo::BroadcastInDim, index: &[Expr]) -> Value {
    let axes = op.broadcast_dimensions().into_iter().zip(op.operand().shape());
    let source: Vec<Expr> = axes.map(|(axis, size)| if size == 1 { 0.into() } else { index[axis].clone() }).collect();
    cx.read(op.operand(), &source)
}

/// An element keeps its position in row-major order.
pub fn reshape(cx: &Lowering, op: stablehlo::Reshape, index: &[Expr]) -> Value {
    cx.read(op.operand(), &unflatten(&flatten(index, &op.result().shape()), &op.operand().shape()))
}

/// Axis `k` of the result is axis `permutation[k]` of the operand.
pub fn transpose(cx: &Lowering, op: stablehlo::Transpose, index: &[Expr]) -> Value {
    cx.read(op.operand(), &interleave(&[(&op.permutation(), index)]))
}

/// Element `i` along an axis comes from `start + i * stride`.
pub fn slice(cx: &Lowering, op: stablehlo::Slice, index: &[Expr]) -> Value {
    let (starts, strides) = (op.start_indices(), op.strides());
    let source: Vec<Expr> = index.iter().enumerate().map(|(axis, i)| i * strides[axis] + starts[axis]).collect();
    cx.read(op.operand(), &source)
}

/// Element `i` along a reversed axis of length `n` comes from `n - 1 - i`.
pub fn reverse(cx: &Lowering, op: stablehlo::Reverse, index: &[Expr]) -> Value {
    let (shape, mut source) = (op.result().shape(), index.to_vec());
    for axis in op.dimensions() {
        source[axis] = shape[axis] - 1 - &index[axis];
    }
    cx.read(op.operand(), &source)
}

/// Element `j` of the operand lies at `low + j * (interior + 1)`, and the padding value everywhere else.
pub fn pad(cx: &Lowering, op: stablehlo::Pad, index: &[Expr]) -> Value {
    let shifted: Vec<Expr> = index.iter().zip(op.edge_padding_low()).map(|(i, low)| i - low).collect();
    let spacing: Vec<i64> = op.interior_padding().iter().map(|gap| gap + 1).collect();
    let (source, inside) = undilate(&cx.b, &shifted, &spacing, &op.operand().shape());
    cx.b.if_else(inside, || vec![cx.read(op.operand(), &source)], || vec![cx.read(op.padding_value(), &[])])[0]
}

/// For an index into a tensor of `shape` whose elements were moved `spacing` apart: the index before that, and whether
/// an element lies there.
pub fn undilate(b: &Builder, index: &[Expr], spacing: &[i64], shape: &[i64]) -> (Vec<Expr>, Value) {
    let source: Vec<Expr> = index.iter().zip(spacing).map(|(i, &step)| i / step).collect();
    let on_element = index.iter().zip(spacing).map(|(i, &step)| (i % step, 1));
    let bounds: Vec<(Expr, i64)> = source.iter().cloned().zip(shape.iter().copied()).chain(on_element).collect();
    (source, b.within(&bounds))
}

/// One that is marked `metalx.bundle` has pieces of size 1 that are best computed together.
pub fn concatenate(cx: &Lowering, op: stablehlo::Concatenate) -> Value {
    let (b, axis) = (&cx.b, op.dimension());
    let shape = op.result().shape();
    if let Some((source, shift)) = rotation(op, axis) {
        return b.map(&shape, |index| {
            let mut index = index.to_vec();
            index[axis] = (&index[axis] + shift) % shape[axis];
            cx.read(source, &index)
        });
    }
    if annotations::BUNDLE.is_on(op) {
        return bundle(b, &shape, axis, |index| {
            let mut index = index.to_vec();
            index[axis] = 0.into();
            op.inputs().into_iter().map(|piece| vec![cx.read(piece, &index)]).collect()
        })[0];
    }
    let pieces = op.inputs().into_iter().filter(|piece| piece.ty().count() > 0);
    let mut pieces: Vec<Value> = pieces.map(|piece| cx.tensor(piece)).collect();
    while pieces.len() > 1 {
        let join = |pieces: &[Value]| {
            let mut shape = shape.clone();
            shape[axis] = pieces.iter().map(|piece| piece.shape()[axis]).sum();
            b.map(&shape, |index| choose_piece(b, pieces, axis, index))
        };
        pieces = pieces.chunks(MAX_PIECES).map(join).collect();
    }
    pieces[0]
}

/// Finds the piece that holds `index` by bisection.
pub fn choose_piece(b: &Builder, pieces: &[Value], axis: usize, index: &[Expr]) -> Value {
    if let [piece] = pieces {
        return b.read(*piece, index);
    }
    let (first, rest) = pieces.split_at(pieces.len() / 2);
    let length: i64 = first.iter().map(|piece| piece.shape()[axis]).sum();
    let mut later = index.to_vec();
    later[axis] = &index[axis] - length;
    let in_first = b.within(&[(index[axis].clone(), length)]);
    b.if_else(in_first, || vec![choose_piece(b, first, axis, index)], || vec![choose_piece(b, rest, axis, &later)])[0]
}

/// The tensor and the shift, if `op` joins the end of a tensor to its start, as `roll` does. That needs no guard.
fn rotation(op: stablehlo::Concatenate, axis: usize) -> Option<(Value, i64)> {
    let [end, start] = op.inputs()[..] else { return None };
    let (end, start) = (stablehlo::Slice::defining(end)?, stablehlo::Slice::defining(start)?);
    let source = end.operand();
    let dense = [end, start].iter().all(|slice| slice.strides().iter().all(|&stride| stride == 1));
    let shift = end.start_indices()[axis];
    let meet = start.start_indices()[axis] == 0 && start.limit_indices()[axis] == shift;
    (dense && meet && start.operand() == source && source.ty() == op.result().ty()).then_some((source, shift))
}

/// Whether a `bitcast_convert` does more than rename the type of each real element.
pub fn regroups_bits(op: stablehlo::BitcastConvert) -> bool {
    let (from, to) = (op.operand().element(), op.result().element());
    from.bits() != to.bits() || from.is_complex() || to.is_complex()
}

/// `bitcast_convert` between widths: the narrower side has a last axis of pieces, lowest bits first.
pub fn regroup_bits(cx: &Lowering, op: stablehlo::BitcastConvert, index: &[Expr]) -> Value {
    let b = &cx.b;
    let (from, to) = (op.operand().element().signless(), op.result().element().signless());
    let (from_bits, to_bits) = (i64::from(from.part().bits()), i64::from(to.part().bits()));
    let (from_word, to_word) = (Type::int(from_bits as u32), Type::int(to_bits as u32));
    let outer = &index[..index.len() - usize::from(to.bits() < from.bits())];
    let start = if to.bits() < from.bits() { &index[outer.len()] * i64::from(to.bits()) } else { 0.into() };

    // The real part of the operand that holds this bit of the wider element.
    let word_at = |bit: &Expr| {
        let piece = (to.bits() > from.bits()).then(|| bit / i64::from(from.bits()));
        let mut value = cx.read(op.operand(), &outer.iter().cloned().chain(piece).collect::<Vec<_>>());
        if from.is_complex() {
            let [re, im] = b.parts(value);
            value = b.select(b.within(&[(bit / from_bits % 2, 1)]), re, im);
        }
        b.cast(arith::Bitcast::NAME, value, from_word)
    };
    let part_at = |bit: Expr| {
        let word = if to_bits <= from_bits {
            let shifted = b.apply(arith::ShRUI::NAME, &[word_at(&bit), b.integer(&(&bit % from_bits), from_word)]);
            b.cast(arith::TruncI::NAME, shifted, to_word)
        } else {
            (0..to_bits).step_by(from_bits as usize).fold(b.int(to_word, 0), |word, shift| {
                let piece = b.cast(arith::ExtUI::NAME, word_at(&(&bit + shift)), to_word);
                b.or(word, b.apply(arith::ShLI::NAME, &[piece, b.int(to_word, shift)]))
            })
        };
        b.cast(arith::Bitcast::NAME, word, to.part())
    };
    if to.is_complex() {
        return b.complex([part_at(start.clone()), part_at(start + to_bits)]);
    }
    part_at(start)
}
