//! Ops that only move elements: each is index arithmetic, and perhaps a guard, around a read.

use metalx_dialect::index::{Expr, flatten, unflatten};
use metalx_dialect::{Builder, Op, Type, Value};

use super::convert::Lowering;
use super::scalar;
use crate::rewrite::bundle;
use crate::util::interleave;

/// The most operands that one `map` of a concatenation reads, well within what a kernel can bind.
const MAX_PIECES: usize = 128;

pub fn iota(cx: &Lowering, op: Op, index: &[Expr]) -> Value {
    let position = &index[op.int("iota_dimension") as usize];
    let ty = Type::int(if position.range().1 <= i32::MAX.into() { 32 } else { 64 });
    scalar::convert(&cx.b, cx.b.integer(position, ty), ty, op.result(0).element())
}

pub fn broadcast_in_dim(cx: &Lowering, op: Op, index: &[Expr]) -> Value {
    let axes = op.axes("broadcast_dimensions").into_iter().zip(op.operand(0).shape());
    let source: Vec<Expr> = axes.map(|(axis, size)| if size == 1 { 0.into() } else { index[axis].clone() }).collect();
    cx.read(op.operand(0), &source)
}

pub fn reshape(cx: &Lowering, op: Op, index: &[Expr]) -> Value {
    cx.read(op.operand(0), &unflatten(&flatten(index, &op.result(0).shape()), &op.operand(0).shape()))
}

pub fn transpose(cx: &Lowering, op: Op, index: &[Expr]) -> Value {
    cx.read(op.operand(0), &interleave(&[(&op.axes("permutation"), index)]))
}

pub fn slice(cx: &Lowering, op: Op, index: &[Expr]) -> Value {
    let (starts, strides) = (op.ints("start_indices"), op.ints("strides"));
    let source: Vec<Expr> = index.iter().enumerate().map(|(axis, i)| i * strides[axis] + starts[axis]).collect();
    cx.read(op.operand(0), &source)
}

pub fn reverse(cx: &Lowering, op: Op, index: &[Expr]) -> Value {
    let (shape, mut source) = (op.result(0).shape(), index.to_vec());
    for axis in op.axes("dimensions") {
        source[axis] = shape[axis] - 1 - &index[axis];
    }
    cx.read(op.operand(0), &source)
}

pub fn pad(cx: &Lowering, op: Op, index: &[Expr]) -> Value {
    let shifted: Vec<Expr> = index.iter().zip(op.ints("edge_padding_low")).map(|(i, low)| i - low).collect();
    let spacing: Vec<i64> = op.ints("interior_padding").iter().map(|gap| gap + 1).collect();
    let (source, inside) = undilate(&cx.b, &shifted, &spacing, &op.operand(0).shape());
    cx.b.if_else(inside, || vec![cx.read(op.operand(0), &source)], || vec![cx.read(op.operand(1), &[])])[0]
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
pub fn concatenate(cx: &Lowering, op: Op) -> Value {
    let (b, axis) = (&cx.b, op.int("dimension") as usize);
    let shape = op.result(0).shape();
    if let Some((source, shift)) = rotation(op, axis) {
        return b.map(&shape, |index| {
            let mut index = index.to_vec();
            index[axis] = (&index[axis] + shift) % shape[axis];
            cx.read(source, &index)
        });
    }
    if op.flag("metalx.bundle") {
        return bundle(b, &shape, axis, |index| {
            let mut index = index.to_vec();
            index[axis] = 0.into();
            op.operands().into_iter().map(|piece| vec![cx.read(piece, &index)]).collect()
        })[0];
    }
    let pieces = op.operands().into_iter().filter(|piece| piece.ty().count() > 0);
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
fn rotation(op: Op, axis: usize) -> Option<(Value, i64)> {
    let [end, start] = op.operands()[..] else { return None };
    let (end, start) = (end.defined_by("stablehlo.slice")?, start.defined_by("stablehlo.slice")?);
    let source = end.operand(0);
    let dense = [end, start].iter().all(|slice| slice.ints("strides").iter().all(|&stride| stride == 1));
    let shift = end.ints("start_indices")[axis];
    let meet = start.ints("start_indices")[axis] == 0 && start.ints("limit_indices")[axis] == shift;
    (dense && meet && start.operand(0) == source && source.ty() == op.result(0).ty()).then_some((source, shift))
}

/// Whether a `bitcast_convert` does more than rename the type of each real element.
pub fn regroups_bits(op: Op) -> bool {
    let (from, to) = (op.operand(0).element(), op.result(0).element());
    from.bits() != to.bits() || from.is_complex() || to.is_complex()
}

/// `bitcast_convert` between widths: the narrower side has a last axis of pieces, lowest bits first.
pub fn regroup_bits(cx: &Lowering, op: Op, index: &[Expr]) -> Value {
    let b = &cx.b;
    let (from, to) = (op.operand(0).element().signless(), op.result(0).element().signless());
    let (from_bits, to_bits) = (i64::from(from.part().bits()), i64::from(to.part().bits()));
    let (from_word, to_word) = (Type::int(from_bits as u32), Type::int(to_bits as u32));
    let outer = &index[..index.len() - usize::from(to.bits() < from.bits())];
    let start = if to.bits() < from.bits() { &index[outer.len()] * i64::from(to.bits()) } else { 0.into() };

    // The real part of the operand that holds this bit of the wider element.
    let word_at = |bit: &Expr| {
        let piece = (to.bits() > from.bits()).then(|| bit / i64::from(from.bits()));
        let mut value = cx.read(op.operand(0), &outer.iter().cloned().chain(piece).collect::<Vec<_>>());
        if from.is_complex() {
            let [re, im] = b.parts(value);
            value = b.select(b.within(&[(bit / from_bits % 2, 1)]), re, im);
        }
        b.cast("arith.bitcast", value, from_word)
    };
    let part_at = |bit: Expr| {
        let word = if to_bits <= from_bits {
            let shifted = b.apply("arith.shrui", &[word_at(&bit), b.integer(&(&bit % from_bits), from_word)]);
            b.cast("arith.trunci", shifted, to_word)
        } else {
            (0..to_bits).step_by(from_bits as usize).fold(b.int(to_word, 0), |word, shift| {
                let piece = b.cast("arith.extui", word_at(&(&bit + shift)), to_word);
                b.or(word, b.apply("arith.shli", &[piece, b.int(to_word, shift)]))
            })
        };
        b.cast("arith.bitcast", word, to.part())
    };
    if to.is_complex() {
        return b.complex([part_at(start.clone()), part_at(start + to_bits)]);
    }
    part_at(start)
}
