//! Which of an op's operands stand for each name in its definition.

use std::ops::Range;

use super::{Reading, typed};
use crate::Op;

/// The attribute in which MLIR keeps the number of operands for each name, where several names have no fixed number.
pub const OPERAND_SEGMENTS: &str = "operandSegmentSizes";

/// How many values stand for one name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arity {
    One,
    Optional,
    Many,
}

/// The arity of each name in an op's definition.
pub struct Layout {
    pub operands: &'static [Arity],
    pub results: &'static [Arity],
    pub regions: &'static [Arity],
}

impl Layout {
    /// The positions of the operands that stand for the name at `position`.
    pub fn operand_positions(&self, op: Op, position: usize) -> Range<usize> {
        positions(&typed::trusted(op, self.operand_counts(op)), position)
    }

    pub fn check(&self, op: Op) -> Reading {
        self.operand_counts(op)?;
        counts(self.results, op.result_count(), || Ok(None), "results")?;
        counts(self.regions, op.region_count(), || Ok(None), "regions").map(drop)
    }

    fn operand_counts(&self, op: Op) -> Reading<Vec<usize>> {
        counts(self.operands, op.operand_count(), || typed::optional(op, OPERAND_SEGMENTS), "operands")
    }
}

fn positions(counts: &[usize], position: usize) -> Range<usize> {
    let start: usize = counts[..position].iter().sum();
    start..start + counts[position]
}

/// How many of `total` values stand for each name. Unless the op has `recorded` that, the names without a fixed number
/// have equally many.
fn counts(
    arities: &[Arity],
    total: usize,
    recorded: impl FnOnce() -> Reading<Option<Vec<usize>>>,
    what: &str,
) -> Reading<Vec<usize>> {
    let fixed = arities.iter().filter(|&&arity| arity == Arity::One).count();
    let variable = arities.len() - fixed;
    let recorded = if variable > 1 { recorded()? } else { None };
    let each = total.saturating_sub(fixed).checked_div(variable).unwrap_or(0);
    let equal_shares = || arities.iter().map(|&arity| if arity == Arity::One { 1 } else { each }).collect();
    let counts: Vec<usize> = recorded.unwrap_or_else(equal_shares);

    let allows = |(arity, &count): (&Arity, &usize)| match arity {
        Arity::One => count == 1,
        Arity::Optional => count <= 1,
        Arity::Many => true,
    };
    if counts.len() == arities.len() && counts.iter().sum::<usize>() == total && arities.iter().zip(&counts).all(allows)
    {
        Ok(counts)
    } else if variable == 0 {
        Err(format!("needs {fixed} {what}, but has {total}"))
    } else {
        Err(format!("cannot have {total} {what}"))
    }
}
