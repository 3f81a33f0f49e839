//! Float ops: narrow types are computed in `f32` and rounded after each op, and `f64` is computed in software.

use metalx_dialect::{Attr, Builder, Op, Type, Value};

use super::build::{call, retyped};
use crate::rewrite::floats::{FloatPredicate, compare_floats, widen};

/// The replacement of the `arith` or `math` op called `name`, unless it can be printed as it is.
pub fn rewrite(b: &Builder, op: Op, name: &str) -> Option<Value> {
    let operands = op.operands();
    let (x, result) = (operands[0], op.result(0).ty());
    match name {
        "extf" | "truncf" => between_floats(b, x, result),
        "sitofp" | "uitofp" => from_integer(b, x, name == "sitofp", result),
        "fptosi" | "fptoui" => to_integer(b, x, name == "fptosi", result),
        _ if x.ty().bits() < 32 => {
            let operands: Vec<Value> = operands.into_iter().map(|operand| widen(b, operand)).collect();
            let wide = retyped(b, op, &operands, if result.is_float() { Type::f32() } else { result });
            Some(b.cast("arith.truncf", wide, result))
        }
        "cmpf" => compare(b, op.int("predicate"), x, operands[1]),
        "addf" | "subf" | "mulf" | "divf" | "negf" if result.is_f32() => None,
        "maximumf" | "minimumf" if result.is_f32() && is_number(operands[1]) => {
            Some(bounded(b, x, operands[1], name == "maximumf"))
        }
        _ => {
            let function = FUNCTIONS.iter().find(|function| function.op == name)?;
            let callee = match function.built_in {
                Some(built_in) if result.is_f32() => built_in.to_owned(),
                _ => format!("mx_{}_{result}", function.stem),
            };
            Some(call(b, &callee, &operands, result))
        }
    }
}

fn is_number(value: Value) -> bool {
    value.constant().and_then(Attr::as_float).is_some_and(|number| !number.is_nan())
}

/// The maximum or minimum with a constant takes one comparison, which a NaN fails. The bound wins a tie only if it is
/// the zero that must.
fn bounded(b: &Builder, x: Value, bound: Value, is_maximum: bool) -> Value {
    let is_negative = bound.constant().and_then(Attr::as_float).is_some_and(f64::is_sign_negative);
    let predicate = match (is_maximum, is_negative) {
        (true, true) => FloatPredicate::Less,
        (true, false) => FloatPredicate::LessOrEqual,
        (false, true) => FloatPredicate::GreaterOrEqual,
        (false, false) => FloatPredicate::Greater,
    };
    b.select(compare_floats(b, predicate, x, bound), bound, x)
}

/// How an op is called: `mx_<stem>_f32` and `mx_<stem>_f64`, unless MSL has the right function for `f32`.
struct Function {
    op: &'static str,
    stem: &'static str,
    built_in: Option<&'static str>,
}

const fn ours(op: &'static str, stem: &'static str) -> Function {
    Function { op, stem, built_in: None }
}

const fn built_in(op: &'static str, stem: &'static str, name: &'static str) -> Function {
    Function { op, stem, built_in: Some(name) }
}

const FUNCTIONS: &[Function] = &[
    ours("addf", "add"),
    ours("subf", "subtract"),
    ours("mulf", "multiply"),
    ours("divf", "divide"),
    ours("negf", "negate"),
    ours("maximumf", "maximum"),
    ours("minimumf", "minimum"),
    ours("atan2", "atan2"),
    ours("cbrt", "cbrt"),
    ours("erf", "erf"),
    ours("erfc", "erfc"),
    ours("expm1", "expm1"),
    ours("log1p", "log1p"),
    ours("powf", "pow"),
    built_in("absf", "abs", "fabs"),
    built_in("copysign", "copysign", "copysign"),
    built_in("fma", "fma", "fma"),
    built_in("ceil", "ceil", "ceil"),
    built_in("floor", "floor", "floor"),
    built_in("trunc", "trunc", "trunc"),
    built_in("round", "round", "round"),
    built_in("roundeven", "rint", "rint"),
    built_in("remf", "fmod", "precise::fmod"),
    built_in("sqrt", "sqrt", "precise::sqrt"),
    built_in("rsqrt", "rsqrt", "precise::rsqrt"),
    built_in("exp", "exp", "precise::exp"),
    built_in("exp2", "exp2", "precise::exp2"),
    built_in("log", "log", "precise::log"),
    built_in("log2", "log2", "precise::log2"),
    built_in("sin", "sin", "precise::sin"),
    built_in("cos", "cos", "precise::cos"),
    built_in("tan", "tan", "precise::tan"),
    built_in("tanh", "tanh", "precise::tanh"),
];

