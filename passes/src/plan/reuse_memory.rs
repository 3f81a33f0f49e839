//! `metalx-reuse-memory`: the next value of what a loop carries is computed in the memory of the present one, if
//! nothing still needs that; likewise a branch's result, and a function's result in a donated argument.
//!
//! Where it cannot be, the value is *misplaced*. A team then copies it at the end of the trip, and the host exchanges
//! the two buffers:
//!
//! ```mlir
//! metalx.for 10 carrying %x ... (%i, %present) { %next = reverse of %present  metalx.carry %next }
//! // ends, if the host runs it, with
//! metalx.carry {swaps = array<i64: 0>} %next
//! ```
//!
//! The function's `return` lists in `metalx.reuses` the argument that each result is computed in.

use metalx_dialect::index::flatten;
use metalx_dialect::ops::{Carry, If, Loop, LoopOp, Map, Team, Yield, annotations};
use metalx_dialect::{Block, Error, Op, Pass, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{
    Body, consumed_operands, instance_axes, main_function, origin_in, predecessor, reader, tensor_ops,
};
use crate::rewrite::copy_in_team;

pub const PASS: Pass = Pass { name: "metalx-reuse-memory", summary: "Compute new values in place of old ones", run };

/// In `metalx.reuses`, a result that needs memory of its own.
const NO_DONOR: i64 = -1;

fn run(module: Op) -> Result {
    let function = main_function(module)?;
    for carry in carries(function) {
        let misplaced = misplaced(carry);
        if Team::around(*carry).is_none() {
            carry.set_swaps(&misplaced);
            continue;
        }
        for position in misplaced {
            let axes = instance_axes(carry.owner().result(position));
            carry.set_operand(position, copy_in_team(carry.operand(position), &axes, *carry));
        }
    }
    donate(function);
    Ok(())
}

/// Fails if some value would overwrite one that is still needed.
pub fn check(function: Op) -> Result {
    let overwrites = |&carry: &Carry| misplaced(carry).iter().any(|position| !carry.swaps().contains(position));
    let problem = "would compute a value in the memory of one that is still needed; run --metalx-reuse-memory first";
    carries(function).find(overwrites).map_or(Ok(()), |carry| Err(Error::at(carry.owner(), problem)))
}

/// The ends of all loops' bodies and branches. Inner ones come first, since their copies bear on the outer ones.
fn carries(function: Op) -> impl Iterator<Item = Carry> {
    let regions =
        tensor_ops(function.body(0)).into_iter().rev().filter(|&op| Loop::is(op) || If::is(op)).flat_map(Op::blocks);
    regions.filter_map(|block| Carry::cast(block.terminator()))
}

/// The positions of the values that cannot be computed in the memory that their results have.
fn misplaced(carry: Carry) -> Vec<usize> {
    let (owner, block) = (carry.owner(), carry.block().expect("a terminator is in a block"));
    // What lies in each result's memory when the block starts, if anything does.
    let occupants: Vec<Option<Value>> = match Loop::cast(owner) {
        Some(carrier) => carrier.arguments().into_iter().map(Some).collect(),
        None => owner.results().into_iter().map(predecessor).collect(),
    };
    let is_misplaced =
        |&position: &usize| occupants[position].is_some_and(|old| !can_replace(block, carry.operand(position), old));
    (0..occupants.len()).filter(is_misplaced).collect()
}

/// Records which results can be computed in the donated argument that the caller suggested for them.
fn donate(function: Op) {
    let block = function.body(0);
    let origins: Vec<Value> = block.yielded().into_iter().map(|result| origin_in(block, result)).collect();
    // An argument that is updated in place and returned is in use already.
    let returned: FxHashSet<Value> = origins.iter().copied().collect();
    let suggestions = annotations::ALIASES.get(function).unwrap_or_default();
    let donors = suggestions.into_iter().zip(annotations::DONATED.get(function).unwrap_or_default());
    let donors: FxHashMap<i64, usize> =
        donors.filter(|&(_, argument)| !returned.contains(&block.argument(argument))).collect();
    let donor = |(position, origin): (i64, Value)| {
        let &donor = donors.get(&position).filter(|_| origin.op().is_some())?;
        let old = block.argument(donor);
        (old.ty() == origin.ty() && can_replace(block, origin, old)).then_some(donor as i64)
    };
    if !donors.is_empty() {
        let reuses: Vec<i64> = (0..).zip(origins).map(|result| donor(result).unwrap_or(NO_DONOR)).collect();
        annotations::REUSES.set(block.terminator(), reuses);
    }
}

/// Whether `value`, at the end of `block`, can lie in the memory that `old` has at its start.
fn can_replace(block: Block, value: Value, old: Value) -> bool {
    let new = origin_in(block, value);
    if new == old || new.op().is_none() {
        return new == old;
    }
    // `old`, and whatever it becomes in place, must be done with before `new` is written.
    let mut pending = vec![old];
    while let Some(occupant) = pending.pop() {
        for (user, position) in occupant.uses().into_iter().filter(|(user, _)| user.ancestor_in(block).is_some()) {
            if !is_done_before(user, new, block) {
                return false;
            }
            if consumed_operands(user).contains(&position) {
                pending.push(user.result(position));
            } else if Yield::is(user) || Carry::is(user) {
                pending.extend(user.parent().map(|parent| parent.result(position)));
            }
        }
    }
    true
}

/// Whether `user` has what it needs of the old value before `new`, which is computed in `block`, overwrites it.
fn is_done_before(user: Op, new: Value, block: Block) -> bool {
    let writer = new.op().expect("the new value is a result");
    // The two as they stand in the innermost block that has both.
    let (early, late) =
        writer.ancestors().find_map(|late| Some((user.ancestor_in(late.block()?)?, late))).expect("one function");
    // A branch has read its flag before anything in it runs.
    let is_earlier = early.is_before(late) || (user == late && If::is(user));

    match Team::around(late) {
        // The host's steps run in order, but teams that share a dispatch run at once.
        None => {
            let next_teams = std::iter::successors(early.next(), |op| op.next()).map_while(Team::cast);
            is_earlier && next_teams.take_while(|team| team.beside()).all(|team| *team != late)
        }
        // Threads of a grid never wait for each other. Each reads all that it needs before it stores, though.
        Some(team) if team.is_grid() => {
            let is_in_prologue = [early, late].into_iter().filter_map(LoopOp::cast).any(LoopOp::prologue);
            !is_in_prologue && (is_earlier || early == late) && reads_own_element(user, new)
        }
        // The ops of one instance run in order, with barriers between them. Instances never wait for each other.
        Some(team) => {
            let is_in_order = is_earlier
                || (reader(user) == Some(writer) && writer.result_count() == 1 && reads_own_element(user, new));
            // What a loop in the team carries, each instance has for itself.
            let is_unshared = team.instance_count() == 1 || Team::around(block.terminator()).is_some();
            is_in_order && (is_unshared || reads_own_slice(user, new))
        }
    }
}

/// Whether `user` is a read of just the element of `new` that the same thread goes on to write.
fn reads_own_element(user: Op, new: Value) -> bool {
    reader(user).and_then(Map::cast).is_some_and(|map| {
        let body = Body::of(*map);
        let is_alike = map.result(0).ty().count() == new.ty().count();
        is_alike && flatten(&user.indices(), &new.shape()) == flatten(&body.point, &body.domain)
    })
}

/// Whether `user` is a read within the slice of `new` that the same instance of the team goes on to write.
fn reads_own_slice(user: Op, new: Value) -> bool {
    reader(user).and_then(LoopOp::cast).is_some_and(|reader| {
        let (written, fixed) = (instance_axes(new), reader.axes());
        let (point, index) = (Body::of(*reader).point, user.indices());
        let is_same = |(&tensor_axis, &domain_axis): (&usize, &usize)| index[tensor_axis] == point[domain_axis];
        !written.is_empty() && written.len() == fixed.len() && written.iter().zip(&fixed).all(is_same)
    })
}
