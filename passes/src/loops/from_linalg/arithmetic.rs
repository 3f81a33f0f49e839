//! The ops of `arith`, `math` and `complex` in terms of those that the kernels stage knows.

use std::f64::consts::LOG10_E;

use metalx_dialect::ops::{arith, builtin, chlo, complex, math, stablehlo, tensor};
use metalx_dialect::{Builder, Error, Op, Predicate, Type, Value};

use super::Import;
use super::scalars::lowered_type;
use crate::loops::scalar_integer;
use crate::normalize::scalar_function;
use crate::rewrite::floats::{FloatPredicate, compare_floats, convert_float, widen};

/// The greatest constant exponent of `math.fpowi` that is multiplied out. Each product adds half an ulp of error.
const MULTIPLIED_POWER: i64 = 4;

pub fn is_arithmetic(op: Op) -> bool {
    let is_cast = builtin::UnrealizedConversionCast::is(op) && op.result_count() == 1;
    is_cast || arith::AnyOp::cast(op).is_some() || math::AnyOp::cast(op).is_some() || complex::AnyOp::cast(op).is_some()
}

/// The results of `op`, which may be on tensors, for these scalars.
pub fn arithmetic(cx: &Import, op: Op, operands: &[Value]) -> Vec<Value> {
    let (b, ty) = (cx.b, lowered_type(op.result(0).element()));
    let refuse = |why: &str| {
        cx.errors.borrow_mut().push(Error::at(op, why));
        op.results().into_iter().map(|result| b.zero(lowered_type(result.element()))).collect()
    };
    let divide = |name, signed| scalar_integer::arithmetic(b, name, signed, operands);
    // `element` says whether integers are signed.
    let expanded = |name: &str, element: Type| {
        scalar_function(b, name, &vec![element; operands.len()], |block| cx.stablehlo.scalar_block(block, operands)[0])
    };
    let expanded_or_refused = |name: &str| match expanded(name, operands[0].ty()) {
        Some(value) => vec![value],
        None => refuse(&format!("is not an op that metalx can compile on {}", operands[0].ty())),
    };
    let is_nan = |x: Value| compare_floats(b, FloatPredicate::NotEqual, x, x);
    let magnitude_is = |predicate, x: Value, bound: f64| {
        let x = widen(b, x);
        compare_floats(b, predicate, b.apply(math::AbsF::NAME, &[x]), b.float(x.ty(), bound))
    };
    let rounding = arith::TruncF::cast(op).and_then(|op| op.roundingmode());
    vec![match (op.name(), operands) {
        _ if let Some(op) = arith::Constant::cast(op) => b.constant(op.value()),
        (builtin::UnrealizedConversionCast::NAME, &[x]) if x.ty() == ty => x,
        (builtin::UnrealizedConversionCast::NAME, _) => return refuse("changes more than the sign of an integer type"),
        (tensor::Bitcast::NAME, &[x]) => b.cast(arith::Bitcast::NAME, x, ty),
        (arith::IndexCast::NAME | arith::IndexCastUI::NAME, &[x]) if x.ty().bits() >= ty.bits() => {
            b.cast(arith::TruncI::NAME, x, ty)
        }
        (arith::IndexCast::NAME, &[x]) => b.cast(arith::ExtSI::NAME, x, ty),
        (arith::IndexCastUI::NAME, &[x]) => b.cast(arith::ExtUI::NAME, x, ty),
        _ if rounding.is_some_and(|mode| mode != arith::RoundingMode::ToNearestEven) => {
            return refuse(
                "has a rounding mode other than to_nearest_even, the only one that Metal's conversions have",
            );
        }
        (arith::ScalingExtF::NAME | arith::ScalingTruncF::NAME, &[x, scale]) => {
            let wide = if x.ty().is_f64() || ty.is_f64() { Type::f64() } else { Type::f32() };
            // Only the exponent of the scale counts.
            let scale = convert_float(b, scale, Type::parse("f8E8M0FNU").expect("MLIR has the type"));
            let name = if arith::ScalingExtF::is(op) { arith::MulF::NAME } else { arith::DivF::NAME };
            convert_float(b, b.apply(name, &[x, scale].map(|value| convert_float(b, value, wide))), ty)
        }

        // Division by zero is undefined upstream, and must not stop a device.
        (arith::DivSI::NAME | arith::DivUI::NAME, _) => divide(stablehlo::Divide::NAME, arith::DivSI::is(op)),
        (arith::RemSI::NAME | arith::RemUI::NAME, _) => divide(stablehlo::Remainder::NAME, arith::RemSI::is(op)),
        (arith::FloorDivSI::NAME, &[x, y]) => rounded_quotient(b, x, y, Rounding::Down),
        (arith::CeilDivSI::NAME, &[x, y]) => rounded_quotient(b, x, y, Rounding::Up),
        (arith::CeilDivUI::NAME, _) => {
            let is_inexact = b.compare(Predicate::Ne, divide(stablehlo::Remainder::NAME, false), b.zero(ty));
            b.apply(
                arith::AddI::NAME,
                &[divide(stablehlo::Divide::NAME, false), b.cast(arith::ExtUI::NAME, is_inexact, ty)],
            )
        }
        (math::IPowI::NAME, _) => divide(stablehlo::Power::NAME, true),
        (arith::AddUIExtended::NAME, &[x, _]) => {
            let sum = b.apply(arith::AddI::NAME, operands);
            return vec![sum, b.compare(Predicate::Ult, sum, x)];
        }
        (arith::MulSIExtended::NAME | arith::MulUIExtended::NAME, _) => {
            let element = if arith::MulUIExtended::is(op) { Type::unsigned(ty.bits()) } else { ty };
            let Some(high) = expanded(chlo::Mulhi::NAME, element) else { return refuse("needs integers") };
            return vec![b.apply(arith::MulI::NAME, operands), high];
        }
        (math::CountTrailingZeros::NAME, &[x]) => {
            let below_lowest_one = b.apply(arith::SubI::NAME, &[x, b.int(ty, 1)]);
            b.apply(math::CtPop::NAME, &[b.and(b.apply(arith::XOrI::NAME, &[x, b.int(ty, -1)]), below_lowest_one)])
        }

        (arith::MaxNumF::NAME | arith::MinNumF::NAME, &[x, y]) => {
            let name = if arith::MaxNumF::is(op) { arith::MaximumF::NAME } else { arith::MinimumF::NAME };
            b.select(is_nan(x), y, b.select(is_nan(y), x, b.apply(name, operands)))
        }
        (math::ClampF::NAME, &[x, low, high]) => {
            b.apply(arith::MaximumF::NAME, &[b.apply(arith::MinimumF::NAME, &[x, high]), low])
        }
        (math::IsNaN::NAME, &[x]) => is_nan(x),
        (math::IsInf::NAME, &[x]) => magnitude_is(FloatPredicate::Equal, x, f64::INFINITY),
        (math::IsFinite::NAME, &[x]) => magnitude_is(FloatPredicate::Less, x, f64::INFINITY),
        (math::IsNormal::NAME, &[x]) => {
            let Some(least) = least_normal(x.ty()) else { return refuse("needs floats of at least 16 bits") };
            b.and(
                magnitude_is(FloatPredicate::GreaterOrEqual, x, least),
                magnitude_is(FloatPredicate::Less, x, f64::INFINITY),
            )
        }
        (math::Log10::NAME, &[x]) => {
            let natural = b.apply(math::Log::NAME, &[widen(b, x)]);
            convert_float(b, b.apply(arith::MulF::NAME, &[natural, b.float(natural.ty(), LOG10_E)]), ty)
        }
        (math::Sincos::NAME, _) => return vec![b.apply(math::Sin::NAME, operands), b.apply(math::Cos::NAME, operands)],
        (math::FPowI::NAME, &[base, exponent]) => convert_float(b, integer_power(b, widen(b, base), exponent), ty),

        (complex::Angle::NAME, &[z]) => b.apply(math::Atan2::NAME, &[b.parts(z)[1], b.parts(z)[0]]),
        (complex::Equal::NAME | complex::NotEqual::NAME, &[z, w]) => {
            let [real, imaginary] =
                [0, 1].map(|k| compare_floats(b, FloatPredicate::Equal, b.parts(z)[k], b.parts(w)[k]));
            if complex::Equal::is(op) { b.and(real, imaginary) } else { b.not(b.and(real, imaginary)) }
        }
        (complex::Bitcast::NAME | complex::Powi::NAME, _) => return refuse("is not an op that metalx can compile"),
        (name, _) if let Some(function) = expanded_twin(name) => return expanded_or_refused(function),
        // A comparison keeps its predicate. Other attributes are hints, such as fast-math flags, and are dropped.
        (_, &[x, y]) if let Some(op) = arith::CmpI::cast(op) => arith::CmpI::build(b, op.predicate(), x, y).value(ty),
        (_, &[x, y]) if let Some(op) = arith::CmpF::cast(op) => arith::CmpF::build(b, op.predicate(), x, y).value(ty),
        _ if let Some(op) = complex::Constant::cast(op) => b.complex([0, 1].map(|part| b.constant(op.value()[part]))),
        (name, _) => b.op(name).operands(operands).value(ty),
    }]
}

