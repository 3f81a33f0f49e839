//! Ops whose operands say where elements come from or go.

use metalx_dialect::Type;
use metalx_dialect::ops::{chlo, stablehlo};

use super::Check;
use super::subject::{
    Subject, axes, axis, common_shape, from_either_end, kinds, of_kind, pick, rank, same_element, same_type, without,
};
use crate::analysis::indexing::IndexingAxes;

/// One integer of rank 0 for each axis of `operand`, all of one type.
fn start_indices(operand: Type, starts: &[Type]) -> Check {
    require!(starts.len() == rank(operand), "needs a start for each axis of {operand}, but has {}", starts.len());
    for &start in starts {
        require!(rank(start) == 0, "needs starts of rank 0, but has {start}");
        of_kind(start, kinds::INTEGER).and(same_type(start, starts[0]))?;
    }
    Ok(())
}

fn fits_inside(sizes: &[i64], whole: &[i64]) -> Check {
    let fits = sizes.len() == whole.len() && sizes.iter().zip(whole).all(|(size, whole)| (0..=*whole).contains(size));
    require!(fits, "has a window of {sizes:?}, which does not fit in {whole:?}");
    Ok(())
}

pub fn dynamic_slice(s: &Subject, op: stablehlo::DynamicSlice) -> Check {
    let [operand, starts @ ..] = s.all_tensors()? else { return Err("needs an operand".into()) };
    start_indices(*operand, starts)?;
    let sizes = op.slice_sizes();
    fits_inside(&sizes, &operand.shape())?;
    s.gives(&sizes, operand.element())
}

pub fn dynamic_update_slice(s: &Subject) -> Check {
    let [operand, update, starts @ ..] = s.all_tensors()? else { return Err("needs an operand and an update".into()) };
    start_indices(*operand, starts)?;
    same_element(*operand, *update)?;
    fits_inside(&update.shape(), &operand.shape())?;
    s.gives_types(&[*operand])
}

/// What `gather` and `scatter` share, under different names. The "slices" are gather's result and scatter's updates.
struct Indexing {
    /// The axes of the slices that run along a window.
    window_axes: Vec<usize>,
    /// The axes of the operand that have no window.
    flat_axes: Vec<usize>,
    /// The shape of the indices, without the axis that holds each index vector.
    batch: Vec<i64>,
}

/// The fields of the two ops' dimension numbers, as messages name them.
const GATHER: [&str; 5] =
    ["offset_dims", "collapsed_slice_dims", "operand_batching_dims", "start_indices_batching_dims", "start_index_map"];
const SCATTER: [&str; 5] = [
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
];

fn indexing(numbers: IndexingAxes, names: [&str; 5], operand: Type, indices: Type) -> Check<Indexing> {
    let IndexingAxes { window, collapsed, batching, index_batching, index_map, vector_axis } = numbers;
    for (name, list) in names.iter().zip([&window, &collapsed, &batching]) {
        require!(list.is_sorted(), "needs '{name}' to be sorted, but has {list:?}");
    }
    let with_batching =
        |name, list: &[usize]| axes(&format!("{name}' and '{}", names[2]), [list, &batching].concat(), rank(operand));
    let flat_axes = with_batching(names[1], &collapsed)?;
    with_batching(names[4], &index_map)?;
    require!(
        window.len() + flat_axes.len() == rank(operand),
        "needs each axis of {operand} to be counted once by '{}', '{}' and '{}'",
        names[0],
        names[1],
        names[2]
    );

    of_kind(indices, kinds::INTEGER)?;
    let vector_axis = axis("index_vector_dim", vector_axis, rank(indices) + 1)?;
    let length = indices.shape().get(vector_axis).copied().unwrap_or(1);
    require!(index_map.len() as i64 == length, "needs {length} entries in '{}', but has {index_map:?}", names[4]);
    let index_batching = axes(names[3], index_batching, rank(indices))?;
    require!(!index_batching.contains(&vector_axis), "has 'index_vector_dim' in '{}'", names[3]);
    let sizes = (pick(&operand.shape(), &flat_axes[collapsed.len()..]), pick(&indices.shape(), &index_batching));
    require!(sizes.0 == sizes.1, "has batching axes of different sizes, {:?} and {:?}", sizes.0, sizes.1);

    let batch = without(&indices.shape(), &[vector_axis]);
    let slice_rank = batch.len() + window.len();
    Ok(Indexing { window_axes: axes(names[0], window, slice_rank)?, flat_axes, batch })
}

pub fn gather(s: &Subject, op: stablehlo::Gather) -> Check {
    let [operand, indices] = s.tensors()?;
    let Indexing { window_axes, flat_axes, batch: mut shape } =
        indexing(op.dimension_numbers().into(), GATHER, operand, indices)?;
    let sizes = op.slice_sizes();
    fits_inside(&sizes, &operand.shape())?;
    require!(
        flat_axes.iter().all(|&axis| sizes[axis] <= 1),
        "has a slice size above 1 on a collapsed or batching axis"
    );
    for (axis, size) in window_axes.into_iter().zip(without(&sizes, &flat_axes)) {
        shape.insert(axis, size);
    }
    s.gives(&shape, operand.element())
}

pub fn scatter(s: &Subject, op: stablehlo::Scatter) -> Check {
    let operands = s.all_tensors()?;
    require!(operands.len() % 2 == 1, "takes some inputs, the indices, and an update for each input");
    let count = operands.len() / 2;
    let (inputs, indices, updates) = (&operands[..count], operands[count], &operands[count + 1..]);
    let (shape, slices) = (common_shape(inputs)?, common_shape(updates)?);
    inputs.iter().zip(updates).try_for_each(|(&input, &update)| same_element(input, update))?;
    let Indexing { window_axes, flat_axes, batch } =
        indexing(op.scatter_dimension_numbers().into(), SCATTER, inputs[0], indices)?;
    let fits = slices.len() == batch.len() + window_axes.len() && without(&slices, &window_axes) == batch;
    require!(fits, "has updates of shape {slices:?}, which do not match the indices, {indices}");
    fits_inside(&pick(&slices, &window_axes), &without(&shape, &flat_axes))?;
    s.gives_each(&shape, &s.combiner(0, inputs)?)
}

pub fn torch_index_select(s: &Subject, op: stablehlo::TorchIndexSelect) -> Check {
    let [operand, index] = s.tensors()?;
    of_kind(index, kinds::INTEGER)?;
    let axis = from_either_end("dim", op.dim(), rank(operand), rank(operand))?;
    let batch = from_either_end("batch_dims", op.batch_dims(), rank(index), axis.min(rank(index)) + 1)?;
    let (from, by) = (operand.shape(), index.shape());
    require!(from[..batch] == by[..batch], "has batch axes of different sizes in {operand} and {index}");
    s.gives(&[&from[..axis], &by[batch..], &from[axis + 1..]].concat(), operand.element())
}

pub fn top_k(s: &Subject, op: chlo::TopK) -> Check {
    let ([operand], k) = (s.tensors()?, op.k());
    let mut shape = operand.shape();
    require!(
        shape.pop().is_some_and(|size| (0..=size).contains(&k)),
        "cannot take {k} from the last axis of {operand}"
    );
    shape.push(k);
    s.gives_each(&shape, &[operand.element(), Type::int(32)])
}
