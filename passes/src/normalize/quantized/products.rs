//! Products and convolutions of two quantized tensors, summed as integers.
//!
//! `Σ (a - zₐ) sₐ (b - z_b) s_b` is `sₐ s_b Σ (a - zₐ) (b - z_b)` if neither scale varies along the sum. That sum is exact.

use metalx_dialect::ops::{Reading, stablehlo};
use metalx_dialect::{Op, Type};

use super::scheme::along;
use super::{Schemes, same_op};
use crate::analysis::convolution::Roles;
use crate::normalize::dsl::{Tensor, table};
use crate::normalize::rewrite::require;
use crate::util::other_axes;

/// The result of `op`, if it is such a product.
pub fn of_integers(op: Op, schemes: &Schemes) -> Reading<Option<Tensor>> {
    let is_product = stablehlo::Dot::is(op) || stablehlo::DotGeneral::is(op) || stablehlo::Convolution::is(op);
    let (true, &[lhs, rhs]) = (is_product, &op.operands()[..]) else { return Ok(None) };
    let (Some(left), Some(right)) = (schemes.get(&lhs), schemes.get(&rhs)) else { return Ok(None) };
    let result = Tensor(op.result(0));
    let axis = right.axis.map(|axis| result_axis(op, axis));
    if left.axis.is_some() || axis == Some(None) {
        return Ok(None);
    }
    let axis = axis.flatten();
    let fits = axis.is_none_or(|axis| result.shape().get(axis) == Some(&(right.scales.len() as i64)));
    require(fits, "has a result whose shape does not fit the scales of its right operand")?;

    // No sum has more terms than the right operand has elements for each position of its longest free axis.
    let free = (0..rhs.shape().len()).filter(|&axis| result_axis(op, axis).is_some());
    let terms = rhs.ty().count() / free.map(|axis| rhs.shape()[axis]).max().unwrap_or(1).max(1);
    let greatest = left.reach() as f64 * right.reach() as f64 * terms as f64;
    if greatest > i64::MAX as f64 {
        return Ok(None);
    }
    let element = Type::int(if greatest > i32::MAX.into() { 64 } else { 32 });
    let factors = [left.centered(Tensor(lhs), element), right.centered(Tensor(rhs), element)];
    let sums = same_op(op, &factors, &[Type::tensor(&result.shape(), element)])[0];

    let steps: Vec<f64> = right.scales.iter().map(|scale| left.scales[0] * scale).collect();
    let real = || sums.convert(left.expressed) * along(axis, table(&steps, left.expressed), sums);
    Ok(Some(match schemes.get(&result.0) {
        // Producers give an accumulator the product of the scales, rounded to `f32`. It then keeps all its bits.
        Some(scheme) if scheme.axis == axis && scheme.scales.iter().zip(&steps).all(is_same_step) => {
            scheme.store_steps(sums)
        }
        Some(scheme) => scheme.quantize(real()),
        None => real().convert(result.element()),
    }))
}

fn is_same_step((first, second): (&f64, &f64)) -> bool {
    (first / second - 1.0).abs() <= f32::EPSILON.into()
}

/// The axis of the result that follows an axis of the right operand, unless that is summed over.
fn result_axis(op: Op, axis: usize) -> Option<usize> {
    if let Some(convolution) = stablehlo::Convolution::cast(op) {
        let [_, kernel, output] = Roles::of(convolution)?;
        return (axis == kernel.outer).then_some(output.feature);
    }
    let rank = op.result(0).shape().len();
    let Some(dot) = stablehlo::DotGeneral::cast(op) else { return rank.checked_sub(1).filter(|_| axis == 1) };
    let numbers = dot.dot_dimension_numbers();
    let (batch, summed) = (numbers.rhs_batching_dimensions, numbers.rhs_contracting_dimensions);
    let free = other_axes(dot.rhs().shape().len(), &[&batch[..], &summed].concat());
    let among = |axes: &[usize]| axes.iter().position(|&other| other == axis);
    among(&batch).or_else(|| (rank + among(&free)?).checked_sub(free.len()))
}
