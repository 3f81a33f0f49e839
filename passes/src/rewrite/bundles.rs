//! Maps whose elements share their work along one axis, as those of a butterfly do.
//!
//! The body computes all of them and selects one, so a thread that takes the whole axis does that work once.

use metalx_dialect::index::Expr;
use metalx_dialect::{Builder, Value, ops};

/// Such a `map`. `build` gets the index, and yields the results' elements for each position along `axis`.
pub fn bundle(b: &Builder, shape: &[i64], axis: usize, build: impl FnOnce(&[Expr]) -> Vec<Vec<Value>>) -> Vec<Value> {
    let results = b.map_many(shape, |index| {
        let choose = |rest: Vec<Value>, (position, own): (i64, Vec<Value>)| {
            b.select_all(b.is_zero(&(&index[axis] - position)), &own, &rest)
        };
        let mut all = build(index).into_iter();
        let first = all.next().expect("an axis has a position");
        (1..).zip(all).fold(first, choose)
    });
    ops::Map::defining(results[0]).expect("a map gives them").set_bundle(axis);
    results
}
