//! `metalx-split-reductions`: a long reduction with too few results to fill the GPU becomes two.
//!
//! Threadgroups cannot wait for each other. So the first reduction gives a partial result for each chunk of the values,
//! and the second, in a later dispatch, combines those.
//!
//! ```mlir
//! %sum = metalx.reduce tensor<f32> over [1048576] (%k) { ... metalx.read %x[%k] ... }
//! // becomes
//! %0 = metalx.reduce tensor<32xf32> over [32768] (%chunk, %k) { ... metalx.read %x[%chunk * 32768 + %k] ... }
//! %sum = metalx.reduce tensor<f32> over [32] (%chunk) { ... metalx.read %0[%chunk] ... }
//! ```

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::ops::{Contract, Reduce};
use metalx_dialect::{Builder, Op, Pass, Result, Type};

use crate::analysis::forms::matrix_shape;
use crate::analysis::{Body, Reduction, main_block, tensor_ops};
use crate::rewrite::{Inliner, Verbatim};
use crate::target::metal::{GROUP, SIMD, WIDE};
use crate::target::{self, Target};
use crate::util::{ceil_div, power_below};

pub const PASS: Pass = Pass { name: "metalx-split-reductions", summary: "Split long reductions with few results", run };

/// The fewest values that are worth a threadgroup: four wide loads for each thread.
const VALUES_PER_GROUP: i64 = GROUP * 4 * WIDE;
/// The fewest results that a threadgroup computes when neighbouring results read neighbouring values: one for each
/// lane of a SIMD group, so that a load covers a cache line.
const FEWEST_COLUMNS_PER_GROUP: i64 = SIMD;
/// The number that it computes when there are enough, with a wide load in each lane.
const USUAL_COLUMNS_PER_GROUP: i64 = SIMD * WIDE;

fn run(module: Op) -> Result {
    let target = target::of(module)?;
    for reduction in tensor_ops(main_block(module)?).into_iter().filter_map(Reduction::of) {
        let (op, length) = (reduction.0, reduction.length());
        // The test of a `vmap`ped loop must stay whole for its lanes to stop by themselves. A tiled product has had
        // its own split-K. And fewer values than a threadgroup has threads are never worth cutting.
        if reduction.is_lanewise() || matrix_shape(&target, op).is_some() || length < GROUP {
            continue;
        }
        let (body, ty) = (Body::of(op), op.result(0).ty());
        let is_by_columns = body.main_axis().is_some_and(|axis| axis < ty.shape().len());
        let chunks = chunk_count(&target, ty.count(), length, is_by_columns);
        if chunks <= 1 {
            continue;
        }
        let stages = if is_by_columns {
            split(reduction, round_chunk_length(length, chunks), ChunkAxis::First)
        } else {
            let chunk_length =
                whole_rows_length(&target, &body, length, chunks).unwrap_or_else(|| round_chunk_length(length, chunks));
            split(reduction, chunk_length, ChunkAxis::Last)
        };
        op.replace_with(&stages.total.results());
    }
    Ok(())
}

/// Into about how many chunks to cut the `length` values of each of `results` results. With at most 1 it stays whole.
///
/// A reduction *by columns* has the values of neighbouring results next to each other in memory, so a threadgroup
/// computes many results. Otherwise it computes one.
fn chunk_count(target: &Target, results: i64, length: i64, is_by_columns: bool) -> i64 {
    if results == 0 {
        return 1;
    }
    let results_per_group = |columns: i64| if is_by_columns { columns.min(results) } else { 1 };
    let (fewest, usual) = (results_per_group(FEWEST_COLUMNS_PER_GROUP), results_per_group(USUAL_COLUMNS_PER_GROUP));

    // 1. The whole reduction leaves cores idle. With a quarter of the threadgroups that the GPU holds, each has one.
    let (whole_groups, enough_groups) = (results / fewest, ceil_div(target.groups_to_fill(), 4));
    if whole_groups >= enough_groups {
        return 1;
    }
    // 2. Each of its threadgroups takes longer than a second dispatch would.
    if length * fewest <= target.one_group_values() {
        return 1;
    }

    let to_fill_gpu = ceil_div(target.groups_to_fill(), ceil_div(results, usual));
    let chunks = to_fill_gpu.min(length * usual / VALUES_PER_GROUP);
    // Where a dispatch is most of the time, fewer chunks let the next kernel combine them itself, in its prologue.
    let is_dispatch_bound = (results as f64 * length as f64) < target.dispatch_bound_values();
    if is_dispatch_bound { chunks.min(ceil_div(enough_groups, whole_groups)) } else { chunks }
}

/// A length of up to twice `length / chunks` that covers whole rows of the largest tensor that is read. The first
/// reduction can then share its teams with the op that computes those rows, which saves a pass over them.
fn whole_rows_length(target: &Target, body: &Body, length: i64, chunks: i64) -> Option<i64> {
    let shape = body.reads.iter().map(|read| read.tensor.ty()).max_by_key(|ty| ty.count())?.shape();
    // That is worth four times as many chunks. It is worth any number, as long as each gives a threadgroup a wide load
    // for every thread, and one threadgroup can combine them all.
    let shortest_useful = (GROUP * WIDE).max(length / target.one_group_values());
    let near = shortest_useful.min(length / chunks / 4)..=length / chunks * 2;
    let mut row_lengths = (1..shape.len()).map(|axis| shape[axis..].iter().product::<i64>());
    row_lengths.find(|&row| row < length && length % row == 0 && near.contains(&row))
}

