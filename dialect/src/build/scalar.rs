//! Scalar arithmetic.

use super::Builder;
use crate::index::Expr;
use crate::ops::{arith, complex};
use crate::{Attr, Op, Type, Value};

/// The predicates of `arith.cmpi`.
pub use crate::ops::arith::CmpIPredicate as Predicate;

impl Builder {
    /// An integer or index constant.
    pub fn int(&self, ty: Type, value: i64) -> Value {
        self.constant(Attr::from_bits(ty, value as u64))
    }

    /// A boolean constant.
    pub fn bool(&self, value: bool) -> Value {
        self.constant(Attr::bool(value))
    }

    /// The nearest float constant.
    pub fn float(&self, ty: Type, value: f64) -> Value {
        self.constant(Attr::float(ty, value))
    }

    /// The value of any scalar type whose bits are all zero.
    pub fn zero(&self, ty: Type) -> Value {
        let part = self.constant(Attr::from_bits(ty.part(), 0));
        if ty.is_complex() { self.complex([part; 2]) } else { part }
    }

    /// One element of a constant tensor, by its row-major position.
    pub fn constant_element(&self, tensor: Attr, position: i64) -> Option<Value> {
        let signless = |part: Attr| Some(self.constant(Attr::from_bits(part.ty().signless(), part.as_bits()?)));
        let parts: Vec<Value> = tensor.element_parts(position)?.into_iter().filter_map(signless).collect();
        match parts[..] {
            [real] => Some(real),
            _ => Some(self.complex([parts[0], parts[1]])),
        }
    }

    /// An op whose result has the type of its first operand, such as `arith.addf` or `math.exp`.
    pub fn apply(&self, name: &str, operands: &[Value]) -> Value {
        self.op(name).operands(operands).value(operands[0].ty())
    }

    /// An op that converts `value` to `ty`, unless it already has it.
    pub fn cast(&self, name: &str, value: Value, ty: Type) -> Value {
        if value.ty() == ty { value } else { self.op(name).operands(&[value]).value(ty) }
    }

    /// Compares two integers.
    pub fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Value {
        arith::CmpI::build(self, predicate, left, right).value(Type::bool())
    }

    /// `then` if `condition` holds, else `otherwise`.
    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        arith::Select::build(self, condition, then, otherwise).value(then.ty())
    }

    /// Each of `then` if `condition` holds, else each of `otherwise`.
    pub fn select_all(&self, condition: Value, then: &[Value], otherwise: &[Value]) -> Vec<Value> {
        then.iter().zip(otherwise).map(|(&then, &otherwise)| self.select(condition, then, otherwise)).collect()
    }

    /// The one of `values` at `position`.
    pub fn choose(&self, values: &[Value], position: &Expr) -> Value {
        (1..)
            .zip(&values[1..])
            .fold(values[0], |rest, (k, &value)| self.select(self.is_zero(&(position - k)), value, rest))
    }

    /// A complex number from its parts.
    pub fn complex(&self, parts: [Value; 2]) -> Value {
        complex::Create::build(self, parts[0], parts[1]).value(Type::complex(parts[0].ty()))
    }

    /// The real and imaginary parts of any scalar.
    pub fn parts(&self, value: Value) -> [Value; 2] {
        if !value.ty().is_complex() {
            return [value, self.zero(value.ty())];
        }
        [complex::Re::NAME, complex::Im::NAME].map(|name| self.op(name).operands(&[value]).value(value.ty().part()))
    }

    /// Whether both hold.
    pub fn and(&self, left: Value, right: Value) -> Value {
        self.apply(arith::AndI::NAME, &[left, right])
    }

    /// Whether either holds.
    pub fn or(&self, left: Value, right: Value) -> Value {
        self.apply(arith::OrI::NAME, &[left, right])
    }

    /// Whether it does not hold.
    pub fn not(&self, value: Value) -> Value {
        self.apply(arith::XOrI::NAME, &[value, self.bool(true)])
    }

    /// Decides integer comparisons and shifts from the ranges of their operands, which upstream's folders do not know.
    pub(super) fn simplify(&self, op: Op) -> Option<Value> {
        use Predicate::*;
        if arith::ShRUI::is(op) {
            let count = op.operand(1).constant_int().filter(|count| (0..63).contains(count))?;
            let (low, high) = Expr::of_integer(op.operand(0))?.range();
            return (low >= 0 && high >> count == 0).then(|| self.zero(op.result(0).ty()));
        }
        let predicate = arith::CmpI::cast(op)?.predicate();
        let (left, right) = (Expr::of_integer(op.operand(0))?, Expr::of_integer(op.operand(1))?);
        if matches!(predicate, Ult | Ule | Ugt | Uge) && left.range().0.min(right.range().0) < 0 {
            return None;
        }
        let (low, high) = (left - right).range();
        let holds = |difference: i64| match predicate {
            Eq => difference == 0,
            Ne => difference != 0,
            Slt | Ult => difference < 0,
            Sle | Ule => difference <= 0,
            Sgt | Ugt => difference > 0,
            Sge | Uge => difference >= 0,
        };
        (holds(low) == holds(high) && holds(low) == holds(0.clamp(low, high))).then(|| self.bool(holds(low)))
    }
}
