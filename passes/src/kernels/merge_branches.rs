//! `metalx-merge-branches`: branches that only compute values, on one condition, become one, so that the loads of
//! neighbours under one guard can become a wide load. Results that nothing uses are dropped.
//!
//! ```mlir
//! %a = scf.if %inside -> f32 { ... metalx.load %x[%t * 2] ... } else { ... }
//! %b = scf.if %inside -> f32 { ... metalx.load %x[%t * 2 + 1] ... } else { ... }
//! // becomes
//! %v:2 = scf.if %inside -> (f32, f32) { ... both loads ... } else { ... }
//! ```

use metalx_dialect::ops::{self, arith, scf};
use metalx_dialect::{Block, Builder, Op, Pass, Result, Value, types};
use rustc_hash::FxHashMap;

use crate::analysis::kernels;
use crate::rewrite::erase_dead;

pub const PASS: Pass = Pass { name: "metalx-merge-branches", summary: "Merge branches on one condition", run };

fn run(module: Op) -> Result {
    kernels(module).for_each(|kernel| merge_in(kernel.body()));
    Ok(())
}

fn merge_in(block: Block) {
    // Later groups go first, because what they drop may leave results of earlier ones unused.
    for group in find_groups(block).iter().rev() {
        if group.len() > 1 || group[0].results().iter().any(|result| !result.is_used()) {
            merge(group, block);
        }
    }
    block.ops().into_iter().flat_map(Op::blocks).for_each(merge_in);
}

/// Whether `op`, or an op inside it, writes memory or involves other threads. No load may move across it.
fn has_effect(op: Op) -> bool {
    let is_effect = |op: Op| {
        matches!(
            op.name(),
            ops::Store::NAME
                | ops::MatrixStore::NAME
                | ops::Atomic::NAME
                | ops::AtomicUpdate::NAME
                | ops::Barrier::NAME
                | ops::Shuffle::NAME
        )
    };
    is_effect(op) || op.walk().into_iter().any(is_effect)
}

/// The ops that give the values which are used inside `branch`.
fn producers(branch: scf::If) -> impl Iterator<Item = Op> {
    branch.walk().into_iter().flat_map(Op::operands).filter_map(Value::op)
}

/// The branches of `block` that only compute values, in groups whose members can all move up to the first.
fn find_groups(block: Block) -> Vec<Vec<scf::If>> {
    let mut groups: Vec<Vec<scf::If>> = Vec::new();
    // For each condition, its latest group, unless an effect has come since.
    let mut open_groups: FxHashMap<Value, usize> = FxHashMap::default();
    // For each op so far, its position in the block. A branch has that of the first of its group, where it will be.
    let mut positions: FxHashMap<Op, usize> = FxHashMap::default();
    for (position, op) in block.ops().into_iter().enumerate() {
        positions.insert(op, position);
        if has_effect(op) {
            open_groups.clear();
            continue;
        }
        let Some(branch) = scf::If::cast(op).filter(|_| op.result_count() > 0) else { continue };
        let can_move_to = |start: usize| {
            // An op without a position is inside the branch, or outside the block. A constant can move along.
            let is_earlier = |producer: Op| positions.get(&producer).is_none_or(|&at| at < start);
            producers(branch).all(|producer| is_earlier(producer) || arith::Constant::is(producer))
        };
        let start_of = |group: usize| positions[&groups[group][0].op()];
        match open_groups.get(&branch.condition()).copied().filter(|&group| can_move_to(start_of(group))) {
            Some(group) => {
                positions.insert(op, start_of(group));
                groups[group].push(branch);
            }
            None => {
                open_groups.insert(branch.condition(), groups.len());
                groups.push(vec![branch]);
            }
        }
    }
    groups
}

/// Puts one branch in the place of the first of `branches`, which are in `block`.
fn merge(branches: &[scf::If], block: Block) {
    let (first, b) = (branches[0].op(), Builder::before(branches[0].op()));
    for producer in branches.iter().flat_map(|&branch| producers(branch)) {
        if arith::Constant::is(producer) && producer.block() == Some(block) && first.is_before(producer) {
            producer.move_before(first);
        }
    }
    let used: Vec<Value> = branches.iter().flat_map(|op| op.results()).filter(|result| result.is_used()).collect();
    let merged_side = |side: usize| {
        let merged = b.block(&[], scf::Yield::NAME, |_| {
            for mut ops in branches.iter().map(|branch| branch.body(side).ops()) {
                ops.pop();
                ops.into_iter().for_each(|op| _ = b.insert(op));
            }
            used.iter().filter_map(|result| Some(result.op()?.body(side).yielded()[result.number()])).collect()
        });
        erase_dead(merged);
        merged
    };
    let merged = scf::If::build(&b, branches[0].condition(), merged_side(0), merged_side(1)).results(&types(&used));
    used.iter().zip(merged.results()).for_each(|(old, new)| old.replace_with(new));
    branches.iter().for_each(|branch| branch.erase());
}
