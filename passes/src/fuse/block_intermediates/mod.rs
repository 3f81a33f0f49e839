//! `metalx-block-intermediates`: a tensor that is much larger than what goes in or comes out is computed a block at a
//! time, in a loop, so that it never exists whole.
//!
//! ```mlir
//! %d = metalx.reduce tensor<20000x20000xf32> over [64] ... // the distance from each `%x[%i]` to each `%y[%j]`
//! %least = metalx.reduce tensor<20000xf32> over [20000] (%i, %j) { yield %d[%i, %j] } ...
//! // becomes
//! %least = metalx.for 25 carrying %zeros (%trip, %so_far) {
//!   %d = metalx.reduce tensor<800x20000xf32> over [64] ... // from `%x[%trip * 800 + %i]`
//!   %block = metalx.reduce tensor<800xf32> over [20000] (%i, %j) { yield %d[%i, %j] } ...
//!   metalx.carry // `%so_far` with `%block` at `%trip * 800`
//! }
//! ```
//!
//! Such a loop is a *sweep*. A reader that sums along the swept axis accumulates over the trips. One that needs such a
//! total waits for a further sweep, which computes the large tensors again.
//!
//! | File | Job |
//! |---|---|
//! | `group` | Which tensors are large, and which ops read them |
//! | `sweep` | Which of those ops can share a loop along a given axis |
//! | `choice` | The sweeps that cost least in time and memory, if they beat storing the tensors |
//! | `emit` | Building a sweep's loop |

mod choice;
mod emit;
mod group;
mod sweep;

use metalx_dialect::{Block, Op, Pass, Result};

use super::fuse_producers;
use crate::analysis::{is_control, main_block};
use crate::rewrite::erase_dead;
use crate::target::{self, Target};

pub const PASS: Pass =
    Pass { name: "metalx-block-intermediates", summary: "Compute large intermediate tensors a block at a time", run };

fn run(module: Op) -> Result {
    // The loops end with copies of blocks, which can take in the maps that give them.
    if block_in(&target::of(module)?, main_block(module)?) { (fuse_producers::PASS.run)(module) } else { Ok(()) }
}

/// Blocks the large tensors of `block` and of the loops in it, and says whether there were any.
fn block_in(target: &Target, block: Block) -> bool {
    let mut has_changed = false;
    for seed in group::seeds(target, block) {
        // The sweeps of an earlier group may have taken in some of this one's ops, so it is looked at afresh.
        let Some(group) = group::Group::around(target, seed) else { continue };
        let Some(sweeps) = choice::cheapest(target, &group) else { continue };
        sweeps.iter().for_each(|(sweep, length)| emit::build_loop(&group, sweep, *length));
        erase_dead(block);
        has_changed = true;
    }
    // This includes the new loops. If one index of their axis is still too much, they are cut along another.
    for inner in block.ops().into_iter().filter(|&op| is_control(op)).flat_map(Op::blocks) {
        has_changed |= block_in(target, inner);
    }
    has_changed
}
