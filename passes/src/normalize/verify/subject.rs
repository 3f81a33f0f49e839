//! The op under test, and the checks that many ops share. Where a check takes a name, that is for its message.

use std::cell::Cell;

use metalx_dialect::ops::stablehlo;
use metalx_dialect::{Op, Type, types};

use super::Check;
use crate::normalize::legality::{MOST_AXES, refines};
use crate::util::other_axes;
pub use crate::util::pick;

/// No size, stride, dilation or padding may be larger, nor any extent made of them, so index arithmetic cannot overflow.
pub const LARGEST: i64 = 1 << 48;

/// Sets of element types.
pub mod kinds {
    pub const BOOL: u8 = 1;
    pub const INTEGER: u8 = 2;
    pub const FLOAT: u8 = 4;
    pub const COMPLEX: u8 = 8;
    pub const INEXACT: u8 = FLOAT | COMPLEX;
    pub const NUMBER: u8 = INTEGER | INEXACT;
    pub const ANY: u8 = BOOL | NUMBER;
}

pub fn kind(ty: Type) -> u8 {
    match ty.element() {
        element if element.is_bool() => kinds::BOOL,
        element if element.is_integer() || element.is_index() => kinds::INTEGER,
        element if element.is_complex() => kinds::COMPLEX,
        _ => kinds::FLOAT,
    }
}

pub struct Subject {
    pub op: Op,
    pub inputs: Vec<Type>,
    pub outputs: Vec<Type>,
    /// The static types of the results, if their own leave sizes open.
    pub refined: Cell<Option<Vec<Type>>>,
}

impl Subject {
    pub fn new(op: Op) -> Subject {
        Subject { op, inputs: types(&op.operands()), outputs: op.result_types(), refined: Cell::new(None) }
    }

    /// The operands, which must all be tensors.
    pub fn all_tensors(&self) -> Check<&[Type]> {
        require!(self.inputs.iter().all(|ty| ty.is_tensor()), "takes only tensors, but has {:?}", self.inputs);
        Ok(&self.inputs)
    }

    /// The operands, which must be `N` tensors.
    pub fn tensors<const N: usize>(&self) -> Check<[Type; N]> {
        self.all_tensors()?.try_into().map_err(|_| format!("takes {N} operands, but has {}", self.inputs.len()))
    }

    /// The one result, which must be a tensor.
    pub fn result(&self) -> Check<Type> {
        match self.outputs[..] {
            [result] if result.is_tensor() => Ok(result),
            _ => Err(format!("gives one tensor, not {:?}", self.outputs)),
        }
    }

    /// The one result has this shape and element type.
    pub fn gives(&self, shape: &[i64], element: Type) -> Check {
        self.gives_each(shape, &[element])
    }

    /// The results have this shape, and these element types.
    pub fn gives_each(&self, shape: &[i64], elements: &[Type]) -> Check {
        require!(shape.iter().all(|&size| size >= 0), "would give the shape {shape:?}");
        self.gives_types(&elements.iter().map(|&element| Type::tensor(shape, element)).collect::<Vec<_>>())
    }

    /// The results have these types. A size that a result leaves open is not a fault, but is noted in `refined`.
    pub fn gives_types(&self, types: &[Type]) -> Check {
        let fits = types.len() == self.outputs.len() && types.iter().zip(&self.outputs).all(|(&a, &b)| refines(a, b));
        require!(fits, "gives {} here, not {}", spell(types), spell(&self.outputs));
        if types != self.outputs {
            self.refined.set(Some(types.to_vec()));
        }
        Ok(())
    }

    /// A region takes and returns these types.
    pub fn region(&self, number: usize, takes: &[Type], returns: &[Type]) -> Check {
        let (arguments, returned) = self.region_type(number)?;
        require!(arguments == takes, "needs region {number} to take {}, not {}", spell(takes), spell(&arguments));
        require!(returned == returns, "needs region {number} to return {}, not {}", spell(returns), spell(&returned));
        Ok(())
    }

    /// What a region takes, and what it returns.
    pub fn region_type(&self, number: usize) -> Check<(Vec<Type>, Vec<Type>)> {
        let block = self.op.blocks().get(number).copied().ok_or_else(|| format!("lacks region {number}"))?;
        let returns = block.first().is_some() && stablehlo::Return::is(block.terminator());
        require!(returns, "needs region {number} to end with stablehlo.return");
        Ok((types(&block.arguments()), types(&block.yielded())))
    }

