//! `metalx-size-indices`: a kernel is `wide`, and computes indices in 64 bits, only if one of them needs that.

use metalx_dialect::index::{Atom, Expr};
use metalx_dialect::{Attr, Op, Pass, Result};

use crate::analysis::kernels;

pub const PASS: Pass =
    Pass { name: "metalx-size-indices", summary: "Choose 32 or 64 bits for a kernel's indices", run };

fn run(module: Op) -> Result {
    for kernel in kernels(module) {
        if kernel.walk().into_iter().any(needs_64_bits) {
            kernel.set_attr("wide", Attr::unit());
        }
    }
    Ok(())
}

fn needs_64_bits(op: Op) -> bool {
    if op.attr("map").is_some() {
        return op.indices().iter().any(is_wide) || op.ints("sizes").into_iter().any(|size| is_wide(&size.into()));
    }
    op.results().into_iter().any(|result| result.ty().is_index() && is_wide(&Expr::of(result)))
}

/// Sums may wrap on the way, but what is divided may not, even once it is shifted so as not to be negative.
fn is_wide(expr: &Expr) -> bool {
    let (low, high) = expr.range();
    let inner = |(atom, _): &(Atom, i64)| match atom {
        Atom::Var(_) => false,
        Atom::Div(inner, by) | Atom::Mod(inner, by) => is_wide(inner) || is_wide(&(*by).into()),
    };
    low < -(1 << 30) || high > i32::MAX.into() || expr.terms().iter().any(inner)
}
