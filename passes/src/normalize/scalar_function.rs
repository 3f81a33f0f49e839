//! This stage's expansions of elementwise functions, for a program that enters at the loops stage.

use metalx_dialect::{Block, Builder, Type};

use super::dsl::scalar_region;
use super::{chlo, complex};

/// Gives `lower` a block of StableHLO that applies the op `name` to tensors of rank 0, if this stage expands that op
/// for these types.
pub fn scalar_function<T>(b: &Builder, name: &str, elements: &[Type], lower: impl FnOnce(Block) -> T) -> Option<T> {
    let mut is_expanded = false;
    let block = scalar_region(b.location(), elements, |operands| {
        let result = complex::function(name, operands).or_else(|| chlo::function(name, operands).ok());
        is_expanded = result.is_some();
        result.unwrap_or(operands[0])
    });
    let lowered = is_expanded.then(|| lower(block));
    crate::rewrite::discard(b, block);
    lowered
}