    /// A region combines elements of `inputs`, perhaps in wider types, which are returned.
    pub fn combiner(&self, number: usize, inputs: &[Type]) -> Check<Vec<Type>> {
        let (_, returned) = self.region_type(number)?;
        require!(returned.len() == inputs.len(), "needs region {number} to return {} values", inputs.len());
        let scalars = scalars(&returned);
        self.region(number, &scalars.repeat(2), &scalars)?;
        for (input, wide) in inputs.iter().zip(&scalars) {
            let promotable =
                (wide.element().is_integer() || wide.element().part().is_float()) && kind(*input) == kind(*wide);
            require!(promotable && input.bits() <= wide.bits(), "cannot combine the elements of {input} as {wide}");
        }
        Ok(elements(&scalars))
    }
}

fn spell(types: &[Type]) -> String {
    if let [only] = types { only.to_string() } else { format!("{types:?}") }
}

pub fn rank(ty: Type) -> usize {
    ty.shape().len()
}

pub fn elements(types: &[Type]) -> Vec<Type> {
    types.iter().map(|ty| ty.element()).collect()
}

/// A tensor of rank 0 with the elements of each of `types`.
pub fn scalars(types: &[Type]) -> Vec<Type> {
    types.iter().map(|ty| Type::tensor(&[], ty.element())).collect()
}

/// The entries of `list` that are not at `axes`.
pub fn without(list: &[i64], axes: &[usize]) -> Vec<i64> {
    pick(list, &other_axes(list.len(), axes))
}

/// `list` holds distinct axes of a tensor of this rank.
pub fn axes(name: &str, list: Vec<usize>, rank: usize) -> Check<Vec<usize>> {
    for (position, axis) in list.iter().enumerate() {
        require!(*axis < rank, "has axis {axis} in '{name}', which is out of range for rank {rank}");
        require!(!list[..position].contains(axis), "has axis {axis} twice in '{name}'");
    }
    Ok(list)
}

pub fn axis(name: &str, axis: usize, rank: usize) -> Check<usize> {
    Ok(axes(name, vec![axis], rank)?[0])
}

/// An axis that counts from the end of `length` if it is negative, and must be below `limit`.
pub fn from_either_end(name: &str, given: i64, length: usize, limit: usize) -> Check<usize> {
    let from_front = usize::try_from(if given < 0 { given + length as i64 } else { given });
    axis(
        name,
        from_front.map_err(|_| format!("has axis {given} in '{name}', which is out of range for rank {length}"))?,
        limit,
    )
}

/// A list of exactly `length` entries.
pub fn counted<T: std::fmt::Debug>(name: &str, list: Vec<T>, length: usize) -> Check<Vec<T>> {
    // A splat can claim any length in a few characters, so a list that is too long is not shown.
    require!(list.len() <= length.max(MOST_AXES), "has too many entries in '{name}'");
    require!(list.len() == length, "needs {length} entries in '{name}', but has {list:?}");
    Ok(list)
}

/// A list of exactly `length` integers, none of them large enough to overflow.
pub fn sized(name: &str, list: Vec<i64>, length: usize) -> Check<Vec<i64>> {
    let in_range = |value: &i64| (-LARGEST..=LARGEST).contains(value);
    require!(list.iter().all(in_range), "has an entry of '{name}' beyond the limit of 2^48");
    counted(name, list, length)
}

/// A list of `length` integers above zero, which are all 1 if it is left out.
pub fn positive(name: &str, list: Option<Vec<i64>>, length: usize) -> Check<Vec<i64>> {
    let list = sized(name, list.unwrap_or_else(|| vec![1; length]), length)?;
    require!(list.iter().all(|&value| value > 0), "needs '{name}' to be positive, but has {list:?}");
    Ok(list)
}

pub fn of_kind(ty: Type, allowed: u8) -> Check {
    let names = ["booleans", "integers", "floats", "complex numbers"].into_iter().enumerate();
    let names = names.filter(|(bit, _)| allowed >> bit & 1 == 1).map(|(_, name)| name);
    require!(kind(ty) & allowed != 0, "needs {}, but has {ty}", names.collect::<Vec<_>>().join(" or "));
    Ok(())
}

pub fn same_type(first: Type, second: Type) -> Check {
    require!(first == second, "needs operands of one type, but has {first} and {second}");
    Ok(())
}

pub fn same_element(first: Type, second: Type) -> Check {
    require!(first.element() == second.element(), "needs one element type, but has {first} and {second}");
    Ok(())
}

/// The shape that one or more tensors share.
pub fn common_shape(types: &[Type]) -> Check<Vec<i64>> {
    let shape = types.first().ok_or("needs at least one input")?.shape();
    require!(types.iter().all(|ty| ty.shape() == shape), "needs inputs of one shape, but has {types:?}");
    Ok(shape)
}

/// The length of `size` elements that lie `step` apart, with some padding around them.
pub fn extent(size: i64, step: i64, padding: i64) -> Check<i64> {
    let spread = (size - 1).max(0).saturating_mul(step).saturating_add(size.min(1));
    require!(spread <= LARGEST, "spreads an axis beyond the limit of 2^48 elements");
    Ok(spread + padding)
}