/// For a function that kernels lack, the op of the same meaning that the normalize stage expands.
fn expanded_twin(name: &str) -> Option<&'static str> {
    Some(match name {
        math::Acos::NAME => chlo::Acos::NAME,
        math::Acosh::NAME => chlo::Acosh::NAME,
        math::Asin::NAME => chlo::Asin::NAME,
        math::Asinh::NAME => chlo::Asinh::NAME,
        math::Atan::NAME => chlo::Atan::NAME,
        math::Atanh::NAME => chlo::Atanh::NAME,
        math::Cosh::NAME => chlo::Cosh::NAME,
        math::Sinh::NAME => chlo::Sinh::NAME,
        complex::Conj::NAME => chlo::Conj::NAME,
        complex::Abs::NAME => stablehlo::Abs::NAME,
        complex::Atan2::NAME => stablehlo::Atan2::NAME,
        complex::Cos::NAME => stablehlo::Cosine::NAME,
        complex::Div::NAME => stablehlo::Divide::NAME,
        complex::Exp::NAME => stablehlo::Exponential::NAME,
        complex::Expm1::NAME => stablehlo::ExponentialMinusOne::NAME,
        complex::Log::NAME => stablehlo::Log::NAME,
        complex::Log1p::NAME => stablehlo::LogPlusOne::NAME,
        complex::Pow::NAME => stablehlo::Power::NAME,
        complex::Rsqrt::NAME => stablehlo::Rsqrt::NAME,
        complex::Sign::NAME => stablehlo::Sign::NAME,
        complex::Sin::NAME => stablehlo::Sine::NAME,
        complex::Sqrt::NAME => stablehlo::Sqrt::NAME,
        complex::Tan::NAME => stablehlo::Tan::NAME,
        complex::Tanh::NAME => stablehlo::Tanh::NAME,
        _ => return None,
    })
}

