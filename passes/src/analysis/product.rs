//! A `contract` seen as a batch of matrix products.

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::{Op, Type, ops};

use super::{Body, Read};
use crate::util::{other_axes, pick};

/// One factor, with the result axes on which only it depends.
pub struct Side {
    /// Its position among what the body yields.
    pub factor: usize,
    /// Its own axes, the fastest last.
    pub axes: Vec<usize>,
    /// Whether its neighbours in memory lie along its own axes, and not along the summed ones.
    pub is_across: bool,
}

/// The axes of a product's domain, by their roles.
pub struct Product {
    pub domain: Vec<i64>,
    /// The result axes that are neither rows nor columns.
    pub batch: Vec<usize>,
    /// Rows, then columns. The factors trade places if that puts the result's last axis among the columns.
    pub sides: [Side; 2],
    /// The summed axes.
    pub depth: Vec<usize>,
    /// The types in which it multiplies and sums.
    pub factor: Type,
    pub sum: Type,
}

impl Product {
    pub fn of(op: Op) -> Product {
        let (body, rank) = (Body::of(op), op.result(0).shape().len());
        let mut sides = [0, 1].map(|factor| {
            let axes = own_axes(op, factor);
            let contiguous = main_read(&body, &axes).and_then(|read| body.contiguous_axis(read));
            let own = contiguous.filter(|axis| axes.contains(axis));
            (Side { factor, axes, is_across: own.is_some() }, own)
        });
        // Tiles store their sums along the columns, which should be neighbours in the result.
        let last = body.domain[..rank].iter().rposition(|&size| size > 1);
        if last.is_some_and(|last| sides[0].0.axes.contains(&last)) {
            sides.swap(0, 1);
        }
        let [(mut rows, contiguous), (columns, _)] = sides;
        // The rows may be numbered in any order, so the axis along which their factor is contiguous goes last.
        rows.axes.sort_by_key(|&axis| Some(axis) == contiguous);
        Product {
            batch: other_axes(rank, &[&rows.axes[..], &columns.axes].concat()),
            sides: [rows, columns],
            depth: (rank..body.domain.len()).collect(),
            domain: body.domain,
            factor: op.body(0).yielded()[0].ty(),
            sum: op.result(0).element(),
        }
    }

    /// The number of points along `axes`.
    pub fn count(&self, axes: &[usize]) -> i64 {
        pick(&self.domain, axes).iter().product()
    }

    /// The rows and the columns.
    pub fn size(&self) -> [i64; 2] {
        [0, 1].map(|side| self.count(&self.sides[side].axes))
    }

    /// The greatest power of two, up to `most`, such that aligned runs of as many points differ only in the fastest of
    /// `axes`.
    pub fn run_length(&self, axes: &[usize], most: i64) -> i64 {
        let fastest = axes.iter().map(|&axis| self.domain[axis]).rfind(|&size| size > 1).unwrap_or(1);
        most.min(1 << fastest.trailing_zeros())
    }

    /// The point of the domain at these row-major positions along groups of axes, and at 0 along the others.
    pub fn point(&self, groups: &[(&[usize], &Expr)]) -> Vec<Expr> {
        let mut point = vec![Expr::from(0); self.domain.len()];
        for (axes, position) in groups {
            axes.iter().zip(unflatten(position, &pick(&self.domain, axes))).for_each(|(&axis, i)| point[axis] = i);
        }
        point
    }
}

/// The result axes on which only factor number `factor` of a `contract` or an `attention` depends: its rows for the
/// first, and its columns for the second.
pub fn own_axes(op: Op, factor: usize) -> Vec<usize> {
    let product = ops::ProductOp::cast(op).expect("only a product has factors");
    if factor == 0 { product.rows() } else { product.columns() }
}

/// The largest read that depends on any of `axes`.
pub fn main_read<'a>(body: &'a Body, axes: &[usize]) -> Option<&'a Read> {
    body.reads.iter().filter(|read| body.depends_on(read, axes)).max_by_key(|read| read.tensor.ty().bytes())
}