/// A length near `length / chunks` that allows wide loads. A divisor of `length` is best, since it needs no guard.
fn round_chunk_length(length: i64, chunks: i64) -> i64 {
    let nearby_counts = ceil_div(chunks, 2)..=chunks * 3 / 2;
    let divisors = nearby_counts.filter(|&count| count > 1 && length % count == 0).map(|count| length / count);
    // The more often 2 divides it, the more evenly threads do, up to a wide load for each thread of a threadgroup.
    let roundness = |divisor: i64| divisor.trailing_zeros().min((GROUP * WIDE).ilog2());
    let best = divisors.max_by_key(|&divisor| (roundness(divisor), -(divisor - length / chunks).abs()));
    best.filter(|divisor| divisor % WIDE == 0).unwrap_or_else(|| power_below(length / chunks))
}

/// Where the partial results have their axis of chunks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChunkAxis {
    /// Neighbouring results stay neighbours.
    First,
    /// The partial results of one result are neighbours.
    Last,
}

/// The two ops that take the place of a reduction.
pub struct TwoStages {
    /// An op of the same kind, with a result for each chunk.
    pub partial: Op,
    /// The `reduce` that combines those.
    pub total: Reduce,
}

/// Builds the two stages before `reduction`, for chunks of `chunk_length` values.
pub fn split(reduction: Reduction, chunk_length: i64, chunk_axis: ChunkAxis) -> TwoStages {
    let (op, length) = (reduction.0, reduction.length());
    let b = Builder::before(op);
    let (copy, shape, over) = (Verbatim(&b), op.result(0).shape(), reduction.over());
    let (rank, chunks) = (shape.len(), ceil_div(length, chunk_length));
    let axis = if chunk_axis == ChunkAxis::First { 0 } else { rank };
    let mut partial_shape = shape.clone();
    partial_shape.insert(axis, chunks);
    // The chunk, and the index of the final result, at a point of the first stage.
    let chunk_and_index = |point: &[Expr]| {
        let mut index = point[..=rank].to_vec();
        (index.remove(axis), index)
    };
    let elements: Vec<Type> = op.result_types().into_iter().map(Type::element).collect();
    let combiner = || b.combiner(&elements, |left, right| reduction.combine(&copy, left, right));

    let body = b.body(&[&partial_shape[..], &[chunk_length]].concat(), |point| {
        let (chunk, index) = chunk_and_index(point);
        let position = chunk * chunk_length + &point[rank + 1];
        let values = || copy.body(op.body(0), &[index.clone(), unflatten(&position, &over)].concat());
        // The last chunk is filled up with values that change nothing.
        let padding = || {
            if reduction.is_product() {
                op.body(0).yielded().iter().map(|factor| b.zero(factor.ty())).collect()
            } else {
                reduction.init(&copy, &index)
            }
        };
        b.if_else(b.within(&[(position.clone(), length)]), values, padding)
    });
    let types: Vec<Type> = elements.iter().map(|&element| Type::tensor(&partial_shape, element)).collect();
    let partial = if let Some(product) = Contract::cast(op) {
        let shift = |old: usize| if old >= axis { old + 1 } else { old };
        let [rows, columns] =
            [product.rows(), product.columns()].map(|axes| Vec::from_iter(axes.into_iter().map(shift)));
        Contract::build(&b, &[chunk_length], &rows, &columns, body).results(&types).op()
    } else {
        let init = b.body(&partial_shape, |point| reduction.init(&copy, &chunk_and_index(point).1));
        let partial = Reduce::build(&b, &[chunk_length], body, init, combiner());
        partial.commutative(reduction.is_commutative()).results(&types).op()
    };

    let body = b.body(&[&shape[..], &[chunks]].concat(), |point| {
        let mut index = point[..rank].to_vec();
        index.insert(axis, point[rank].clone());
        partial.results().into_iter().map(|tensor| b.read(tensor, &index)).collect()
    });
    let init = b.body(&shape, |index| reduction.init(&copy, index));
    let total = Reduce::build(&b, &[chunks], body, init, combiner()).commutative(reduction.is_commutative());
    TwoStages { partial, total: total.results(&op.result_types()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunks(profile: &str, results: i64, length: i64, is_by_columns: bool) -> i64 {
        chunk_count(&Target::profile(profile).unwrap(), results, length, is_by_columns)
    }

    #[test]
    fn a_sum_of_everything_gets_the_threadgroups_that_fill_its_target() {
        assert_eq!((chunks("m1", 1, 1 << 26, false), chunks("h100", 1, 1 << 26, false)), (32, 1024));
    }

    #[test]
    fn rows_that_fill_a_small_gpu_are_cut_only_for_a_large_one() {
        assert_eq!((chunks("m1", 16, 1 << 20, false), chunks("h100", 16, 1 << 20, false)), (1, 64));
    }

    #[test]
    fn a_reduction_that_is_quicker_than_a_dispatch_stays_whole() {
        assert_eq!((chunks("h100", 1, 32768, false), chunks("h100", 1, 65536, false)), (1, 16));
    }

    #[test]
    fn columns_share_threadgroups_and_so_need_more_results() {
        assert_eq!((chunks("h100", 1024, 8192, false), chunks("h100", 1024, 8192, true)), (1, 128));
    }

    #[test]
    fn a_chunk_divides_the_length_if_it_can_and_is_else_a_power_of_two() {
        assert_eq!((round_chunk_length(3 << 16, 4), round_chunk_length(1_000_003, 32)), (3 << 14, 16384));
    }
}
