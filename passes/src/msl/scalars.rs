//! The scalar ops that `metalx-legalize-scalars` leaves, each as one expression.

use metalx_dialect::ops::arith::{self, CmpFPredicate};
use metalx_dialect::ops::{self, ShuffleKind, complex};
use metalx_dialect::{Error, Op, Predicate, Result, Type};

use super::printer::{Printer, is_identifier};
use super::types::{literal, signed, unsigned, unsigned_literal};

/// Prints a pure op with one result. A constant is printed where it is used.
pub fn print(p: &mut Printer, op: Op) -> Result {
    let unsupported = || {
        let types: Vec<String> = op.operands().iter().map(|operand| operand.ty().to_string()).collect();
        let cause = format!("on ({}) has no expression in MSL", types.join(", "));
        Error::at(op, format!("{cause}; --metalx-legalize-scalars rewrites the ops that metalx supports"))
    };
    let [result] = op.results()[..] else { return Err(unsupported()) };
    if arith::Constant::is(op) {
        let text = result.constant().and_then(|constant| literal(constant, p.index_bits));
        p.bind(result, text.ok_or_else(unsupported)?);
    } else if let Some(op) = ops::Call::cast(op) {
        let text = call(p, op)?;
        p.define(result, &text);
    } else if (complex::Re::is(op) || complex::Im::is(op)) && op.operand(0).op().is_some() {
        // A part needs no variable of its own, unless the number is carried by a loop, which assigns to it.
        p.bind(result, expression(p, op).ok_or_else(unsupported)?);
    } else if arith::IndexCast::is(op) && p.volatile.contains(&op.operand(0)) {
        // A plain variable would be the very copy that a volatile counter must not have.
        let text = expression(p, op).ok_or_else(unsupported)?;
        p.bind(result, format!("{}({text})", p.ty(result.ty())));
    } else {
        p.define(result, &expression(p, op).ok_or_else(unsupported)?);
    }
    Ok(())
}

fn call(p: &mut Printer, op: ops::Call) -> Result<String> {
    let callee = op.callee();
    if !callee.split("::").all(is_identifier) || callee.starts_with("mx_") && !p.include(&callee) {
        return Err(Error::at(op.op(), format!("calls {callee:?}, which neither MSL nor the support library has")));
    }
    let operands: Vec<&str> = op.operands().into_iter().map(|operand| p.name(operand)).collect();
    Ok(format!("{callee}({})", operands.join(", ")))
}

fn expression(p: &Printer, op: Op) -> Option<String> {
    let operands: Vec<&str> = op.operands().into_iter().map(|operand| p.name(operand)).collect();
    let (from, to) = (op.operands().first()?.ty(), op.result(0).ty());
    let target = p.ty(to);
    Some(match (op.name(), &operands[..]) {
        (arith::Select::NAME, [condition, then, otherwise]) => format!("{condition} ? {then} : {otherwise}"),
        (arith::Bitcast::NAME, [x]) if p.ty(from) == target => x.to_string(),
        (arith::Bitcast::NAME, [x]) => format!("as_type<{target}>({x})"),
        (complex::Create::NAME, [real, imaginary]) => format!("{target}({real}, {imaginary})"),
        (complex::Re::NAME, [x]) => format!("{x}.x"),
        (complex::Im::NAME, [x]) => format!("{x}.y"),
        (ops::Shuffle::NAME, [x, lane]) if p.bits(to) == 32 => {
            let suffix = match ops::Shuffle::cast(op)?.kind() {
                ShuffleKind::Xor => "_xor",
                ShuffleKind::Up => "_up",
                ShuffleKind::From => "",
            };
            format!("simd_shuffle{suffix}({x}, ushort({lane}))")
        }
        (name, [x]) if from != to => conversion(p, name, x, from, to)?,
        (_, operands) if from.is_f32() => float_arithmetic(op, operands)?,
        (_, [x, y]) if from.is_integer() || from.is_index() => integer_arithmetic(op, x, y, p.bits(from))?,
        _ => return None,
    })
}

