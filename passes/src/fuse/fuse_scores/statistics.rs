//! The two reductions of a softmax, its greatest logit and its sum of weights, which one pass over the scores can give.

use metalx_dialect::ops::{Attention, AttentionKind, Contract, Read, Reduce, arith, math};
use metalx_dialect::{Builder, Op, Type, Value};

use crate::analysis::plain_combiners;
use crate::fuse::form_attention::softmax::{in_trial, is_usual_float, peel};
use crate::rewrite::{Inliner, Verbatim};

/// What one `metalx.attention` takes the place of.
#[derive(Clone, Copy)]
pub enum Reducer {
    /// A `contract`, or a `reduce` that adds.
    Sum(Op),
    /// A maximum, perhaps with the sum of the exponentials of its values less that maximum.
    Softmax { greatest: Op, total: Option<Op> },
}

impl Reducer {
    /// The op whose body it evaluates.
    pub fn op(self) -> Op {
        match self {
            Reducer::Sum(op) | Reducer::Softmax { greatest: op, .. } => op,
        }
    }
}

/// Whether `op` is a `reduce` of floats by the op `combiner` alone.
fn combines_by(op: Op, combiner: &str) -> bool {
    let combiners = Reduce::cast(op).and_then(|reduce| plain_combiners(reduce.combiner()));
    combiners.is_some_and(|all| all == [combiner]) && is_usual_float(op.result(0).element())
}

/// The reducers for all of `reductions`, if each is a sum or a maximum.
pub fn pair_up(reductions: &[Op]) -> Option<Vec<Reducer>> {
    let (mut reducers, mut totals) = (Vec::new(), Vec::new());
    for &op in reductions {
        if combines_by(op, arith::MaximumF::NAME) {
            let total = reductions.iter().copied().find(|&sum| is_total_of(sum, op));
            totals.extend(total);
            reducers.push(Reducer::Softmax { greatest: op, total });
        } else if !totals.contains(&op) {
            let is_sum = combines_by(op, arith::AddF::NAME) || (Contract::is(op) && op.result(0).element().is_f32());
            reducers.push(is_sum.then_some(Reducer::Sum(op))?);
        }
    }
    Some(reducers)
}

/// Whether `sum` adds up `exp(x - greatest)` for the very values `x` of `greatest`.
fn is_total_of(sum: Op, greatest: Op) -> bool {
    let shape = sum.result(0).shape();
    if !combines_by(sum, arith::AddF::NAME) || sum.domain() != greatest.domain() || shape != greatest.result(0).shape()
    {
        return false;
    }
    let matches = in_trial(sum, |b, point| {
        let term = |op: Op| peel(b, Verbatim(b).body(op.body(0), point)[0]);
        let exponent = math::Exp::defining(term(sum))?.op().operand(0);
        let difference = arith::SubF::defining(peel(b, exponent))?;
        let level = Read::defining(peel(b, difference.rhs()))?;
        let is_own_level = level.tensor() == greatest.result(0) && level.indices() == point[..shape.len()];
        Some(is_own_level && peel(b, difference.lhs()) == term(greatest))
    });
    matches == Some(true)
}

/// In the bodies of `ops`, turns each division by a softmax's sum of weights into a product with its inverse.
///
/// A division takes up to 30 instructions, in every op and for every score. That sum is from 1 to the number of keys, so
/// its inverse cannot overflow.
pub fn multiply_by_inverses(ops: &[Attention]) {
    for statistics in ops.iter().filter(|op| op.kind() == AttentionKind::Statistics) {
        let total = statistics.result(1);
        let b = &Builder::before(statistics.next().expect("a block ends with a terminator"));
        let invert = |value: Value| b.apply(arith::DivF::NAME, &[b.float(Type::f32(), 1.0), value]);
        let inverse = b.map(&total.shape(), |index| invert(b.read(total, index)));
        for division in ops.iter().flat_map(|op| op.body().ops()).filter_map(arith::DivF::cast) {
            if let Some(read) = Read::defining(division.rhs()).filter(|read| read.tensor() == total) {
                let b = &Builder::before(*division);
                division
                    .replace_with(&[b.apply(arith::MulF::NAME, &[division.lhs(), b.read(inverse, &read.indices())])]);
            }
        }
    }
}
