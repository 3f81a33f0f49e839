//! A reduction in which neighbouring threads take neighbouring results, as when the columns of a matrix are summed.
//!
//! The threads form a rectangle. Each row of it is one lane, and spans the results of a round. With 256 threads, 8
//! lanes and a width of 4, a round has 128 results: thread `t` is lane `t / 32` of the four from `4 * (t % 32)` on.

use metalx_dialect::Value;
use metalx_dialect::index::Expr;

use super::partial::Reducer;
use crate::analysis::forms::SHORT_REDUCTION;
use crate::kernels::emit::Element;
use crate::target::metal::{SIMD, WIDE};
use crate::util::{ceil_div, power_above, power_below};

/// The fewest values that a lane should have, or combining would outweigh loading.
const MIN_VALUES_PER_LANE: i64 = 4;
/// An estimate of the scalar ops that load one value of a total from the workspace and combine it.
const OPS_PER_COMBINE: usize = 8;

pub fn lower(r: &Reducer) {
    let width = choose_width(r);
    let lanes = choose_lanes(r, width);
    let ops_per_result = r.ops_of_loop(i64::MAX);
    if lanes > 1 {
        return with_lanes(r, lanes, width, ops_per_result);
    }
    r.e.distribute(r.results, width, ops_per_result, |results| {
        let totals = r.partial_totals(results, &0.into(), 1, 1);
        let element = |(result, values)| Element { index: r.index(result), values };
        r.e.finish_all(r.op, results.iter().zip(totals).map(element).collect());
    });
}

/// The neighbouring results that one thread takes, with one wide load for a value of each.
fn choose_width(r: &Reducer) -> i64 {
    let e = r.e;
    let sizes = r.result_axes.iter().map(|&axis| r.subdomain.count(&[axis]));
    let is_aligned = sizes.rev().find(|&size| size > 1).is_some_and(|last| last % WIDE == 0);
    let is_light = r.ops_per_value + e.epilogue_ops() <= e.target().light_body_ops;
    let can_exchange = e.kernel.fits_workspace(e.threads * WIDE, &r.types);
    // With fewer results than a SIMD group has threads, they are too few to give a thread several.
    if is_aligned && r.results >= SIMD && is_light && can_exchange { WIDE } else { 1 }
}

/// The lanes that share one result: a power of two.
fn choose_lanes(r: &Reducer, width: i64) -> i64 {
    let (e, target) = (r.e, r.e.target());
    if r.length < SHORT_REDUCTION || !e.kernel.fits_workspace(e.threads * width, &r.types) {
        return 1;
    }
    // There are `results / width * lanes` threads with work. The grid wants twice those that fill the GPU, because each
    // has only one load under way for each step.
    let wanted_threads = if e.is_grid { 2 * target.threads_to_fill() } else { e.threads };
    let to_fill = power_above(wanted_threads * width / r.results);

    // More lanes make the rectangle narrower. It should span 32 results, a cache line of 4-byte values. If that gives
    // too few threadgroups for the cores, 16 will do, or else 8, the least that memory delivers at once.
    let keeps_cores_busy = |span: &i64| !e.is_grid || r.results / span >= target.groups_for_every_core();
    let min_span = [SIMD, SIMD / 2].into_iter().find(keeps_cores_busy).unwrap_or(SIMD / 4);
    let min_threads_across = power_above(r.results / width).min(min_span / width);
    to_fill.min(e.threads / min_threads_across).min(power_below(r.length / MIN_VALUES_PER_LANE))
}

/// The lanes that share a SIMD group combine by shuffles. What is left of each result, its *subtotals*, goes through
/// the workspace, which has a row of the round's results for each.
fn with_lanes(r: &Reducer, lanes: i64, width: i64, ops_per_result: usize) {
    let (e, b, kernel) = (r.e, r.e.b(), r.e.kernel);
    let threads_across = e.threads / lanes;
    let lanes_per_simd_group = (SIMD / threads_across).max(1);
    let (results_per_round, subtotals) = (threads_across * width, lanes / lanes_per_simd_group);
    let exchange = kernel.workspace(subtotals * results_per_round, &r.types);

    e.for_each_round(ceil_div(r.results, results_per_round), ops_per_result, |round| {
        let round_start = round * results_per_round;
        let (column, lane) = (&e.lane % threads_across * width, &e.lane / threads_across);
        // Every thread must take part in the shuffles and barriers, so those past the end do earlier results again.
        let first_result = (&round_start + &column) % r.results;
        let results: Vec<Expr> = (0..width).map(|offset| &first_result + offset).collect();
        let of_lane = r.partial_totals(&results, &lane, lanes, 1);
        let combine = |total| r.combine_by_shuffles(total, lanes_per_simd_group, threads_across);
        let of_simd_group: Vec<Vec<Value>> = of_lane.into_iter().map(combine).collect();

        e.barrier();
        b.when(b.is_zero(&(&lane % lanes_per_simd_group)), || {
            let first_slot = &lane / lanes_per_simd_group * results_per_round + &column;
            for (offset, subtotal) in (0..).zip(&of_simd_group) {
                kernel.store_all(&exchange, &(&first_slot + offset), subtotal);
            }
        });
        e.barrier();

        // Now a thread takes one result at a time, and combines its subtotals in order.
        for turn in 0..ceil_div(results_per_round, e.threads) {
            let column = &e.lane + turn * e.threads;
            let result = &round_start + &column;
            b.when(b.within(&[(column.clone(), results_per_round), (result.clone(), r.results)]), || {
                let subtotal = |row: Expr| kernel.load_all(&exchange, &(row * results_per_round + &column));
                let combine_next = |row: Expr, total: &[Value]| r.reduction.combine(e, total, &subtotal(row + 1));
                let total = e.fold(subtotals - 1, r.types.len() * OPS_PER_COMBINE, &subtotal(0.into()), combine_next);
                e.finish(r.op, r.index(&result), total);
            });
        }
    });
}
