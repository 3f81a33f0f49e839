//! Ops over sliding windows.

use metalx_dialect::index::{Expr, flatten};
use metalx_dialect::ops::{Map, stablehlo};
use metalx_dialect::{Attr, Predicate, Type, Value};

use super::convert::Lowering;
use super::layout::undilate;
use super::reduction::Folding;
use crate::analysis::windows::WindowAttributes;
use crate::rewrite::{Accumulator, in_sequence};
use crate::util::ceil_div;

/// Where the windows of an op lie, axis by axis.
pub struct Windows {
    pub strides: Vec<i64>,
    /// The padding before the first element.
    pub low: Vec<i64>,
    /// The spacing of the input's elements.
    pub base_dilations: Vec<i64>,
    /// The spacing of a window's taps.
    pub window_dilations: Vec<i64>,
}

impl Windows {
    pub fn of(op: impl Into<WindowAttributes>, rank: usize) -> Windows {
        let given = op.into();
        let or_ones = |list: Option<Vec<i64>>| list.unwrap_or_else(|| vec![1; rank]);
        let padding = given.padding.map_or(Some(vec![0; 2 * rank]), Attr::as_ints).expect("the padding was verified");
        Windows {
            strides: or_ones(given.strides),
            low: padding.into_iter().step_by(2).collect(),
            base_dilations: or_ones(given.base_dilations),
            window_dilations: or_ones(given.window_dilations),
        }
    }

    /// Where a tap of a window lies in the dilated input.
    pub fn position(&self, window: &[Expr], tap: &[Expr]) -> Vec<Expr> {
        let axis = |a: usize| &window[a] * self.strides[a] + &tap[a] * self.window_dilations[a] - self.low[a];
        (0..window.len()).map(axis).collect()
    }
}

pub fn reduce_window(cx: &Lowering, op: stablehlo::ReduceWindow) -> Vec<Value> {
    let (b, shape, sizes) = (&cx.b, op.operand(0).shape(), op.window_dimensions());
    let windows = Windows::of(op, shape.len());
    let cumulative = cumulative_axis(op, &windows, &sizes);
    let backward = cumulative.is_some_and(|axis| windows.low[axis] == 0);
    let mut folding = Folding::new(cx, *op, backward);
    if let Some(axis) = cumulative.filter(|_| folding.has_neutral_inits()) {
        if !backward {
            return folding.scan(axis, |index| folding.read(index));
        }
        let flip = |index: &[Expr]| {
            let mut index = index.to_vec();
            index[axis] = shape[axis] - 1 - &index[axis];
            index
        };
        let scanned = folding.scan(axis, |index| folding.read(&flip(index)));
        return scanned.into_iter().map(|result| b.map(&shape, |index| b.read(result, &flip(index)))).collect();
    }
    if backward {
        folding = Folding::new(cx, *op, false);
    }
    folding.reduce(&sizes, |window, tap| {
        let (source, inside) = undilate(b, &windows.position(window, tap), &windows.base_dilations, &shape);
        b.if_else(inside, || folding.read(&source), || folding.inits())
    })
}

/// The axis along which each window reaches from its own element to the start, or each to the end.
fn cumulative_axis(op: stablehlo::ReduceWindow, windows: &Windows, sizes: &[i64]) -> Option<usize> {
    let shape = op.operand(0).shape();
    let axis = sizes.iter().position(|&size| size > 1)?;
    let dense =
        [&windows.strides, &windows.base_dilations, &windows.window_dilations].into_iter().flatten().all(|&n| n == 1);
    let alone = (0..shape.len()).all(|other| other == axis || (sizes[other] == 1 && windows.low[other] == 0));
    let reaches = sizes[axis] >= shape[axis] && [0, sizes[axis] - 1].contains(&windows.low[axis]);
    (dense && alone && reaches && op.result(0).shape() == shape).then_some(axis)
}

/// First each window selects a tap; then each element takes the sources of the windows that selected it. No two
/// threads write one element, so there are no atomics and the order is fixed.
pub fn select_and_scatter(cx: &Lowering, op: stablehlo::SelectAndScatter) -> Value {
    let (b, operand, source, word) = (&cx.b, op.operand(0), op.operand(1), Type::int(32));
    let (shape, grid, element) = (operand.shape(), source.shape(), op.result(0).element());
    let sizes = op.window_dimensions().unwrap_or(vec![1; shape.len()]);
    let windows = Windows::of(op, shape.len());

    let selected = b.map(&grid, |window| {
        let none = [b.int(word, -1), b.zero(operand.element().signless())];
        in_sequence(b, &sizes, &none, |tap, best| {
            let (at, inside) = undilate(b, &windows.position(window, tap), &windows.base_dilations, &shape);
            let consider = || {
                let candidate = [b.integer(&flatten(tap, &sizes), word), cx.read(operand, &at)];
                let stays = cx.scalar_block(op.select(), &[best[1], candidate[1]])[0];
                let stays = b.and(b.compare(Predicate::Sge, best[0], b.int(word, 0)), stays);
                b.select_all(stays, best, &candidate)
            };
            b.if_else(inside, consider, || best.to_vec())
        })[0]
    });
    cx.finish(selected.op().expect("a map"));

    let promoted = |old: Value, index: &[Expr]| super::scalar::convert(b, cx.read(old, index), old.element(), element);
    let covering: Vec<i64> =
        sizes.iter().zip(&windows.strides).map(|(&size, &stride)| ceil_div(size, stride)).collect();
    let combiner = b.combiner(&[element.signless()], |total, next| cx.scalar_block(op.scatter(), &[total[0], next[0]]));
    let accumulator = Accumulator::new(combiner, covering.iter().product());
    let result = b.map(&shape, |index| {
        let initial = accumulator.widen(b, &[promoted(op.operand(2), &[])]);
        let total = in_sequence(b, &covering, &initial, |nth, total| {
            let axis = |a: usize| {
                let (padded, back) = (&index[a] + windows.low[a], covering[a] - 1 - &nth[a]);
                (&padded / windows.strides[a] - &back, &padded % windows.strides[a] + back * windows.strides[a])
            };
            let (window, tap): (Vec<Expr>, Vec<Expr>) = (0..shape.len()).map(axis).unzip();
            let bounds = window.iter().zip(&grid).chain(tap.iter().zip(&sizes));
            let covers = b.within(&bounds.map(|(i, &size)| (i.clone(), size)).collect::<Vec<_>>());
            let take = || {
                let chosen =
                    b.compare(Predicate::Eq, b.read(selected, &window), b.integer(&flatten(&tap, &sizes), word));
                let sum = if accumulator.is_widened() {
                    accumulator.combine(b, total, &accumulator.widen(b, &[promoted(source, &window)]))[0]
                } else {
                    cx.scalar_block(op.scatter(), &[total[0], promoted(source, &window)])[0]
                };
                vec![b.select(chosen, sum, total[0])]
            };
            b.if_else(covers, take, || total.to_vec())
        });
        accumulator.round(b, &total)[0]
    });
    // A block is freed with the op that holds it.
    Map::build(b, combiner).finish().erase();
    cx.finish(result.op().expect("a map"))[0]
}
