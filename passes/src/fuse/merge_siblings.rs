//! `metalx-merge-siblings`: independent reductions over one domain that read the same tensor become one, with all
//! their results, so the data is read once.
//!
//! ```mlir
//! %sum = metalx.reduce tensor<64xf32> over [4096] { yield %x[%i, %j] } ...
//! %squares = metalx.reduce tensor<64xf32> over [4096] { yield %x[%i, %j] * %x[%i, %j] } ...
//! // becomes
//! %sum, %squares = metalx.reduce tensor<64xf32>, tensor<64xf32> over [4096] { yield %v, %v * %v } ...
//! ```

use metalx_dialect::ops::Reduce;
use metalx_dialect::{Block, Builder, Op, Pass, Result, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::code_size::{least_lines, line_limit};
use crate::analysis::{consumed_operands, inputs, is_control, main_block};
use crate::rewrite::{Inliner, Verbatim};
use crate::target::metal::MAX_BUFFERS;
use crate::target::{self, Target};

pub const PASS: Pass = Pass { name: "metalx-merge-siblings", summary: "Merge reductions of the same data", run };

/// The most results of a merged reduction. Each takes a register for every element that a thread has under way.
const MAX_RESULTS: usize = 6;
/// The points up to which a commutative reduction loses nothing by keeping to the order of its sibling.
const SMALL: i64 = 1 << 16;
/// How often an element of a tensor may be read for that tensor to count as data, and not as a broadcast parameter.
const MAX_REUSE: i64 = 8;
/// How many ops apart siblings may be, which keeps the pass linear.
const REACH: usize = 256;

fn run(module: Op) -> Result {
    merge_in(&target::of(module)?, main_block(module)?);
    Ok(())
}

fn merge_in(target: &Target, block: Block) {
    let ops = block.ops();
    // Ops are ordered by their first positions; a merged one takes that of the sibling that it replaces.
    let mut positions: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
    // The latest reduction that reads each tensor, for each shape of results and of summed axes.
    let mut latest: FxHashMap<(Value, Vec<i64>, Vec<i64>), Reduce> = FxHashMap::default();
    for (position, op) in ops.into_iter().enumerate() {
        if is_control(op) {
            op.blocks().into_iter().for_each(|inner| merge_in(target, inner));
        }
        let Some(mut op) = Reduce::cast(op).filter(|reduce| !reduce.lanewise()) else { continue };
        let (shape, over) = (op.result(0).shape(), op.over());
        let points: i64 = op.domain().iter().product();
        let mut data = inputs(*op);
        data.retain(|input| input.ty().is_tensor() && (input.ty().count() * MAX_REUSE >= points || points <= SMALL));
        let siblings = data.iter().filter_map(|&tensor| latest.get(&(tensor, shape.clone(), over.clone())).copied());
        let can_merge = |first: &Reduce| {
            let is_near = !first.is_erased() && position - positions[&first.op()] <= REACH;
            let is_alike = || first.commutative() == op.commutative() || points <= SMALL;
            is_near
                && is_alike()
                && first.results().len() + op.results().len() <= MAX_RESULTS
                && fit_one_kernel(target, [first.op(), op.op()])
        };
        let meeting =
            siblings.filter(can_merge).find_map(|first| Some((first, meeting_point(*first, *op, block, &positions)?)));
        if let Some((first, at)) = meeting {
            op = merge(first, op, at);
            positions.insert(*op, positions[&at]);
        }
        latest.extend(data.into_iter().map(|tensor| ((tensor, shape.clone(), over.clone()), op)));
    }
}

/// Whether one op for both would be within the limits on buffers and on lines.
fn fit_one_kernel(target: &Target, both: [Op; 2]) -> bool {
    let tensors: FxHashSet<Value> = both.into_iter().flat_map(|op| [inputs(op), op.results()].concat()).collect();
    let lines: usize = both.into_iter().map(|op| least_lines(target, op)).sum();
    tensors.len() <= MAX_BUFFERS && lines <= line_limit(target, false)
}

/// Where both can be computed: at `first` if the inputs of `second` are there, else at `second` if `first` can wait.
fn meeting_point(first: Op, second: Op, block: Block, positions: &FxHashMap<Op, usize>) -> Option<Op> {
    let position = |op: Op| op.ancestor_in(block).and_then(|op| positions.get(&op).copied());
    let (start, end) = (position(first), position(second));
    if inputs(second).into_iter().filter_map(Value::op).all(|producer| position(producer) < start) {
        return Some(first);
    }
    let is_waited_for = first.results().into_iter().flat_map(Value::users).any(|user| position(user) <= end);
    let mut uses = inputs(first).into_iter().filter(|input| input.ty().is_tensor()).flat_map(Value::uses);
    let is_overwritten = uses.any(|(user, operand)| consumed_operands(user).contains(&operand) && position(user) < end);
    (!is_waited_for && !is_overwritten).then_some(second)
}

/// Replaces both reductions by one, which goes before `at`.
fn merge(first: Reduce, second: Reduce, at: Op) -> Reduce {
    let b = Builder::before(at);
    let (copy, count) = (Verbatim(&b), first.results().len());
    let both = |region: fn(Reduce) -> Block, domain: &[i64]| {
        b.body(domain, |index| [first, second].into_iter().flat_map(|op| copy.body(region(op), index)).collect())
    };
    let types = [first.result_types(), second.result_types()].concat();
    let combiner = b.combiner(&types.iter().copied().map(Type::element).collect::<Vec<_>>(), |left, right| {
        let early = copy.combine(first.combiner(), &left[..count], &right[..count]);
        [early, copy.combine(second.combiner(), &left[count..], &right[count..])].concat()
    });
    let (body, init) = (both(Reduce::body, &first.domain()), both(Reduce::init, &types[0].shape()));
    let merged = Reduce::build(&b, &first.over(), body, init, combiner);
    let merged = merged.commutative(first.commutative() && second.commutative()).results(&types);
    first.replace_with(&merged.results()[..count]);
    second.replace_with(&merged.results()[count..]);
    merged
}
