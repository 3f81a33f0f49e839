//! `metalx-fuse-scores`: a product with a short depth and many results, its *scores*, is computed again inside each
//! reduction that needs it, and never stored.
//!
//! This is how the gradient of attention is fused. It has two such products, queries times keys and the output's
//! gradient times the values, and five or six reductions. Nothing here knows that, so masks, biases, capping and dropout
//! are just more scalar code.
//!
//! ```mlir
//! %s = metalx.contract tensor<4096x4096xf32> over [64] ... { yield %q[%i, %c], %k[%j, %c] }
//! %out = metalx.contract tensor<4096x64xf32> over [4096] ... { yield tanh(%s[%i, %j]), %q[%i, %d] }
//! // becomes
//! %out = metalx.attention tensor<4096x64xf32> over [4096, 64] ... {kind = "sum"} (%j, %d, %i, %c) {
//!   %score = metalx.score %k[%j, %c], %q[%i, %c]
//!   yield tanh(%score), %q[%i, %d]
//! }
//! ```
//!
//! Whatever a reduction sums along are its *keys*. For the gradients of the keys and the values, those are the
//! program's queries.

mod family;
mod fused;
mod statistics;

use metalx_dialect::ops::Attention;
use metalx_dialect::{Op, Pass, Result};
use rustc_hash::FxHashSet;

use super::estimate::{Cost, attention_nanos, op_nanos, result_bytes};
use super::fuse_producers;
use super::skip_hidden_keys::visible_share;
use crate::analysis::{main_block, tensor_ops_where};
use crate::rewrite::erase_dead;
use crate::target::{self, Target};
use family::Family;
pub use family::gives_scores;
use fused::Fused;

pub const PASS: Pass =
    Pass { name: "metalx-fuse-scores", summary: "Compute shallow products inside the reductions that need them", run };

fn run(module: Op) -> Result {
    let (target, block) = (&target::of(module)?, main_block(module)?);
    let (mut seen, mut has_changed) = (FxHashSet::default(), false);
    for product in tensor_ops_where(block, |op| gives_scores(target, op)) {
        if !seen.contains(&product)
            && let Some(family) = Family::around(target, product)
        {
            seen.extend(family.products.iter().copied());
            has_changed |= fuse_if_cheaper(target, &family);
        }
    }
    if !has_changed {
        return Ok(());
    }
    erase_dead(block);
    (fuse_producers::PASS.run)(module)
}

/// Replaces all reductions of `family`, or none: while one is left as it is, the scores are stored anyway.
fn fuse_if_cheaper(target: &Target, family: &Family) -> bool {
    let Some(reducers) = statistics::pair_up(&family.reductions) else { return false };
    let fused: Vec<Fused> = reducers.iter().map_while(|&reducer| Fused::build(target, family, reducer)).collect();
    if fused.len() < reducers.len() || !is_cheaper(target, family, &fused) {
        fused.iter().for_each(|fused| fused.op.erase());
        return false;
    }
    fused.iter().for_each(Fused::replace_originals);
    statistics::multiply_by_inverses(&fused.iter().map(|fused| fused.op).collect::<Vec<Attention>>());
    true
}

fn is_cheaper(target: &Target, family: &Family, fused: &[Fused]) -> bool {
    let tensors = || family.products.iter().chain(&family.maps).copied();
    let nanos = tensors().chain(family.reductions.iter().copied()).map(|op| op_nanos(target, op)).sum();
    let stored = Cost { nanos, bytes: tensors().map(result_bytes).sum() };
    let nanos = fused.iter().map(|fused| attention_nanos(target, fused.op) * visible_share(target, fused.op)).sum();
    Cost { nanos, bytes: 0 }.price(target, stored.nanos) < stored.price(target, stored.nanos)
}
