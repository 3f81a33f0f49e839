//! Products of matrices on the grid: each threadgroup computes one tile of the result.
//!
//! It steps along the summed axes. In each step its threads evaluate a slab of either factor, whatever the body makes
//! that from, and stage it in threadgroup memory; its SIMD groups multiply the slabs into sums that stay in registers.
//! The next slabs are fetched before the present ones are multiplied, which hides the wait for them.
//!
//! Edges cost nothing in the loop. The last tile of a side moves back until it fits, and stores only what no other has;
//! the steps end where the depth does, so only the first can be partly empty. Each sum takes its terms in order.

pub mod attention;
pub mod plain;
mod slab;
mod span;
mod sums;

use metalx_dialect::index::Expr;
use metalx_dialect::{Builder, Op, Value};
use rustc_hash::FxHashSet;

use self::slab::Slab;
use self::sums::Sums;
use super::emitter::Emitter;
use crate::analysis::product::Product;
use crate::target::machine::WIDE;
use crate::target::tiles::Tile;
use crate::util::ceil_div;

/// The loads beyond one for each element that a thread may have under way while it multiplies.
const MAX_EXTRA_LOADS: usize = 32;

/// A barrier that orders threadgroup memory, for the SIMD group or the whole threadgroup.
fn barrier(b: &Builder, simd: bool) {
    b.op("metalx.barrier").flag("simd", simd).flag("threadgroup", true).flag("placed", true).build();
}

/// `factor`, or zero where `position` is outside the product's depth.
fn within_depth(b: &Builder, product: &Product, position: &Expr, factor: impl FnOnce() -> Value) -> Value {
    // The elements of an aligned run share one test, and so one load.
    let run = product.run_length(&product.depth, WIDE);
    let inside = b.within(&[(position / run, product.count(&product.depth) / run)]);
    b.if_else(inside, || vec![factor()], || vec![b.zero(product.factor)])[0]
}

/// Moves here the arithmetic that makes `values` from loads earlier in this block, so that nothing waits for those
/// loads until now. It stays where it is if the loads would hold too many registers meanwhile.
fn postpone_arithmetic(b: &Builder, values: &[Value]) {
    let block = b.current_block();
    let (ops, inputs) = (block.ops(), |op: Op| op.walk().into_iter().chain([op]).flat_map(Op::operands));
    let sources = |op: Op| inputs(op).filter_map(Value::op).filter(|source| source.block() == Some(block));
    let loads = |op: Op| op.is("metalx.load") || op.walk().iter().any(|inner| inner.is("metalx.load"));
    // Backwards: what the values need, and of that, what a load needs.
    let (mut needed, mut early) =
        (FxHashSet::from_iter(values.iter().filter_map(|value| value.op())), FxHashSet::default());
    for &op in ops.iter().rev() {
        if needed.contains(&op) {
            needed.extend(sources(op));
            if loads(op) || early.contains(&op) {
                early.extend(sources(op).chain([op]));
            }
        }
    }
    if needed.iter().filter(|&&op| loads(op)).count() > values.len() + MAX_EXTRA_LOADS {
        return;
    }
    // Forwards: all else that depends on a load, needed or not.
    let mut dependent = FxHashSet::default();
    for op in ops {
        let is_late = !early.contains(&op) && sources(op).any(|source| dependent.contains(&source));
        if is_late {
            b.insert(op);
        }
        if is_late || (early.contains(&op) && loads(op)) || sources(op).any(|source| dependent.contains(&source)) {
            dependent.insert(op);
        }
    }
}

/// The sums of one tile. `factor` gives an element from its side, its offset in the tile and its position along the
/// summed axes. The slabs start at byte `offset` of threadgroup memory, which is free again afterwards.
fn multiply(
    e: &Emitter,
    product: &Product,
    tile: Tile,
    offset: i64,
    factor: impl Fn(usize, &Expr, &Expr) -> Value,
) -> Vec<Value> {
    let (b, sums) = (&e.k.b, Sums::new(e, tile, product.sum));
    let left = Slab::new(e, product, tile, 0, offset);
    let right = Slab::new(e, product, tile, 1, offset + left.bytes());
    let slabs = [left, right];
    let depth = product.count(&product.depth);
    let (steps, spare) =
        (ceil_div(depth, tile.depth), if depth > tile.depth { (-depth).rem_euclid(tile.depth) } else { 0 });
    let fetch = |step: &Expr| {
        [0, 1].map(|side| {
            slabs[side].fetch(|own, summed| {
                let position = step * tile.depth + summed - spare;
                within_depth(b, product, &position, || factor(side, own, &position))
            })
        })
    };
    let stage = |values: [Vec<Value>; 2], turn: &Expr| {
        slabs.iter().zip(values).for_each(|(slab, values)| slab.stage(&values, &(turn % tile.buffers)));
    };
    let staged = |turn: &Expr| [0, 1].map(|side| slabs[side].matrix(&(turn % tile.buffers)));

    stage(fetch(&0.into()), &0.into());
    let totals = b.for_loop(steps - 1, &sums.zeros(), |turn, totals| {
        let next = fetch(&(&turn + 1));
        // After the loads, this also keeps a compiler from putting them off until their use.
        barrier(b, false);
        let totals = sums.add_product(totals, &staged(&turn), tile.depth, true);
        if tile.buffers == 1 {
            barrier(b, false);
        }
        // A single turn has no block of its own, and the first slab's stores must not move with it.
        if steps > 2 {
            postpone_arithmetic(b, &next.concat());
        }
        stage(next, &(turn + 1));
        totals
    });
    barrier(b, false);
    let totals = sums.add_product(&totals, &staged(&(steps - 1).into()), tile.depth, false);
    barrier(b, false);
    totals
}
