//! The LU factorization with partial pivoting, a column at a time.

use metalx_dialect::Type;

use super::coordinates;
use crate::normalize::dsl::{COLUMN, ROW, Tensor, fill, for_each};

/// `L` below the diagonal and `U` on and above it; and for each step the row, from 0, that was exchanged with its own.
pub fn factor(a: Tensor) -> [Tensor; 2] {
    let (height, steps) = (a.size(ROW), a.size(ROW).min(a.size(COLUMN)));
    let batch = &a.shape()[..a.shape().len() - 2];
    let no_pivots = fill(Type::tensor(&[batch, &[1, steps]].concat(), Type::int(32)), 0);
    let [packed, pivots] = for_each(steps, [a, no_pivots], |j, [a, pivots]| {
        let (row, column) = coordinates(a);
        // The pivot is the first of the largest candidates, by LAPACK's measure. Among NaNs it is the diagonal one.
        let x = a.window(COLUMN, j, 1);
        let size = row.ge(j).select(x.real().abs() + x.imag().abs(), -1.0);
        let largest = size.reduce(&[ROW], -1.0, Tensor::max).insert_axis(ROW);
        let first = size.equals(largest).select(row, height).reduce(&[ROW], height, Tensor::min).insert_axis(ROW);
        let chosen = first.except(first.equals(height), j);

        let top = a.take(ROW, chosen);
        let exchanged = a.except(row.equals(chosen), a.window(ROW, j, 1)).except(row.equals(j), top);
        let (pivot, below) = (top.window(COLUMN, j, 1), exchanged.window(COLUMN, j, 1));
        // Below a pivot of zero all is zero, and stays so.
        let multipliers = pivot.equals(0.0).select(below, below / pivot);
        let eliminated = column.equals(j).select(multipliers, exchanged - multipliers * top);
        [exchanged.except(row.gt(j) & column.ge(j), eliminated), pivots.with_window(COLUMN, j, chosen)]
    });
    [packed, pivots.remove_axis(ROW)]
}

/// The order of `count` rows after the exchanges that `pivots` lists along its last axis.
pub fn permutation(pivots: Tensor, count: i64) -> Tensor {
    let zeros = fill(Type::tensor(&pivots.shape_with(-1, count), pivots.element()), 0);
    let position = zeros.positions(-1);
    for_each(pivots.size(-1), [position.broadcast_to(&zeros.shape())], |j, [order]| {
        let chosen = pivots.window(-1, j, 1);
        [order
            .except(position.equals(chosen), order.window(-1, j, 1))
            .except(position.equals(j), order.take(-1, chosen))]
    })[0]
}
