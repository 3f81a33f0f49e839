//! Ops that slide a window over their input.

use metalx_dialect::ops::stablehlo;
use metalx_dialect::{Attr, Type};

use super::Check;
use super::regions::reduction;
use super::subject::{Subject, counted, extent, pick, positive, rank, same_element, same_type, scalars, sized};
use crate::analysis::convolution::Roles;
use crate::analysis::windows::WindowAttributes;
use crate::util::interleave;

/// The number of windows along each axis of `input`. `dilations` names the attributes for the input and the window.
fn count_windows(given: WindowAttributes, input: &[i64], window: &[i64], dilations: [&str; 2]) -> Check<Vec<i64>> {
    let axes = input.len();
    let strides = positive("window_strides", given.strides, axes)?;
    let input_steps = positive(dilations[0], given.base_dilations, axes)?;
    let window_steps = positive(dilations[1], given.window_dilations, axes)?;
    let padding = given.padding.map_or(Some(vec![0; 2 * axes]), Attr::as_ints);
    let padding = sized("padding", padding.ok_or("needs 'padding' to be a short list of integers")?, 2 * axes)?;
    let count = |axis: usize| {
        let padded = extent(input[axis], input_steps[axis], padding[2 * axis] + padding[2 * axis + 1])?;
        let reach = extent(window[axis], window_steps[axis], 0)?;
        Ok(if padded == 0 || reach > padded { 0 } else { (padded - reach) / strides[axis] + 1 })
    };
    (0..axes).map(count).collect()
}

const DILATIONS: [&str; 2] = ["base_dilations", "window_dilations"];

pub fn reduce_window(s: &Subject, op: stablehlo::ReduceWindow) -> Check {
    let (shape, elements) = reduction(s)?;
    let window = positive("window_dimensions", Some(op.window_dimensions()), shape.len())?;
    s.gives_each(&count_windows(op.into(), &shape, &window, DILATIONS)?, &elements)
}

pub fn select_and_scatter(s: &Subject, op: stablehlo::SelectAndScatter) -> Check {
    let [operand, source, init] = s.tensors()?;
    let scalar = scalars(&[operand])[0];
    same_element(operand, source).and(same_type(scalar, init))?;
    let windows = count_windows(
        op.into(),
        &operand.shape(),
        &positive("window_dimensions", op.window_dimensions(), rank(operand))?,
        DILATIONS,
    )?;
    require!(source.shape() == windows, "needs a source of shape {windows:?}, but has {source}");
    s.region(0, &[scalar, scalar], &scalars(&[Type::bool()]))?;
    s.gives_each(&operand.shape(), &s.combiner(1, &[operand])?)
}

pub fn convolution(s: &Subject, op: stablehlo::Convolution) -> Check {
    let [lhs, rhs] = s.tensors()?;
    require!(rank(lhs) == rank(rhs), "needs operands of one rank, but has {lhs} and {rhs}");
    let layouts = Roles::of(op).ok_or("needs three layouts in 'dimension_numbers'")?.map(|roles| roles.axes());
    require!(layouts.iter().all(|axes| axes.len() == rank(lhs)), "has a layout which is not one of rank {}", rank(lhs));
    let (input, kernel) = (pick(&lhs.shape(), &layouts[0]), pick(&rhs.shape(), &layouts[1]));

    let (batch_groups, feature_groups) = (op.batch_group_count(), op.feature_group_count());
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
    if let Some(reversal) = op.window_reversal() {
        counted("window_reversal", reversal, rank(lhs) - 2)?;
    }

    let windows = count_windows(op.into(), &input[2..], &kernel[2..], ["lhs_dilation", "rhs_dilation"])?;
    let sizes = [vec![input[0] / batch_groups, kernel[0]], windows].concat();
    s.gives(&interleave(&[(&layouts[2], &sizes)]), s.result()?.element())
}
