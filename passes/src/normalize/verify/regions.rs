//! Control flow, and ops that apply a function to elements.

use metalx_dialect::Type;
use metalx_dialect::ops::{func, stablehlo};

use super::Check;
use super::subject::{Subject, axes, common_shape, elements, from_either_end, rank, same_type, scalars, without};

/// MLIR has checked a function that ends with `func.return`.
pub fn function(s: &Subject, op: func::Func) -> Check {
    let blocks = s.op.blocks();
    let Some(body) = blocks.first().filter(|body| !func::Return::is(body.terminator())) else { return Ok(()) };
    let (takes, returns) = op.function_type().signature();
    require!(stablehlo::Return::is(body.terminator()), "must be one block that ends with a return");
    s.region(0, &takes, &returns)
}

/// `count` regions, of which a `selector` of rank 0 picks one.
pub fn branches(s: &Subject, selector: Type, count: usize) -> Check {
    let [operand] = s.tensors()?;
    require!(operand == Type::tensor(&[], selector), "selects with a tensor<{selector}>, not {operand}");
    (0..count).try_for_each(|number| s.region(number, &[], &s.outputs))
}

pub fn while_loop(s: &Subject) -> Check {
    s.region(0, &s.inputs, &scalars(&[Type::bool()]))?;
    s.region(1, &s.inputs, &s.inputs)?;
    s.gives_types(&s.inputs)
}

pub fn map(s: &Subject, op: stablehlo::Map) -> Check {
    let shape = common_shape(s.all_tensors()?)?;
    require!(op.dimensions().into_iter().eq(0..shape.len()), "needs 'dimensions' to list every axis in order");
    s.region(0, &scalars(&s.inputs), &scalars(&[s.result()?]))?;
    s.gives(&shape, s.result()?.element())
}

pub fn sort(s: &Subject, op: stablehlo::Sort) -> Check {
    let rank = common_shape(s.all_tensors()?)?.len();
    from_either_end("dimension", op.dimension().unwrap_or(-1), rank, rank)?;
    let pairs: Vec<_> = scalars(&s.inputs).into_iter().flat_map(|scalar| [scalar; 2]).collect();
    s.region(0, &pairs, &scalars(&[Type::bool()]))?;
    s.gives_types(&s.inputs)
}

/// The shape of the inputs of a `reduce` or `reduce_window`, and the element types of its results.
pub fn reduction(s: &Subject) -> Check<(Vec<i64>, Vec<Type>)> {
    let operands = s.all_tensors()?;
    require!(operands.len().is_multiple_of(2), "needs an initial value for each input");
    let (inputs, inits) = operands.split_at(operands.len() / 2);
    require!(inits.iter().all(|&init| rank(init) == 0), "needs initial values of rank 0, but has {inits:?}");
    elements(inputs).into_iter().zip(elements(inits)).try_for_each(|(input, init)| same_type(input, init))?;
    Ok((common_shape(inputs)?, s.combiner(0, inputs)?))
}

pub fn reduce(s: &Subject, op: stablehlo::Reduce) -> Check {
    let (shape, elements) = reduction(s)?;
    s.gives_each(&without(&shape, &axes("dimensions", op.dimensions(), shape.len())?), &elements)
}
