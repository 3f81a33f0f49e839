//! The scalar code of a `reduce` or a `contract`.

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::ops::{arith, math};
use metalx_dialect::{Builder, Value};

use super::{Inliner, add, multiply};
use crate::analysis::Reduction;

/// The most steps of a sequential loop that are written out.
const UNROLLED_STEPS: i64 = 9;

impl Reduction {
    /// The identity, for the result element at `index`.
    pub fn init(self, inliner: &impl Inliner, index: &[Expr]) -> Vec<Value> {
        if self.is_product() {
            return vec![inliner.builder().zero(self.0.result(0).element())];
        }
        inliner.body(self.0.body(1), index)
    }

    /// `totals` combined with the body's values at one point of the domain.
    pub fn accumulate(self, inliner: &impl Inliner, totals: &[Value], point: &[Expr]) -> Vec<Value> {
        let values = inliner.body(self.0.body(0), point);
        if !self.is_product() {
            return self.combine(inliner, totals, &values);
        }
        let (b, ty) = (inliner.builder(), totals[0].ty());
        let [left, right] = [values[0], values[1]].map(|factor| b.cast(arith::ExtF::NAME, factor, ty));
        // A short sum is bound by memory, so it can afford to round each product as the specification does.
        if ty.is_f32() && self.length() > UNROLLED_STEPS {
            return vec![b.apply(math::Fma::NAME, &[left, right, totals[0]])];
        }
        vec![add(b, totals[0], multiply(b, left, right))]
    }

    /// Two partial results combined.
    pub fn combine(self, inliner: &impl Inliner, left: &[Value], right: &[Value]) -> Vec<Value> {
        if self.is_product() {
            return vec![add(inliner.builder(), left[0], right[0])];
        }
        inliner.combine(self.0.body(2), left, right)
    }

    /// The result elements at `index`, computed by one thread.
    pub fn evaluate(self, inliner: &impl Inliner, index: &[Expr]) -> Vec<Value> {
        in_sequence(inliner.builder(), &self.over(), &self.init(inliner, index), |inner, totals| {
            self.accumulate(inliner, totals, &[index, inner].concat())
        })
    }
}

/// Carries values through every point of `domain` in row-major order.
pub fn in_sequence(
    b: &Builder,
    domain: &[i64],
    initial: &[Value],
    step: impl Fn(&[Expr], &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let count = domain.iter().product();
    if count <= UNROLLED_STEPS {
        return (0..count).fold(initial.to_vec(), |carried, k| step(&unflatten(&k.into(), domain), &carried));
    }
    b.for_loop(count, initial, |k, carried| step(&unflatten(&k, domain), carried))
}
