//! `reduce` and `contract` seen alike, and what is known about combiners.

use metalx_dialect::ops::{self, arith, complex};
use metalx_dialect::{Block, Op, Value};

/// An op that combines values along its `over` axes.
#[derive(Clone, Copy)]
pub struct Reduction(pub Op);

impl Reduction {
    /// `op`, if it is a `reduce` or a `contract`.
    pub fn of(op: Op) -> Option<Reduction> {
        matches!(op.name(), ops::Reduce::NAME | ops::Contract::NAME).then_some(Reduction(op))
    }

    /// Whether it is a `contract`, which sums products.
    pub fn is_product(self) -> bool {
        ops::Contract::is(self.0)
    }

    /// The sizes of the axes that it reduces.
    pub fn over(self) -> Vec<i64> {
        ops::OverOp::cast(self.0).expect("a reduction has axes to reduce").over()
    }

    /// Whether it is the test of a `vmap`ped loop, which must stay one op so that each lane can stop by itself.
    pub fn is_lanewise(self) -> bool {
        ops::Reduce::cast(self.0).is_some_and(ops::Reduce::lanewise)
    }

    /// The number of values that make one result element.
    pub fn length(self) -> i64 {
        self.over().iter().product()
    }

    /// Whether values may be combined in any order.
    pub fn is_commutative(self) -> bool {
        ops::Reduce::cast(self.0).is_none_or(ops::Reduce::commutative)
    }
}

/// For each result of a combiner, the commutative op that it applies to its own two arguments, if it is just that.
pub fn plain_combiners(combiner: Block) -> Option<Vec<&'static str>> {
    const PLAIN: [&str; 15] = [
        arith::AddF::NAME,
        arith::AddI::NAME,
        arith::MulF::NAME,
        arith::MulI::NAME,
        arith::AndI::NAME,
        arith::OrI::NAME,
        arith::XOrI::NAME,
        arith::MaximumF::NAME,
        arith::MinimumF::NAME,
        arith::MaxSI::NAME,
        arith::MaxUI::NAME,
        arith::MinSI::NAME,
        arith::MinUI::NAME,
        complex::Add::NAME,
        complex::Mul::NAME,
    ];
    let (arguments, results) = (combiner.arguments(), combiner.yielded());
    let plain = |(i, result): (usize, &Value)| {
        let op = result.op()?;
        let name = PLAIN.into_iter().find(|&name| name == op.name())?;
        let (left, right) = (arguments[i], arguments[results.len() + i]);
        (op.operands() == [left, right] || op.operands() == [right, left]).then_some(name)
    };
    results.iter().enumerate().map(plain).collect()
}

/// Whether a combiner just yields its right arguments.
pub fn overwrites(combiner: Block) -> bool {
    combiner.arguments().ends_with(&combiner.yielded())
}
