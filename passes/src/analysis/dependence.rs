//! Which scalars of a block depend on which.

use metalx_dialect::{Block, Op, Value};
use rustc_hash::FxHashSet;

/// `sources`, and the results of the ops of `block` that use them, directly or through others.
pub fn dependents(block: Block, sources: impl IntoIterator<Item = Value>) -> FxHashSet<Value> {
    let mut found: FxHashSet<Value> = sources.into_iter().collect();
    for op in block.ops() {
        if op.walk().into_iter().chain([op]).flat_map(Op::operands).any(|operand| found.contains(&operand)) {
            found.extend(op.results());
        }
    }
    found
}
