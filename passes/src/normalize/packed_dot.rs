//! Expands a `dot_general` with block-scaled or sparse operands into a plain one.
//!
//! An operand is first dequantized, then spread out with zeros. Both steps are broadcasts and elementwise ops, which
//! fuse into the product's loads.

use metalx_dialect::ops::stablehlo::DotGeneral;
use metalx_dialect::{Op, Pass, Result, Type, types};

use super::dsl::{Tensor, builder, iota};
use super::packing::{Blocks, Packing, Scaling, Sparsity};
use super::rewrite::{Expansion, expand};
use crate::util::ceil_div;

pub const PASS: Pass =
    Pass { name: "metalx-expand-packed-dot", summary: "Expand the block scaling and sparsity of dot_general", run };

fn run(module: Op) -> Result {
    expand(module, is_packed, |op, x| unpack(DotGeneral::cast(op).expect("it is packed"), x))
}

pub fn is_packed(op: Op) -> bool {
    DotGeneral::is(op) && op.operand_count() > 2
}

fn unpack(dot: DotGeneral, x: &[Tensor]) -> Expansion {
    let packings = Packing::of(dot)?;
    let element = dot.block_scaling_config().map(|_| working_type(*dot));
    let [lhs, rhs] = [0, 1].map(|side| {
        let Packing { scaling, sparsity } = &packings[side];
        let stored = element.map_or(x[side], |element| x[side].convert(element));
        let scaled = scaling.as_ref().map_or(stored, |scaling| dequantize(stored, scaling, x));
        sparsity.as_ref().map_or(scaled, |sparsity| densify(scaled, sparsity, x[sparsity.indices]))
    });
    Ok(vec![Tensor(
        DotGeneral::build(&builder(), lhs.0, rhs.0, &[], dot.dot_dimension_numbers()).value(dot.result().ty()),
    )])
}

/// The type in which operands are dequantized: at least `f32`, unless the op has only integers.
fn working_type(op: Op) -> Type {
    let result = op.result(0).element();
    let elements = types(&op.operands()).into_iter().map(Type::element).chain([result]);
    match elements.filter(|ty| ty.part().is_float()).max_by_key(|ty| (ty.is_complex(), ty.bits())) {
        Some(widest) if widest.bits() < 32 => Type::f32(),
        widest => widest.unwrap_or(result),
    }
}

fn dequantize(stored: Tensor, scaling: &Scaling, operands: &[Tensor]) -> Tensor {
    if stored.ty().count() == 0 {
        return stored;
    }
    let per_element = |position: usize| {
        let per_block = operands[position].convert(stored.element());
        (0..)
            .zip(&scaling.blocks)
            .fold(per_block, |tensor, (axis, blocks)| repeat(tensor, axis, blocks, stored.size(axis)))
    };
    scaling.zero.map_or(stored, |zero| stored - per_element(zero)) * per_element(scaling.scale)
}

/// From a value for each block along `axis` to one for each of its `length` elements.
fn repeat(per_block: Tensor, axis: i64, blocks: &Blocks, length: i64) -> Tensor {
    let &Blocks { chunks, interleaved, step } = blocks;
    let span = chunks * interleaved * step;
    let spans = ceil_div(length, span);
    let used = per_block.slice(axis, 0..spans * interleaved);
    if chunks * step == 1 {
        return used;
    }
    let apart = used.regroup(axis, 1, &[spans, 1, interleaved, 1]);
    let mut shape = apart.shape();
    (shape[axis as usize + 1], shape[axis as usize + 3]) = (chunks, step);
    apart.broadcast_to(&shape).regroup(axis, 4, &[spans * span]).slice(axis, 0..length)
}

fn densify(stored: Tensor, sparsity: &Sparsity, indices: Tensor) -> Tensor {
    let &Sparsity { axis, group, stride, .. } = sparsity;
    let (axis, length) = (axis as i64, stored.size(axis as i64));
    // f8E8M0FNU has no zero, and a narrow index cannot count through a group.
    let stored = if stored.element().bits() <= 8 { stored.widened() } else { stored };
    let indices = if indices.element().bits() < 32 { indices.convert(Type::int(32)) } else { indices };
    let [stored, indices] = [stored, indices].map(|tensor| tensor.regroup(axis, 1, &[length / stride, 1, stride]));
    let slots = iota(&stored.shape_with(axis + 1, group), axis + 1, indices.element());
    indices.equals(slots).select(stored, 0).regroup(axis, 3, &[length * group])
}
