//! Branches, loops and barriers.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::annotations::VOLATILE;
use metalx_dialect::ops::{self, scf};
use metalx_dialect::{Block, Error, Result, Value};

use super::printer::Printer;
use super::types::signed;

/// Assigns all of `values` to the variables of `targets` at once.
fn assign(p: &mut Printer, targets: &[Value], values: &[Value]) {
    let mut statements = Vec::new();
    for (&target, &value) in targets.iter().zip(values).filter(|(target, value)| target != value) {
        let mut source = p.name(value).to_owned();
        if value.op().is_none() && targets.contains(&value) {
            source = p.variable(p.ty(value.ty()), &source);
        }
        statements.push(format!("{} = {source};", p.name(target)));
    }
    statements.into_iter().for_each(|statement| p.line(statement));
}

/// Prints a block, and assigns what it yields to `targets`.
fn yielding(p: &mut Printer, block: Block, targets: &[Value]) -> Result {
    p.block(block)?;
    assign(p, targets, &block.yielded());
    Ok(())
}

/// Declares a variable for each value that a loop carries.
fn carry(p: &mut Printer, carried: &[Value], initial: &[Value]) {
    for (&value, &start) in carried.iter().zip(initial) {
        let start = p.name(start).to_owned();
        p.define(value, &start);
    }
}

/// Lets `values` go by the names of `others`.
fn share_names(p: &mut Printer, values: &[Value], others: &[Value]) {
    for (&value, &other) in values.iter().zip(others) {
        p.bind(value, p.name(other).to_owned());
    }
}

/// `scf.if`.
pub fn branch(p: &mut Printer, op: scf::If) -> Result {
    let results = op.results();
    results.iter().for_each(|&result| p.declare(result));
    p.open(format!("if ({}) {{", p.name(op.condition())));
    yielding(p, op.then_region(), &results)?;
    if let Some(otherwise) = op.else_region().filter(|block| block.ops().len() > 1 || !results.is_empty()) {
        p.reopen("} else {");
        yielding(p, otherwise, &results)?;
    }
    p.close("}");
    Ok(())
}

/// `scf.for`. If it is marked `metalx.volatile`, its body reads the counter from a `volatile` copy at every use.
pub fn counted_loop(p: &mut Printer, op: scf::For) -> Result {
    let (bounds, body) = ([op.lower_bound(), op.upper_bound()], op.region());
    let (counter, carried) = (body.argument(0), &body.arguments()[1..]);
    carry(p, carried, &op.init_args());
    let name = p.fresh("i");
    p.bind(counter, &name);
    let [start, end, step] = [bounds[0], bounds[1], op.step()].map(|value| p.name(value));
    let is_natural = |bound: &Value| bound.ty().is_index() && Expr::of(*bound).range().0 >= 0;
    let test = match signed(p.bits(counter.ty())) {
        _ if bounds.iter().all(is_natural) || op.unsigned_cmp() => format!("{name} < {end}"),
        signed => format!("{signed}({name}) < {signed}({end})"),
    };
    let ty = p.ty(counter.ty());
    p.open(format!("for ({ty} {name} = {start}; {test}; {name} += {step}) {{"));
    if VOLATILE.is_on(op) {
        p.define_volatile(counter, &name);
    }
    yielding(p, body, carried)?;
    p.close("}");
    share_names(p, &op.results(), carried);
    Ok(())
}

/// `scf.while`.
pub fn open_loop(p: &mut Printer, op: scf::While) -> Result {
    let (before, after, results) = (op.before(), op.after(), op.results());
    let carried = before.arguments();
    let (condition, passed) = (before.terminator().operand(0), &before.yielded()[1..]);
    carry(p, &carried, &op.inits());
    // A loop that passes on just what it carries needs only one set of variables.
    let in_place = passed == carried;
    if in_place {
        share_names(p, &results, &carried);
    } else {
        results.iter().for_each(|&result| p.declare(result));
    }
    share_names(p, &after.arguments(), &results);
    p.open("while (true) {");
    p.block(before)?;
    if !in_place {
        assign(p, &results, passed);
    }
    p.line(format!("if (!{}) break;", p.name(condition)));
    p.block(after)?;
    let same_variable = |value: Value| {
        let is_passed = in_place && value.op().is_none() && value.block() == Some(after);
        if is_passed { carried[value.number()] } else { value }
    };
    assign(p, &carried, &after.yielded().into_iter().map(same_variable).collect::<Vec<_>>());
    p.close("}");
    Ok(())
}

/// `metalx.barrier`.
pub fn barrier(p: &mut Printer, op: ops::Barrier) -> Result {
    if op.provisional() {
        return Err(Error::at(op.op(), "is provisional, so others may be missing; run --metalx-place-barriers first"));
    }
    let flags = match (op.threadgroup(), op.device()) {
        (false, false) => "mem_flags::mem_none",
        (true, false) => "mem_flags::mem_threadgroup",
        (false, true) => "mem_flags::mem_device",
        (true, true) => "mem_flags::mem_threadgroup | mem_flags::mem_device",
    };
    p.line(format!("{}_barrier({flags});", if op.simd() { "simdgroup" } else { "threadgroup" }));
    Ok(())
}
