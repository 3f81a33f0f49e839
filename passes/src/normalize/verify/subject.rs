//! The op under test, read without trusting anything about it, and the checks that many ops share.

use metalx_dialect::{Attr, Op, Type, types};

use super::Check;
use crate::util::other_axes;
pub use crate::util::pick;

/// No size, stride, dilation or padding may be larger, nor any extent made of them, so index arithmetic cannot overflow.
pub const LARGEST: i64 = 1 << 48;
/// No valid list is longer than two numbers for each axis.
const LONGEST_LIST: i64 = 1024;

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
}

impl Subject {
    pub fn new(op: Op) -> Subject {
        Subject { op, inputs: types(&op.operands()), outputs: op.result_types() }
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

    pub fn gives_types(&self, types: &[Type]) -> Check {
        require!(self.outputs == types, "gives {} here, not {}", spell(types), spell(&self.outputs));
        Ok(())
    }

    pub fn attr(&self, name: &str) -> Check<Attr> {
        self.op.attr(name).ok_or_else(|| format!("needs the attribute '{name}'"))
    }

    pub fn int(&self, name: &str) -> Check<i64> {
        self.attr(name)?.as_int().ok_or_else(|| format!("needs '{name}' to be an integer"))
    }

    pub fn axis(&self, name: &str, rank: usize) -> Check<usize> {
        Ok(axes(name, &[self.int(name)?], rank)?[0])
    }

    /// The case of an enum, which must be one of `cases`.
    pub fn case(&self, name: &str, cases: &[&str]) -> Check<String> {
        let case = self.attr(name)?.case();
        require!(cases.contains(&case.as_str()), "needs '{name}' to be one of {}, not {case}", cases.join(", "));
        Ok(case)
    }

    pub fn list(&self, name: &str) -> Check<Vec<i64>> {
        let attr = self.attr(name)?;
        // A splat can claim any length in a few characters.
        require!(!attr.is_splat() || attr.ty().count() <= LONGEST_LIST, "has too many entries in '{name}'");
        let list = attr.as_ints().ok_or_else(|| format!("needs '{name}' to be a list of integers"))?;
        let in_range = |value: &i64| (-LARGEST..=LARGEST).contains(value);
        require!(list.iter().all(in_range), "has an entry of '{name}' beyond the limit of 2^48");
        Ok(list)
    }

    /// A list of exactly `length` integers.
    pub fn sized(&self, name: &str, length: usize) -> Check<Vec<i64>> {
        let list = self.list(name)?;
        require!(list.len() == length, "needs {length} entries in '{name}', but has {list:?}");
        Ok(list)
    }

    /// A list of `length` integers above zero, which are all 1 if it is left out.
    pub fn positive(&self, name: &str, length: usize) -> Check<Vec<i64>> {
        let list = if self.op.attr(name).is_some() { self.sized(name, length)? } else { vec![1; length] };
        require!(list.iter().all(|&value| value > 0), "needs '{name}' to be positive, but has {list:?}");
        Ok(list)
    }

    /// A list of distinct axes of a tensor of this rank.
    pub fn axes(&self, name: &str, rank: usize) -> Check<Vec<usize>> {
        axes(name, &self.list(name)?, rank)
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
        let returns = block.first().is_some() && block.terminator().is("stablehlo.return");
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
pub fn axes(name: &str, list: &[i64], rank: usize) -> Check<Vec<usize>> {
    for (position, axis) in list.iter().enumerate() {
        require!((0..rank as i64).contains(axis), "has axis {axis} in '{name}', which is out of range for rank {rank}");
        require!(!list[..position].contains(axis), "has axis {axis} twice in '{name}'");
    }
    Ok(list.iter().map(|&axis| axis as usize).collect())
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
