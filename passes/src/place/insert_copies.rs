//! `metalx-insert-copies`: afterwards every scatter and loop can work in the memory of its operands.
//!
//! A block *owns* the tensors that it computes, those that it carries, and donated arguments. An operand that is
//! updated in place must be owned and have no later use. What a block yields must be owned and distinct, and if it
//! descends from a carried value then from its own. A branch may also take over a tensor from outside that has no later
//! use, for the result that descends from it. Wherever that does not hold, a `map` makes a copy.
//!
//! ```mlir
//! %y = metalx.scatter %x ...
//! return %x, %y
//! // becomes, since `%x` is still needed after the update
//! %0 = metalx.map tensor<8xf32> attributes {owned} (%i) { ... metalx.read %x[%i] ... }
//! %y = metalx.scatter %0 ...
//! return %x, %y
//! ```
//!
//! Each op whose result is handed over in one of these ways is then marked `owned`, which keeps it apart from an equal
//! op. [`ownership`] has the rules as later passes check them.

use metalx_dialect::ops::{Condition, Loop, LoopOp, Map, Read, Scatter, While, annotations, arith};
use metalx_dialect::{Block, Builder, Op, Pass, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{consumed_operands, inputs, is_control, main_function, origin_in, ownership};
use crate::rewrite::{copy_before, erase_dead};

pub const PASS: Pass = Pass { name: "metalx-insert-copies", summary: "Copy what cannot be updated in place", run };

fn run(module: Op) -> Result {
    let function = main_function(module)?;
    let block = function.body(0);
    let donated = annotations::DONATED.get(function).unwrap_or_default();
    let donated = donated.into_iter().map(|position| (block.argument(position), None));
    own(block, &donated.collect());
    erase_dead(block);
    let producers =
        ownership::handovers(function).filter_map(|(user, position)| LoopOp::defining(user.operand(position)));
    // A scatter gives the memory of its target, and allocates none.
    producers.filter(|producer| !Scatter::is(**producer)).for_each(|producer| producer.set_owned(true));
    Ok(())
}

/// The tensors that a block is given to own, each with the one position at which it may be yielded, if that is fixed.
type Given = FxHashMap<Value, Option<usize>>;

/// Inserts the copies that `block` and the blocks inside it need.
fn own(block: Block, given: &Given) {
    let ops = block.ops();
    let mut last_use: FxHashMap<Value, Op> = FxHashMap::default();
    for &op in &ops {
        last_use.extend(inputs(op).into_iter().map(|input| (input, op)));
    }
    let is_computed = |value: Value| value.op().is_some_and(|op| op.block() == Some(block) && !arith::Constant::is(op));
    let is_owned = |value: Value| is_computed(value) || given.contains_key(&value);
    for &op in &ops {
        let is_free = |value: Value| is_owned(value) && last_use.get(&value) == Some(&op);
        let consumed = consumed_operands(op);
        if !consumed.is_empty() {
            // An op cannot overwrite a tensor that it or its regions also read, nor one tensor for two of its operands.
            let mut held: FxHashSet<Value> = op.walk().into_iter().flat_map(Op::operands).collect();
            held.extend(&op.operands()[consumed.end..]);
            for position in consumed {
                let value = op.operand(position);
                if !is_free(value) || !held.insert(value) {
                    op.set_operand(position, copy(value, op));
                }
            }
        }
        if let Some(carrier) = Loop::cast(op) {
            if let Some(tested) = While::cast(op) {
                own(tested.test(), &Given::default());
            }
            own(carrier.body(), &carrier.arguments().into_iter().zip((0..).map(Some)).collect());
        } else if is_control(op) {
            let taken = taken_over(op, is_free);
            op.blocks().into_iter().for_each(|branch| own(branch, &taken));
        }
    }

    // What the block gives must be its own, each value once, and a carried one at its own position.
    let end = block.terminator();
    let mut seen = FxHashSet::default();
    for (position, value) in end.operands().into_iter().enumerate().filter(|_| !Condition::is(end)) {
        let fixed_position = given.get(&origin_in(block, value)).copied().flatten();
        if !is_owned(value) || !seen.insert(value) || fixed_position.is_some_and(|fixed| fixed != position) {
            end.set_operand(position, copy(value, end));
        }
    }
}

/// For each result of a branch, at most one tensor from outside that can become it in place.
fn taken_over(op: Op, is_free: impl Fn(Value) -> bool) -> Given {
    let mut taken = Given::default();
    for position in 0..op.results().len() {
        let mut origins =
            op.blocks().into_iter().map(|branch| origin_in(branch, branch.terminator().operand(position)));
        if let Some(origin) = origins.find(|origin| is_free(*origin) && !taken.contains_key(origin)) {
            taken.insert(origin, Some(position));
        }
    }
    taken
}

/// A copy of `value`, just before `user`. One that reads nothing is made again instead.
fn copy(value: Value, user: Op) -> Value {
    match Map::defining(value).filter(|map| !map.walk().into_iter().any(Read::is)) {
        Some(fill) => Builder::before(user).insert(fill.duplicate()).result(value.number()),
        None => copy_before(value, user),
    }
}
