//! `metalx-branch-selects`: selects on one condition become a branch, where that saves much and can cost little.
//!
//! StableHLO spells a piecewise function as all its pieces and a select, or as one polynomial with a select for each
//! coefficient. As a branch, each side has only its own piece and its own constants. A SIMD group whose lanes disagree
//! runs both sides, so the rewrite is made only if both together cost no more than the selects did.
//!
//! ```mlir
//! %small = ... a polynomial of %x ...
//! %large = ... a logarithm of %x ...
//! %y = arith.select %is_small, %small, %large : f32
//! // becomes
//! %y = scf.if %is_small -> f32 { ... the polynomial ... } else { ... the logarithm ... }
//! ```

use std::collections::BTreeSet;

use metalx_dialect::ops::{arith, complex, math};
use metalx_dialect::{Block, Builder, Op, Pass, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{instructions, kernels};
use crate::rewrite::erase_dead;
use crate::target::{self, Target};

pub const PASS: Pass =
    Pass { name: "metalx-branch-selects", summary: "Turn selects between expensive values into branches", run };

/// The most ops in one branch, and between two selects that share one. It keeps the pass linear.
const REACH: usize = 128;

fn run(module: Op) -> Result {
    let target = target::of(module)?;
    for kernel in kernels(module) {
        let blocks: Vec<Block> = kernel.walk().into_iter().chain([kernel.op()]).flat_map(Op::blocks).collect();
        blocks.into_iter().for_each(|block| rewrite(&target, block));
        erase_dead(kernel.body());
    }
    Ok(())
}

/// The condition of a select without any negation, and the operands that it picks if that holds and if not.
fn choice(op: Op) -> Option<(Value, [Value; 2])> {
    let select = arith::Select::cast(op)?;
    let (condition, then, otherwise) = (select.condition(), select.true_value(), select.false_value());
    Some(match arith::XOrI::defining(condition).filter(|not| not.rhs().constant_int() == Some(1)) {
        Some(not) => (not.lhs(), [otherwise, then]),
        None => (condition, [then, otherwise]),
    })
}

fn rewrite(target: &Target, block: Block) {
    let ops = block.ops();
    let positions: FxHashMap<Op, usize> = ops.iter().enumerate().map(|(position, &op)| (op, position)).collect();
    // The positions of nearby selects on one condition, and the latest such group of each condition.
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut latest: FxHashMap<Value, usize> = FxHashMap::default();
    for (position, &op) in ops.iter().enumerate() {
        let Some((condition, _)) = choice(op) else { continue };
        match latest.get(&condition) {
            Some(&group) if position - groups[group][0] <= REACH => groups[group].push(position),
            _ => {
                latest.insert(condition, groups.len());
                groups.push(vec![position]);
            }
        }
    }
    groups.sort_by_key(|selects| selects[selects.len() - 1]);
    for selects in groups.iter().filter(|selects| selects.iter().all(|&position| !ops[position].is_erased())) {
        if let Some(region) = Region::around(selects, &ops, &positions).filter(|region| region.pays(target)) {
            region.branch();
        }
    }
}

/// Whether `op` is scalar arithmetic with one result, which can run anywhere after its operands.
fn is_movable(op: Op) -> bool {
    let is_scalar =
        arith::AnyOp::cast(op).is_some() || math::AnyOp::cast(op).is_some() || complex::AnyOp::cast(op).is_some();
    is_scalar && !arith::Constant::is(op) && !op.is_erased() && op.result_count() == 1 && !op.result(0).ty().is_index()
}

/// Selects on one condition, what lies on the way from one to another, and what only these use.
struct Region {
    condition: Value,
    /// In order; the last is a select.
    ops: Vec<Op>,
    /// The values that are used after it.
    results: Vec<Value>,
}

impl Region {
    /// The region of the selects at these positions among `ops`, unless something needs a part of it before its end.
    fn around(selects: &[usize], ops: &[Op], positions: &FxHashMap<Op, usize>) -> Option<Region> {
        let (first, last) = (selects[0], selects[selects.len() - 1]);
        let (condition, _) = choice(ops[last]).filter(|_| selects.iter().all(|&select| is_movable(ops[select])))?;
        let producers = |op: Op| op.operands().into_iter().filter_map(|value| positions.get(&value.op()?).copied());
        // Forwards: what depends on a select and lies before the last one.
        let mut dependent: FxHashSet<usize> = selects.iter().copied().collect();
        for position in (first..last).filter(|&position| is_movable(ops[position])) {
            if producers(ops[position]).any(|producer| dependent.contains(&producer)) {
                dependent.insert(position);
            }
        }
        // Backwards: those of them that a later select needs, and whatever only members use.
        let mut members = FxHashSet::default();
        let mut waiting: BTreeSet<usize> = selects.iter().copied().collect();
        while let Some(position) = waiting.pop_last() {
            let op = ops[position];
            let is_private = || op.result(0).users().all(|user| members.contains(&user)) && members.len() < REACH;
            if dependent.contains(&position) || is_movable(op) && op.result(0) != condition && is_private() {
                members.insert(op);
                waiting.extend(producers(op));
            }
        }
        // A branch that was made earlier has no position, and lies before this region's end.
        let is_later = |user: Op| {
            let outer = ops[last].block().and_then(|block| user.ancestor_in(block));
            outer.and_then(|outer| positions.get(&outer)).is_some_and(|&position| position > last)
        };
        let mut region = Region { condition, ops: members.iter().copied().collect(), results: Vec::new() };
        region.ops.sort_by_key(|op| positions[op]);
        for op in &region.ops {
            let outside: Vec<Op> = op.result(0).users().filter(|user| !members.contains(user)).collect();
            if !outside.iter().all(|&user| is_later(user)) {
                return None;
            }
            region.results.extend((!outside.is_empty()).then_some(op.result(0)));
        }
        Some(region)
    }

    /// The operand that `op` picks on one side, if it is one of the selects.
    fn picked(&self, op: Op, side: usize) -> Option<Value> {
        choice(op).filter(|&(condition, _)| condition == self.condition).map(|(_, operands)| operands[side])
    }

    /// The ops that one side needs, in order.
    fn side(&self, side: usize) -> Vec<Op> {
        let mut needed: FxHashSet<Value> = self.results.iter().copied().collect();
        for &op in self.ops.iter().rev() {
            if needed.contains(&op.result(0)) {
                needed.extend(self.picked(op, side).map_or_else(|| op.operands(), |value| vec![value]));
            }
        }
        self.ops.iter().copied().filter(|op| needed.contains(&op.result(0))).collect()
    }

    fn pays(&self, target: &Target) -> bool {
        // An instruction holds one constant, so a select between two takes another to load the second.
        let is_table = |op: Op| choice(op).is_some_and(|(_, both)| both.iter().all(|value| value.constant().is_some()));
        let price = |op: Op| instructions(op.name(), op.result(0).ty()) + f64::from(u8::from(is_table(op)));
        let now: f64 = self.ops.iter().copied().map(price).sum();
        let [then, otherwise]: [f64; 2] = [0, 1]
            .map(|side| self.side(side).into_iter().filter(|&op| self.picked(op, side).is_none()).map(price).sum());
        let divergence_loses_nothing = then + otherwise <= now;
        let cheaper_side_gains = then.min(otherwise) + target.branch_instructions <= now;
        divergence_loses_nothing && cheaper_side_gains
    }

    fn branch(&self) {
        let b = Builder::before(self.ops[self.ops.len() - 1]);
        let build = |side| {
            let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
            for op in self.side(side) {
                let copy = |value: Value| copies.get(&value).copied().unwrap_or(value);
                let repeated = || b.repeat(op, &op.operands().into_iter().map(copy).collect::<Vec<_>>());
                let value = self.picked(op, side).map_or_else(|| b.located(op.location(), repeated), copy);
                copies.insert(op.result(0), value);
            }
            self.results.iter().map(|result| copies[result]).collect()
        };
        let values = b.if_else(self.condition, || build(0), || build(1));
        self.results.iter().zip(values).for_each(|(result, value)| result.replace_with(value));
        self.ops.iter().rev().for_each(|op| op.erase());
    }
}