fn least_normal(ty: Type) -> Option<f64> {
    match ty {
        _ if ty.is_f64() => Some(f64::MIN_POSITIVE),
        _ if ty.is_f32() || ty.is_bf16() => Some(f32::MIN_POSITIVE.into()),
        _ => ty.is_f16().then(|| 2f64.powi(-14)),
    }
}

/// Which way a quotient of integers is rounded.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Down,
    Up,
}

/// The quotient of signed integers. Division rounds towards zero, so half of the inexact ones move by one.
pub fn rounded_quotient(b: &Builder, x: Value, y: Value, rounding: Rounding) -> Value {
    let (zero, divide) = (b.zero(x.ty()), |name| scalar_integer::arithmetic(b, name, true, &[x, y]));
    let is_inexact = b.compare(Predicate::Ne, divide(stablehlo::Remainder::NAME), zero);
    let is_negative = b.compare(Predicate::Slt, b.apply(arith::XOrI::NAME, &[x, y]), zero);
    let (moves, step) = if rounding == Rounding::Down { (is_negative, -1) } else { (b.not(is_negative), 1) };
    b.apply(
        arith::AddI::NAME,
        &[divide(stablehlo::Divide::NAME), b.select(b.and(is_inexact, moves), b.int(x.ty(), step), zero)],
    )
}

/// A float to a signed integer power.
fn integer_power(b: &Builder, base: Value, exponent: Value) -> Value {
    let one = b.float(base.ty(), 1.0);
    if let Some(count @ 0..=MULTIPLIED_POWER) = exponent.constant_int() {
        return (0..count).fold(one, |product, _| b.apply(arith::MulF::NAME, &[product, base]));
    }
    // A large exponent becomes even as a float, so the sign comes from the integer.
    let size = b.apply(
        math::PowF::NAME,
        &[b.apply(math::AbsF::NAME, &[base]), b.cast(arith::SIToFP::NAME, exponent, base.ty())],
    );
    let is_odd = b.cast(arith::TruncI::NAME, exponent, Type::bool());
    b.apply(math::CopySign::NAME, &[size, b.select(is_odd, base, one)])
}
