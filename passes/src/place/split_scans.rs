//! `metalx-split-scans`: a long scan with too few rows to fill the GPU is made in blocks.
//!
//! The blocks are reduced, their totals are scanned, and each block is scanned from the total before it.

use metalx_dialect::index::Expr;
use metalx_dialect::{Attr, Builder, Op, Pass, Result, Type, Value};

use crate::analysis::{Body, main_block, plain_combiners, tensor_ops};
use crate::rewrite::{Inliner, Verbatim};
use crate::util::ceil_div;

pub const PASS: Pass = Pass { name: "metalx-split-scans", summary: "Split long scans with few rows into blocks", run };

/// The length of a block, the length from which to split, and the rows that need no splitting.
struct Blocking {
    block: i64,
    long: i64,
    enough_rows: i64,
}

/// Where a threadgroup scans a row, whose elements are neighbours in memory.
const ALONG_MEMORY: Blocking = Blocking { block: 4096, long: 32768, enough_rows: 256 };
/// Where a thread scans a row, beside those of its neighbours.
const ACROSS_MEMORY: Blocking = Blocking { block: 64, long: 512, enough_rows: 32768 };

fn run(module: Op) -> Result {
    let mut pending: Vec<Op> = tensor_ops(main_block(module)?).into_iter().filter(|op| op.is("metalx.scan")).collect();
    while let Some(op) = pending.pop() {
        let (axis, shape) = (op.int("axis") as usize, op.result(0).shape());
        let rows = op.result(0).ty().count() / shape[axis].max(1);
        let across = rows >= 32 && Body::of(op).main_axis().is_some_and(|main| main != axis);
        let blocking = if across { ACROSS_MEMORY } else { ALONG_MEMORY };
        if shape[axis] > blocking.long && rows < blocking.enough_rows {
            pending.push(split(op, axis, blocking.block));
        }
    }
    Ok(())
}

fn with(items: &[Expr], axis: usize, item: Expr) -> Vec<Expr> {
    [&items[..axis], &[item], &items[axis..]].concat()
}

fn without(items: &[Expr], axis: usize) -> Vec<Expr> {
    [&items[..axis], &items[axis + 1..]].concat()
}

/// Returns the scan of the totals, which may itself be long.
fn split(op: Op, axis: usize, block: i64) -> Op {
    let (b, shape) = (Builder::before(op), op.result(0).shape());
    let copy = Verbatim(&b);
    let sized = |sizes: &[i64]| [&shape[..axis], sizes, &shape[axis + 1..]].concat();
    let blocks = ceil_div(shape[axis], block);
    let elements: Vec<Type> = op.result_types().into_iter().map(Type::element).collect();
    let types = |shape: &[i64]| elements.iter().map(|&element| Type::tensor(shape, element)).collect::<Vec<_>>();
    let combiner = || b.combiner(&elements, |left, right| copy.combine(op.body(2), left, right));
    let init = |row: &[Expr]| copy.body(op.body(1), row);
    let read =
        |tensors: &[Value], index: &[Expr]| tensors.iter().map(|&tensor| b.read(tensor, index)).collect::<Vec<_>>();
    // `index` has the block along `axis`.
    let values = |index: &[Expr], offset: &Expr| {
        let (row, k) = (without(index, axis), &index[axis] * block + offset);
        let inside = b.within(&[(k.clone(), shape[axis])]);
        b.if_else(inside, || copy.body(op.body(0), &with(&row, axis, k.clone())), || init(&row))
    };
    let scan = |shape: &[i64], along: usize, body, init| {
        b.op("metalx.scan")
            .results(&types(shape))
            .attr("axis", Attr::int(along as i64))
            .regions([body, init, combiner()])
            .build()
    };

    let coarse = sized(&[blocks]);
    let body = b.body(&[&coarse[..], &[block]].concat(), |point| values(&point[..shape.len()], &point[shape.len()]));
    let regions = [body, b.body(&coarse, |index| init(&without(index, axis))), combiner()];
    let totals = b.op("metalx.reduce").results(&types(&coarse)).ints("over", &[block]).regions(regions);
    let totals = totals.flag("commutative", plain_combiners(op.body(2)).is_some()).build().results();
    let prefixes = scan(&coarse, axis, b.body(&coarse, |index| read(&totals, index)), b.body(&sized(&[]), init));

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
