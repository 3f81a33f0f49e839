//! Which form of kernel an op takes, where more than one stage must agree.

use metalx_dialect::Op;

use super::{Body, Reduction};
use crate::util::pick;

/// The values below which one thread takes a whole reduction, in order.
pub const SHORT_REDUCTION: i64 = 32;
/// The least rows, columns and depth for which a product is worth tiling.
const TILED: (i64, i64, i64) = (16, 8, 8);
/// The longer side, and the multiplications, from which a product with fewer rows or columns is tiled all the same.
const THIN: (i64, f64) = (64, 4e6);
/// The multiplications from which a product is too large for the loop around it to run inside one kernel.
const LARGE: f64 = (1 << 24) as f64;
/// How often a tiled product uses each element that it loads.
pub const TILE_REUSE: i64 = 64;

/// The rows and columns of a `contract` that is a product of matrices, and not of a matrix and a few vectors.
pub fn matrix_shape(op: Op) -> Option<(i64, i64)> {
    let size = |axes: &str| pick(&op.result(0).shape(), &op.axes(axes)).iter().product::<i64>();
    let (rows, columns) = op.is("metalx.contract").then(|| (size("rows"), size("columns")))?;
    let is_large = rows.max(columns) >= TILED.0 && rows.min(columns) >= TILED.1 && Reduction(op).length() >= TILED.2;
    // Most of a thin tile is wasted, but it still reads the long factor only once.
    let is_thin = rows.min(columns) > 1 && rows.max(columns) >= THIN.0 && Body::of(op).points() >= THIN.1;
    (is_large || (is_thin && Reduction(op).length() >= TILED.2)).then_some((rows, columns))
}

/// Whether a product is in a loop or branch that may well run inside one kernel, where no tiles are used.
pub fn is_small_in_loop(op: Op) -> bool {
    op.flag("lanewise") || (op.parent().is_some_and(|parent| !parent.is("func.func")) && Body::of(op).points() < LARGE)
}

/// How a `scatter` on the grid keeps updates of one element apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collisions {
    /// One thread makes all the updates that can collide, in order.
    InOrder,
    /// Each update is atomic.
    Atomic,
    /// Metal has no atomics for it, so the updates are sorted by their places first.
    Sorted,
}

impl Collisions {
    /// The number of updates that can reach one element.
    pub fn count(op: Op) -> i64 {
        pick(&op.domain(), &op.axes("colliding")).iter().product()
    }

    pub fn of(op: Op) -> Collisions {
        let fits_a_word = op.results().len() == 1 && op.result(0).element().bits() <= 32;
        match Collisions::count(op) {
            ..=64 => Collisions::InOrder,
            _ if fits_a_word => Collisions::Atomic,
            65..=512 => Collisions::InOrder,
            _ => Collisions::Sorted,
        }
    }
}
