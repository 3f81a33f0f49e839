//! `metalx-form-attention`: a product, any maps of its scores, a softmax and a second product are joined, if nothing
//! else needs the scores.
//!
//! Where many queries share their keys they become one `metalx.attention`, which is tiled. Where few do, as in
//! decoding, the keys are cut into chunks: see [`flash_decoding`].
//!
//! ```mlir
//! %scores = metalx.contract tensor<512x512xf32> over [64] ... { yield %q[%i, %c], %k[%j, %c] }
//! %weights = ... // the softmax of `%scores * 0.125` along `%j`
//! %out = metalx.contract tensor<512x64xf32> over [512] ... { yield %weights[%i, %j], %v[%j, %d] }
//! // becomes
//! %out = metalx.attention tensor<512x64xf32> over [512, 64] channels [3] rows [0] columns [1] (%i, %d, %j, %c) {
//!   %score = metalx.score %q[%i, %c], %k[%j, %c]
//!   yield %score * 0.125, %v[%j, %d]
//! }
//! ```

mod flash_decoding;
mod pattern;
pub mod softmax;

use metalx_dialect::{Builder, Op, Pass, Result, Type, Value, ops};

use crate::analysis::forms::{is_small_in_loop, matrix_shape};
use crate::analysis::{Reduction, main_block, tensor_ops_where};
use crate::rewrite::erase_dead;
use crate::target::metal::FRAGMENT;
use crate::target::{self, Target};
use pattern::Attention;

pub const PASS: Pass =
    Pass { name: "metalx-form-attention", summary: "Join two products and the softmax between them", run };

/// The most ops between the two products. It keeps the search linear.
const MAX_OPS: usize = 64;
/// The fewest queries that are worth a tile: two fragments.
const MIN_ROWS: i64 = 2 * FRAGMENT;
/// The keys up to which the scores are joined however few threadgroups that leaves. Each goes through all the keys.
const FEW_KEYS: i64 = 2048;
/// The widest values: each further 128 columns compute the scores again.
const MAX_COLUMNS: i64 = 256;

fn run(module: Op) -> Result {
    let (target, block) = (&target::of(module)?, main_block(module)?);
    let outputs =
        tensor_ops_where(block, |op| is_candidate(op) && (is_tiled(target, op) || flash_decoding::is_long(target, op)));
    if outputs.is_empty() {
        return Ok(());
    }
    erase_dead(block);
    for op in outputs.into_iter().filter(|op| !op.is_erased()) {
        // Either factor of the second product may be the softmax.
        let Some(found) = (0..2).find_map(|weights| Attention::find(op, weights)) else { continue };
        let joined = if found.count(&found.rows) < MIN_ROWS {
            flash_decoding::build(target, &found)
        } else {
            tiled(target, &found)
        };
        joined.inspect(|&joined| op.replace_with(&[joined]));
    }
    erase_dead(block);
    Ok(())
}

/// Whether `op` could be one of the two products. Both sum in `f32`.
fn is_candidate(op: Op) -> bool {
    ops::Contract::is(op) && op.result(0).element().is_f32() && op.result(0).ty().count() > 0
}

fn is_tiled(target: &Target, op: Op) -> bool {
    matrix_shape(target, op).is_some() && !is_small_in_loop(target, op)
}

/// The `metalx.attention`, if one suits these sizes.
fn tiled(target: &Target, found: &Attention) -> Option<Value> {
    let (b, output) = (&Builder::before(found.output), found.output);
    // With many keys, the queries must make a tile for every fourth core. Else two products that fill the GPU are quicker.
    let enough_queries = target.attention_queries * target.groups_for_every_core() / 4;
    let fills_gpu = found.length() <= FEW_KEYS || found.count(&found.query_axes()) >= enough_queries;
    let are_matrices = is_tiled(target, output) && matrix_shape(target, found.scores).is_some();
    if !are_matrices || !fills_gpu || found.count(&found.columns) > MAX_COLUMNS {
        return None;
    }
    let (domain, keys, channels) = (output.domain(), Reduction(output).over(), Reduction(found.scores).over());
    let body = b.body(&[&domain[..], &channels].concat(), |all| {
        let (point, channel) = all.split_at(domain.len());
        let [query, key] = found.query_and_key(b, point, channel);
        let score = ops::Score::build(b, query, key).value(Type::f32());
        let value = found.value(b, point);
        vec![found.logit(b, point, score), value]
    });
    erase_dead(body);
    let (over, channel_axes) =
        ([&keys[..], &channels].concat(), Vec::from_iter(domain.len()..domain.len() + channels.len()));
    let op =
        ops::Attention::build(b, &over, &channel_axes, &found.rows, &found.columns, ops::AttentionKind::Mean, body);
    Some(op.result(output.result(0).ty()))
}
