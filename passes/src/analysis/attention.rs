//! The parts of a `metalx.attention`.

use metalx_dialect::ops::{Attention, Score};
use metalx_dialect::{Op, Type, Value};
use rustc_hash::FxHashSet;

use super::Body;
use super::product::{Product, Side};
use crate::util::other_axes;

/// An exponent whose exponential is zero in `f32`, as that of any below -104 is.
pub const VANISHING_EXPONENT: f64 = -128.0;
/// The most columns that share one computation of the scores. Each takes registers for its sums. Further columns go to
/// other threadgroups, which compute the scores again.
pub const COLUMNS_PER_GROUP: i64 = 128;

/// Its `metalx.score`s, in order.
pub fn scores(op: Attention) -> Vec<Score> {
    op.body().ops().into_iter().filter_map(Score::cast).collect()
}

/// The axes of its domain that choose a key.
pub fn key_axes(op: Attention) -> Vec<usize> {
    (op.result(0).shape().len()..op.domain().len() - op.channels().len()).collect()
}

/// The scalar ops from which `value` is computed.
pub fn ops_behind(value: Value) -> FxHashSet<Op> {
    let (mut found, mut pending) = (FxHashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        if let Some(op) = value.op().filter(|&op| !value.ty().is_tensor() && found.insert(op)) {
            let inner = op.walk();
            pending.extend(inner.iter().chain([&op]).flat_map(|op| op.operands()));
            found.extend(inner);
        }
    }
    found
}

/// Whether `value` is computed from a `metalx.score`.
pub fn depends_on_scores(value: Value) -> bool {
    ops_behind(value).into_iter().any(Score::is)
}

/// Its products.
pub struct Products {
    /// Queries times keys, for each score.
    pub scores: Vec<Product>,
    /// Weights times values.
    pub output: Product,
}

impl Products {
    pub fn of(op: Attention) -> Products {
        let (body, rank) = (Body::of(*op), op.result(0).shape().len());
        let (rows, columns, keys, channels) = (op.rows(), op.columns(), key_axes(op), op.channels());
        // A factor lies in memory as the largest of its reads does that depends on its own axes and on the summed ones.
        let side = |factor: usize, value: Value, axes: &[usize], depth: &[usize]| {
            let tensors: FxHashSet<Value> = ops_behind(value).into_iter().flat_map(Op::operands).collect();
            let reads = body.reads.iter().filter(|read| tensors.contains(&read.tensor));
            let reads = reads.filter(|read| body.depends_on(read, axes) && body.depends_on(read, depth));
            let main = reads.max_by_key(|read| read.tensor.ty().bytes());
            let is_across = main.and_then(|read| body.contiguous_axis(read)).is_some_and(|axis| axes.contains(&axis));
            Side { factor, axes: axes.to_vec(), is_across }
        };
        let product = |[left, right]: [Value; 2], right_axes: &[usize], depth: &[usize]| Product {
            domain: body.domain.clone(),
            batch: other_axes(rank, &[&rows[..], &columns].concat()),
            sides: [side(0, left, &rows, depth), side(1, right, right_axes, depth)],
            depth: depth.to_vec(),
            factor: right.ty(),
            sum: Type::f32(),
        };
        let yielded = op.body().yielded();
        Products {
            scores: scores(op)
                .into_iter()
                .map(|score| product([score.query(), score.key()], &keys, &channels))
                .collect(),
            output: product([yielded[0], yielded[1]], &columns, &keys),
        }
    }
}
