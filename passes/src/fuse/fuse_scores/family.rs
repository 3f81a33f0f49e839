//! Products of one size, the maps that combine them element by element, and the reductions in which all those end.

use metalx_dialect::ops::{Contract, Map};
use metalx_dialect::{Op, Value};
use rustc_hash::FxHashSet;

use crate::analysis::forms::{is_small_in_loop, matrix_shape};
use crate::analysis::{Reduction, bundled_axis, inputs, readers};
use crate::fuse::estimate::result_bytes;
use crate::target::Target;

/// The greatest depth of a product that is computed again. It is that of the widest heads in use.
const MAX_CHANNELS: i64 = 256;
/// The most ops of a family, which keeps the pass linear.
const MAX_OPS: usize = 64;

/// Whether `op` is a tiled product of floats with many more results than factors.
pub fn gives_scores(target: &Target, op: Op) -> bool {
    let Some((rows, columns)) = matrix_shape(target, op) else { return false };
    let (channels, result) = (Reduction(op).length(), op.result(0));
    let is_shallow = channels <= MAX_CHANNELS && rows.min(columns) >= 2 * channels;
    is_shallow && result.element().is_f32() && result.ty().count() > 0 && !is_small_in_loop(target, op)
}

/// The ops are in the order of their block.
pub struct Family {
    pub products: Vec<Op>,
    /// The maps that go into the reductions with the products.
    pub maps: Vec<Op>,
    pub reductions: Vec<Op>,
}

impl Family {
    /// The family of the product `first`, unless some op needs its scores, or what is made of them, otherwise.
    pub fn around(target: &Target, first: Op) -> Option<Family> {
        let (block, scores) = (first.block()?, first.result(0).ty().count());
        let is_alike = |op: &Op| op.block() == Some(block) && op.result(0).ty().count() == scores;
        let is_map = |op: &Op| Map::is(*op) && bundled_axis(*op).is_none() && is_alike(op);
        let is_product = |op: &Op| Contract::is(*op) && is_alike(op) && gives_scores(target, *op);
        let is_reduction =
            |op: &Op| Reduction::of(*op).is_some() && op.block() == Some(block) && op.result(0).ty().count() < scores;
        let sources = |op: Op| inputs(op).into_iter().filter_map(Value::op).filter(|op| is_map(op) || is_product(op));

        // Forwards from each product to all that depends on it, and backwards from there to further products.
        let (mut dependent, mut behind) = (FxHashSet::default(), FxHashSet::from_iter([first]));
        let mut pending = vec![first];
        while let Some(op) = pending.pop() {
            if !is_product(&op) {
                pending.extend(sources(op).filter(|&source| behind.insert(source)));
            } else {
                dependent.insert(op);
            }
            if dependent.contains(&op) && is_alike(&op) {
                for reader in readers(op) {
                    let reader = reader.filter(|reader| is_map(reader) || is_reduction(reader))?;
                    pending.extend(dependent.insert(reader).then_some(reader));
                }
            }
            if dependent.len() + behind.len() > 2 * MAX_OPS {
                return None;
            }
        }

        // A map that needs no score, as the mask of dropout does not, is computed again only if it is large.
        let is_large = |op: &Op| behind.contains(op) && result_bytes(*op) >= 2 * target.block_bytes();
        let mut ops = block.ops();
        ops.retain(|op| dependent.contains(op) || is_large(op));
        let those = |wanted: &dyn Fn(&Op) -> bool| ops.iter().copied().filter(wanted).collect();
        Some(Family { products: those(&is_product), maps: those(&is_map), reductions: those(&is_reduction) })
    }
}
