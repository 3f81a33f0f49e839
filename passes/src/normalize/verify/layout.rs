//! Ops that move elements to places that their attributes fix.

use metalx_dialect::Type;
use metalx_dialect::ops::stablehlo;

use super::Check;
use super::subject::{
    Subject, axes, axis, counted, extent, kinds, of_kind, pick, positive, rank, same_element, same_type, scalars,
    sized, without,
};

pub fn iota(s: &Subject, along: usize) -> Check {
    of_kind(s.result()?, kinds::NUMBER)?;
    axis("iota_dimension", along, rank(s.result()?)).map(drop)
}

pub fn reshape(s: &Subject, operand: Type) -> Check {
    let result = s.result()?;
    require!(operand.count() == result.count(), "cannot reshape {operand} to {result}: the numbers of elements differ");
    same_element(operand, result)
}

pub fn broadcast(s: &Subject, op: stablehlo::Broadcast) -> Check {
    let [operand] = s.tensors()?;
    s.gives(&[op.broadcast_sizes(), operand.shape()].concat(), operand.element())
}

/// A broadcast in which the axes of `operand` become `onto`.
pub fn spread(s: &Subject, operand: Type, onto: Vec<usize>) -> Check {
    let result = s.result()?;
    let onto = axes("broadcast_dimensions", counted("broadcast_dimensions", onto, rank(operand))?, rank(result))?;
    let sizes = pick(&result.shape(), &onto);
    let fits = operand.shape().into_iter().zip(sizes).all(|(from, to)| from == 1 || from == to);
    require!(fits, "cannot broadcast {operand} to {result} along these axes");
    same_element(operand, result)
}

pub fn transpose(s: &Subject, op: stablehlo::Transpose) -> Check {
    let [operand] = s.tensors()?;
    counted("permutation", op.permutation(), rank(operand))?;
    s.gives(&pick(&operand.shape(), &axes("permutation", op.permutation(), rank(operand))?), operand.element())
}

pub fn reverse(s: &Subject, op: stablehlo::Reverse) -> Check {
    let [operand] = s.tensors()?;
    axes("dimensions", op.dimensions(), rank(operand))?;
    s.gives_types(&[operand])
}

pub fn slice(s: &Subject, op: stablehlo::Slice) -> Check {
    let [operand] = s.tensors()?;
    let (starts, limits) = (
        sized("start_indices", op.start_indices(), rank(operand))?,
        sized("limit_indices", op.limit_indices(), rank(operand))?,
    );
    let strides = positive("strides", Some(op.strides()), rank(operand))?;
    let mut shape = operand.shape();
    for (axis, size) in shape.iter_mut().enumerate() {
        let (start, limit) = (starts[axis], limits[axis]);
        require!(
            0 <= start && start <= limit && limit <= *size,
            "cannot take {start}:{limit} of axis {axis} of {operand}"
        );
        *size = (limit - start + strides[axis] - 1) / strides[axis];
    }
    s.gives(&shape, operand.element())
}

pub fn pad(s: &Subject, op: stablehlo::Pad) -> Check {
    let [operand, value] = s.tensors()?;
    same_type(scalars(&[operand])[0], value)?;
    let (low, high) = (
        sized("edge_padding_low", op.edge_padding_low(), rank(operand))?,
        sized("edge_padding_high", op.edge_padding_high(), rank(operand))?,
    );
    let interior = sized("interior_padding", op.interior_padding(), rank(operand))?;
    let mut shape = operand.shape();
    for (axis, size) in shape.iter_mut().enumerate() {
        require!(interior[axis] >= 0, "has negative interior padding");
        *size = extent(*size, interior[axis] + 1, low[axis] + high[axis])?;
    }
    s.gives(&shape, operand.element())
}

pub fn concatenate(s: &Subject, op: stablehlo::Concatenate) -> Check {
    let inputs = s.all_tensors()?;
    let first = *inputs.first().ok_or("needs at least one input")?;
    let axis = axis("dimension", op.dimension(), rank(first))?;
    let mut shape = first.shape();
    for &input in &inputs[1..] {
        same_element(first, input)?;
        let fits = rank(input) == shape.len() && without(&input.shape(), &[axis]) == without(&shape, &[axis]);
        require!(fits, "cannot join {first} and {input} along axis {axis}");
        shape[axis] = shape[axis].saturating_add(input.shape()[axis]);
    }
    s.gives(&shape, first.element())
}

pub fn get_dimension_size(s: &Subject, op: stablehlo::GetDimensionSize) -> Check {
    let [operand] = s.tensors()?;
    axis("dimension", op.dimension(), rank(operand))?;
    s.gives(&[], Type::int(32))
}

pub fn set_dimension_size(s: &Subject, op: stablehlo::SetDimensionSize) -> Check {
    let [operand, size] = s.tensors()?;
    axis("dimension", op.dimension(), rank(operand))?;
    same_type(size, Type::tensor(&[], Type::int(32)))?;
    same_element(operand, s.result()?)
}

/// The `lists` that an op takes as operands where its static twin has attributes. The twin is checked in its turn.
pub fn shape_operands(s: &Subject, lists: &[Type]) -> Check {
    let result = s.result()?;
    let keeps_rank = lists.len() == 1 || rank(s.inputs[0]) == rank(result);
    require!(keeps_rank, "cannot change the rank of {}", s.inputs[0]);
    for &list in lists {
        of_kind(list, kinds::INTEGER)?;
        require!(list.shape() == [rank(result) as i64], "needs an integer for each axis of {result}, but has {list}");
    }
    Ok(())
}
