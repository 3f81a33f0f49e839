//! Index arithmetic and guards.

use super::Builder;
use crate::index::{Expr, Var};
use crate::{Type, Value, ops};

impl Builder {
    /// An expression as an `index` value.
    pub fn index(&self, expr: &Expr) -> Value {
        match (expr.as_constant(), expr.as_var().and_then(|var| var.value)) {
            (Some(constant), _) => self.int(Type::index(), constant),
            (_, Some(value)) => value,
            _ => ops::Index::build(self, std::slice::from_ref(expr)).value(Type::index()),
        }
    }

    /// An expression as an integer of type `ty`.
    pub fn integer(&self, expr: &Expr, ty: Type) -> Value {
        self.cast(ops::arith::IndexCast::NAME, self.index(expr), ty)
    }

    /// Whether each expression is at least 0 and below its size.
    pub fn within(&self, bounds: &[(Expr, i64)]) -> Value {
        if bounds.iter().any(|(expr, size)| expr.is_within(*size) == Some(false)) {
            return self.bool(false);
        }
        let open = bounds.iter().filter(|(expr, size)| expr.is_within(*size).is_none());
        let (exprs, sizes): (Vec<Expr>, Vec<i64>) = open.cloned().unzip();
        if exprs.is_empty() {
            return self.bool(true);
        }
        ops::Within::build(self, &exprs, &sizes).value(Type::bool())
    }

    /// Whether `expr` is 0.
    pub fn is_zero(&self, expr: &Expr) -> Value {
        self.within(&[(expr.clone(), 1)])
    }

    /// The index from `low` to `high` that is nearest to a signed 32- or 64-bit integer.
    pub fn clamp(&self, value: Value, low: i64, high: i64) -> Expr {
        if let Some(expr) = Expr::of_integer(value) {
            match expr.range() {
                (_, most) if most <= low => return low.into(),
                (least, _) if least >= high => return high.into(),
                (least, most) if least >= low && most <= high => return expr,
                _ => {}
            }
        }
        if low >= high {
            return low.into();
        }
        Var::of(ops::Clamp::build(self, value, low, high).value(Type::index())).into()
    }
}
