//! `metalx-split-scans`: a long scan with too few rows to fill the GPU is made in blocks.
//!
//! This is reduce-then-scan. A scan in one pass would need threadgroups to wait for each other, which Metal forbids.
//!
//! ```mlir
//! %y = metalx.scan tensor<1048576xf32> along 0 ...
//! // becomes
//! %totals = metalx.reduce tensor<256xf32> over [4096] ...    // of each block
//! %prefixes = metalx.scan tensor<256xf32> along 0 ...        // of the totals
//! %blocks = metalx.scan tensor<256x4096xf32> along 1 ...     // of each block, from the prefix before it
//! %y = metalx.map tensor<1048576xf32> ...                    // the same elements, without the axis of blocks
//! ```

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{Reduce, Scan};
use metalx_dialect::{Builder, Op, Pass, Result, Type, Value};

use crate::analysis::{Body, main_block, plain_combiners, tensor_ops};
use crate::rewrite::{Inliner, Verbatim};
use crate::target::metal::{GROUP, SIMD, WIDE};
use crate::target::{self, Target};
use crate::util::ceil_div;

pub const PASS: Pass = Pass { name: "metalx-split-scans", summary: "Split long scans with few rows into blocks", run };

/// The block of a scan along memory, where a threadgroup scans each row: four wide loads for each thread.
const GROUP_BLOCK: i64 = GROUP * 4 * WIDE;
/// The block of a scan across memory, where one thread scans each row, beside the rows of its neighbours.
const THREAD_BLOCK: i64 = 64;
/// The length up to which that one thread is left a whole row. With few blocks, reading them twice would not pay.
const THREAD_ROW: i64 = 8 * THREAD_BLOCK;

fn run(module: Op) -> Result {
    let target = target::of(module)?;
    let mut pending: Vec<Scan> = tensor_ops(main_block(module)?).into_iter().filter_map(Scan::cast).collect();
    while let Some(op) = pending.pop() {
        let (axis, shape) = (op.axis(), op.result(0).shape());
        let rows = op.result(0).ty().count() / shape[axis].max(1);
        let is_across_memory = rows >= SIMD && Body::of(*op).main_axis().is_some_and(|main| main != axis);
        if let Some(block) = block_length(&target, rows, shape[axis], is_across_memory) {
            pending.push(split(op, block));
        }
    }
    Ok(())
}

/// The length of a block, if a scan's rows are too few to fill the GPU, and long enough to be worth more dispatches.
fn block_length(target: &Target, rows: i64, length: i64, is_across_memory: bool) -> Option<i64> {
    if is_across_memory {
        (rows < target.many_elements() && length > THREAD_ROW).then_some(THREAD_BLOCK)
    } else {
        let is_long = length > target.one_group_values().max(GROUP_BLOCK);
        (rows < ceil_div(target.groups_to_fill(), 4) && is_long).then_some(GROUP_BLOCK)
    }
}

/// `items` with `item` put in at `axis`.
fn with(items: &[Expr], axis: usize, item: Expr) -> Vec<Expr> {
    [&items[..axis], &[item], &items[axis..]].concat()
}

/// `items` without the one at `axis`.
fn without(items: &[Expr], axis: usize) -> Vec<Expr> {
    [&items[..axis], &items[axis + 1..]].concat()
}

/// Replaces the scan `op` by one in blocks of `block` elements. Returns the scan of the totals, which may itself be long.
fn split(op: Scan, block: i64) -> Scan {
    let (b, axis, shape) = (Builder::before(*op), op.axis(), op.result(0).shape());
    let copy = Verbatim(&b);
    // The shape, with `sizes` in place of the scanned axis.
    let sized = |sizes: &[i64]| [&shape[..axis], sizes, &shape[axis + 1..]].concat();
    let blocks = ceil_div(shape[axis], block);
    let elements: Vec<Type> = op.result_types().into_iter().map(Type::element).collect();
    let types = |shape: &[i64]| elements.iter().map(|&element| Type::tensor(shape, element)).collect::<Vec<_>>();
    let combiner = || b.combiner(&elements, |left, right| copy.combine(op.combiner(), left, right));
    let init = |row: &[Expr]| copy.body(op.init(), row);
    let read =
        |tensors: &[Value], index: &[Expr]| tensors.iter().map(|&tensor| b.read(tensor, index)).collect::<Vec<_>>();
    // The values at `offset` in a block, whose number `index` has along `axis`. The last is filled up with identities.
    let values = |index: &[Expr], offset: &Expr| {
        let (row, k) = (without(index, axis), &index[axis] * block + offset);
        let inside = b.within(&[(k.clone(), shape[axis])]);
        b.if_else(inside, || copy.body(op.body(), &with(&row, axis, k.clone())), || init(&row))
    };
    let scan =
        |shape: &[i64], along: usize, body, init| Scan::build(&b, along, body, init, combiner()).results(&types(shape));

    // The total of each block, and the scan of those.
    let coarse = sized(&[blocks]);
    let body = b.body(&[&coarse[..], &[block]].concat(), |point| values(&point[..shape.len()], &point[shape.len()]));
    let identity = b.body(&coarse, |index| init(&without(index, axis)));
    let totals = Reduce::build(&b, &[block], body, identity, combiner());
    let totals = totals.commutative(plain_combiners(op.combiner()).is_some()).results(&types(&coarse)).results();
    let prefixes = scan(&coarse, axis, b.body(&coarse, |index| read(&totals, index)), b.body(&sized(&[]), init));

    // The scan of each block, which starts from the prefix of the blocks before it.
    let fine = sized(&[blocks, block]);
    let body = b.body(&fine, |point| values(&without(point, axis + 1), &point[axis + 1]));
    let before = b.body(&coarse, |index| {
        let (row, previous) = (without(index, axis), &index[axis] - 1);
        let exists = b.within(&[(previous.clone(), blocks)]);
        b.if_else(exists, || read(&prefixes.results(), &with(&row, axis, previous)), || init(&row))
    });
    let scanned = scan(&fine, axis + 1, body, before).results();
    op.replace_with(&b.map_many(&shape, |index| {
        read(&scanned, &[&index[..axis], &[&index[axis] / block, &index[axis] % block], &index[axis + 1..]].concat())
    }));
    prefixes
}
