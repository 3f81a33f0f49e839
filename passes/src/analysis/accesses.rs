//! What the ops of a kernel do to memory, and the indices that they compute.

use metalx_dialect::index::{Atom, Expr};
use metalx_dialect::{Op, Value, ops};

/// The memory that the ops in `kernel` write, once for each. An access that gives no value writes.
pub fn written_memory(kernel: Op) -> impl Iterator<Item = Value> {
    let writes = kernel.find(|op| op.result_count() == 0).into_iter().filter_map(ops::AccessOp::cast);
    writes.map(ops::AccessOp::memory)
}

/// Whether 32 bits are too few for an index that `op` computes.
pub fn needs_wide_indices(op: Op) -> bool {
    if ops::IndexingOp::is(op) {
        let sizes = ops::Within::cast(op).map(ops::Within::sizes).unwrap_or_default();
        return op.indices().iter().any(is_wide) || sizes.into_iter().any(|size| is_wide(&size.into()));
    }
    op.results().into_iter().any(|result| result.ty().is_index() && is_wide(&Expr::of(result)))
}

/// Sums may wrap on the way, but what is divided may not. A dividend is first shifted so as not to be negative, and the
/// lower bound leaves room for that.
fn is_wide(expr: &Expr) -> bool {
    let (low, high) = expr.range();
    let has_wide_division = |(atom, _): &(Atom, i64)| match atom {
        Atom::Var(_) => false,
        Atom::Div(dividend, by) | Atom::Mod(dividend, by) => is_wide(dividend) || is_wide(&(*by).into()),
    };
    low < -(1 << 30) || high > i32::MAX.into() || expr.terms().iter().any(has_wide_division)
}
