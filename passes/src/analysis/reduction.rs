//! `reduce` and `contract` seen alike, and what is known about combiners.

use metalx_dialect::{Block, Op, Value};

/// An op that combines values along its `over` axes.
#[derive(Clone, Copy)]
pub struct Reduction(pub Op);

impl Reduction {
    /// `op`, if it is a `reduce` or a `contract`.
    pub fn of(op: Op) -> Option<Reduction> {
        matches!(op.name(), "metalx.reduce" | "metalx.contract").then_some(Reduction(op))
    }

    /// Whether it is a `contract`, which sums products.
    pub fn is_product(self) -> bool {
        self.0.is("metalx.contract")
    }

    /// The number of values that make one result element.
    pub fn length(self) -> i64 {
        self.0.ints("over").iter().product()
    }

    /// Whether values may be combined in any order.
    pub fn is_commutative(self) -> bool {
        self.is_product() || self.0.flag("commutative")
    }
}

/// For each result of a combiner, the commutative op that it applies to its own two arguments, if it is just that.
pub fn plain_combiners(combiner: Block) -> Option<Vec<&'static str>> {
    const PLAIN: [&str; 15] = [
        "arith.addf",
        "arith.addi",
        "arith.mulf",
        "arith.muli",
        "arith.andi",
        "arith.ori",
        "arith.xori",
        "arith.maximumf",
        "arith.minimumf",
        "arith.maxsi",
        "arith.maxui",
        "arith.minsi",
        "arith.minui",
        "complex.add",
        "complex.mul",
    ];
    let (arguments, results) = (combiner.arguments(), combiner.yielded());
    let plain = |(i, result): (usize, &Value)| {
        let op = result.op().filter(|op| PLAIN.contains(&op.name()))?;
        let (left, right) = (arguments[i], arguments[results.len() + i]);
        (op.operands() == [left, right] || op.operands() == [right, left]).then(|| op.name())
    };
    results.iter().enumerate().map(plain).collect()
}

/// Whether a combiner just yields its right arguments.
pub fn overwrites(combiner: Block) -> bool {
    combiner.arguments().ends_with(&combiner.yielded())
}
