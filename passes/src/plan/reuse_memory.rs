//! `metalx-reuse-memory`: the next value of what a loop carries is computed in the memory of the present one, if
//! nothing still needs that; likewise a branch's result and a function's result in a donated argument.
//!
//! Where it cannot be, a team copies the value at the end of the trip, and the host exchanges two buffers: the
//! terminator lists those positions in `swaps`. The function's `return` lists in `reuses` each result's argument, or -1.

use metalx_dialect::index::flatten;
use metalx_dialect::{Attr, Block, Op, Pass, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{
    Body, Loop, Team, consumed_operands, instance_axes, main_function, origin_in, predecessor, reader, tensor_ops,
};
use crate::rewrite::copy_in_team;

pub const PASS: Pass = Pass { name: "metalx-reuse-memory", summary: "Compute new values in place of old ones", run };

fn run(module: Op) -> Result {
    let function = main_function(module)?;
    for op in tensor_ops(function.body(0)).into_iter().rev() {
        if let Some(carrier) = Loop::of(op) {
            settle(carrier.body(), &carrier.arguments().into_iter().map(Some).collect::<Vec<_>>());
        } else if op.is("scf.if") {
            let homes: Vec<_> = op.results().into_iter().map(predecessor).collect();
            op.blocks().into_iter().for_each(|branch| settle(branch, &homes));
        }
    }
    donate(function);
    Ok(())
}

/// Sees to it that each value that `block` yields ends up in the memory of its home, if it has one.
fn settle(block: Block, homes: &[Option<Value>]) {
    let end = block.terminator();
    let is_misplaced = |&k: &usize| homes[k].is_some_and(|home| !can_share(block, end.operand(k), home));
    let misplaced: Vec<usize> = (0..homes.len()).filter(is_misplaced).collect();
    if Team::around(end).is_some() {
        for k in misplaced {
            let result = block.parent().expect("a loop or a branch").result(k);
            end.set_operand(k, copy_in_team(end.operand(k), &instance_axes(result), end));
        }
    } else if !misplaced.is_empty() {
        end.set_attr("swaps", Attr::axes(&misplaced));
    }
}

fn donate(function: Op) {
    let block = function.body(0);
    let end = block.terminator();
    let origins: Vec<Value> = end.operands().into_iter().map(|result| origin_in(block, result)).collect();
    let returned: FxHashSet<Value> = origins.iter().copied().collect();
    let donors = function.ints("metalx.aliases").into_iter().zip(function.axes("metalx.donated"));
    let donors: FxHashMap<i64, usize> = donors.filter(|donor| !returned.contains(&block.argument(donor.1))).collect();
    let donor = |(position, origin): (usize, &Value)| {
        let &donor = donors.get(&(position as i64)).filter(|_| origin.op().is_some())?;
        let home = block.argument(donor);
        (home.ty() == origin.ty() && can_share(block, *origin, home)).then_some(donor as i64)
    };
    if !donors.is_empty() {
        end.set_attr(
            "reuses",
            Attr::ints(&origins.iter().enumerate().map(|result| donor(result).unwrap_or(-1)).collect::<Vec<_>>()),
        );
    }
}

/// Whether `value`, at the end of `block`, can lie in the memory that `home` has at its start.
fn can_share(block: Block, value: Value, home: Value) -> bool {
    let origin = origin_in(block, value);
    let Some(writer) = origin.op().filter(|_| origin != home) else { return origin == home };
    let mut pending = vec![home];
    while let Some(old) = pending.pop() {
        for (user, position) in old.uses().into_iter().filter(|(user, _)| user.ancestor_in(block).is_some()) {
            if !is_done_before(user, writer, origin, block) {
                return false;
            }
            let updated = consumed_operands(user).position(|operand| operand == position).map(|k| user.result(k));
            let passed_on = matches!(user.name(), "metalx.yield" | "scf.yield").then(|| user.parent()).flatten();
            pending.extend(updated.or(passed_on.map(|parent| parent.result(position))));
        }
    }
    true
}

/// Whether `user` has what it needs of the old value before `writer` overwrites that with `new`.
fn is_done_before(user: Op, writer: Op, new: Value, block: Block) -> bool {
    let reader = reader(user);
    // Whether it reads just the element that the same thread goes on to write.
    let reads_own_element = || {
        reader.filter(|op| op.is("metalx.map")).is_some_and(|map| {
            let body = Body::of(map);
            let is_alike = map.result(0).ty().count() == new.ty().count();
            is_alike && flatten(&user.indices(), &new.shape()) == flatten(&body.point, &body.domain)
        })
    };
    let (early, late) =
        writer.ancestors().find_map(|late| Some((user.ancestor_in(late.block()?)?, late))).expect("one function");
    let Some(team) = Team::around(late) else {
        let mut dispatch = std::iter::successors(early.next(), |op| op.next()).take_while(|op| op.flag("beside"));
        return early.is_before(late) && !dispatch.any(|op| op == late);
    };
    if team.size().is_none() {
        let is_repeated = early.flag("prologue") || late.flag("prologue");
        return !is_repeated && (early == late || early.is_before(late)) && reads_own_element();
    }
    let is_in_order =
        early.is_before(late) || (reader == Some(writer) && writer.results().len() == 1 && reads_own_element());
    // What a team carries is its own; what the host does, other teams may still be reading.
    let is_private = team.instances() == 1 || Team::around(block.terminator()).is_some();
    let is_own_part = || {
        reader.is_some_and(|reader| {
            let (axes, own, point, index) =
                (instance_axes(new), reader.axes("axes"), Body::of(reader).point, user.indices());
            !axes.is_empty()
                && axes.len() == own.len()
                && axes.iter().zip(own).all(|(&axis, own)| index[axis] == point[own])
        })
    };
    is_in_order && (is_private || is_own_part())
}
