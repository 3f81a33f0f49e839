//! What the body of a `scatter` yields, by its parts.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::Scatter;
use metalx_dialect::{Builder, Value};

use super::{Inliner, Verbatim};

/// One update of a `scatter`.
pub struct Update {
    /// False if the update is dropped, as one out of bounds is.
    pub happens: Value,
    /// The element of the targets that it changes.
    pub index: Vec<Expr>,
    /// For each target, the value to combine with that element.
    pub values: Vec<Value>,
}

impl Update {
    /// The one that the body of `scatter` yields, in terms of that body's own values.
    pub fn of(scatter: Scatter) -> Update {
        Update::from_yielded(scatter, scatter.body().yielded())
    }

    /// Copies the body of `scatter` for one `point` of its domain.
    pub fn at(b: &Builder, scatter: Scatter, point: &[Expr]) -> Update {
        Update::from_yielded(scatter, Verbatim(b).body(scatter.body(), point))
    }

    fn from_yielded(scatter: Scatter, mut yielded: Vec<Value>) -> Update {
        let values = yielded.split_off(1 + scatter.result(0).shape().len());
        Update { happens: yielded[0], index: yielded[1..].iter().map(|&i| Expr::of(i)).collect(), values }
    }

    /// What a body yields to make it.
    pub fn yielded(self, b: &Builder) -> Vec<Value> {
        [self.happens].into_iter().chain(self.index.iter().map(|i| b.index(i))).chain(self.values).collect()
    }
}
