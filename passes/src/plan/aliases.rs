//! The sets of tensors that lie in one memory, one after another.

use metalx_dialect::{Block, Op, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{Loop, consumed_operands, is_loop_op, tensor_ops};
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
    let mut join = |a: Value, b: Value| sets.join(numbers[&a], numbers[&b]);
    for &op in &ops {
        for (k, position) in consumed_operands(op).enumerate() {
            join(op.result(k), op.operand(position));
            Loop::of(op).into_iter().flat_map(|carrier| carrier.views(k)).for_each(|view| join(op.result(k), view));
        }
        if let Some(parent) = op.parent().filter(|_| matches!(op.name(), "scf.yield" | "metalx.yield")) {
            let swaps = op.axes("swaps");
            (0..op.operands().len()).filter(|k| !swaps.contains(k)).for_each(|k| join(parent.result(k), op.operand(k)));
        }
        for (k, argument) in op.ints("reuses").into_iter().enumerate().filter(|reuse| reuse.1 >= 0) {
            join(op.operand(k), block.argument(argument as usize));
        }
    }
    let mut members = vec![Vec::new(); values.len()];
    values.iter().enumerate().for_each(|(number, &value)| members[sets.find(number)].push(value));
    members.retain(|set| !set.is_empty());
    members
}
