//! Expands the functions of complex numbers into arithmetic on their parts.
//!
//! Addition, subtraction, multiplication, negation, selection, conversion and tests for equality stay as they are.
//! Complex numbers are ordered by their real parts, then by their imaginary parts.

mod algebraic;
pub mod exponential;
pub mod inverse;

use std::f64::consts::{LN_2, LOG2_E};

use metalx_dialect::ops::stablehlo;
use metalx_dialect::ops::stablehlo::{AnyOp, ComparisonDirection, ElementwiseOp};
use metalx_dialect::{Op, Pass, Result};

use super::dsl::Tensor;
use super::rewrite::{Expansion, expand};
use algebraic::{abs, divide, sqrt};
use exponential::{cosh, exp, sinh, tanh};
use inverse::log;

pub const PASS: Pass = Pass { name: "metalx-expand-complex", summary: "Expand the functions of complex numbers", run };

fn run(module: Op) -> Result {
    expand(module, needs_expansion, expansion)
}

pub fn needs_expansion(op: Op) -> bool {
    use AnyOp::*;
    let is_on_complex = ElementwiseOp::is(op) && op.operand(0).element().is_complex();
    is_on_complex
        && match AnyOp::cast(op) {
            Some(
                Add(_) | Subtract(_) | Multiply(_) | Negate(_) | Real(_) | Imag(_) | Convert(_) | BitcastConvert(_),
            ) => false,
            Some(Compare(op)) => {
                !matches!(op.comparison_direction(), ComparisonDirection::Eq | ComparisonDirection::Ne)
            }
            _ => true,
        }
}

fn expansion(op: Op, operands: &[Tensor]) -> Expansion {
    Ok(vec![match stablehlo::Compare::cast(op) {
        Some(op) => compare(op.comparison_direction(), operands[0], operands[1]),
        None => function(op.name(), operands).ok_or("is not defined for complex numbers")?,
    }])
}

/// The StableHLO op `name`, which has no attributes, on complex numbers.
pub fn function(name: &str, operands: &[Tensor]) -> Option<Tensor> {
    Some(match (name, operands) {
        (stablehlo::Abs::NAME, &[z]) => abs(z),
        (stablehlo::Atan2::NAME, &[y, x]) => log(divide(x + y.times_i(), sqrt(x * x + y * y))).over_i(),
        (stablehlo::Cbrt::NAME, &[z]) => algebraic::cbrt(z),
        (stablehlo::Clamp::NAME, &[low, z, high]) => minimum(maximum(z, low), high),
        (stablehlo::Cosine::NAME, &[z]) => cosh(z.times_i()),
        (stablehlo::Divide::NAME, &[z, w]) => divide(z, w),
        (stablehlo::Exp2::NAME, &[z]) => exp(z * LN_2),
        (stablehlo::Exponential::NAME, &[z]) => exp(z),
        (stablehlo::ExponentialMinusOne::NAME, &[z]) => exponential::expm1(z),
        (stablehlo::Fma::NAME, &[z, w, addend]) => z * w + addend,
        (stablehlo::Log::NAME, &[z]) => log(z),
        (stablehlo::Log2::NAME, &[z]) => log(z) * LOG2_E,
        (stablehlo::LogPlusOne::NAME, &[z]) => inverse::log1p(z),
        (stablehlo::Logistic::NAME, &[z]) => divide(z.filled(1.0), 1.0 + exp(-z)),
        (stablehlo::Maximum::NAME, &[z, w]) => maximum(z, w),
        (stablehlo::Minimum::NAME, &[z, w]) => minimum(z, w),
        (stablehlo::Power::NAME, &[z, w]) => exponential::power(z, w),
        (stablehlo::Rsqrt::NAME, &[z]) => algebraic::rsqrt(z),
        (stablehlo::Sign::NAME, &[z]) => (z / abs(z)).except(z.equals(0.0), z),
        (stablehlo::Sine::NAME, &[z]) => sinh(z.times_i()).over_i(),
        (stablehlo::Sqrt::NAME, &[z]) => sqrt(z),
        (stablehlo::Tan::NAME, &[z]) => exponential::tan(z),
        (stablehlo::Tanh::NAME, &[z]) => tanh(z),
        _ => return None,
    })
}

fn compare(direction: ComparisonDirection, z: Tensor, w: Tensor) -> Tensor {
    z.real().equals(w.real()).select(z.imag().compare(direction, w.imag()), z.real().compare(direction, w.real()))
}

fn maximum(z: Tensor, w: Tensor) -> Tensor {
    (compare(ComparisonDirection::Ge, z, w) | z.real().is_nan()).select(z, w)
}

fn minimum(z: Tensor, w: Tensor) -> Tensor {
    (compare(ComparisonDirection::Le, z, w) | z.real().is_nan()).select(z, w)
}
