//! `arith` and `math`. Their tensors may still have dynamic sizes, so nothing here broadcasts a constant.

use metalx_dialect::ops::arith::{CmpFPredicate, CmpIPredicate, RoundingMode};
use metalx_dialect::ops::{arith, builtin, chlo, math, stablehlo};
use metalx_dialect::{Attr, Op, Type};

use super::lifted;
use crate::normalize::dsl::{self, Tensor, elementwise, make};

pub fn expand(op: Op, x: &[Tensor]) -> Option<Tensor> {
    let element = lifted(op.result(0).element());
    if let Some(constant) = arith::Constant::cast(op) {
        return self::constant(constant.value());
    } else if let Some(name) = twin(op.name()) {
        return Some(elementwise(name, x, element));
    } else if let Some(name) = unsigned_twin(op.name()) {
        let x: Vec<Tensor> = x.iter().copied().map(unsigned).collect();
        return Some(elementwise(name, &x, x[0].element()).convert(element));
    } else if let Some(compare) = arith::CmpI::cast(op) {
        return Some(compare_integers(compare.predicate(), x[0], x[1]));
    } else if let Some(compare) = arith::CmpF::cast(op) {
        return Some(compare_floats(compare.predicate(), x[0], x[1]));
    }
    let rounding = arith::TruncF::cast(op).and_then(|op| op.roundingmode());
    Some(match (op.name(), x) {
        _ if rounding.is_some_and(|mode| mode != RoundingMode::ToNearestEven) => return None,
        (arith::Select::NAME, &[_, then, _]) => make(stablehlo::Select::NAME, x, then.ty()),
        (arith::Bitcast::NAME, &[x]) => x.bitcast(element),
        (arith::ExtF::NAME | arith::TruncF::NAME | arith::FPToSI::NAME, &[x]) => x.convert(element),
        (arith::FPToUI::NAME, &[x]) => x.convert(Type::unsigned(element.bits())).convert(element),
        (arith::ExtUI::NAME | arith::UIToFP::NAME | arith::IndexCastUI::NAME, &[x]) => truncated(unsigned(x), element),
        (arith::ExtSI::NAME | arith::SIToFP::NAME | arith::IndexCast::NAME | arith::TruncI::NAME, &[x]) => {
            truncated(signed(x), element)
        }
        (builtin::UnrealizedConversionCast::NAME, &[x]) if x.ty().is_static() => {
            let shape = if op.result(0).ty().is_static() { op.result(0).shape() } else { x.shape() };
            (shape.iter().product::<i64>() == x.ty().count()).then(|| x.convert(element).reshape(&shape))?
        }
        (arith::FloorDivSI::NAME, &[x, y]) => x / y - (is_inexact(x, y) & is_negative(x ^ y)).convert(element),
        (arith::CeilDivSI::NAME, &[x, y]) => x / y + (is_inexact(x, y) & !is_negative(x ^ y)).convert(element),
        (arith::CeilDivUI::NAME, &[x, y]) => {
            (unsigned(x) / unsigned(y)).convert(element) + is_inexact(unsigned(x), unsigned(y)).convert(element)
        }
        (arith::MaxNumF::NAME, &[x, y]) => x.max(y).except(x.is_nan(), y).except(y.is_nan(), x),
        (arith::MinNumF::NAME, &[x, y]) => x.min(y).except(x.is_nan(), y).except(y.is_nan(), x),
        _ => return None,
    })
}

