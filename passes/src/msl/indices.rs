//! Index arithmetic. It is unsigned and wraps, so a negative index is its two's complement.

use metalx_dialect::index::{Atom, Expr};
use metalx_dialect::ops::annotations::VOLATILE;
use metalx_dialect::{Value, ops};

use super::printer::Printer;
use super::types::{signed, signed_literal, unsigned, unsigned_literal};

/// Apple's compiler is reported to get `(x / 65536) % n` wrong unless `n` is a power of two or the quotient is opaque.
const MISCOMPILED_DIVISOR: i64 = 65536;

fn number(p: &Printer, value: i64) -> String {
    unsigned_literal(value as u64, p.index_bits)
}

/// An expression as text, which may be a sum.
pub fn sum(p: &mut Printer, expr: &Expr) -> String {
    let mut terms = Vec::new();
    for (term, factor) in expr.terms() {
        let text = atom(p, term);
        terms.push((
            *factor < 0,
            if factor.abs() == 1 { text } else { format!("{text} * {}", number(p, factor.abs())) },
        ));
    }
    if expr.offset() != 0 {
        terms.push((expr.offset() < 0, number(p, expr.offset().abs())));
    }
    terms.sort_by_key(|&(negative, _)| negative);
    if terms.first().is_none_or(|&(negative, _)| negative) {
        terms.insert(0, (false, number(p, 0)));
    }
    let first = terms.remove(0).1;
    terms.into_iter().fold(first, |text, (negative, term)| text + if negative { " - " } else { " + " } + &term)
}

/// An expression as text that can be the left operand of a product or the right one of a sum.
pub fn product(p: &mut Printer, expr: &Expr) -> String {
    let text = sum(p, expr);
    let is_sum = match expr.terms() {
        [] => expr.offset() < 0,
        [(_, factor)] => *factor < 0 || expr.offset() != 0,
        _ => true,
    };
    if is_sum { format!("({text})") } else { text }
}

fn atom(p: &mut Printer, atom: &Atom) -> String {
    match atom {
        Atom::Var(var) => p.name(var.value.expect("an index in the IR has a value")).to_owned(),
        Atom::Div(inner, by) => {
            let (dividend, added) = dividend(p, inner, *by);
            let quotient = format!("{dividend} / {}", number(p, *by));
            if added == 0 { quotient } else { format!("({quotient} - {})", number(p, added)) }
        }
        Atom::Mod(inner, by) => {
            let (mut dividend, _) = dividend(p, inner, *by);
            let is_risky = inner.terms().iter().any(|term| matches!(term.0, Atom::Div(_, MISCOMPILED_DIVISOR)));
            if p.opaque_quotients && is_risky && by.count_ones() > 1 {
                let function = format!("mx_opaque_i{}", p.index_bits);
                p.include(&function);
                dividend = format!("{function}({dividend})");
            }
            format!("{dividend} % {}", number(p, *by))
        }
    }
}

/// `expr` plus enough multiples of `by` that it is never negative, and their number.
fn dividend(p: &mut Printer, expr: &Expr, by: i64) -> (String, i64) {
    let multiples = -expr.range().0.min(0).div_euclid(by);
    (product(p, &(expr + multiples * by)), multiples)
}

/// `metalx.index`. Index lists look through it, so it is printed only for other users.
pub fn index(p: &mut Printer, op: ops::Index) {
    if op.result().users().any(|user| !ops::IndexingOp::is(user)) {
        let text = sum(p, &op.indices()[0]);
        p.define(op.result(), &text);
    }
}

/// `metalx.within`. Read as unsigned, a negative index is above every size.
pub fn within(p: &mut Printer, op: ops::Within) {
    let mut tests = Vec::new();
    for (expr, size) in op.indices().iter().zip(op.sizes()) {
        let text = sum(p, expr);
        tests.push(match expr.range() {
            (_, most) if most < size => format!("{}({text}) >= 0", signed(p.index_bits)),
            _ => format!("{text} < {}", number(p, size.max(0))),
        });
    }
    p.define(op.result(), &if tests.is_empty() { "true".to_owned() } else { tests.join(" && ") });
}

/// `metalx.clamp`, with `min` and `max`: Apple's compiler is reported to miscompile one made of selects.
pub fn clamp(p: &mut Printer, op: ops::Clamp) {
    let (value, bounds) = (op.value(), [op.low(), op.high()]);
    let bits = if bounds.iter().all(|&bound| i32::try_from(bound).is_ok()) { value.ty().bits() } else { 64 };
    let mut text = format!("{}({})", signed(value.ty().bits()), p.name(value));
    if bits != value.ty().bits() {
        text = format!("long({text})");
    }
    let [low, high] = bounds.map(|bound| signed_literal(bound, bits));
    let clamped = format!("{}(min(max({text}, {low}), {high}))", unsigned(p.index_bits));
    if VOLATILE.is_on(op) { p.define_volatile(op.result(), &clamped) } else { p.define(op.result(), &clamped) }
}

/// `metalx.thread` or `metalx.group`, which is the kernel's `argument`.
pub fn position(p: &mut Printer, position: Value, argument: &str) {
    let text = if p.index_bits == 32 { argument.to_owned() } else { format!("ulong({argument})") };
    p.bind(position, text);
}
