//! The part of an op's domain that one team has.
//!
//! The team's point *fixes* some axes of the domain, and the others are *free*. In a softmax over `1000x4096` with a
//! team for each row, axis 0 is fixed and axis 1 is free. On the grid every axis is free.

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::{Op, ops};

use crate::util::{interleave, other_axes, pick};

pub struct Subdomain {
    /// The sizes of all axes.
    domain: Vec<i64>,
    fixed_axes: Vec<usize>,
    /// The index along each of `fixed_axes`.
    point: Vec<Expr>,
    pub free_axes: Vec<usize>,
}

impl Subdomain {
    /// The part of the domain of `op` that the team at `point` has.
    pub fn new(op: Op, point: &[Expr]) -> Subdomain {
        let (fixed_axes, domain) = (ops::LoopOp::cast(op).map(ops::LoopOp::axes).unwrap_or_default(), op.domain());
        Subdomain {
            free_axes: other_axes(domain.len(), &fixed_axes),
            point: point[..fixed_axes.len()].to_vec(),
            fixed_axes,
            domain,
        }
    }

    /// The free axes other than `axis`.
    pub fn free_axes_without(&self, axis: usize) -> Vec<usize> {
        self.free_axes.iter().copied().filter(|&other| other != axis).collect()
    }

    /// The number of points along `axes`.
    pub fn count(&self, axes: &[usize]) -> i64 {
        pick(&self.domain, axes).iter().product()
    }

    /// An index in the whole domain. Each of `positions` gives some free axes and a row-major position along them. Any
    /// other free axis gets 0.
    pub fn index(&self, positions: &[(&[usize], &Expr)]) -> Vec<Expr> {
        let zeros = vec![Expr::from(0); self.free_axes.len()];
        let mut index = interleave(&[(&self.fixed_axes, &self.point), (&self.free_axes, &zeros)]);
        for (axes, position) in positions {
            for (&axis, i) in axes.iter().zip(unflatten(position, &pick(&self.domain, axes))) {
                index[axis] = i;
            }
        }
        index
    }
}
