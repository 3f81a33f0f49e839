//! `chlo.scan` and `chlo.ragged_dot`.

use metalx_dialect::ops::chlo;
use metalx_dialect::{Type, types};

use crate::analysis::ragged::Ragged;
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

/// One that is ragged along a batch axis, where its groups make no difference. The loops stage takes any other.
pub fn ragged_dot(op: chlo::RaggedDot) -> Result<Tensor, String> {
    let Ragged { batch, summed, .. } = Ragged::of(op)?;
    let ([lhs, rhs], element) = ([op.lhs(), op.rhs()].map(Tensor), op.result().element());
    Ok(dot_general(lhs, rhs, [&axes(&batch[0]), &axes(&batch[1])], [&axes(&summed[0]), &axes(&summed[1])], element))
}
