//! Integer ops that MSL lacks or defines otherwise. In MSL an integer is held unsigned, with its spare bits clear.

use metalx_dialect::ops::{arith, math};
use metalx_dialect::{Builder, Op, Predicate, Type, Value};

use super::build::{call, retyped};

/// The replacement of an `arith` or `math` op, unless it can be printed as it is.
pub fn rewrite(b: &Builder, op: Op) -> Option<Value> {
    let operands = op.operands();
    let (x, result) = (operands[0], op.result(0).ty());
    let bits = x.ty().bits();
    let in_library = |stem: &str| call(b, &format!("mx_{stem}_i{bits}"), &operands, result);
    match op.name() {
        arith::ExtSI::NAME | arith::IndexCast::NAME if bits < 8 => Some(resize(b, sign_extend(b, x), result)),
        // These are right at any width.
        arith::ExtSI::NAME | arith::ExtUI::NAME | arith::TruncI::NAME => None,
        arith::IndexCast::NAME | arith::IndexCastUI::NAME => None,
        arith::AndI::NAME | arith::OrI::NAME | arith::XOrI::NAME => None,
        arith::CmpI::NAME if !is_signed(op) => None,
        math::AbsI::NAME => Some(b.apply(arith::MaxSI::NAME, &[x, b.apply(arith::SubI::NAME, &[b.zero(result), x])])),
        _ if bits < 32 => Some(in_32_bits(b, op)),
        // MSL's `%` is undefined for negative operands.
        arith::RemSI::NAME => {
            let multiple = b.apply(arith::MulI::NAME, &[b.apply(arith::DivSI::NAME, &operands), operands[1]]);
            Some(b.apply(arith::SubI::NAME, &[x, multiple]))
        }
        math::CountLeadingZeros::NAME if bits == 32 => Some(call(b, "clz", &operands, result)),
        math::CountLeadingZeros::NAME => Some(in_library("ctlz")),
        math::CtPop::NAME if bits == 32 => Some(call(b, "popcount", &operands, result)),
        math::CtPop::NAME => Some(in_library("ctpop")),
        math::IPowI::NAME => Some(in_library("ipowi")),
        _ => None,
    }
}

/// Whether `op` reads its operands as signed.
fn is_signed(op: Op) -> bool {
    use Predicate::{Sge, Sgt, Sle, Slt};
    match op.name() {
        arith::DivSI::NAME | arith::RemSI::NAME | arith::ShRSI::NAME | arith::MaxSI::NAME | arith::MinSI::NAME => true,
        _ => arith::CmpI::cast(op).is_some_and(|compare| matches!(compare.predicate(), Slt | Sle | Sgt | Sge)),
    }
}

/// C would promote narrow operands to `int`, whose overflow is undefined, and leave the result's spare bits set.
fn in_32_bits(b: &Builder, op: Op) -> Value {
    let (word, result) = (Type::int(32), op.result(0).ty());
    let extension = if is_signed(op) { arith::ExtSI::NAME } else { arith::ExtUI::NAME };
    let operands: Vec<Value> = op.operands().into_iter().map(|operand| b.cast(extension, operand, word)).collect();
    if arith::CmpI::is(op) {
        return retyped(b, op, &operands, result);
    }
    let mut wide = retyped(b, op, &operands, word);
    if math::CountLeadingZeros::is(op) {
        wide = b.apply(arith::SubI::NAME, &[wide, b.int(word, (32 - result.bits()).into())]);
    }
    b.cast(arith::TruncI::NAME, wide, result)
}

/// An integer of under 8 bits, for which MSL has no signed type, as a signed `i32`.
fn sign_extend(b: &Builder, x: Value) -> Value {
    let word = Type::int(32);
    let spare_bits = b.int(word, (32 - x.ty().bits()).into());
    let at_top = b.apply(arith::ShLI::NAME, &[b.cast(arith::ExtUI::NAME, x, word), spare_bits]);
    b.apply(arith::ShRSI::NAME, &[at_top, spare_bits])
}

/// A signed `i32` as an integer of another width, or an index.
fn resize(b: &Builder, x: Value, ty: Type) -> Value {
    match ty {
        _ if ty.is_index() => b.cast(arith::IndexCast::NAME, x, ty),
        _ if ty.bits() < 32 => b.cast(arith::TruncI::NAME, x, ty),
        _ => b.cast(arith::ExtSI::NAME, x, ty),
    }
}
