//! Recognises a softmax from what it computes, through any reshapes, transposes and conversions.
//!
//! It is a factor `exp(x - m) / s`, where `m` is the maximum of that very `x` along the summed axes, and `s` the sum of
//! that very exponential. Equal scalars are built only once, so each "very" is a comparison of two values.

use metalx_dialect::index::{Expr, flatten, unflatten};
use metalx_dialect::ops::{self, arith, math};
use metalx_dialect::{Attr, Builder, Op, Type, Value};

use super::MAX_OPS;
use crate::analysis::{Reduction, plain_combiners};
use crate::rewrite::{Inliner, Verbatim};

/// What `look` makes of scalar code that it builds at a point of the domain of `op`. That code is then thrown away.
pub fn in_trial<T>(op: Op, look: impl FnOnce(&Builder, &[Expr]) -> Option<T>) -> Option<T> {
    let (b, mut found) = (Builder::before(op), None);
    let trial = b.body(&op.domain(), |point| {
        found = look(&b, point);
        Vec::new()
    });
    ops::Map::build(&b, trial).finish().erase();
    found
}

/// Whether `ty` is one of the three types of float that attention is fused for.
pub fn is_usual_float(ty: Type) -> bool {
    ty.is_f32() || ty.is_f16() || ty.is_bf16()
}

/// `value` without the maps, conversions and maxima with minus infinity that only pass it on.
pub fn peel(b: &Builder, mut value: Value) -> Value {
    for _ in 0..MAX_OPS {
        let Some(op) = value.op() else { break };
        value = match op.name() {
            arith::ExtF::NAME | arith::TruncF::NAME
                if is_usual_float(op.operand(0).ty()) && is_usual_float(value.ty()) =>
            {
                op.operand(0)
            }
            arith::MaximumF::NAME if is_least(op.operand(0)) => op.operand(1),
            arith::MaximumF::NAME if is_least(op.operand(1)) => op.operand(0),
            ops::Read::NAME => match ops::Map::defining(op.operand(0)) {
                Some(map) => Verbatim(b).body(map.body(), &op.indices())[op.operand(0).number()],
                None => break,
            },
            _ => break,
        };
    }
    value
}

/// Whether `value` is minus infinity, perhaps as an element of maps that only broadcast it.
fn is_least(value: Value) -> bool {
    let source = |value: &Value| {
        let tensor = ops::Read::defining(*value)?.tensor();
        Some(ops::Map::defining(tensor)?.body().yielded()[tensor.number()])
    };
    let mut sources = std::iter::successors(Some(value), source).take(MAX_OPS);
    sources.any(|value| value.constant().and_then(Attr::as_float) == Some(f64::NEG_INFINITY))
}

/// Whether `index` depends on any of the variables `axes`.
pub fn mentions_any(index: &[Expr], axes: &[Expr]) -> bool {
    axes.iter().filter_map(Expr::as_var).any(|var| index.iter().any(|i| i.mentions(var)))
}

/// If `total` combines something along all the keys by the op `combiner`: that something, at the key `key`.
fn term(b: &Builder, total: Value, combiner: &str, key: &[Expr], keys: &[i64]) -> Option<Value> {
    let read = ops::Read::defining(peel(b, total))?;
    let (reduce, index) = (ops::Reduce::defining(read.tensor())?, read.indices());
    let is_along_keys = Reduction(*reduce).length() == keys.iter().product::<i64>() && !mentions_any(&index, key);
    if !is_along_keys || plain_combiners(reduce.combiner())? != [combiner] {
        return None;
    }
    let point = [index, unflatten(&flatten(key, keys), &reduce.over())].concat();
    Some(peel(b, Verbatim(b).body(reduce.body(), &point)[0]))
}

/// The read whose softmax along the keys `weight` is.
pub fn logit(b: &Builder, weight: Value, key: &[Expr], keys: &[i64]) -> Option<ops::Read> {
    let quotient = arith::DivF::defining(peel(b, weight))?;
    let power = peel(b, quotient.lhs());
    let exponent = math::Exp::defining(power)?.op().operand(0);
    let difference = arith::SubF::defining(peel(b, exponent))?;
    let x = difference.lhs();
    let is_softmax = term(b, quotient.rhs(), arith::AddF::NAME, key, keys)? == power
        && term(b, difference.rhs(), arith::MaximumF::NAME, key, keys)? == peel(b, x);
    ops::Read::defining(x).filter(|_| is_softmax && is_usual_float(x.ty()))
}
