//! Ops that make values or pass them along whole.

use metalx_dialect::ops::{chlo, stablehlo};
use metalx_dialect::{Attr, Type};

use super::Check;
use super::subject::{Subject, axis, kinds, of_kind, rank, same_type};
use crate::normalize::rewrite::Functions;
use crate::normalize::tuples::is_token;

pub fn constant(s: &Subject, value: Attr) -> Check {
    s.result()?;
    s.gives_types(&[value.ty()])
}

pub fn constant_like(s: &Subject, op: chlo::ConstantLike) -> Check {
    let [operand] = s.tensors()?;
    s.gives(&operand.shape(), op.value().ty().element())
}

pub fn tuple(s: &Subject) -> Check {
    let fits = matches!(s.outputs[..], [result] if result.is_tuple() && result.members() == s.inputs);
    require!(fits, "gives a tuple of {:?}, not {:?}", s.inputs, s.outputs);
    Ok(())
}

pub fn get_tuple_element(s: &Subject, op: stablehlo::GetTupleElement) -> Check {
    require!(matches!(s.inputs[..], [operand] if operand.is_tuple()), "takes one tuple, not {:?}", s.inputs);
    let (members, index) = (s.inputs[0].members(), op.index());
    let member = usize::try_from(index).ok().and_then(|index| members.get(index));
    s.gives_types(&[*member.ok_or_else(|| format!("cannot take element {index} of {}", s.inputs[0]))?])
}

pub fn token(s: &Subject) -> Check {
    require!(
        s.outputs.len() == 1 && s.inputs.iter().chain(&s.outputs).copied().all(is_token),
        "takes tokens and gives one"
    );
    Ok(())
}

pub fn composite(s: &Subject, op: stablehlo::Composite, functions: &Functions) -> Check {
    let name = op.decomposition();
    let function =
        functions.get(&name).ok_or_else(|| format!("has the decomposition @{name}, which is not a function"))?;
    let (expected, actual) = (Type::function(&s.inputs, &s.outputs), function.function_type());
    require!(actual == expected, "needs its decomposition @{name} to have the type {expected}");
    Ok(())
}

/// Shapes depend on the number of devices, and are left to the pass that knows it.
pub fn collective(s: &Subject, axes: &[(&str, usize)]) -> Check {
    let operands = s.all_tensors()?;
    let pairs_up = |(operand, result): (&Type, &Type)| result.is_tensor() && rank(*operand) == rank(*result);
    let fits = operands.len() == s.outputs.len() && operands.iter().zip(&s.outputs).all(pairs_up);
    require!(fits, "gives a tensor of the rank of each operand");
    let groups = stablehlo::Collective::cast(s.op).map(|op| op.replica_groups());
    let devices = groups.or(stablehlo::CollectivePermute::cast(s.op).map(|op| op.source_target_pairs()));
    let is_readable = devices.is_none_or(|devices| !devices.is_splat() || devices.as_ints().is_some());
    require!(is_readable, "has too many entries in its list of devices");
    for &(name, along) in axes {
        operands.iter().try_for_each(|&operand| axis(name, along, rank(operand)).map(drop))?;
    }
    Ok(())
}

pub fn rng(s: &Subject, op: stablehlo::Rng) -> Check {
    let ([a, b, shape], result) = (s.tensors()?, s.result()?);
    require!(rank(a) == 0, "needs bounds of rank 0, but has {a}");
    same_type(a, b)?;
    let is_normal = op.rng_distribution() == stablehlo::RngDistribution::Normal;
    of_kind(a, if is_normal { kinds::FLOAT } else { kinds::BOOL | kinds::INTEGER | kinds::FLOAT })?;
    of_kind(shape, kinds::INTEGER)?;
    require!(shape.shape() == [rank(result) as i64], "needs an integer for each axis of {result}, but has {shape}");
    let sizes = op.shape().constant().and_then(Attr::as_ints);
    s.gives(&sizes.unwrap_or_else(|| result.shape()), a.element())
}

pub fn rng_bit_generator(s: &Subject) -> Check {
    let [state] = s.tensors()?;
    require!(rank(state) == 1, "needs a state of rank 1, but has {state}");
    of_kind(state, kinds::INTEGER)?;
    match s.outputs[..] {
        [next, bits] if next == state && bits.is_tensor() => of_kind(bits, kinds::INTEGER | kinds::FLOAT),
        _ => Err(format!("gives a state of type {state} and a tensor, not {:?}", s.outputs)),
    }
}
