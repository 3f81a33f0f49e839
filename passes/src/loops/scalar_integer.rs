//! Elementwise ops on integers and booleans.

use metalx_dialect::ops::{arith, math, stablehlo};
use metalx_dialect::{Builder, Predicate, Type, Value};

/// The StableHLO op `name` on integers that are read as `signed` or not.
pub fn arithmetic(b: &Builder, name: &str, signed: bool, operands: &[Value]) -> Value {
    let (x, y) = (operands[0], operands[operands.len() - 1]);
    let ty = x.ty();
    let constant = |value| b.int(ty, value);
    let negated = || b.apply(arith::SubI::NAME, &[constant(0), x]);
    let plain = match name {
        stablehlo::Subtract::NAME => arith::SubI::NAME,
        stablehlo::And::NAME => arith::AndI::NAME,
        stablehlo::Or::NAME => arith::OrI::NAME,
        stablehlo::Xor::NAME => arith::XOrI::NAME,
        stablehlo::Maximum::NAME if ty.is_bool() => arith::OrI::NAME,
        stablehlo::Minimum::NAME if ty.is_bool() => arith::AndI::NAME,
        stablehlo::Maximum::NAME if signed => arith::MaxSI::NAME,
        stablehlo::Minimum::NAME if signed => arith::MinSI::NAME,
        stablehlo::Maximum::NAME => arith::MaxUI::NAME,
        stablehlo::Minimum::NAME => arith::MinUI::NAME,
        stablehlo::Popcnt::NAME => math::CtPop::NAME,
        stablehlo::CountLeadingZeros::NAME => math::CountLeadingZeros::NAME,
        stablehlo::Not::NAME => return b.apply(arith::XOrI::NAME, &[x, constant(-1)]),
        stablehlo::Negate::NAME => return negated(),
        stablehlo::Abs::NAME if signed => return b.apply(arith::MaxSI::NAME, &[x, negated()]),
        stablehlo::Abs::NAME => return x,
        stablehlo::Sign::NAME if signed => {
            return b.apply(arith::MinSI::NAME, &[b.apply(arith::MaxSI::NAME, &[x, constant(-1)]), constant(1)]);
        }
        stablehlo::Sign::NAME => return b.apply(arith::MinUI::NAME, &[x, constant(1)]),
        stablehlo::Divide::NAME => {
            return divide(b, if signed { arith::DivSI::NAME } else { arith::DivUI::NAME }, signed, x, y, constant(-1));
        }
        stablehlo::Remainder::NAME => {
            return divide(b, if signed { arith::RemSI::NAME } else { arith::RemUI::NAME }, signed, x, y, x);
        }
        stablehlo::ShiftLeft::NAME => return logical_shift(b, arith::ShLI::NAME, x, y),
        stablehlo::ShiftRightLogical::NAME => return logical_shift(b, arith::ShRUI::NAME, x, y),
        stablehlo::ShiftRightArithmetic::NAME => {
            let count = b.apply(arith::MinUI::NAME, &[y, constant(i64::from(ty.bits()) - 1)]);
            return b.apply(arith::ShRSI::NAME, &[x, count]);
        }
        stablehlo::Power::NAME => return power(b, signed, x, y),
        _ => panic!("'{name}' is not defined on {ty}"),
    };
    b.apply(plain, operands)
}

/// The least signed value of `ty`. Its complement is the greatest.
pub fn least(ty: Type) -> i64 {
    -1 << (ty.bits() - 1)
}

/// A quotient or remainder, which is `by_zero` for a zero divisor. The least integer over -1 wraps, as it does over 1.
fn divide(b: &Builder, name: &str, signed: bool, x: Value, y: Value, by_zero: Value) -> Value {
    let equals = |value: Value, constant| b.compare(Predicate::Eq, value, b.int(value.ty(), constant));
    let is_zero = equals(y, 0);
    let undefined = if signed { b.or(is_zero, b.and(equals(x, least(x.ty())), equals(y, -1))) } else { is_zero };
    let divisor = b.select(undefined, b.int(y.ty(), 1), y);
    b.select(is_zero, by_zero, b.apply(name, &[x, divisor]))
}

/// A shift that gives zero once the count, read as unsigned, reaches the width.
fn logical_shift(b: &Builder, name: &str, x: Value, count: Value) -> Value {
    let last = b.int(x.ty(), i64::from(x.ty().bits()) - 1);
    let shifted = b.apply(name, &[x, b.and(count, last)]);
    b.select(b.compare(Predicate::Ule, count, last), shifted, b.zero(x.ty()))
}

/// A power that wraps. `math.ipowi` gets the exponent without its top bit, which can only make the result zero: when
/// signed, for every base but 1 and -1, and when unsigned, for every even base.
fn power(b: &Builder, signed: bool, base: Value, exponent: Value) -> Value {
    let ty = base.ty();
    let (zero, one) = (b.zero(ty), b.int(ty, 1));
    let vanishes = if signed {
        b.and(b.compare(Predicate::Ne, base, one), b.compare(Predicate::Ne, base, b.int(ty, -1)))
    } else {
        b.compare(Predicate::Eq, b.and(base, one), zero)
    };
    let power = b.apply(math::IPowI::NAME, &[base, b.and(exponent, b.int(ty, !least(ty)))]);
    b.select(b.and(b.compare(Predicate::Slt, exponent, zero), vanishes), zero, power)
}