/// The op of StableHLO or CHLO that does the same to the same operands.
fn twin(name: &str) -> Option<&'static str> {
    Some(match name {
        arith::AddF::NAME | arith::AddI::NAME => stablehlo::Add::NAME,
        arith::SubF::NAME | arith::SubI::NAME => stablehlo::Subtract::NAME,
        arith::MulF::NAME | arith::MulI::NAME => stablehlo::Multiply::NAME,
        arith::DivF::NAME | arith::DivSI::NAME => stablehlo::Divide::NAME,
        arith::RemF::NAME | arith::RemSI::NAME => stablehlo::Remainder::NAME,
        arith::MaximumF::NAME | arith::MaxSI::NAME => stablehlo::Maximum::NAME,
        arith::MinimumF::NAME | arith::MinSI::NAME => stablehlo::Minimum::NAME,
        arith::NegF::NAME => stablehlo::Negate::NAME,
        arith::AndI::NAME => stablehlo::And::NAME,
        arith::OrI::NAME => stablehlo::Or::NAME,
        arith::XOrI::NAME => stablehlo::Xor::NAME,
        arith::ShLI::NAME => stablehlo::ShiftLeft::NAME,
        arith::ShRSI::NAME => stablehlo::ShiftRightArithmetic::NAME,
        arith::ShRUI::NAME => stablehlo::ShiftRightLogical::NAME,
        math::AbsF::NAME | math::AbsI::NAME => stablehlo::Abs::NAME,
        math::Ceil::NAME => stablehlo::Ceil::NAME,
        math::Floor::NAME => stablehlo::Floor::NAME,
        math::Round::NAME => stablehlo::RoundNearestAfz::NAME,
        math::RoundEven::NAME => stablehlo::RoundNearestEven::NAME,
        math::Sqrt::NAME => stablehlo::Sqrt::NAME,
        math::Rsqrt::NAME => stablehlo::Rsqrt::NAME,
        math::Exp::NAME => stablehlo::Exponential::NAME,
        math::Log::NAME => stablehlo::Log::NAME,
        math::PowF::NAME | math::IPowI::NAME => stablehlo::Power::NAME,
        math::Sin::NAME => stablehlo::Sine::NAME,
        math::Cos::NAME => stablehlo::Cosine::NAME,
        math::Tanh::NAME => stablehlo::Tanh::NAME,
        math::Erf::NAME => chlo::Erf::NAME,
        _ => return None,
    })
}

/// The same for an op that reads its operands as unsigned, which in StableHLO their types say.
fn unsigned_twin(name: &str) -> Option<&'static str> {
    Some(match name {
        arith::DivUI::NAME => stablehlo::Divide::NAME,
        arith::RemUI::NAME => stablehlo::Remainder::NAME,
        arith::MaxUI::NAME => stablehlo::Maximum::NAME,
        arith::MinUI::NAME => stablehlo::Minimum::NAME,
        _ => return None,
    })
}

pub fn constant(value: Attr) -> Option<Tensor> {
    let (shape, element) = (value.ty().shape(), lifted(value.ty().element()));
    let lifted = match value.as_bits() {
        Some(bits) => Attr::splat(Type::tensor(&[], element), Attr::from_bits(element, bits)),
        None if value.ty().element().is_index() => Attr::elements(Type::tensor(&shape, element), &value.all_bytes()?),
        None if value.ty().is_tensor() => value,
        None => return None,
    };
    Some(dsl::constant(lifted))
}

fn unsigned(x: Tensor) -> Tensor {
    if x.element().is_bool() { x } else { x.convert(Type::unsigned(x.element().bits())) }
}

/// As a signed integer, true is -1.
fn signed(x: Tensor) -> Tensor {
    if x.element().is_bool() { -x.convert(Type::int(8)) } else { x }
}

/// An integer as another type. Upstream makes a boolean of the lowest bit, and StableHLO of all bits.
fn truncated(x: Tensor, element: Type) -> Tensor {
    let one = || x.equals(x).convert(x.element());
    if element.is_bool() { (x & one()).convert(element) } else { x.convert(element) }
}

fn zero_like(x: Tensor) -> Tensor {
    x & !x
}

fn is_negative(x: Tensor) -> Tensor {
    x.lt(zero_like(x))
}

fn is_inexact(x: Tensor, y: Tensor) -> Tensor {
    (x % y).differs(zero_like(x))
}

fn compare_integers(predicate: CmpIPredicate, x: Tensor, y: Tensor) -> Tensor {
    use CmpIPredicate::*;
    let [x, y] = [x, y].map(if matches!(predicate, Ult | Ule | Ugt | Uge) { unsigned } else { signed });
    match predicate {
        Eq => x.equals(y),
        Ne => x.differs(y),
        Slt | Ult => x.lt(y),
        Sle | Ule => x.le(y),
        Sgt | Ugt => x.gt(y),
        Sge | Uge => x.ge(y),
    }
}

/// An unordered predicate also holds of a NaN, so it is the negation of the opposite ordered one.
fn compare_floats(predicate: CmpFPredicate, x: Tensor, y: Tensor) -> Tensor {
    use CmpFPredicate::*;
    match predicate {
        Oeq => x.equals(y),
        Ogt => x.gt(y),
        Oge => x.ge(y),
        Olt => x.lt(y),
        Ole => x.le(y),
        One => x.lt(y) | x.gt(y),
        Ord => x.le(y) | x.gt(y),
        False => x.lt(x),
        Une => x.differs(y),
        Ule => !x.gt(y),
        Ult => !x.ge(y),
        Uge => !x.lt(y),
        Ugt => !x.le(y),
        Ueq => !compare_floats(One, x, y),
        Uno => !compare_floats(Ord, x, y),
        True => !x.lt(x),
    }
}
