//! Products and convolutions: sums of products of two reads.

use metalx_dialect::Value;
use metalx_dialect::index::Expr;
use metalx_dialect::ops::stablehlo;

use super::convert::Lowering;
use super::layout::undilate;
use super::precision::Precision;
use super::window::Windows;
use crate::analysis::convolution::Roles;
use crate::util::{ceil_div, interleave, other_axes, pick};

/// One operand of a `dot_general`, with its axes by their roles.
struct Factor {
    operand: Value,
    batch: Vec<usize>,
    summed: Vec<usize>,
    /// The others, which become the result's rows or columns.
    free: Vec<usize>,
}

impl Factor {
    fn new(operand: Value, batch: Vec<usize>, summed: Vec<usize>) -> Factor {
        let free = other_axes(operand.shape().len(), &[&batch[..], &summed].concat());
        Factor { operand, batch, summed, free }
    }
}

/// The result has the batch axes, then the free axes of the left operand, then those of the right one.
pub fn dot_general(cx: &Lowering, op: stablehlo::DotGeneral) -> Value {
    let numbers = op.dot_dimension_numbers();
    let left = Factor::new(op.lhs(), numbers.lhs_batching_dimensions, numbers.lhs_contracting_dimensions);
    let right = Factor::new(op.rhs(), numbers.rhs_batching_dimensions, numbers.rhs_contracting_dimensions);
    let (shape, over, precision) = (op.result().shape(), pick(&op.lhs().shape(), &left.summed), Precision::of(*op));
    let (first_row, first_column) = (left.batch.len(), left.batch.len() + left.free.len());
    let (rows, columns): (Vec<usize>, Vec<usize>) = (first_row..shape.len()).partition(|&axis| axis < first_column);
    let sums = precision.contract(cx, [&shape, &over], [&rows, &columns], |index, inner| {
        let read = |Factor { operand, batch, summed, free }: &Factor, own: &[usize]| {
            let source = interleave(&[(batch, &index[..first_row]), (free, &pick(index, own)), (summed, inner)]);
            precision.factor(cx, *operand, &source)
        };
        vec![read(&left, &rows), read(&right, &columns)]
    });
    if precision.sums_in_result_type() { sums } else { precision.finish(cx, *op, sums, <[Expr]>::to_vec) }
}

fn arranged(roles: &Roles, outer: Expr, feature: Expr, spatial: &[Expr]) -> Vec<Expr> {
    interleave(&[(&roles.axes(), &[&[outer, feature], spatial].concat())])
}

/// Along an axis whose input is dilated by `period`, only every `period`th tap meets an element, and which one comes
/// first depends on the output's position modulo `period`: its phase. Summing over those taps alone skips the zeros.
struct Phases {
    period: i64,
    /// The inverse of the window's dilation modulo `period`.
    inverse: i64,
}

impl Phases {
    fn of(base_dilation: i64, window_dilation: i64) -> Phases {
        let inverse = (1..base_dilation.min(1 << 16)).find(|n| n * window_dilation % base_dilation == 1);
        inverse.map_or(Phases { period: 1, inverse: 0 }, |inverse| Phases { period: base_dilation, inverse })
    }
}

/// The `contract` has the output's axes, with the feature split into group and member, and each spatial axis into a
/// multiple of its period and a phase.
pub fn convolution(cx: &Lowering, op: stablehlo::Convolution) -> Value {
    let (b, input, kernel, precision) = (&cx.b, op.lhs(), op.rhs(), Precision::of(*op));
    let [ins, taps, outs] = Roles::of(op).expect("the layouts were verified");
    let (shape, rank) = (op.result().shape(), outs.spatial.len());
    let (extent, window) = (pick(&input.shape(), &ins.spatial), pick(&kernel.shape(), &taps.spatial));
    let windows = Windows::of(op, rank);
    let reversed = op.window_reversal().unwrap_or_default();
    let phases: Vec<Phases> =
        (0..rank).map(|a| Phases::of(windows.base_dilations[a], windows.window_dilations[a])).collect();
    let (feature_groups, batch_groups) = (op.feature_group_count(), op.batch_group_count());
    let members = shape[outs.feature] / (feature_groups * batch_groups);
    let depth = kernel.shape()[taps.feature];

    // By how much each output axis is split; the sums have an axis for the quotient and one for the remainder.
    let mut splits = vec![1; shape.len()];
    splits[outs.feature] = members;
    outs.spatial.iter().zip(&phases).for_each(|(&axis, phases)| splits[axis] = phases.period);
    let split_shape: Vec<i64> = shape.iter().zip(&splits).flat_map(|(&size, &by)| [ceil_div(size, by), by]).collect();
    let rows: Vec<usize> = other_axes(shape.len(), &[outs.feature]).into_iter().map(|axis| 2 * axis).collect();
    let steps = window.iter().zip(&phases).map(|(&size, phases)| ceil_div(size, phases.period));
    let over: Vec<i64> = steps.chain([depth]).collect();

    let sums = precision.contract(cx, [&split_shape, &over], [&rows, &[2 * outs.feature + 1]], |index, inner| {
        let whole = |axis: usize| &index[2 * axis] * splits[axis] + &index[2 * axis + 1];
        let (group, channel) = (&index[2 * outs.feature], &inner[rank]);
        let tap = |a: usize| {
            let (Phases { period, inverse }, phase) = (&phases[a], &index[2 * outs.spatial[a] + 1]);
            (windows.low[a] - &(phase * windows.strides[a])) * *inverse % *period + &inner[a] * *period
        };
        let tap: Vec<Expr> = (0..rank).map(tap).collect();
        let is_tap = b.within(&tap.iter().cloned().zip(window.iter().copied()).collect::<Vec<_>>());
        let place: Vec<Expr> = outs.spatial.iter().map(|&axis| whole(axis)).collect();
        let (source, inside) = undilate(b, &windows.position(&place, &tap), &windows.base_dilations, &extent);
        let factor = |present: Value, operand: Value, index: Vec<Expr>| {
            b.if_else(present, || vec![precision.factor(cx, operand, &index)], || vec![precision.zero(b)])[0]
        };
        let batch = whole(outs.outer) + group * if batch_groups > 1 { shape[outs.outer] } else { 0 };
        let feature = channel + group * if feature_groups > 1 { depth } else { 0 };
        let flip =
            |(a, tap): (usize, &Expr)| if reversed.get(a) == Some(&true) { window[a] - 1 - tap } else { tap.clone() };
        let weight: Vec<Expr> = tap.iter().enumerate().map(flip).collect();
        vec![
            factor(b.and(is_tap, inside), input, arranged(&ins, batch, feature, &source)),
            factor(is_tap, kernel, arranged(&taps, whole(outs.feature), channel.clone(), &weight)),
        ]
    });
    precision.finish(cx, *op, sums, |index| index.iter().zip(&splits).flat_map(|(i, &by)| [i / by, i % by]).collect())
}
