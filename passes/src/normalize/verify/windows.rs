//! Ops that slide a window over their input.

use metalx_dialect::Type;

use super::Check;
use super::regions::reduction;
use super::subject::{Subject, extent, pick, rank, same_element, same_type, scalars};
use crate::analysis::convolution::Roles;
use crate::util::interleave;

/// The number of windows along each axis of `input`. `dilations` names the attributes for the input and the window.
fn count_windows(s: &Subject, input: &[i64], window: &[i64], dilations: [&str; 2]) -> Check<Vec<i64>> {
    let axes = input.len();
    let strides = s.positive("window_strides", axes)?;
    let (input_steps, window_steps) = (s.positive(dilations[0], axes)?, s.positive(dilations[1], axes)?);
    let padding = if s.op.attr("padding").is_some() { s.sized("padding", 2 * axes)? } else { vec![0; 2 * axes] };
    let count = |axis: usize| {
        let padded = extent(input[axis], input_steps[axis], padding[2 * axis] + padding[2 * axis + 1])?;
        let reach = extent(window[axis], window_steps[axis], 0)?;
        Ok(if padded == 0 || reach > padded { 0 } else { (padded - reach) / strides[axis] + 1 })
    };
    (0..axes).map(count).collect()
}

const DILATIONS: [&str; 2] = ["base_dilations", "window_dilations"];

pub fn reduce_window(s: &Subject) -> Check {
    let (shape, elements) = reduction(s)?;
    let window = s.attr("window_dimensions").and(s.positive("window_dimensions", shape.len()))?;
    s.gives_each(&count_windows(s, &shape, &window, DILATIONS)?, &elements)
}

pub fn select_and_scatter(s: &Subject) -> Check {
    let [operand, source, init] = s.tensors()?;
    let scalar = scalars(&[operand])[0];
    same_element(operand, source).and(same_type(scalar, init))?;
    let windows = count_windows(s, &operand.shape(), &s.positive("window_dimensions", rank(operand))?, DILATIONS)?;
    require!(source.shape() == windows, "needs a source of shape {windows:?}, but has {source}");
    s.region(0, &[scalar, scalar], &scalars(&[Type::bool()]))?;
    s.gives_each(&operand.shape(), &s.combiner(1, &[operand])?)
}

pub fn convolution(s: &Subject) -> Check {
    let [lhs, rhs] = s.tensors()?;
    require!(rank(lhs) == rank(rhs), "needs operands of one rank, but has {lhs} and {rhs}");
    let layouts = Roles::of(s.op).ok_or("needs three layouts in 'dimension_numbers'")?.map(|roles| roles.axes());
    require!(layouts.iter().all(|axes| axes.len() == rank(lhs)), "has a layout which is not one of rank {}", rank(lhs));
    let (input, kernel) = (pick(&lhs.shape(), &layouts[0]), pick(&rhs.shape(), &layouts[1]));

    let (batch_groups, feature_groups) = (s.int("batch_group_count")?, s.int("feature_group_count")?);
    require!(batch_groups.min(feature_groups) == 1, "needs positive group counts, and one of them 1");
    require!(input[0] % batch_groups == 0, "cannot split a batch of {} into {batch_groups} groups", input[0]);
    let groups = batch_groups * feature_groups;
    require!(kernel[0] % groups == 0, "cannot split {} output features into {groups} groups", kernel[0]);
    require!(
        kernel[1].checked_mul(feature_groups) == Some(input[1]),
        "has {} input features, but a kernel for {feature_groups} groups of {}",
        input[1],
        kernel[1]
    );
    if s.op.attr("window_reversal").is_some() {
        s.sized("window_reversal", rank(lhs) - 2)?;
    }

    let windows = count_windows(s, &input[2..], &kernel[2..], ["lhs_dilation", "rhs_dilation"])?;
    let sizes = [vec![input[0] / batch_groups, kernel[0]], windows].concat();
    s.gives(&interleave(&[(&layouts[2], &sizes)]), s.result()?.element())
}
