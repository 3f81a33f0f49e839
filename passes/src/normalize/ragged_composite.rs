//! A portable artifact has no CHLO, so it holds a `chlo.ragged_dot` as a composite. Its decomposition multiplies all
//! rows by every group's matrix.

use metalx_dialect::ops::chlo::{RaggedDot, RaggedDotAxes};
use metalx_dialect::ops::stablehlo::Composite;
use metalx_dialect::{Attr, Builder};

/// The composite's attribute that lists the fields of [`RaggedDotAxes`], in order.
const DIMENSION_NUMBERS: &str = "ragged_dot_dimension_numbers";

/// Puts the op in place of such a composite, unless that has other operands or attributes than the op.
pub fn recognise(composite: Composite) {
    let op = composite.op();
    if let (&[lhs, rhs, sizes], &[result], Some(axes)) = (&op.operands()[..], &op.result_types()[..], axes(composite)) {
        op.replace_with(&[RaggedDot::build(&Builder::before(op), lhs, rhs, sizes, axes).result(result)]);
    }
}

fn axes(composite: Composite) -> Option<RaggedDotAxes> {
    let list = |list: Attr| list.as_ints()?.into_iter().map(|axis| usize::try_from(axis).ok()).collect();
    let lists = composite.composite_attributes()?.get(DIMENSION_NUMBERS)?.as_array()?;
    let lists: Vec<Vec<usize>> = lists.into_iter().map(list).collect::<Option<_>>()?;
    let [lhs_batch, rhs_batch, lhs_summed, rhs_summed, ragged, group] = lists.try_into().ok()?;
    Some(RaggedDotAxes {
        lhs_batching_dimensions: lhs_batch,
        rhs_batching_dimensions: rhs_batch,
        lhs_contracting_dimensions: lhs_summed,
        rhs_contracting_dimensions: rhs_summed,
        lhs_ragged_dimensions: ragged,
        rhs_group_dimensions: group,
    })
}
