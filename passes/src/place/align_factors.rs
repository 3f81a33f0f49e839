//! `metalx-align-factors`: a 16-bit factor of a large product that could only be loaded an element at a time, because
//! of an odd size, is first copied, with its summed axes last and filled up with zeros.
//!
//! ```mlir
//! %p = metalx.contract tensor<2048x2048xf32> over [2047] ... { ... metalx.read %a[%i, %k] ... }
//! // becomes
//! %0 = metalx.map tensor<1x2048x2048xf16> ... { %a[%i, %k] if %k < 2047, else zero }
//! %p = metalx.contract tensor<2048x2048xf32> over [2048] ... { ... metalx.read %0[0, %i, %k] ... }
//! ```
//!
//! The copy passes over the factor once, and the product once for each tile of the other side. It pays only on a target
//! that multiplies 16-bit matrices so fast that the loads are the limit.

use metalx_dialect::index::{Expr, flatten};
use metalx_dialect::{Builder, Op, Pass, Result, Value, ops};

use crate::analysis::forms::matrix_shape;
use crate::analysis::product::{Product, Side, main_read};
use crate::analysis::{Body, main_block, tensor_ops};
use crate::rewrite::{Inliner, Verbatim, erase_dead};
use crate::target;
use crate::target::metal::WIDE;
use crate::util::{ceil_div, pick};

pub const PASS: Pass =
    Pass { name: "metalx-align-factors", summary: "Copy odd-sized factors of large 16-bit products", run };

/// The rows and the columns from which each factor is read for several tiles, even of the largest size.
const MIN_SIDE: i64 = 512;
/// What the depth is filled up to a multiple of: a step of the usual tiles for 16 bits.
const DEPTH_MULTIPLE: i64 = 32;

fn run(module: Op) -> Result {
    let (target, block) = (target::of(module)?, main_block(module)?);
    let Some(min_multiplications) = target.aligning_multiplications() else { return Ok(()) };
    for op in tensor_ops(block) {
        if matrix_shape(&target, op).is_none_or(|(rows, columns)| rows.min(columns) < MIN_SIDE) {
            continue;
        }
        let (product, body) = (Product::of(op), Body::of(op));
        let has_16_bits = product.factor.is_float() && product.factor.bytes() == 2;
        let copied = product.sides.each_ref().map(|side| is_worth_copying(&product, &body, side));
        if has_16_bits && body.points() >= min_multiplications && copied.contains(&true) {
            align(op, &product, copied);
        }
    }
    Ok(())
}

fn is_worth_copying(product: &Product, body: &Body, side: &Side) -> bool {
    // 1. Its runs of neighbours in memory are too short for a wide load.
    let contiguous_axes = if side.is_across { &side.axes } else { &product.depth };
    let is_odd = product.run_length(contiguous_axes, WIDE) < WIDE;
    // 2. The copy is no larger than what it is made from. The windows of a convolution overlap, so theirs would be.
    let elements = product.count(&product.batch) * product.count(&side.axes) * product.count(&product.depth);
    is_odd && main_read(body, &side.axes).is_some_and(|read| read.tensor.ty().count() >= elements)
}

/// Replaces `op` by a product of greater depth, which reads a copy for each side that is `copied`.
fn align(op: Op, product: &Product, copied: [bool; 2]) {
    let (b, shape, depth) = (&Builder::before(op), op.result(0).shape(), product.count(&product.depth));
    let padded = ceil_div(depth, DEPTH_MULTIPLE) * DEPTH_MULTIPLE;
    // One element of a side's factor, or zero beyond the old depth.
    let factor = |side: usize, [batch, own, k]: [&Expr; 3]| {
        let side = &product.sides[side];
        let point = product.point(&[(&product.batch, batch), (&side.axes, own), (&product.depth, k)]);
        let value = || vec![Verbatim(b).body(op.body(0), &point)[side.factor]];
        // The guard is the same for a whole run, so that it does not keep the run from being one wide load.
        let run = product.run_length(&product.depth, WIDE);
        b.if_else(b.within(&[(k / run, depth / run)]), value, || vec![b.zero(product.factor)])[0]
    };
    let copies = [0, 1].map(|side| {
        let shape = [product.count(&product.batch), product.size()[side], padded];
        copied[side].then(|| b.map(&shape, |index| factor(side, [&index[0], &index[1], &index[2]])))
    });
    let body = b.body(&[&shape[..], &[padded]].concat(), |point| {
        let position = |axes: &[usize]| flatten(&pick(point, axes), &pick(&shape, axes));
        let value = |side: usize| {
            let index = [position(&product.batch), position(&product.sides[side].axes), point[shape.len()].clone()];
            copies[side].map_or_else(|| factor(side, index.each_ref()), |copy| b.read(copy, &index))
        };
        // The body yields the factors in their old order, which need not be that of the sides.
        let first = product.sides[0].factor;
        Vec::from([first, 1 - first].map(value))
    });
    // Each copy of the old body computed both factors, and uses one.
    copies.into_iter().flatten().filter_map(Value::op).map(|copy| copy.body(0)).chain([body]).for_each(erase_dead);
    let old = ops::Contract::cast(op).expect("only a contract is aligned");
    let aligned =
        ops::Contract::build(b, &[padded], &old.rows(), &old.columns(), body).like(old).results(&op.result_types());
    op.replace_with(&aligned.results());
}
