//! Elementwise ops on real floats. An op that takes several steps takes them in at least `f32`, and rounds once.

use metalx_dialect::{Builder, Predicate, Type, Value};

use super::scalar_integer::least;
use crate::rewrite::floats::{FloatPredicate, compare_floats, convert_float, widen};

/// The StableHLO or CHLO op `name` on floats.
pub fn arithmetic(b: &Builder, name: &str, operands: &[Value]) -> Value {
    let x = operands[0];
    let plain = match name {
        "subtract" => "arith.subf",
        "divide" => "arith.divf",
        "remainder" => "arith.remf",
        "negate" => "arith.negf",
        "maximum" => "arith.maximumf",
        "minimum" => "arith.minimumf",
        "abs" => "math.absf",
        "atan2" => "math.atan2",
        "cbrt" => "math.cbrt",
        "ceil" => "math.ceil",
        "cosine" => "math.cos",
        "erf" => "math.erf",
        "erfc" => "math.erfc",
        "exp2" => "math.exp2",
        "exponential" => "math.exp",
        "exponential_minus_one" => "math.expm1",
        "floor" => "math.floor",
        "fma" => "math.fma",
        "log" => "math.log",
        "log2" => "math.log2",
        "log_plus_one" => "math.log1p",
        "power" => "math.powf",
        "round_nearest_afz" => "math.round",
        "round_nearest_even" => "math.roundeven",
        "rsqrt" => "math.rsqrt",
        "sine" => "math.sin",
        "sqrt" => "math.sqrt",
        "tan" => "math.tan",
        "tanh" => "math.tanh",
        "is_finite" => return is_finite(b, widen(b, x)),
        "logistic" => return convert_float(b, logistic(b, widen(b, x)), x.ty()),
        "sign" => return convert_float(b, sign(b, widen(b, x)), x.ty()),
        _ => panic!("'{name}' is not defined on {}", x.ty()),
    };
    b.apply(plain, operands)
}

fn is_finite(b: &Builder, x: Value) -> Value {
    compare_floats(b, FloatPredicate::Less, b.apply("math.absf", &[x]), b.float(x.ty(), f64::INFINITY))
}

/// `1 / (1 + exp(-x))`, in a form in which the exponential cannot overflow.
fn logistic(b: &Builder, x: Value) -> Value {
    let one = b.float(x.ty(), 1.0);
    let small = b.apply("math.exp", &[b.apply("arith.negf", &[b.apply("math.absf", &[x])])]);
    let numerator = b.select(compare_floats(b, FloatPredicate::Less, x, b.zero(x.ty())), small, one);
    b.apply("arith.divf", &[numerator, b.apply("arith.addf", &[small, one])])
}

/// 1 or -1; a zero or NaN is its own sign.
fn sign(b: &Builder, x: Value) -> Value {
    let has_sign = compare_floats(b, FloatPredicate::Greater, b.apply("math.absf", &[x]), b.zero(x.ty()));
    b.select(has_sign, b.apply("math.copysign", &[b.float(x.ty(), 1.0), x]), x)
}

/// Whether `x` converts to true.
pub fn is_nonzero(b: &Builder, x: Value) -> Value {
    let x = widen(b, x);
    compare_floats(b, FloatPredicate::NotEqual, x, b.zero(x.ty()))
}

/// `x` truncated to the nearest value that the integer type has; 0 for NaN.
pub fn to_integer(b: &Builder, x: Value, ty: Type, signed: bool) -> Value {
    let x = widen(b, x);
    let limit = 2f64.powi((ty.bits() - u32::from(signed)) as i32);
    let (low, high) = (b.float(x.ty(), if signed { -limit } else { 0.0 }), b.float(x.ty(), limit));
    let lowest = if signed { least(ty) } else { 0 };
    let holds = |predicate, bound| compare_floats(b, predicate, x, bound);
    let fits = b.and(holds(FloatPredicate::Greater, low), holds(FloatPredicate::Less, high));
    let truncated = b.cast(if signed { "arith.fptosi" } else { "arith.fptoui" }, b.select(fits, x, b.zero(x.ty())), ty);
    let raised = if signed {
        b.select(holds(FloatPredicate::LessOrEqual, low), b.int(ty, lowest), truncated)
    } else {
        truncated
    };
    b.select(holds(FloatPredicate::GreaterOrEqual, high), b.int(ty, !lowest), raised)
}

/// `x` in a type that is laid out as IEEE 754 says, which those of 8 bits and fewer need not be.
fn in_ieee_layout(b: &Builder, x: Value) -> Value {
    if x.ty().bits() > 8 { x } else { widen(b, x) }
}

/// A signed integer that orders as `x` does in the total order: -NaN, -∞, -0, +0, +∞, +NaN.
pub fn total_order_key(b: &Builder, x: Value) -> Value {
    let x = in_ieee_layout(b, x);
    let ty = Type::int(x.ty().bits());
    let bits = b.cast("arith.bitcast", x, ty);
    let negative = b.apply("arith.shrsi", &[bits, b.int(ty, i64::from(ty.bits()) - 1)]);
    b.apply("arith.xori", &[bits, b.and(negative, b.int(ty, !least(ty)))])
}

/// `value` rounded to a format with these field widths and no subnormals.
pub fn reduce_precision(b: &Builder, value: Value, exponent_bits: i64, mantissa_bits: i64) -> Value {
    let x = in_ieee_layout(b, value);
    let (own_exponent_bits, own_mantissa_bits) = match x.ty() {
        ty if ty.is_f16() => (5, 10),
        ty if ty.is_bf16() => (8, 7),
        ty if ty.is_f32() => (8, 23),
        _ => (11, 52),
    };
    let ty = Type::int(x.ty().bits());
    let constant = |value| b.int(ty, value);
    let mut bits = b.cast("arith.bitcast", x, ty);
    if mantissa_bits < own_mantissa_bits {
        let dropped = own_mantissa_bits - mantissa_bits;
        let is_odd = b.and(b.apply("arith.shrui", &[bits, constant(dropped)]), constant(1));
        let nudge = b.apply("arith.addi", &[is_odd, constant((1 << (dropped - 1)) - 1)]);
        bits = b.and(b.apply("arith.addi", &[bits, nudge]), constant(-1 << dropped));
    }
    if exponent_bits < own_exponent_bits {
        let bias = |bits: i64| (1i64 << (bits - 1)) - 1;
        let field = |exponent: i64| constant((bias(own_exponent_bits) + exponent) << own_mantissa_bits);
        let infinity = field(bias(own_exponent_bits) + 1);
        let (zero, exponent) = (b.and(bits, constant(least(ty))), b.and(bits, infinity));
        bits = b.select(b.compare(Predicate::Ugt, exponent, field(bias(exponent_bits))), b.or(zero, infinity), bits);
        bits = b.select(b.compare(Predicate::Ule, exponent, field(-bias(exponent_bits))), zero, bits);
    }
    let reduced = convert_float(b, b.cast("arith.bitcast", bits, x.ty()), value.ty());
    // A format without a mantissa has no NaN; the reference interpreter gives infinity.
    let from_nan =
        if mantissa_bits == 0 { convert_float(b, b.float(x.ty(), f64::INFINITY), value.ty()) } else { value };
    b.select(compare_floats(b, FloatPredicate::NotEqual, x, x), from_nan, reduced)
}
