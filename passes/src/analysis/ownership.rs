//! The rules under which tensors can be updated in place. `metalx-insert-copies` makes them hold.
//!
//! A tensor is *handed over* where its memory goes with it: as the target of a scatter, as the first or next value of
//! what a loop carries, and as a result of a branch or of the function.
//!
//! 1. It has memory of its own: it is not a constant, nor an argument that the caller keeps. An op that gives such
//!    memory is marked `owned`, so that `--cse` does not merge it with an equal one.
//! 2. Nothing uses it afterwards, and so it is not handed over in each trip of a loop either.
//! 3. It stays in its place: what a loop carries at one position does not come back at another, and what a branch takes
//!    from outside becomes one result, which nothing else from outside becomes.

use metalx_dialect::ops::{Carry, If, Loop, LoopOp, Scatter, Team, annotations, func};
use metalx_dialect::{Error, Op, Result, Value};
use rustc_hash::FxHashMap;

use super::{consumed_operands, origin_in, tensor_ops};

/// Each place in `function` where a tensor is handed over: the op, and the position of its operand.
pub fn handovers(function: Op) -> impl Iterator<Item = (Op, usize)> {
    let positions =
        |op: Op| if Carry::is(op) || func::Return::is(op) { 0..op.operand_count() } else { consumed_operands(op) };
    tensor_ops(function.body(0)).into_iter().flat_map(move |op| positions(op).map(move |position| (op, position)))
}

/// Fails unless all the rules hold in `function`, whose ops are not in teams yet.
pub fn check(function: Op) -> Result {
    let donated = annotations::DONATED.get(function).unwrap_or_default();
    let is_sound = |&(user, position): &(Op, usize)| {
        has_own_memory(user.operand(position), &donated) && is_last_use(user, position)
    };
    let broken = handovers(function).find(|handover| !is_sound(handover)).map(|(user, _)| user);
    refuse(broken.or_else(|| tensor_ops(function.body(0)).into_iter().find(|&op| !keeps_places(op))))
}

/// Fails unless the first rule holds. This is for a function with teams, whose ops no longer move or merge, so that the
/// others hold as they did when the teams were formed.
pub fn check_memory_is_own(function: Op) -> Result {
    let donated = annotations::DONATED.get(function).unwrap_or_default();
    let borrowed = handovers(function).find(|&(user, position)| !has_own_memory(user.operand(position), &donated));
    refuse(borrowed.map(|(user, _)| user))
}

fn refuse(culprit: Option<Op>) -> Result {
    let problem =
        "takes over the memory of a tensor that is still needed, or may be shared; run --metalx-insert-copies first";
    culprit.map_or(Ok(()), |op| Err(Error::at(op, problem)))
}

fn has_own_memory(value: Value, donated: &[usize]) -> bool {
    let Some(op) = value.op() else {
        let block = value.block().expect("an argument has its block");
        // The test of a loop only looks at what the loop carries. The body owns it.
        let carrier = block.parent().and_then(Loop::cast);
        return carrier.map_or(donated.contains(&value.number()), |carrier| carrier.body() == block);
    };
    match LoopOp::cast(op) {
        // A scatter has the memory of its target, and an op in a team is never merged.
        Some(producer) => producer.owned() || Scatter::is(op) || Team::around(op).is_some(),
        None => value.constant().is_none(),
    }
}

fn is_last_use(user: Op, position: usize) -> bool {
    let value = user.operand(position);
    let mut around = user.ancestors().skip(1).take_while(|op| op.blocks().iter().all(|block| !block.defines(value)));
    let is_earlier = |(other, _): (Op, usize)| {
        // The two uses as they stand in the innermost block that has both.
        let (early, late) =
            user.ancestors().find_map(|late| Some((other.ancestor_in(late.block()?)?, late))).expect("one function");
        // Where both are in one op, that is a branch, and the other use is its flag or is on the other side.
        if early == late { late != user } else { early.is_before(late) }
    };
    around.all(If::is) && value.uses().into_iter().filter(|&other| other != (user, position)).all(is_earlier)
}

fn keeps_places(op: Op) -> bool {
    if let Some(carrier) = Loop::cast(op) {
        let is_in_place = |(next, argument): (Value, Value)| {
            let origin = origin_in(carrier.body(), next);
            origin == argument || origin.op().is_some()
        };
        return carrier.carry().values().into_iter().zip(carrier.arguments()).all(is_in_place);
    }
    let (mut position_of, mut origin_at) = (FxHashMap::default(), FxHashMap::default());
    If::cast(op).into_iter().flat_map(If::branches).all(|branch| {
        let origins = branch.yielded().into_iter().map(|value| origin_in(branch, value)).enumerate();
        origins.filter(|&(_, origin)| !branch.defines(origin)).all(|(position, origin)| {
            *position_of.entry(origin).or_insert(position) == position
                && *origin_at.entry(position).or_insert(origin) == origin
        })
    })
}
