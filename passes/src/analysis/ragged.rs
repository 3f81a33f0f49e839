//! The axes of a `chlo.ragged_dot`, by their roles.
//!
//! One axis of the left operand is *ragged*: it is divided into consecutive *groups*, whose sizes are data. Pairs in
//! this file are for the left operand and the right one.

use metalx_dialect::Value;
use metalx_dialect::ops::chlo::RaggedDot;

use crate::util::{other_axes, pick};

/// Which kind of axis the ragged one is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Each group of rows is multiplied by its own matrix, as the tokens of one expert are.
    Rows,
    /// Each group of the depth gives its own result, as in the gradient of an expert's weights.
    Depth,
    /// The groups make no difference to the result.
    Batch,
}

pub struct Ragged {
    pub mode: Mode,
    /// The ragged axis.
    pub axis: usize,
    pub batch: [Vec<usize>; 2],
    pub summed: [Vec<usize>; 2],
    pub free: [Vec<usize>; 2],
    /// The right operand's axis that has a matrix for each group. Only [`Mode::Rows`] has one.
    pub group_axis: Vec<usize>,
    /// The axes of the left operand along which the sizes differ. The sizes have these, and then one for the groups.
    pub outer: Vec<usize>,
}

impl Ragged {
    /// The roles, or what is wrong with the op, as the rest of a sentence about it.
    pub fn of(op: RaggedDot) -> Result<Ragged, &'static str> {
        let numbers = op.ragged_dot_dimension_numbers();
        let shapes = [op.lhs(), op.rhs()].map(Value::shape);
        let batch = [numbers.lhs_batching_dimensions, numbers.rhs_batching_dimensions];
        let summed = [numbers.lhs_contracting_dimensions, numbers.rhs_contracting_dimensions];
        let group_axis = numbers.rhs_group_dimensions;
        let taken = [[&batch[0][..], &summed[0]].concat(), [&batch[1][..], &summed[1], &group_axis].concat()];
        let free = [0, 1].map(|side| other_axes(shapes[side].len(), &taken[side]));
        // An axis that is out of range, or is named twice, leaves one more of the others free.
        let names_each_once = (0..2).all(|side| taken[side].len() + free[side].len() == shapes[side].len());
        let axis = match numbers.lhs_ragged_dimensions[..] {
            [axis] if axis < shapes[0].len() && names_each_once => axis,
            _ => return Err("has dimension numbers that do not fit its operands"),
        };
        let sizes_along = |axes: &[Vec<usize>; 2]| [0, 1].map(|side| pick(&shapes[side], &axes[side]));
        require([&batch, &summed].map(sizes_along).iter().all(|[l, r]| l == r), "pairs axes of different sizes")?;

        // The sizes may differ along the batch axes, and along the axes of the ragged one's kind that precede it.
        let (mode, candidates) = if batch[0].contains(&axis) {
            (Mode::Batch, batch[0].clone())
        } else if summed[0].contains(&axis) {
            (Mode::Depth, taken[0].clone())
        } else {
            (Mode::Rows, [&batch[0][..], &free[0]].concat())
        };
        let sizes = op.group_sizes().shape();
        let (&groups, outer_sizes) = sizes.split_last().ok_or("has group sizes of the wrong shape")?;
        let outer: Vec<usize> = candidates.into_iter().take_while(|&other| other != axis && sizes.len() > 1).collect();
        require(outer_sizes == pick(&shapes[0], &outer), "has group sizes of the wrong shape")?;
        require(op.group_sizes().element().is_integer(), "has group sizes that are not integers")?;

        let groups_in = |wanted: Mode| if mode == wanted { vec![groups] } else { Vec::new() };
        require(pick(&shapes[1], &group_axis) == groups_in(Mode::Rows), "has the wrong group axis")?;
        let result = [groups_in(Mode::Depth), pick(&shapes[0], &batch[0]), sizes_along(&free).concat()].concat();
        require(op.result().shape() == result, "has a result of the wrong shape")?;
        Ok(Ragged { mode, axis, batch, summed, free, group_axis, outer })
    }
}

fn require(condition: bool, problem: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(problem) }
}
