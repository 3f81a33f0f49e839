//! Alias sets: the tensors that lie in one memory, one after another.

use metalx_dialect::ops::{Carry, Loop, Team, Yield, annotations};
use metalx_dialect::{Block, Op, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{consumed_operands, is_loop_op, tensor_ops};
use crate::util::UnionFind;

/// Every tensor of the function whose block this is, by set. Sets and their members are in the order of the program.
pub fn sets(block: Block) -> Vec<Vec<Value>> {
    let ops = tensor_ops(block);
    let defined = |&op: &Op| {
        let carried = op.blocks().into_iter().filter(move |_| !is_loop_op(op)).flat_map(Block::arguments);
        carried.chain(op.results())
    };
    let values = block.arguments().into_iter().chain(ops.iter().flat_map(defined));
    let values: Vec<Value> = values.filter(|value| value.ty().is_tensor()).collect();
    let numbers: FxHashMap<Value, usize> = values.iter().copied().zip(0..).collect();

    let mut sets = UnionFind::default();
    sets.grow(values.len());
    for (first, second) in ops.iter().flat_map(|&op| pairs(op, block)) {
        sets.join(numbers[&first], numbers[&second]);
    }
    let mut members = vec![Vec::new(); values.len()];
    values.iter().enumerate().for_each(|(number, &value)| members[sets.find(number)].push(value));
    members.retain(|set| !set.is_empty());
    members
}

/// The pairs of tensors that `op`, in the function whose block is `entry`, puts in one memory.
fn pairs(op: Op, entry: Block) -> Vec<(Value, Value)> {
    let mut pairs = Vec::new();
    // An update in place, and a loop with what it carries.
    for position in consumed_operands(op) {
        let views = Loop::cast(op).map(|carrier| carrier.views(position)).unwrap_or_default();
        pairs.extend([op.operand(position)].into_iter().chain(views).map(|alias| (op.result(position), alias)));
    }
    // A result with the value that a region gives for it, unless the host exchanges their buffers.
    if let Some(carry) = Carry::cast(op) {
        let swaps = carry.swaps();
        let kept = (0..op.operand_count()).filter(|position| !swaps.contains(position));
        pairs.extend(kept.map(|position| (carry.owner().result(position), op.operand(position))));
    }
    if let Some(team) = op.parent().and_then(Team::cast).filter(|_| Yield::is(op)) {
        pairs.extend(team.results().into_iter().zip(op.operands()));
    }
    // A result of the function with the donated argument that it is computed in.
    for (position, argument) in annotations::REUSES.get(op).unwrap_or_default().into_iter().enumerate() {
        if let Ok(argument) = usize::try_from(argument) {
            pairs.push((op.operand(position), entry.argument(argument)));
        }
    }
    pairs
}
