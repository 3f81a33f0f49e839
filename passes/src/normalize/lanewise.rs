//! Marks the loops in which each lane may stop by itself.
//!
//! JAX batches a `while` by running it until no lane's predicate holds, and freezing the lanes that are done:
//!
//! ```text
//! while any(p(x)):
//!     x = select(broadcast(p(x)), step(x), x)
//! ```
//!
//! The reduction in such a condition gets the attribute `metalx.lanewise`. Whether the lanes are also independent of
//! each other, as they must be to run apart, is for the place stage to find.

use metalx_dialect::ops::{annotations, stablehlo};
use metalx_dialect::{Block, Op, Pass, Result, Value};
use rustc_hash::FxHashMap;

use super::signature::{Signature, has_effect};

pub const PASS: Pass =
    Pass { name: "metalx-mark-lanewise", summary: "Mark batched loops whose lanes may stop by themselves", run };

fn run(module: Op) -> Result {
    for op in module.find(stablehlo::While::is).into_iter().filter_map(stablehlo::While::cast) {
        if let Some(any) = any_lane(op.cond().yielded()[0])
            && freezes_lanes(op, any.operand(0))
        {
            annotations::LANEWISE.set(any);
        }
    }
    Ok(())
}

/// The op that makes `condition`, if that is the `or` of all elements of a tensor.
fn any_lane(condition: Value) -> Option<stablehlo::Reduce> {
    let reduce = stablehlo::Reduce::defining(condition).filter(|op| op.results().len() == 1)?;
    let body = reduce.body();
    let or = stablehlo::Or::defining(body.yielded()[0])?;
    let joins_both = body.arguments().iter().all(|argument| or.operands().contains(argument));
    let starts_false = reduce.operand(1).constant()?.as_ints()? == [0];
    let is_local = stablehlo::While::is(reduce.parent()?) && condition.uses().len() == 1;
    (joins_both && starts_false && is_local && reduce.operand(0).element().is_bool()).then_some(reduce)
}

/// Whether the body of a loop changes nothing where `predicate`, a value of its condition, is false.
fn freezes_lanes(op: stablehlo::While, predicate: Value) -> bool {
    let body = op.body();
    let counterparts = counterparts(op.cond(), body);
    let is_predicate = |mask: Value| counterparts.get(&mask) == Some(&predicate);
    let is_frozen = |(new, old): (Value, Value)| {
        let Some(select) = stablehlo::Select::defining(new) else { return new == old };
        let source = |mask: &Value| Some(stablehlo::BroadcastInDim::defining(*mask)?.operand());
        new == old
            || select.operand(2) == old && std::iter::successors(Some(select.operand(0)), source).any(is_predicate)
    };
    body.yielded().into_iter().zip(body.arguments()).all(is_frozen) && !op.walk().into_iter().any(has_effect)
}

/// For each value of `body` that `condition` computes too, the value there.
fn counterparts(condition: Block, body: Block) -> FxHashMap<Value, Value> {
    let computed: FxHashMap<Signature, Op> =
        condition.ops().into_iter().filter_map(|op| Some((Signature::of(op, |value| value)?, op))).collect();
    let mut counterparts: FxHashMap<Value, Value> = body.arguments().into_iter().zip(condition.arguments()).collect();
    for op in body.ops() {
        let signature = Signature::of(op, |value| counterparts.get(&value).copied().unwrap_or(value));
        if let Some(same) = signature.and_then(|signature| computed.get(&signature)) {
            counterparts.extend(op.results().into_iter().zip(same.results()));
        }
    }
    counterparts
}
