//! The part of an op's domain that one team has.

use metalx_dialect::Op;
use metalx_dialect::index::{Expr, unflatten};

use crate::util::{interleave, other_axes, pick};

pub struct Frame {
    fixed: Vec<usize>,
    point: Vec<Expr>,
    domain: Vec<i64>,
    /// The axes that the team's point leaves free.
    pub free: Vec<usize>,
}

impl Frame {
    /// The frame of `op` for the team at `point`.
    pub fn new(op: Op, point: &[Expr]) -> Frame {
        let (fixed, domain) = (op.axes("axes"), op.domain());
        Frame { free: other_axes(domain.len(), &fixed), point: point[..fixed.len()].to_vec(), fixed, domain }
    }

    pub fn count(&self, axes: &[usize]) -> i64 {
        pick(&self.domain, axes).iter().product()
    }

    /// The index whose free axes, in groups, are at these row-major positions. Axes left out must be the last ones.
    pub fn index(&self, groups: &[(&[usize], &Expr)]) -> Vec<Expr> {
        let mut index = interleave(&[(&self.fixed, &self.point), (&self.free, &vec![Expr::from(0); self.free.len()])]);
        for (axes, position) in groups {
            axes.iter().zip(unflatten(position, &pick(&self.domain, axes))).for_each(|(&axis, i)| index[axis] = i);
        }
        index
    }
}
