//! A reduction whose lanes are neighbouring threads. With 8 lanes, threads 0 to 7 take the first result, 8 to 15 the
//! second, and so on.

use metalx_dialect::index::Expr;
use metalx_dialect::{Op, Value};

use super::partial::Reducer;
use crate::analysis::Body;
use crate::analysis::forms::SHORT_REDUCTION;
use crate::target::metal::{SIMD, WIDE};
use crate::util::{ceil_div, power_above, power_below};

/// The lanes that share one result: a power of two, up to the threads of the team.
pub fn choose_lanes(r: &Reducer) -> i64 {
    let (e, target) = (r.e, r.e.target());
    // A short reduction is done by one thread, in order, as the specification's own loop does it.
    if r.length < SHORT_REDUCTION {
        return 1;
    }
    // Each lane has values enough that its loads outweigh the shuffles.
    let for_throughput = power_below(r.length / target.values_per_lane);
    // Each lane has about two values. Further lanes would have nothing to combine.
    let most_useful = power_above(r.length / 2);
    let lanes = if e.is_grid {
        // With few results, more lanes keep the GPU busy, down to about four values each.
        let to_fill_gpu = power_below(target.threads_to_fill() / r.results).min(most_useful / 2);
        for_throughput.max(to_fill_gpu)
    } else {
        let to_fill_team = e.threads / power_above(r.results);
        let to_coalesce = if r.fits_cache() { 1 } else { for_throughput.min(SIMD) };
        to_fill_team.max(to_coalesce).min(most_useful)
    };
    // Lanes in several SIMD groups need a slot of the workspace for each group.
    let can_exchange = e.kernel.fits_workspace(e.threads / SIMD, &r.types);
    lanes.clamp(1, if can_exchange { e.threads } else { e.threads.min(SIMD) })
}

pub fn lower(r: &Reducer, lanes: i64) {
    let (e, b, op) = (r.e, r.e.b(), r.op);
    // Wide loads need every row to start at a multiple of their width, and every lane to have one to make.
    let can_be_wide = r.length % WIDE == 0 && r.length >= lanes * WIDE;
    let mut width = if can_be_wide && r.ops_per_value <= e.target().light_body_ops { WIDE } else { 1 };
    // Eight 4-bit codes share a word. A lane that takes them all loads it once, and shifts it by constants.
    if width == WIDE && r.length % (2 * WIDE * lanes) == 0 && reads_packed_values(op) {
        width = 2 * WIDE;
    }
    let ops_per_result = r.ops_of_loop(r.length / lanes);

    if e.is_replicated(op) {
        // There is one result, and every thread keeps it. With fewer lanes than threads, each set of lanes finds it.
        let only = Expr::from(0);
        return e.single_thread().finish(op, r.index(&only), total(r, &only, lanes, width));
    }
    if lanes == 1 {
        return e.distribute(r.results, 1, ops_per_result, |result| {
            e.finish(op, r.index(&result[0]), total(r, &result[0], 1, width));
        });
    }
    let results_per_round = e.threads / lanes;
    e.for_each_round(ceil_div(r.results, results_per_round), ops_per_result, |round| {
        let result = round * results_per_round + &e.lane / lanes;
        // Every thread must take part in the shuffles and barriers, so those past the end do an earlier row again.
        let total = total(r, &(&result % r.results), lanes, width);
        let is_first_lane_of_result = b.within(&[(result.clone(), r.results), (&e.lane % lanes, 1)]);
        b.when(is_first_lane_of_result, || e.finish(op, r.index(&result), total));
    });
}

/// Whether the largest tensor that `op` reads has less than a byte for each of the last axis's values.
fn reads_packed_values(op: Op) -> bool {
    let body = Body::of(op);
    let largest = body.reads.iter().max_by_key(|read| read.tensor.ty().bytes());
    largest.zip(body.var(body.domain.len() - 1)).is_some_and(|(read, last)| {
        let position = |value: i64| read.position().evaluate(&|var| var.low + if var == last { value } else { 0 });
        let bytes = (position(2 * WIDE) - position(0)) * read.tensor.element().bytes();
        (1..2 * WIDE).contains(&bytes)
    })
}

/// The total of one result, in each of its lanes.
fn total(r: &Reducer, result: &Expr, lanes: i64, width: i64) -> Vec<Value> {
    let (e, b, kernel) = (r.e, r.e.b(), r.e.kernel);
    let of_lane = r.partial_totals(std::slice::from_ref(result), &(&e.lane % lanes), lanes, width).remove(0);
    let of_simd_group = r.combine_by_shuffles(of_lane, lanes.min(SIMD), 1);
    if lanes <= SIMD {
        return of_simd_group;
    }
    // Each SIMD group stores its total. Then each loads those of its result, one in a lane, and shuffles again.
    let simd_groups = lanes / SIMD;
    let exchange = kernel.workspace(e.threads / SIMD, &r.types);
    e.barrier();
    b.when(b.is_zero(&(&e.lane % SIMD)), || kernel.store_all(&exchange, &(&e.lane / SIMD), &of_simd_group));
    e.barrier();
    let first_slot = &e.lane / lanes * simd_groups;
    r.combine_by_shuffles(kernel.load_all(&exchange, &(first_slot + &e.lane % simd_groups)), simd_groups, 1)
}
