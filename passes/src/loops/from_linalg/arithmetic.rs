//! The ops of `arith`, `math` and `complex` in terms of those that the kernels stage knows.

use std::f64::consts::LOG10_E;

use metalx_dialect::{Attr, Builder, Op, Predicate, Type, Value};

use super::Import;
use super::scalars::lowered_type;
use crate::loops::scalar_integer;
use crate::normalize::scalar_function;
use crate::rewrite::floats::{FloatPredicate, compare_floats, convert_float, widen};

/// The greatest constant exponent of `math.fpowi` that is multiplied out. Each product adds half an ulp of error.
const MULTIPLIED_POWER: i64 = 4;

pub fn is_arithmetic(op: Op) -> bool {
    let is_cast = matches!(op.name(), "builtin.unrealized_conversion_cast") && op.results().len() == 1;
    is_cast || matches!(op.name().split_once('.'), Some(("arith" | "complex" | "math", _)))
}

/// The results of `op`, which may be on tensors, for these scalars.
pub fn arithmetic(cx: &Import, op: Op, operands: &[Value]) -> Vec<Value> {
    let (b, ty) = (cx.b, lowered_type(op.result(0).element()));
    let refuse = |why: &str| {
        cx.errors.borrow_mut().push(metalx_dialect::Error::at(op, why));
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
        compare_floats(b, predicate, b.apply("math.absf", &[x]), b.float(x.ty(), bound))
    };
    vec![match (op.name(), operands) {
        ("arith.constant", []) => b.constant(op.attr("value").expect("a constant has a value")),
        ("builtin.unrealized_conversion_cast", &[x]) if x.ty() == ty => x,
        ("builtin.unrealized_conversion_cast", _) => return refuse("changes more than the sign of an integer type"),
        ("tensor.bitcast", &[x]) => b.cast("arith.bitcast", x, ty),
        ("arith.index_cast" | "arith.index_castui", &[x]) if x.ty().bits() >= ty.bits() => {
            b.cast("arith.trunci", x, ty)
        }
        ("arith.index_cast", &[x]) => b.cast("arith.extsi", x, ty),
        ("arith.index_castui", &[x]) => b.cast("arith.extui", x, ty),
        // Upstream numbers rounding to nearest even 0.
        ("arith.truncf", _) if op.attr("roundingmode").is_some_and(|mode| mode.as_int() != Some(0)) => {
            return refuse(
                "has a rounding mode other than to_nearest_even, the only one that Metal's conversions have",
            );
        }
        ("arith.scaling_extf" | "arith.scaling_truncf", &[x, scale]) => {
            let wide = if x.ty().is_f64() || ty.is_f64() { Type::f64() } else { Type::f32() };
            // Only the exponent of the scale counts.
            let scale = convert_float(b, scale, Type::parse("f8E8M0FNU").expect("MLIR has the type"));
            let name = if op.is("arith.scaling_extf") { "arith.mulf" } else { "arith.divf" };
            convert_float(b, b.apply(name, &[x, scale].map(|value| convert_float(b, value, wide))), ty)
        }

        // Division by zero is undefined upstream, and must not stop a device.
        ("arith.divsi" | "arith.divui", _) => divide("divide", op.is("arith.divsi")),
        ("arith.remsi" | "arith.remui", _) => divide("remainder", op.is("arith.remsi")),
        ("arith.floordivsi", &[x, y]) => rounded_quotient(b, x, y, Rounding::Down),
        ("arith.ceildivsi", &[x, y]) => rounded_quotient(b, x, y, Rounding::Up),
        ("arith.ceildivui", _) => {
            let is_inexact = b.compare(Predicate::Ne, divide("remainder", false), b.zero(ty));
            b.apply("arith.addi", &[divide("divide", false), b.cast("arith.extui", is_inexact, ty)])
        }
        ("math.ipowi", _) => divide("power", true),
        ("arith.addui_extended", &[x, _]) => {
            let sum = b.apply("arith.addi", operands);
            return vec![sum, b.compare(Predicate::Ult, sum, x)];
        }
        ("arith.mulsi_extended" | "arith.mului_extended", _) => {
            let element = if op.is("arith.mului_extended") { Type::unsigned(ty.bits()) } else { ty };
            let Some(high) = expanded("chlo.mulhi", element) else { return refuse("needs integers") };
            return vec![b.apply("arith.muli", operands), high];
        }
        ("math.cttz", &[x]) => {
            let below_lowest_one = b.apply("arith.subi", &[x, b.int(ty, 1)]);
            b.apply("math.ctpop", &[b.and(b.apply("arith.xori", &[x, b.int(ty, -1)]), below_lowest_one)])
        }

        ("arith.maxnumf" | "arith.minnumf", &[x, y]) => {
            let name = if op.is("arith.maxnumf") { "arith.maximumf" } else { "arith.minimumf" };
            b.select(is_nan(x), y, b.select(is_nan(y), x, b.apply(name, operands)))
        }
        ("math.clampf", &[x, low, high]) => b.apply("arith.maximumf", &[b.apply("arith.minimumf", &[x, high]), low]),
        ("math.isnan", &[x]) => is_nan(x),
        ("math.isinf", &[x]) => magnitude_is(FloatPredicate::Equal, x, f64::INFINITY),
        ("math.isfinite", &[x]) => magnitude_is(FloatPredicate::Less, x, f64::INFINITY),
        ("math.isnormal", &[x]) => {
            let Some(least) = least_normal(x.ty()) else { return refuse("needs floats of at least 16 bits") };
            b.and(
                magnitude_is(FloatPredicate::GreaterOrEqual, x, least),
                magnitude_is(FloatPredicate::Less, x, f64::INFINITY),
            )
        }
        ("math.log10", &[x]) => {
            let natural = b.apply("math.log", &[widen(b, x)]);
            convert_float(b, b.apply("arith.mulf", &[natural, b.float(natural.ty(), LOG10_E)]), ty)
        }
        ("math.sincos", _) => return vec![b.apply("math.sin", operands), b.apply("math.cos", operands)],
        ("math.fpowi", &[base, exponent]) => convert_float(b, integer_power(b, widen(b, base), exponent), ty),
        ("math.acos" | "math.acosh" | "math.asin" | "math.asinh" | "math.atan" | "math.atanh", _)
        | ("math.cosh" | "math.sinh" | "complex.conj", _) => {
            return expanded_or_refused(&op.name().replace("math.", "chlo.").replace("complex.", "chlo."));
        }

        ("complex.angle", &[z]) => b.apply("math.atan2", &[b.parts(z)[1], b.parts(z)[0]]),
        ("complex.eq" | "complex.neq", &[z, w]) => {
            let [real, imaginary] =
                [0, 1].map(|k| compare_floats(b, FloatPredicate::Equal, b.parts(z)[k], b.parts(w)[k]));
            if op.is("complex.eq") { b.and(real, imaginary) } else { b.not(b.and(real, imaginary)) }
        }
        ("complex.bitcast" | "complex.powi", _) => return refuse("is not an op that metalx can compile"),
        (name, _) if let Some(function) = complex_function(name) => return expanded_or_refused(function),
        (name, _) => {
            let is_hint = |entry: &(&str, Attr)| matches!(entry.0, "fastmath" | "overflowFlags" | "roundingmode");
            // An attribute with a dot belongs to some other dialect.
            let kept = op.attrs().entries().into_iter().filter(|entry| !is_hint(entry) && !entry.0.contains('.'));
            b.op(name).attrs(Attr::dictionary(&kept.collect::<Vec<_>>())).operands(operands).value(ty)
        }
    }]
}

