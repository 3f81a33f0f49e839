//! `linalg.softmax`, which upstream does not make generic, as the steps that define it.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{self, arith, linalg, math};
use metalx_dialect::{Type, Value};

use super::Import;
use crate::rewrite::floats::{convert_float, widen};
use crate::util::{interleave, other_axes, pick};

/// `exp(x - max(x)) / sum(exp(x - max(x)))` along one axis, in at least `f32`.
pub fn lower(cx: &Import, op: linalg::Softmax) -> Value {
    let (b, input, axis) = (cx.b, op.input(), op.dimension() as usize);
    let shape = input.shape();
    let others = other_axes(shape.len(), &[axis]);
    let reduce = |tensor: Value, combiner: &str, identity: f64| {
        let (rows, element) = (pick(&shape, &others), tensor.element());
        let body = b.body(&[&rows[..], &[shape[axis]]].concat(), |point| {
            let (row, position) = point.split_at(rows.len());
            vec![b.read(tensor, &interleave(&[(&others, row), (&[axis], position)]))]
        });
        let init = b.body(&rows, |_| vec![b.float(element, identity)]);
        let combiner = b.combiner(&[element], |left, right| vec![b.apply(combiner, &[left[0], right[0]])]);
        ops::Reduce::build(b, &[shape[axis]], body, init, combiner)
            .commutative(true)
            .result(Type::tensor(&rows, element))
    };
    let with_row = |name: &str, tensor: Value, per_row: Value, index: &[Expr]| {
        b.apply(name, &[b.read(tensor, index), b.read(per_row, &pick(index, &others))])
    };

    let x = b.map(&shape, |index| widen(b, cx.read(input, index)));
    let most = reduce(x, arith::MaximumF::NAME, f64::NEG_INFINITY);
    let powers = b.map(&shape, |index| b.apply(math::Exp::NAME, &[with_row(arith::SubF::NAME, x, most, index)]));
    let sums = reduce(powers, arith::AddF::NAME, 0.0);
    b.map(&shape, |index| convert_float(b, with_row(arith::DivF::NAME, powers, sums, index), op.output().element()))
}
