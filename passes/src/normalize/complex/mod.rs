//! Expands the functions of complex numbers into arithmetic on their parts.
//!
//! Addition, subtraction, multiplication, negation, selection, conversion and tests for equality stay as they are.
//! Complex numbers are ordered by their real parts, then by their imaginary parts.

mod algebraic;
pub mod exponential;
pub mod inverse;

use std::f64::consts::{LN_2, LOG2_E};

use metalx_dialect::{Op, Pass, Result};

use super::dsl::Tensor;
use super::legality::is_elementwise;
use super::rewrite::{Expansion, expand};
use algebraic::{abs, divide, sqrt};
use exponential::{cosh, exp, sinh, tanh};
use inverse::log;

pub const PASS: Pass = Pass { name: "metalx-expand-complex", summary: "Expand the functions of complex numbers", run };

fn run(module: Op) -> Result {
    let is_complex = |op: Op| op.operands().first().is_some_and(|operand| operand.element().is_complex());
    expand(module, |op| is_elementwise(op) && is_complex(op) && !stays(op), expansion)
}

fn stays(op: Op) -> bool {
    match &op.name()["stablehlo.".len()..] {
        "add" | "subtract" | "multiply" | "negate" | "real" | "imag" | "convert" | "bitcast_convert" => true,
        "compare" => matches!(op.case("comparison_direction").as_str(), "EQ" | "NE"),
        _ => false,
    }
}

fn expansion(op: Op, operands: &[Tensor]) -> Expansion {
    let result = match (&op.name()["stablehlo.".len()..], operands) {
        ("compare", &[z, w]) => compare(&op.case("comparison_direction"), z, w),
        (name, _) => function(name, operands).ok_or("is not defined for complex numbers")?,
    };
    Ok(vec![result])
}

/// The StableHLO op `name`, which has no attributes, on complex numbers.
pub fn function(name: &str, operands: &[Tensor]) -> Option<Tensor> {
    Some(match (name, operands) {
        ("abs", &[z]) => abs(z),
        ("atan2", &[y, x]) => log(divide(x + y.times_i(), sqrt(x * x + y * y))).over_i(),
        ("cbrt", &[z]) => algebraic::cbrt(z),
        ("clamp", &[low, z, high]) => minimum(maximum(z, low), high),
        ("cosine", &[z]) => cosh(z.times_i()),
        ("divide", &[z, w]) => divide(z, w),
        ("exp2", &[z]) => exp(z * LN_2),
        ("exponential", &[z]) => exp(z),
        ("exponential_minus_one", &[z]) => exponential::expm1(z),
        ("fma", &[z, w, addend]) => z * w + addend,
        ("log", &[z]) => log(z),
        ("log2", &[z]) => log(z) * LOG2_E,
        ("log_plus_one", &[z]) => inverse::log1p(z),
        ("logistic", &[z]) => divide(z.filled(1.0), 1.0 + exp(-z)),
        ("maximum", &[z, w]) => maximum(z, w),
        ("minimum", &[z, w]) => minimum(z, w),
        ("power", &[z, w]) => exponential::power(z, w),
        ("rsqrt", &[z]) => algebraic::rsqrt(z),
        ("sign", &[z]) => (z / abs(z)).except(z.equals(0.0), z),
        ("sine", &[z]) => sinh(z.times_i()).over_i(),
        ("sqrt", &[z]) => sqrt(z),
        ("tan", &[z]) => exponential::tan(z),
        ("tanh", &[z]) => tanh(z),
        _ => return None,
    })
}

fn compare(direction: &str, z: Tensor, w: Tensor) -> Tensor {
    z.real().equals(w.real()).select(z.imag().compare(direction, w.imag()), z.real().compare(direction, w.real()))
}

fn maximum(z: Tensor, w: Tensor) -> Tensor {
    (compare("GE", z, w) | z.real().is_nan()).select(z, w)
}

fn minimum(z: Tensor, w: Tensor) -> Tensor {
    (compare("LE", z, w) | z.real().is_nan()).select(z, w)
}