fn conversion(p: &Printer, name: &str, x: &str, from: Type, to: Type) -> Option<String> {
    let (from_bits, to_bits, target) = (p.bits(from), p.bits(to), p.ty(to));
    Some(match name {
        arith::TruncI::NAME | arith::IndexCast::NAME | arith::IndexCastUI::NAME if to_bits == 1 => {
            format!("({x} & 1) != 0")
        }
        arith::TruncI::NAME | arith::IndexCast::NAME | arith::IndexCastUI::NAME if to_bits < 8 => {
            format!("uchar({x} & {})", unsigned_literal((1 << to_bits) - 1, 32))
        }
        arith::TruncI::NAME | arith::ExtUI::NAME | arith::IndexCastUI::NAME => format!("{target}({x})"),
        arith::IndexCast::NAME if to_bits == from_bits => x.to_owned(),
        arith::IndexCast::NAME if to_bits < from_bits => format!("{target}({x})"),
        arith::ExtSI::NAME | arith::IndexCast::NAME if from_bits >= 8 => {
            format!("{target}({}({x}))", signed(from_bits))
        }
        arith::ExtF::NAME if from.is_f16() && to.is_f32() => format!("float({x})"),
        arith::TruncF::NAME if from.is_f32() && to.is_f16() => format!("half({x})"),
        arith::UIToFP::NAME if from_bits >= 32 && to.is_f32() => format!("float({x})"),
        arith::SIToFP::NAME if from_bits >= 32 && to.is_f32() => format!("float({}({x}))", signed(from_bits)),
        arith::FPToUI::NAME if from.is_f32() && to_bits >= 32 => format!("{target}({x})"),
        arith::FPToSI::NAME if from.is_f32() && to_bits >= 32 => format!("{target}({}({x}))", signed(to_bits)),
        _ => return None,
    })
}

fn float_arithmetic(op: Op, operands: &[&str]) -> Option<String> {
    let operator = match op.name() {
        arith::NegF::NAME => return Some(format!("-{}", operands[0])),
        arith::AddF::NAME => "+",
        arith::SubF::NAME => "-",
        arith::MulF::NAME => "*",
        arith::DivF::NAME => "/",
        arith::CmpF::NAME => match arith::CmpF::cast(op)?.predicate() {
            CmpFPredicate::Oeq => "==",
            CmpFPredicate::Une => "!=",
            CmpFPredicate::Olt => "<",
            CmpFPredicate::Ole => "<=",
            CmpFPredicate::Ogt => ">",
            CmpFPredicate::Oge => ">=",
            _ => return None,
        },
        _ => return None,
    };
    Some(format!("{} {operator} {}", operands[0], operands[1]))
}

fn integer_arithmetic(op: Op, x: &str, y: &str, bits: u32) -> Option<String> {
    let (unsigned, signed) = (unsigned(bits), signed(bits));
    let infix = |operator| format!("{x} {operator} {y}");
    Some(match op.name() {
        arith::AndI::NAME if bits == 1 => infix("&&"),
        arith::OrI::NAME if bits == 1 => infix("||"),
        arith::XOrI::NAME if bits == 1 => infix("!="),
        arith::AndI::NAME => infix("&"),
        arith::OrI::NAME => infix("|"),
        arith::XOrI::NAME => infix("^"),
        arith::CmpI::NAME => match comparison(arith::CmpI::cast(op)?.predicate()) {
            (operator, false) => infix(operator),
            (operator, true) if bits >= 32 => format!("{signed}({x}) {operator} {signed}({y})"),
            _ => return None,
        },
        _ if bits < 32 => return None,
        arith::AddI::NAME => infix("+"),
        arith::SubI::NAME => infix("-"),
        arith::MulI::NAME => infix("*"),
        arith::DivUI::NAME => infix("/"),
        arith::RemUI::NAME => infix("%"),
        arith::ShLI::NAME => infix("<<"),
        arith::ShRUI::NAME => infix(">>"),
        arith::MaxUI::NAME => format!("max({x}, {y})"),
        arith::MinUI::NAME => format!("min({x}, {y})"),
        arith::DivSI::NAME => format!("{unsigned}({signed}({x}) / {signed}({y}))"),
        arith::ShRSI::NAME => format!("{unsigned}({signed}({x}) >> {y})"),
        arith::MaxSI::NAME => format!("{unsigned}(max({signed}({x}), {signed}({y})))"),
        arith::MinSI::NAME => format!("{unsigned}(min({signed}({x}), {signed}({y})))"),
        _ => return None,
    })
}

/// The operator of C, and whether its operands must be made signed.
fn comparison(predicate: Predicate) -> (&'static str, bool) {
    match predicate {
        Predicate::Eq => ("==", false),
        Predicate::Ne => ("!=", false),
        Predicate::Ult => ("<", false),
        Predicate::Ule => ("<=", false),
        Predicate::Ugt => (">", false),
        Predicate::Uge => (">=", false),
        Predicate::Slt => ("<", true),
        Predicate::Sle => ("<=", true),
        Predicate::Sgt => (">", true),
        Predicate::Sge => (">=", true),
    }
}
