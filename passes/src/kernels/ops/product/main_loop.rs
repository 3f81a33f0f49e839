//! The loop along the depth of a tiled product.
//!
//! It is a software pipeline: the loads for the next step are under way while this step multiplies.
//!
//! ```text
//! fetch and stage the slabs of step 0
//! for each step but the last:
//!     fetch the slabs of the next step into registers
//!     barrier; multiply the staged slabs into the sums; barrier
//!     stage what was fetched
//! barrier; multiply the staged slabs into the sums; barrier
//! ```
//!
//! The steps end where the depth does, so only the first can be partly empty, and the loop has no guard. Each sum takes
//! its terms in the order of their indices.

use metalx_dialect::index::Expr;
use metalx_dialect::{Builder, Type, Value, ops};

use super::prefetch::postpone_arithmetic;
use super::slab::Slab;
use super::sums::{Heat, Sums};
use crate::analysis::product::Product;
use crate::kernels::emit::Emitter;
use crate::target::metal::WIDE;
use crate::target::tiles::Tile;
use crate::util::ceil_div;

/// A barrier for the whole threadgroup that orders threadgroup memory, and is known to be needed.
pub fn threadgroup_barrier(b: &Builder) {
    ops::Barrier::build(b).threadgroup(true).placed(true).finish();
}

/// The same for one SIMD group.
pub fn simd_barrier(b: &Builder) {
    ops::Barrier::build(b).simd(true).threadgroup(true).placed(true).finish();
}

/// `factor`, or zero where `position` is outside the product's depth.
pub fn zero_outside_depth(b: &Builder, product: &Product, position: &Expr, factor: impl FnOnce() -> Value) -> Value {
    // The test is on whole runs of neighbours, which then share one branch and so one wide load.
    let run = product.run_length(&product.depth, WIDE);
    let is_inside = b.within(&[(position / run, product.count(&product.depth) / run)]);
    b.if_else(is_inside, || vec![factor()], || vec![b.zero(product.factor)])[0]
}

/// This thread's sums of one tile, as [`Sums`] holds them.
///
/// `factor` evaluates an element from its side, its offset in the tile and its position along the depth. The slabs
/// take threadgroup memory from the byte `offset` on, which is free again afterwards.
pub fn multiply(
    e: &Emitter,
    product: &Product,
    tile: Tile,
    offset: i64,
    factor: impl Fn(usize, &Expr, &Expr) -> Value,
) -> Vec<Value> {
    multiply_up_to(e, product, tile, offset, &product.count(&product.depth).into(), factor)
}

/// The same where both factors are zero from the position `end` on, which the whole threadgroup agrees about.
pub fn multiply_up_to(
    e: &Emitter,
    product: &Product,
    tile: Tile,
    offset: i64,
    end: &Expr,
    factor: impl Fn(usize, &Expr, &Expr) -> Value,
) -> Vec<Value> {
    let (b, subtile) = (e.b(), Sums::new(e, tile, product.sum));
    let left = Slab::new(e, product, tile, 0, offset);
    let right = Slab::new(e, product, tile, 1, offset + left.bytes());
    let slabs = [left, right];

    let depth = product.count(&product.depth);
    let steps = ceil_div(depth, tile.depth);
    // The empty positions at the start of the first step. A single step has them at its end instead.
    let leading_zeros = if steps > 1 { steps * tile.depth - depth } else { 0 };
    let fetch = |step: &Expr| {
        [0, 1].map(|side| {
            slabs[side].fetch(|offset, in_step| {
                let position = step * tile.depth + in_step - leading_zeros;
                zero_outside_depth(b, product, &position, || factor(side, offset, &position))
            })
        })
    };
    let stage = |fetched: [Vec<Value>; 2], step: &Expr| {
        slabs.iter().zip(fetched).for_each(|(slab, values)| slab.stage(&values, &(step % tile.buffers)));
    };
    let staged = |step: &Expr| [0, 1].map(|side| slabs[side].staged(&(step % tile.buffers)));

    stage(fetch(&0.into()), &0.into());
    let needed_steps = (end + (leading_zeros + tile.depth - 1)) / tile.depth;
    let last_step = b.clamp(b.integer(&needed_steps, Type::int(if steps < 1 << 30 { 32 } else { 64 })), 1, steps) - 1;
    let sums = subtile.accumulate(&subtile.zeros(&staged(&0.into())), last_step.clone(), |step, sums| {
        let next = fetch(&(&step + 1));
        // This waits for the slabs to be staged. Coming after the loads, it also keeps a compiler from sinking them.
        threadgroup_barrier(b);
        let sums = subtile.add_product(sums, &staged(&step), tile.depth, Heat::Hot);
        // With two buffers, the next slabs go to the one that nobody is reading.
        if tile.buffers == 1 {
            threadgroup_barrier(b);
        }
        // A loop of one trip is emitted without a block of its own, and the first slabs' stores would move too.
        if steps > 2 {
            postpone_arithmetic(e, &next.concat());
        }
        stage(next, &(step + 1));
        sums
    });
    threadgroup_barrier(b);
    let sums = subtile.add_product(&sums, &staged(&last_step), tile.depth, Heat::Cold);
    threadgroup_barrier(b);
    sums
}
