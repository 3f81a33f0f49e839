//! Small functions on numbers and lists, which know nothing of the IR.

mod lists;
mod numbers;
mod union_find;

pub use lists::{interleave, other_axes, pick};
pub use numbers::{ceil_div, power_above, power_below};
pub use union_find::UnionFind;
