//! `metalx-merge-branches`: branches that only compute values, on one condition, become one, so that the loads of
//! neighbours under one guard can become a wide load. Results that nothing uses are dropped.
//!
//! ```mlir
//! %a = scf.if %inside -> f32 { ... metalx.load %x[%t * 2] ... } else { ... }
//! %b = scf.if %inside -> f32 { ... metalx.load %x[%t * 2 + 1] ... } else { ... }
//! // becomes
//! %v:2 = scf.if %inside -> (f32, f32) { ... both loads ... } else { ... }
//! ```

use metalx_dialect::{Block, Builder, Op, Pass, Result, Value, types};
use rustc_hash::FxHashMap;

use crate::analysis::kernels;
use crate::rewrite::erase_dead;

pub const PASS: Pass = Pass { name: "metalx-merge-branches", summary: "Merge branches on one condition", run };

fn run(module: Op) -> Result {
    for kernel in kernels(module) {
        merge_in(kernel.body(0));
    }
    Ok(())
}

/// Whether a load may not move across `op`, or `op` out of a branch.
fn has_effect(op: Op) -> bool {
    let is_effect = |op: Op| {
        op.is("metalx.shuffle") || (op.results().is_empty() && !op.name().starts_with("scf.") && !op.is("metalx.yield"))
    };
    is_effect(op) || op.walk().into_iter().any(is_effect)
}

fn merge_in(block: Block) {
    let mut groups: Vec<Vec<Op>> = Vec::new();
    let mut open: FxHashMap<Value, usize> = FxHashMap::default();
    // For each op so far, its place in the block; for a branch, that of the first of its group.
    let mut places: FxHashMap<Op, usize> = FxHashMap::default();
    for (place, op) in block.ops().into_iter().enumerate() {
        places.insert(op, place);
        if has_effect(op) {
            open.clear();
        } else if op.is("scf.if") && !op.results().is_empty() {
            let needs = || op.walk().into_iter().flat_map(Op::operands).filter_map(Value::op);
            let can_join = |&group: &usize| {
                let is_early = |needed: Op| places.get(&needed).is_none_or(|&at| at < places[&groups[group][0]]);
                needs().all(|needed| is_early(needed) || needed.is("arith.constant"))
            };
            let group = open.get(&op.operand(0)).copied().filter(can_join).unwrap_or(groups.len());
            groups.resize(groups.len().max(group + 1), Vec::new());
            groups[group].push(op);
            open.insert(op.operand(0), group);
            places.insert(op, places[&groups[group][0]]);
        }
    }
    // Later ones first: what they drop may leave results of earlier ones unused.
    for group in groups.iter().rev() {
        if group.len() > 1 || group[0].results().iter().any(|result| !result.is_used()) {
            merge(group, block);
        }
    }
    block.ops().into_iter().flat_map(Op::blocks).for_each(merge_in);
}

/// Puts one branch in the place of the first of `branches`.
fn merge(branches: &[Op], block: Block) {
    let (first, b) = (branches[0], Builder::before(branches[0]));
    for needed in branches.iter().flat_map(|op| op.walk()).flat_map(Op::operands).filter_map(Value::op) {
        if needed.is("arith.constant") && needed.block() == Some(block) && first.is_before(needed) {
            needed.move_before(first);
        }
    }
    let used: Vec<Value> = branches.iter().flat_map(|op| op.results()).filter(|result| result.is_used()).collect();
    let arm = |region: usize| {
        let arm = b.block(&[], "scf.yield", |_| {
            for mut ops in branches.iter().map(|branch| branch.body(region).ops()) {
                ops.pop();
                ops.into_iter().for_each(|op| _ = b.insert(op));
            }
            used.iter().filter_map(|result| Some(result.op()?.body(region).yielded()[result.number()])).collect()
        });
        erase_dead(arm);
        arm
    };

    let merged = b.op("scf.if").operands(&[first.operand(0)]).results(&types(&used)).regions([arm(0), arm(1)]).build();
    used.iter().zip(merged.results()).for_each(|(old, new)| old.replace_with(new));
    branches.iter().for_each(|branch| branch.erase());
}
