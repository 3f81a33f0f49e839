//! Products whose depth is cut short by data, as that of a `ragged_dot` is.
//!
//! ```mlir
//! metalx.contract tensor<8x512x1024xf32> over [4096] ... (%group, %i, %j, %k) {
//!   %count = metalx.clamp %sizes[%group] ...
//!   %live = metalx.within [%count - %k - 1] ...
//!   // Both factors are zero unless %live.
//! }
//! ```
//!
//! The body alone says what the product is, so every rewrite keeps it right. But a tile need not take the steps from
//! `%count` on, which add only zeros.

use metalx_dialect::Value;
use metalx_dialect::index::Expr;
use metalx_dialect::ops::{Contract, Within, arith, scf};

use super::dependents;

/// How far the factors of a `contract` can differ from zero.
pub struct LiveDepth {
    /// An index in its body that depends only on the batch axes: the number of live indices of its slowest summed axis.
    pub count: Value,
    /// The positions along the depth for each of those.
    pub stride: i64,
}

impl LiveDepth {
    pub fn of(product: Contract) -> Option<LiveDepth> {
        let (body, domain, rank) = (product.body(), product.domain(), product.result(0).shape().len());
        let slowest = (rank..domain.len()).find(|&axis| domain[axis] > 1)?;
        let [left, right] = [0, 1].map(|factor| needed_conditions(body.yielded()[factor]));
        let guards = left.into_iter().filter(|guard| right.contains(guard)).filter_map(Within::defining);

        // A guard holds only if its expression is not negative. For `count - k - 1`, that is if `k < count`.
        let k = Expr::of(body.argument(slowest));
        let mut counts =
            guards.flat_map(|guard| guard.indices()).filter_map(|tested| (tested + &k + 1).as_var()?.value);
        let within_tile = product.rows().into_iter().chain(product.columns()).chain(rank..domain.len());
        let count = counts
            .find(|count| !dependents(body, within_tile.clone().map(|axis| body.argument(axis))).contains(count))?;
        Some(LiveDepth { count, stride: domain[slowest + 1..].iter().product() })
    }
}

/// Conditions that must all hold for `factor` to differ from zero.
fn needed_conditions(factor: Value) -> Vec<Value> {
    let is_zero = |value: Value| value.constant().and_then(|constant| constant.as_bits()) == Some(0);
    let guarded = scf::If::defining(factor)
        .filter(|branch| branch.else_region().is_some_and(|otherwise| is_zero(otherwise.yielded()[factor.number()])));
    let (mut pending, mut conditions) = (Vec::from_iter(guarded.map(scf::If::condition)), Vec::new());
    while let Some(condition) = pending.pop() {
        match arith::AndI::defining(condition) {
            Some(both) => pending.extend(both.operands()),
            None => conditions.push(condition),
        }
    }
    conditions
}
