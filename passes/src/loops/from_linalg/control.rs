//! `scf.if`, `scf.for` and `scf.while`: among tensors, where a scalar is carried as a tensor of rank 0, and in a body.

use metalx_dialect::{Block, Builder, Op, Predicate, Value, types};

use super::Import;
use super::scalars::Scalars;
use crate::loops::control::flag_among_tensors;

pub fn is_control(op: Op) -> bool {
    matches!(op.name(), "scf.if" | "scf.for" | "scf.while")
}

/// Whether the counter of an `scf.for` has not reached its end.
fn goes_on(b: &Builder, op: Op, counter: Value, end: Value) -> Value {
    b.compare(if op.flag("unsignedCmp") { Predicate::Ult } else { Predicate::Slt }, counter, end)
}

/// A `for` is a `while` that also carries its counter. `metalx-count-loops` finds its trips again, if they are known.
pub fn among_tensors(cx: &Import, op: Op) -> Vec<Value> {
    let (b, operands) = (cx.b, op.operands());
    if op.results().is_empty() {
        return Vec::new();
    }
    let tensors = |old: &[Value]| old.iter().map(|&value| cx.tensor(value)).collect::<Vec<_>>();
    let run = |block: Block, arguments: &[Value]| tensors(&cx.block(block, arguments));
    // Sizes that types leave open could differ from trip to trip, or from branch to branch.
    let like = |new: Vec<Value>, other: &[Value]| {
        if types(&new) == types(other) {
            return new;
        }
        if !cx.has_failed() {
            cx.refuse(op, &format!("gives both {:?} and {:?}: sizes cannot depend on data", types(other), types(&new)));
        }
        other.iter().map(|tensor| b.map(&tensor.shape(), |_| b.zero(tensor.element()))).collect()
    };
    match op.name() {
        "scf.if" => {
            if let Some(condition) = cx.constant(operands[0], &[]) {
                return run(op.body(usize::from(condition == 0)), &[]);
            }
            let first = std::cell::OnceCell::new();
            b.if_else(
                flag_among_tensors(b, || cx.read(operands[0], &[])),
                || first.get_or_init(|| run(op.body(0), &[])).clone(),
                || like(run(op.body(1), &[]), first.get().expect("the branches are built in order")),
            )
        }
        "scf.for" => {
            let (end, step) = (operands[1], operands[2]);
            let test = |carried: &[Value]| {
                flag_among_tensors(b, || goes_on(b, op, b.read(carried[0], &[]), cx.read(end, &[])))
            };
            let trip = |carried: &[Value]| {
                let next = b.map(&[], |_| b.apply("arith.addi", &[b.read(carried[0], &[]), cx.read(step, &[])]));
                like([vec![next], run(op.body(0), carried)].concat(), carried)
            };
            b.while_loop(&tensors(&[&operands[..1], &operands[3..]].concat()), test, trip).split_off(1)
        }
        // The first region may pass on other values than it takes. So it runs before the loop and at the end of each
        // trip, and the loop carries what it gives: the condition, then those values.
        _ => {
            let first = run(op.body(0), &tensors(&operands));
            let test = |carried: &[Value]| flag_among_tensors(b, || b.read(carried[0], &[]));
            let trip = |carried: &[Value]| {
                let next = like(run(op.body(1), &carried[1..]), &tensors(&operands));
                like(run(op.body(0), &next), carried)
            };
            b.while_loop(&first, test, trip).split_off(1)
        }
    }
}

/// The same on scalars, inside the body of a loop-level op.
pub fn in_body(b: &Builder, scalars: &mut Scalars, op: Op) -> Vec<Value> {
    let operands = scalars.all(&op.operands());
    let run = |region: usize, arguments: &[Value]| {
        scalars.clone().with(op.body(region), arguments.iter().copied()).all(&op.body(region).yielded())
    };
    match op.name() {
        "scf.if" => b.if_else(operands[0], || run(0, &[]), || run(1, &[])),
        "scf.for" => {
            let (end, step) = (operands[1], operands[2]);
            let trip = |carried: &[Value]| [vec![b.apply("arith.addi", &[carried[0], step])], run(0, carried)].concat();
            let initial = [&operands[..1], &operands[3..]].concat();
            b.while_loop(&initial, |carried| goes_on(b, op, carried[0], end), trip).split_off(1)
        }
        _ => b
            .while_loop(&run(0, &operands), |carried| carried[0], |carried| run(0, &run(1, &carried[1..])))
            .split_off(1),
    }
}
