//! What each elementwise op does to one element.
//!
//! The ops built here never yield poison: whatever upstream `arith` leaves undefined is guarded, with the result that
//! the StableHLO specification gives, or XLA where it gives none. Guards on constant operands fold away.

use metalx_dialect::{Builder, Op, Predicate, Type, Value};

use super::{scalar_float as float, scalar_integer as integer};
use crate::normalize;
use crate::rewrite::floats::{FloatPredicate, compare_floats, convert_float};
use crate::rewrite::{add, multiply};

/// The only elementwise ops that the normalize stage leaves on complex operands.
const ON_COMPLEX: &[&str] = &["add", "compare", "convert", "imag", "multiply", "negate", "real", "select", "subtract"];

/// Whether [`elementwise`] lowers `op`. The predicate of `select` and the bounds of `clamp` may have rank 0.
pub fn is_elementwise(op: Op) -> bool {
    let on_complex = || op.operands().iter().any(|operand| operand.element().is_complex());
    match op.name().split_once('.') {
        Some(("chlo", "erf" | "erfc")) => !on_complex(),
        Some(("stablehlo", "bitcast_convert")) => {
            let (from, to) = (op.operand(0).element(), op.result(0).element());
            from.bits() == to.bits() && from.is_complex() == to.is_complex()
        }
        Some(("stablehlo", "compare")) if on_complex() => {
            matches!(op.case("comparison_direction").as_str(), "EQ" | "NE")
        }
        Some(("stablehlo", name)) if on_complex() => ON_COMPLEX.contains(&name),
        _ => normalize::is_elementwise(op),
    }
}

/// One element of the result of `op`, from one element of each operand. Signedness is read from the types of `op`.
pub fn elementwise(b: &Builder, op: Op, operands: &[Value]) -> Value {
    let name = op.name().split_once('.').map_or("", |(_, name)| name);
    let (from, to) = (op.operand(0).element(), op.result(0).element());
    match (name, operands) {
        ("add", &[x, y]) => add(b, x, y),
        ("multiply", &[x, y]) => multiply(b, x, y),
        ("select", &[condition, then, otherwise]) => b.select(condition, then, otherwise),
        ("clamp", &[low, x, high]) => {
            let raised = arithmetic(b, "maximum", to, &[x, low]);
            arithmetic(b, "minimum", to, &[raised, high])
        }
        ("compare", &[x, y]) => compare(b, op, x, y),
        ("convert", &[x]) => convert(b, x, from, to),
        ("bitcast_convert", &[x]) => b.cast("arith.bitcast", x, to.signless()),
        ("complex", &[real, imaginary]) => b.complex([real, imaginary]),
        ("real", &[x]) => b.parts(x)[0],
        ("imag", &[x]) => b.parts(x)[1],
        ("reduce_precision", &[x]) => float::reduce_precision(b, x, op.int("exponent_bits"), op.int("mantissa_bits")),
        _ => arithmetic(b, name, from, operands),
    }
}

/// The ops without attributes whose operands all have the StableHLO type `ty`.
fn arithmetic(b: &Builder, name: &str, ty: Type, operands: &[Value]) -> Value {
    match name {
        _ if ty.is_integer() => integer::arithmetic(b, name, is_signed(ty), operands),
        _ if ty.is_float() => float::arithmetic(b, name, operands),
        "subtract" => b.apply("complex.sub", operands),
        "negate" => b.apply("complex.neg", operands),
        _ => panic!("'{name}' is not defined on {ty}"),
    }
}

/// `value`, of the StableHLO element type `from`, as one of type `to`.
pub fn convert(b: &Builder, value: Value, from: Type, to: Type) -> Value {
    let (signed, target) = (is_signed(from), to.signless());
    match () {
        _ if from == to => value,
        _ if to.is_complex() => {
            let parts = b.parts(value).map(|part| convert(b, part, from.part(), to.part()));
            let imaginary = if from.is_complex() { parts[1] } else { b.zero(to.part()) };
            b.complex([parts[0], imaginary])
        }
        _ if from.is_complex() => convert(b, b.parts(value)[0], from.part(), to),
        _ if from.is_float() && to.is_bool() => float::is_nonzero(b, value),
        _ if from.is_float() && to.is_float() => convert_float(b, value, to),
        _ if from.is_float() => float::to_integer(b, value, target, is_signed(to)),
        _ if to.is_bool() => b.compare(Predicate::Ne, value, b.zero(value.ty())),
        _ if to.is_float() => b.cast(if signed { "arith.sitofp" } else { "arith.uitofp" }, value, to),
        _ if to.bits() < from.bits() => b.cast("arith.trunci", value, target),
        _ => b.cast(if signed { "arith.extsi" } else { "arith.extui" }, value, target),
    }
}

fn is_signed(ty: Type) -> bool {
    !ty.is_unsigned() && !ty.is_bool()
}

fn compare(b: &Builder, op: Op, x: Value, y: Value) -> Value {
    use {FloatPredicate as F, Predicate as I};
    let (on_floats, on_signed, on_unsigned) = match op.case("comparison_direction").as_str() {
        "EQ" => (F::Equal, I::Eq, I::Eq),
        "NE" => (F::NotEqual, I::Ne, I::Ne),
        "LT" => (F::Less, I::Slt, I::Ult),
        "LE" => (F::LessOrEqual, I::Sle, I::Ule),
        "GT" => (F::Greater, I::Sgt, I::Ugt),
        "GE" => (F::GreaterOrEqual, I::Sge, I::Uge),
        other => panic!("'{other}' is not a comparison"),
    };
    let ty = op.operand(0).element();
    if ty.is_integer() {
        b.compare(if is_signed(ty) { on_signed } else { on_unsigned }, x, y)
    } else if ty.is_complex() {
        let (x, y) = (b.parts(x), b.parts(y));
        let [real, imaginary] = [0, 1].map(|part| compare_floats(b, on_floats, x[part], y[part]));
        if on_floats == F::Equal { b.and(real, imaginary) } else { b.or(real, imaginary) }
    } else if op.case("compare_type") == "TOTALORDER" {
        b.compare(on_signed, float::total_order_key(b, x), float::total_order_key(b, y))
    } else {
        compare_floats(b, on_floats, x, y)
    }
}
