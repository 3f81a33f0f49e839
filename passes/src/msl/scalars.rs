//! The scalar ops that `metalx-legalize-scalars` leaves, each as one expression.

use metalx_dialect::{Error, Op, Result, Type};

use super::printer::{Printer, is_identifier};
use super::types::{literal, signed, unsigned, unsigned_literal};
use crate::rewrite::floats::FloatPredicate;

/// Prints a pure op with one result. A constant is printed where it is used.
pub fn print(p: &mut Printer, op: Op) -> Result {
    let unsupported = || {
        let types: Vec<String> = op.operands().iter().map(|operand| operand.ty().to_string()).collect();
        let cause = format!("on ({}) has no expression in MSL", types.join(", "));
        Error::at(op, format!("{cause}; --metalx-legalize-scalars rewrites the ops that metalx supports"))
    };
    let [result] = op.results()[..] else { return Err(unsupported()) };
    if op.is("arith.constant") {
        let text = result.constant().and_then(|constant| literal(constant, p.index_bits));
        p.bind(result, text.ok_or_else(unsupported)?);
    } else if op.is("metalx.call") {
        let text = call(p, op)?;
        p.define(result, &text);
    } else {
        p.define(result, &expression(p, op).ok_or_else(unsupported)?);
    }
    Ok(())
}

fn call(p: &mut Printer, op: Op) -> Result<String> {
    let callee = op.string("callee");
    if !callee.split("::").all(is_identifier) || callee.starts_with("mx_") && !p.include(callee) {
        return Err(Error::at(op, format!("calls {callee:?}, which neither MSL nor the support library has")));
    }
    let operands: Vec<&str> = op.operands().into_iter().map(|operand| p.name(operand)).collect();
    Ok(format!("{callee}({})", operands.join(", ")))
}

fn expression(p: &Printer, op: Op) -> Option<String> {
    let operands: Vec<&str> = op.operands().into_iter().map(|operand| p.name(operand)).collect();
    let (from, to) = (op.operands().first()?.ty(), op.result(0).ty());
    let target = p.ty(to);
    Some(match (op.name(), &operands[..]) {
        ("arith.select", [condition, then, otherwise]) => format!("{condition} ? {then} : {otherwise}"),
        ("arith.bitcast", [x]) if p.ty(from) == target => x.to_string(),
        ("arith.bitcast", [x]) => format!("as_type<{target}>({x})"),
        ("complex.create", [real, imaginary]) => format!("{target}({real}, {imaginary})"),
        ("complex.re", [x]) => format!("{x}.x"),
        ("complex.im", [x]) => format!("{x}.y"),
        ("metalx.shuffle", [x, lane]) if p.bits(to) == 32 => {
            let suffix = match op.string("kind") {
                "xor" => "_xor",
                "up" => "_up",
                _ => "",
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
    Some(match name.strip_prefix("arith.")? {
        "trunci" | "index_cast" | "index_castui" if to_bits == 1 => format!("({x} & 1) != 0"),
        "trunci" | "index_cast" | "index_castui" if to_bits < 8 => {
            format!("uchar({x} & {})", unsigned_literal((1 << to_bits) - 1, 32))
        }
        "trunci" | "extui" | "index_castui" => format!("{target}({x})"),
        "index_cast" if to_bits == from_bits => x.to_owned(),
        "index_cast" if to_bits < from_bits => format!("{target}({x})"),
        "extsi" | "index_cast" if from_bits >= 8 => format!("{target}({}({x}))", signed(from_bits)),
        "extf" if from.is_f16() && to.is_f32() => format!("float({x})"),
        "truncf" if from.is_f32() && to.is_f16() => format!("half({x})"),
        "uitofp" if from_bits >= 32 && to.is_f32() => format!("float({x})"),
        "sitofp" if from_bits >= 32 && to.is_f32() => format!("float({}({x}))", signed(from_bits)),
        "fptoui" if from.is_f32() && to_bits >= 32 => format!("{target}({x})"),
        "fptosi" if from.is_f32() && to_bits >= 32 => format!("{target}({}({x}))", signed(to_bits)),
        _ => return None,
    })
}

fn float_arithmetic(op: Op, operands: &[&str]) -> Option<String> {
    let operator = match op.name() {
        "arith.negf" => return Some(format!("-{}", operands[0])),
        "arith.addf" => "+",
        "arith.subf" => "-",
        "arith.mulf" => "*",
        "arith.divf" => "/",
        "arith.cmpf" => match FloatPredicate::from_number(op.int("predicate"))? {
            FloatPredicate::Equal => "==",
            FloatPredicate::NotEqual => "!=",
            FloatPredicate::Less => "<",
            FloatPredicate::LessOrEqual => "<=",
            FloatPredicate::Greater => ">",
            FloatPredicate::GreaterOrEqual => ">=",
        },
        _ => return None,
    };
    Some(format!("{} {operator} {}", operands[0], operands[1]))
}

fn integer_arithmetic(op: Op, x: &str, y: &str, bits: u32) -> Option<String> {
    let (unsigned, signed) = (unsigned(bits), signed(bits));
    let infix = |operator| format!("{x} {operator} {y}");
    Some(match op.name().strip_prefix("arith.")? {
        "andi" if bits == 1 => infix("&&"),
        "ori" if bits == 1 => infix("||"),
        "xori" if bits == 1 => infix("!="),
        "andi" => infix("&"),
        "ori" => infix("|"),
        "xori" => infix("^"),
        "cmpi" => match op.int("predicate") as usize {
            predicate @ ..=1 => infix(["==", "!="][predicate]),
            predicate @ 6.. => infix(ORDERS[predicate - 6]),
            predicate if bits >= 32 => format!("{signed}({x}) {} {signed}({y})", ORDERS[predicate - 2]),
            _ => return None,
        },
        _ if bits < 32 => return None,
        "addi" => infix("+"),
        "subi" => infix("-"),
        "muli" => infix("*"),
        "divui" => infix("/"),
        "remui" => infix("%"),
        "shli" => infix("<<"),
        "shrui" => infix(">>"),
        "maxui" => format!("max({x}, {y})"),
        "minui" => format!("min({x}, {y})"),
        "divsi" => format!("{unsigned}({signed}({x}) / {signed}({y}))"),
        "shrsi" => format!("{unsigned}({signed}({x}) >> {y})"),
        "maxsi" => format!("{unsigned}(max({signed}({x}), {signed}({y})))"),
        "minsi" => format!("{unsigned}(min({signed}({x}), {signed}({y})))"),
        _ => return None,
    })
}

/// After equality and inequality, `arith.cmpi` numbers these for signed operands and then for unsigned ones.
const ORDERS: [&str; 4] = ["<", "<=", ">", ">="];
