//! The index algebra: every position in metalx is an [`Expr`].
//!
//! An expression is a constant plus multiples of *atoms*. An atom is a variable with a known range, or the floor
//! quotient or non-negative remainder of another expression by a positive constant. Sums, multiples, quotients and
//! remainders of expressions are expressions again, and each operation simplifies as it goes, so that two ways to
//! compute one position usually end up equal.
//!
//! # A worked example
//!
//! Let `y` be `x: 6x4` reshaped to `24`, and `z` be `y` reshaped to `3x8`. Then `y[k]` is `x[k / 4, k % 4]`, and
//! `z[i, j]` is `y[8i + j]`. Fusing the two substitutes `8i + j` for `k`:
//!
//! | Step | Result | Rule |
//! |---|---|---|
//! | `(8i + j) / 4` | `2i + j / 4` | multiples of the divisor leave a quotient |
//! | `(8i + j) % 4` | `j % 4` | and vanish from a remainder |
//! | the address, `4 (2i + j / 4) + j % 4` | `8i + j` | `c (e / c) + e % c` is `e` |
//!
//! Ranges do the rest. If a thread takes four neighbours, `j` is `4t + l` with `l` in `0..4`, so `j / 4` is `t`; the
//! address `8i + 4t + l` shows that the four loads are one aligned load; and a guard such as `0 <= j < 8` is dropped
//! because it always holds.

mod affine;
mod divide;
mod expr;
mod variable;

pub use affine::Affine;
pub use expr::{Atom, Expr};
pub use variable::Var;

/// The row-major position of `index` in `shape`.
pub fn flatten(index: &[Expr], shape: &[i64]) -> Expr {
    index.iter().zip(shape).fold(Expr::from(0), |position, (i, &size)| position * size + i)
}

/// The index in `shape` of a row-major `position`.
pub fn unflatten(position: &Expr, shape: &[i64]) -> Vec<Expr> {
    let outermost = shape.iter().position(|&size| size > 1);
    let mut stride = shape.iter().map(|&size| size.max(1)).product::<i64>();
    let axis = |(axis, &size): (usize, &i64)| {
        stride /= size.max(1);
        match size {
            ..=1 => Expr::from(0),
            _ if Some(axis) == outermost => position / stride,
            _ => position / stride % size,
        }
    };
    shape.iter().enumerate().map(axis).collect()
}

#[cfg(test)]
mod tests;