/// The StableHLO op that means the same as one of `complex`, if kernels lack it.
fn complex_function(name: &str) -> Option<&'static str> {
    Some(match name.strip_prefix("complex.")? {
        "abs" => "stablehlo.abs",
        "atan2" => "stablehlo.atan2",
        "cos" => "stablehlo.cosine",
        "div" => "stablehlo.divide",
        "exp" => "stablehlo.exponential",
        "expm1" => "stablehlo.exponential_minus_one",
        "log" => "stablehlo.log",
        "log1p" => "stablehlo.log_plus_one",
        "pow" => "stablehlo.power",
        "rsqrt" => "stablehlo.rsqrt",
        "sign" => "stablehlo.sign",
        "sin" => "stablehlo.sine",
        "sqrt" => "stablehlo.sqrt",
        "tan" => "stablehlo.tan",
        "tanh" => "stablehlo.tanh",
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
    let is_inexact = b.compare(Predicate::Ne, divide("remainder"), zero);
    let is_negative = b.compare(Predicate::Slt, b.apply("arith.xori", &[x, y]), zero);
    let (moves, step) = if rounding == Rounding::Down { (is_negative, -1) } else { (b.not(is_negative), 1) };
    b.apply("arith.addi", &[divide("divide"), b.select(b.and(is_inexact, moves), b.int(x.ty(), step), zero)])
}

/// A float to a signed integer power.
fn integer_power(b: &Builder, base: Value, exponent: Value) -> Value {
    let one = b.float(base.ty(), 1.0);
    if let Some(count @ 0..=MULTIPLIED_POWER) = exponent.constant_int() {
        return (0..count).fold(one, |product, _| b.apply("arith.mulf", &[product, base]));
    }
    // A large exponent becomes even as a float, so the sign comes from the integer.
    let size = b.apply("math.powf", &[b.apply("math.absf", &[base]), b.cast("arith.sitofp", exponent, base.ty())]);
    let is_odd = b.cast("arith.trunci", exponent, Type::bool());
    b.apply("math.copysign", &[size, b.select(is_odd, base, one)])
}
