//! Sums that a whole threadgroup holds together, for Metal 4's tensor ops.
//!
//! One op multiplies the two staged slabs into the sums of the whole tile. Nothing says which thread has which sum, so
//! they leave through threadgroup memory, all at once. They are updated in place: MSL has no way to name their type,
//! and so none to carry them through a loop as values.

use metalx_dialect::index::Expr;
use metalx_dialect::{Builder, Space, Type, Value, ops};

use super::slab::Staged;
use crate::target::tiles::Tile;

/// The sums of `tile`, all zero, for products of factors that are laid out like `factors`.
pub fn zeros(b: &Builder, tile: Tile, factors: &[Staged; 2]) -> Value {
    let ([rows, columns], [left, right]) = (tile.size, factors);
    let own_share = Type::memory(rows * columns / tile.threads(), Type::f32(), Space::Thread);
    // The lines of an untransposed left factor run along the depth, and those of a right one along its columns.
    ops::TileSums::build(b, rows, columns, tile.depth, left.memory.element())
        .left_transposed(left.lines_run_along_own)
        .right_transposed(!right.lines_run_along_own)
        .result(own_share)
}

/// Adds the product of two staged factors to `sums`.
pub fn add_product(b: &Builder, sums: Value, [left, right]: &[Staged; 2]) {
    let starts = [left.base.clone(), right.base.clone()];
    ops::TileMultiply::build(b, sums, left.memory, right.memory, &starts, left.stride, right.stride).finish();
}

/// Stores `sums` from the start of `memory`, with their rows `stride` apart.
pub fn store(b: &Builder, sums: Value, memory: Value, stride: i64) {
    ops::TileStore::build(b, memory, &[Expr::default()], sums, stride).finish();
}
