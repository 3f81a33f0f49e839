//! `metalx-align-factors`: a 16-bit factor of a large product that could only be loaded an element at a time, because
//! of an odd size, is first copied, with its summed axes last and filled up with zeros.
//!
//! The copy passes over the factor once, and the product once for each tile of the other side. With wider elements the
//! arithmetic hides the loads anyway.

use metalx_dialect::index::{Expr, flatten};
use metalx_dialect::{Attr, Builder, Op, Pass, Result, Value};

use crate::analysis::forms::matrix_shape;
use crate::analysis::product::{Product, main_read};
use crate::analysis::{Body, main_block, tensor_ops};
use crate::rewrite::{Inliner, Verbatim, erase_dead};
use crate::target::machine::WIDE;
use crate::util::{ceil_div, pick};

pub const PASS: Pass =
    Pass { name: "metalx-align-factors", summary: "Copy odd-sized factors of large 16-bit products", run };

/// The rows and the columns, and the multiplications, from which a copy pays.
const LARGE: (i64, f64) = (512, 2e9);
/// What the depth is filled up to a multiple of.
const STEP: i64 = 32;

fn run(module: Op) -> Result {
    for op in tensor_ops(main_block(module)?) {
        if matrix_shape(op).is_none_or(|(rows, columns)| rows.min(columns) < LARGE.0) {
            continue;
        }
        let (product, body) = (Product::of(op), Body::of(op));
        let depth = product.count(&product.depth);
        let copied = product.sides.each_ref().map(|side| {
            let is_odd = product.run_length(if side.is_across { &side.axes } else { &product.depth }, WIDE) < WIDE;
            // The windows of a convolution overlap, so their copy would be many times the input.
            let elements = product.count(&product.batch) * product.count(&side.axes) * depth;
            is_odd && main_read(&body, &side.axes).is_some_and(|read| read.tensor.ty().count() >= elements)
        });
        if product.factor.bytes() == 2 && product.factor.is_float() && body.points() >= LARGE.1 && copied != [false; 2]
        {
            align(op, &product, copied);
        }
    }
    Ok(())
}

fn align(op: Op, product: &Product, copied: [bool; 2]) {
    let (b, shape, depth) = (&Builder::before(op), op.result(0).shape(), product.count(&product.depth));
    let padded = ceil_div(depth, STEP) * STEP;
    let factor = |side: usize, [batch, own, k]: [&Expr; 3]| {
        let side = &product.sides[side];
        let point = product.point(&[(&product.batch, batch), (&side.axes, own), (&product.depth, k)]);
        let value = || vec![Verbatim(b).body(op.body(0), &point)[side.factor]];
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
        let first = product.sides[0].factor;
        Vec::from([first, 1 - first].map(value))
    });
    copies.into_iter().flatten().filter_map(Value::op).map(|copy| copy.body(0)).chain([body]).for_each(erase_dead);
    let aligned = b.op(op.name()).attrs(op.attrs()).results(&op.result_types()).region(body).build();
    aligned.set_attr("over", Attr::ints(&[padded]));
    op.replace_with(&aligned.results());
}