fn between_floats(b: &Builder, x: Value, to: Type) -> Option<Value> {
    let from = x.ty();
    let direct = |x: Value, to: Type| call(b, &format!("mx_{to}_from_{}", x.ty()), &[x], to);
    Some(match () {
        _ if from.is_f16() && to.is_f32() || from.is_f32() && to.is_f16() => return None,
        _ if from.is_f32() || to.is_f32() => direct(x, to),
        // Rounding to odd keeps enough for the second rounding to give what one would.
        _ if from.is_f64() => b.cast("arith.truncf", call(b, "mx_odd_f32_from_f64", &[x], Type::f32()), to),
        _ if to.is_f64() => direct(widen(b, x), to),
        _ => b.cast("arith.truncf", widen(b, x), to),
    })
}

/// The name that the support library gives a 64-bit integer.
fn long(signed: bool) -> &'static str {
    if signed { "i64" } else { "u64" }
}

fn from_integer(b: &Builder, x: Value, signed: bool, to: Type) -> Option<Value> {
    let (extension, conversion) =
        if signed { ("arith.extsi", "arith.sitofp") } else { ("arith.extui", "arith.uitofp") };
    Some(match () {
        _ if to.is_f64() => {
            call(b, &format!("mx_f64_from_{}", long(signed)), &[b.cast(extension, x, Type::int(64))], to)
        }
        _ if x.ty().bits() < 32 => b.cast(conversion, b.cast(extension, x, Type::int(32)), to),
        _ if to.is_f32() => return None,
        _ => b.cast("arith.truncf", b.cast(conversion, x, Type::f32()), to),
    })
}

fn to_integer(b: &Builder, x: Value, signed: bool, to: Type) -> Option<Value> {
    let conversion = if signed { "arith.fptosi" } else { "arith.fptoui" };
    let wide = match () {
        _ if x.ty().is_f64() => call(b, &format!("mx_{}_from_f64", long(signed)), &[x], Type::int(64)),
        _ if x.ty().is_f32() && to.bits() >= 32 => return None,
        _ => b.cast(conversion, widen(b, x), Type::int(to.bits().max(32))),
    };
    Some(b.cast("arith.trunci", wide, to))
}

/// `arith.cmpf` on `f32` or `f64`, by the number of its predicate.
fn compare(b: &Builder, number: i64, x: Value, y: Value) -> Option<Value> {
    use FloatPredicate::*;
    let holds = |predicate, x, y| compare_floats(b, predicate, x, y);
    let in_software = |stem: &str, x, y| call(b, &format!("mx_{stem}_f64"), &[x, y], Type::bool());
    Some(match (FloatPredicate::from_number(number), number) {
        (Some(_), _) if x.ty().is_f32() => return None,
        (Some(Equal), _) => in_software("equal", x, y),
        (Some(NotEqual), _) => b.not(in_software("equal", x, y)),
        (Some(Less), _) => in_software("less", x, y),
        (Some(Greater), _) => in_software("less", y, x),
        (Some(LessOrEqual), _) => in_software("at_most", x, y),
        (Some(GreaterOrEqual), _) => in_software("at_most", y, x),
        (None, NEVER) => b.bool(false),
        (None, ALWAYS) => b.bool(true),
        (None, ORDERED_AND_UNEQUAL) => b.or(holds(Less, x, y), holds(Greater, x, y)),
        (None, ORDERED) => b.and(holds(Equal, x, x), holds(Equal, y, y)),
        (None, _) => {
            let opposite = [ORDERED_AND_UNEQUAL, 5, 4, 3, 2, 1, ORDERED][(number - UNORDERED_OR_EQUAL) as usize];
            b.not(compare(b, opposite, x, y).or_else(|| Some(holds(FloatPredicate::from_number(opposite)?, x, y)))?)
        }
    })
}

// The other predicates of `arith.cmpf`. From `UNORDERED_OR_EQUAL` on, each is the opposite of an ordered one.
const NEVER: i64 = 0;
const ORDERED_AND_UNEQUAL: i64 = 6;
const ORDERED: i64 = 7;
const UNORDERED_OR_EQUAL: i64 = 8;
const ALWAYS: i64 = 15;
