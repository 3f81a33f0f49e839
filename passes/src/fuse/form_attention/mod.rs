//! `metalx-form-attention`: a product, any maps of its scores, a softmax and a second product are joined, if nothing
//! else needs the scores.
//!
//! Where many queries share their keys they become one `metalx.attention`, which is tiled. Where few do, as in
//! decoding, the keys are cut into [`stretches`].

mod pattern;
mod softmax;
mod stretches;

use metalx_dialect::{Builder, Op, Pass, Result, Type, Value};

use crate::analysis::forms::{is_small_in_loop, matrix_shape};
use crate::analysis::{main_block, tensor_ops_where};
use crate::rewrite::erase_dead;
use pattern::Attention;

pub const PASS: Pass =
    Pass { name: "metalx-form-attention", summary: "Join two products and the softmax between them", run };

/// The most ops between the two products.
const MAX_OPS: usize = 64;
/// The fewest queries that are worth a tile.
const MIN_ROWS: i64 = 16;
/// A threadgroup goes through all keys, so beyond so many keys there must be so many queries in all to fill the GPU.
const LONG: (i64, i64) = (2048, 2048);
/// The widest values: each further stretch of 128 computes the scores again.
const MAX_COLUMNS: i64 = 256;

fn run(module: Op) -> Result {
    let block = main_block(module)?;
    let outputs = tensor_ops_where(block, |op| is_candidate(op) && (is_tiled(op) || stretches::is_long(op)));
    if outputs.is_empty() {
        return Ok(());
    }
    erase_dead(block);
    for op in outputs.into_iter().filter(|op| !op.is_erased()) {
        let Some(found) = (0..2).find_map(|weights| Attention::find(op, weights)) else { continue };
        let joined = if found.count(&found.rows) < MIN_ROWS { stretches::build(&found) } else { tiled(&found) };
        joined.inspect(|&joined| op.replace_with(&[joined]));
    }
    erase_dead(block);
    Ok(())
}

fn is_candidate(op: Op) -> bool {
    op.is("metalx.contract") && op.result(0).element().is_f32() && op.result(0).ty().count() > 0
}

fn is_tiled(op: Op) -> bool {
    matrix_shape(op).is_some() && !is_small_in_loop(op)
}

/// The `metalx.attention`, if one suits these sizes.
fn tiled(found: &Attention) -> Option<Value> {
    let (b, output) = (&Builder::before(found.output), found.output);
    let fills_gpu = found.length() <= LONG.0 || found.count(&found.query_axes()) >= LONG.1;
    let are_matrices = is_tiled(output) && matrix_shape(found.scores).is_some();
    if !are_matrices || !fills_gpu || found.count(&found.columns) > MAX_COLUMNS {
        return None;
    }
    let (domain, keys, channels) = (output.domain(), output.ints("over"), found.scores.ints("over"));
    let body = b.body(&[&domain[..], &channels].concat(), |all| {
        let (point, channel) = all.split_at(domain.len());
        let score = b.op("metalx.score").operands(&found.query_and_key(b, point, channel)).value(Type::f32());
        let value = found.value(b, point);
        vec![found.logit(b, point, score), value]
    });
    erase_dead(body);
    let op = b.op("metalx.attention").region(body).ints("over", &[&keys[..], &channels].concat());
    let op = op.axes("rows", &found.rows).axes("columns", &found.columns);
    Some(
        op.axes("channels", &Vec::from_iter(domain.len()..domain.len() + channels.len())).result(output.result(0).ty()),
    )
}
