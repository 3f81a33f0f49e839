//! `metalx-localize`: a team works on its own copy of a small tensor that also lies in device memory.
//!
//! A loop's state then stays in registers or threadgroup memory between trips. What every team repeats is always
//! copied, because teams that shared it would race.

use metalx_dialect::{Attr, Op, Pass, Result, Value};

use crate::analysis::{
    Loop, Team, consumed_operands, elements_per_team, instance_axes, is_control, main_block, origin_in, tensor_ops,
    tensor_ops_of,
};
use crate::rewrite::copy_in_team;

pub const PASS: Pass = Pass { name: "metalx-localize", summary: "Keep a team's small state out of device memory", run };

/// The most elements that are copied for a team of one thread, and for a larger one.
const SMALL: (i64, i64) = (32, 1024);

fn run(module: Op) -> Result {
    for team in tensor_ops(main_block(module)?).into_iter().filter_map(Team::of) {
        let Some(size) = team.size() else {
            copy_results(team, |value| value.op().is_some_and(|op| op.flag("prologue")));
            continue;
        };
        let is_small = |value: Value| {
            let is_repeated = team.instances() > 1 && instance_axes(value).is_empty();
            is_repeated || elements_per_team(value) <= if size == 1 { SMALL.0 } else { SMALL.1 }
        };
        copy_inputs(team, is_small);
        copy_results(team, is_small);
    }
    Ok(())
}

fn copy_inputs(team: Team, is_small: impl Fn(Value) -> bool) {
    let body = team.0.body(0);
    for unit in body.ops() {
        // Each operand that is overwritten, with the result that it becomes.
        let overwritten = |op: Op| match op.parent().filter(|parent| op.is("scf.yield") && parent.is("scf.if")) {
            Some(branch) => op.operands().into_iter().zip(branch.results()).collect::<Vec<_>>(),
            None => consumed_operands(op).map(|position| op.operand(position)).zip(op.results()).collect(),
        };
        let mut copied = Vec::new();
        for (input, result) in tensor_ops_of(unit).into_iter().flat_map(overwritten).collect::<Vec<_>>() {
            if !body.defines(input) && is_small(result) && !is_updated_in_part(team, result) && !copied.contains(&input)
            {
                let uses = input.uses().into_iter().filter(|(user, _)| user.ancestor_in(body) == Some(unit));
                let uses: Vec<_> = uses.collect();
                let copy =
                    copy_in_team(input, &instance_axes(result), crate::analysis::flag_read(unit).unwrap_or(unit));
                uses.into_iter().for_each(|(user, position)| user.set_operand(position, copy));
                copied.push(input);
            }
        }
    }
}

/// Whether only some elements of a large tensor change on the way to `result`. A copy would cost its whole size.
fn is_updated_in_part(team: Team, result: Value) -> bool {
    let is_rewritten = result.op().and_then(Loop::of).is_some_and(|carrier| {
        origin_in(carrier.body(), carrier.body().terminator().operand(result.number())).op().is_some()
    });
    let is_repeated = team.instances() > 1 && instance_axes(result).is_empty();
    !is_rewritten && !is_repeated && elements_per_team(result) > 1
}

fn copy_results(team: Team, is_small: impl Fn(Value) -> bool) {
    let end = team.0.body(0).terminator();
    let is_worked_on = |op: Op| {
        is_control(op)
            || op.is("metalx.scatter")
            || op.results().into_iter().flat_map(Value::users).any(|user| user != end)
    };
    let is_own = |value: Value| team.0.body(0).defines(origin_in(team.0.body(0), value));
    let results = end.operands().into_iter().enumerate();
    let copied: Vec<_> = results
        .filter(|&(_, value)| is_own(value) && is_small(value) && value.op().is_some_and(is_worked_on))
        .collect();
    for (position, value) in copied {
        let is_repeated = |op: &Op| op.flag("prologue");
        let first_of_grid = team.0.body(0).ops().into_iter().find(|op| team.size().is_none() && !is_repeated(op));
        let copy = copy_in_team(value, &instance_axes(value), first_of_grid.unwrap_or(end));
        if let Some(op) = copy.op().filter(|_| first_of_grid.is_some()) {
            op.set_attr("prologue", Attr::unit());
        }
        end.set_operand(position, copy);
    }
}
