//! `chlo.scan` and `chlo.ragged_dot`.

use metalx_dialect::ops::chlo;
use metalx_dialect::{Type, types};

use crate::normalize::dsl::{Tensor, axes, dot_general, fill, for_each_of, tensors};
use crate::normalize::rewrite::{Expansion, require, splice};

/// A loop whose body takes a slice of each input and the carries, and gives a slice of each output and the carries.
pub fn scan(op: chlo::Scan) -> Expansion {
    let (inputs, carries) = (tensors(&op.inputs()), tensors(&op.inits()));
    let (axis, body, results) = (op.dimension(), op.body(), op.result_types());
    let outputs = &results[..results.len().checked_sub(carries.len()).ok_or("has fewer results than carries")?];
    let scanned: Vec<Type> = inputs.iter().map(|input| input.ty()).chain(outputs.iter().copied()).collect();
    let length = |ty: &Type| ty.shape().get(axis as usize).copied();
    let count = scanned.first().map_or_else(|| op.scan_dim_size(), length).ok_or("has no length")?;
    require(scanned.iter().all(|ty| length(ty) == Some(count)), "needs inputs and outputs of one length")?;
    require(i32::try_from(count).is_ok(), "needs a length below 2^31")?;
    let slice = |ty: &Type| {
        let shape = ty.shape();
        Type::tensor(&[&shape[..axis as usize], &shape[axis as usize + 1..]].concat(), ty.element())
    };
    let with_carries =
        |all: &[Type]| Vec::from_iter(all.iter().map(slice).chain(carries.iter().map(|carry| carry.ty())));
    let fits = types(&body.arguments()) == with_carries(&scanned[..inputs.len()])
        && types(&body.yielded()) == with_carries(outputs);
    require(fits, "has a body that does not fit its types")?;

    let initial: Vec<Tensor> = outputs.iter().map(|&ty| fill(ty, 0)).chain(carries.iter().copied()).collect();
    Ok(for_each_of(count, &initial, |step, carried| {
        let position = if op.is_reverse() == Some(true) { (count - 1) as f64 - step } else { step };
        let (stacks, carries) = carried.split_at(outputs.len());
        let slices = inputs.iter().map(|input| input.window(axis, position, 1).remove_axis(axis));
        let mut next = splice(body, &Vec::from_iter(slices.chain(carries.iter().copied())));
        for (slice, stack) in next.iter_mut().zip(stacks) {
            *slice = stack.with_window(axis, position, slice.insert_axis(axis));
        }
        next
    }))
}

/// A product in which consecutive groups along one axis of `lhs` stay apart. `lhs` gets an axis for the group, and is
/// zero outside it.
pub fn ragged_dot(op: chlo::RaggedDot) -> Result<Tensor, String> {
    let [lhs, rhs, sizes] = [op.lhs(), op.rhs(), op.group_sizes()].map(Tensor);
    let numbers = op.ragged_dot_dimension_numbers();
    let batch = [axes(&numbers.lhs_batching_dimensions), axes(&numbers.rhs_batching_dimensions)];
    let contracted = [axes(&numbers.lhs_contracting_dimensions), axes(&numbers.rhs_contracting_dimensions)];
    let (ragged, group) = (axes(&numbers.lhs_ragged_dimensions), axes(&numbers.rhs_group_dimensions));
    let within =
        |x: Tensor, lists: [&Vec<i64>; 3]| lists.into_iter().flatten().all(|axis| (0..x.rank()).contains(axis));
    let in_range =
        within(lhs, [&batch[0], &contracted[0], &ragged]) && within(rhs, [&batch[1], &contracted[1], &group]);
    require(in_range && ragged.len() == 1 && sizes.rank() > 0, "has dimension numbers that do not fit its operands")?;
    let sizes_of = |x: Tensor, axes: &[i64]| Vec::from_iter(axes.iter().map(|&axis| x.size(axis)));
    let agree = |pair: &[Vec<i64>; 2]| sizes_of(lhs, &pair[0]) == sizes_of(rhs, &pair[1]);
    require(agree(&batch) && agree(&contracted), "pairs axes of different sizes")?;
    let (ragged, element) = (ragged[0], op.result().element());
    if batch[0].contains(&ragged) {
        return Ok(dot_general(lhs, rhs, [&batch[0], &batch[1]], [&contracted[0], &contracted[1]], element));
    }

    // The sizes may differ along the batch axes, and along the axes of the ragged one's kind that precede it.
    let is_contracted = contracted[0].contains(&ragged);
    let free = Vec::from_iter((0..lhs.rank()).filter(|axis| !batch[0].contains(axis) && !contracted[0].contains(axis)));
    let kin = if is_contracted { &contracted[0] } else { &free };
    let preceding = batch[0].iter().chain(kin.iter().take_while(|&&axis| axis != ragged)).copied();
    let outer = if sizes.rank() == 1 { vec![] } else { Vec::from_iter(preceding) };
    let groups = vec![sizes.size(-1)];
    require(sizes.shape() == [sizes_of(lhs, &outer), groups.clone()].concat(), "has group sizes of the wrong shape")?;
    require(sizes_of(rhs, &group) == if is_contracted { vec![] } else { groups.clone() }, "has the wrong group axis")?;

    let (sizes, last) = (sizes.convert(Type::int(32)), lhs.rank());
    let pairs = sizes.insert_axis(-2);
    let ends = pairs.positions(-1).le(pairs.positions(-1).insert_axis(-1)).select(pairs, 0).sum(&[-1]);
    let shape = [lhs.shape(), groups].concat();
    let spread = |bound: Tensor| bound.broadcast_in(&shape, &[&outer[..], &[last]].concat());
    let position = lhs.insert_axis(-1).positions(ragged);
    let masked = (position.ge(spread(ends - sizes)) & position.lt(spread(ends))).select(lhs.insert_axis(-1), 0.0);
    if !is_contracted {
        let summed = [[&contracted[0][..], &[last]].concat(), [&contracted[1][..], &group].concat()];
        return Ok(dot_general(masked, rhs, [&batch[0], &batch[1]], [&summed[0], &summed[1]], element));
    }
    let product = dot_general(masked, rhs, [&batch[0], &batch[1]], [&contracted[0], &contracted[1]], element);
    let group_axis = (batch[0].len() + free.len()) as i64;
    let others = (0..product.rank()).filter(|&axis| axis != group_axis);
    Ok(product.transpose(&Vec::from_iter([group_axis].into_iter().chain(others))))
}
