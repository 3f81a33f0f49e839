//! Integer ops that MSL lacks or defines otherwise.

use metalx_dialect::{Builder, Op, Predicate, Type, Value};

use super::build::{call, retyped};

/// The replacement of the `arith` or `math` op called `name`, unless it can be printed as it is.
pub fn rewrite(b: &Builder, op: Op, name: &str) -> Option<Value> {
    let operands = op.operands();
    let (x, result) = (operands[0], op.result(0).ty());
    let bits = x.ty().bits();
    match name {
        "extsi" | "index_cast" if bits < 8 => Some(resize(b, sign_extend(b, x), result)),
        "extsi" | "extui" | "trunci" | "index_cast" | "index_castui" | "andi" | "ori" | "xori" => None,
        "cmpi" if !is_signed(op, name) => None,
        "absi" => Some(b.apply("arith.maxsi", &[x, b.apply("arith.subi", &[b.zero(result), x])])),
        _ if bits < 32 => Some(in_32_bits(b, op, name)),
        // `%` is undefined for negative operands.
        "remsi" => {
            let whole = b.apply("arith.muli", &[b.apply("arith.divsi", &operands), operands[1]]);
            Some(b.apply("arith.subi", &[x, whole]))
        }
        "ctlz" if bits == 32 => Some(call(b, "clz", &operands, result)),
        "ctpop" if bits == 32 => Some(call(b, "popcount", &operands, result)),
        "ctlz" | "ctpop" | "ipowi" => Some(call(b, &format!("mx_{name}_i{bits}"), &operands, result)),
        _ => None,
    }
}

fn is_signed(op: Op, name: &str) -> bool {
    match name {
        "cmpi" => (Predicate::Slt as i64..=Predicate::Sge as i64).contains(&op.int("predicate")),
        _ => matches!(name, "divsi" | "remsi" | "shrsi" | "maxsi" | "minsi"),
    }
}

/// C would promote narrow operands to `int`, whose overflow is undefined, and leave the result's spare bits set.
fn in_32_bits(b: &Builder, op: Op, name: &str) -> Value {
    let (word, result) = (Type::int(32), op.result(0).ty());
    let extension = if is_signed(op, name) { "arith.extsi" } else { "arith.extui" };
    let operands: Vec<Value> = op.operands().into_iter().map(|operand| b.cast(extension, operand, word)).collect();
    if name == "cmpi" {
        return retyped(b, op, &operands, result);
    }
    let mut wide = retyped(b, op, &operands, word);
    if name == "ctlz" {
        wide = b.apply("arith.subi", &[wide, b.int(word, (32 - result.bits()).into())]);
    }
    b.cast("arith.trunci", wide, result)
}

/// An integer that has no signed type in MSL, as a signed `i32`.
fn sign_extend(b: &Builder, x: Value) -> Value {
    let word = Type::int(32);
    let spare = b.int(word, (32 - x.ty().bits()).into());
    b.apply("arith.shrsi", &[b.apply("arith.shli", &[b.cast("arith.extui", x, word), spare]), spare])
}

/// A signed `i32` as an integer of another width, or an index.
fn resize(b: &Builder, x: Value, ty: Type) -> Value {
    match ty {
        _ if ty.is_index() => b.cast("arith.index_cast", x, ty),
        _ if ty.bits() < 32 => b.cast("arith.trunci", x, ty),
        _ => b.cast("arith.extsi", x, ty),
    }
}
