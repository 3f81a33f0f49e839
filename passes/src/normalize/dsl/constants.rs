//! Constants, and numbers as operands.

use metalx_dialect::ops::stablehlo;
use metalx_dialect::{Attr, Type};

use super::{Axis, Tensor, builder};

/// A tensor, or a number that takes the type of the tensor beside it.
pub trait Operand: Copy {
    /// The tensor, if it is one.
    fn as_tensor(self) -> Option<Tensor> {
        None
    }

    /// The tensor, or the number as a scalar of type `element`.
    fn or_scalar(self, element: Type) -> Tensor;
}

impl Operand for Tensor {
    fn as_tensor(self) -> Option<Tensor> {
        Some(self)
    }

    fn or_scalar(self, _: Type) -> Tensor {
        self
    }
}

impl Operand for f64 {
    fn or_scalar(self, element: Type) -> Tensor {
        if element.is_complex() {
            complex_table(&[], element, [(self, 0.0)])
        } else if element.is_float() {
            constant(Attr::splat(Type::tensor(&[], element), Attr::float(element, self)))
        } else {
            (self as i64).or_scalar(element)
        }
    }
}

impl Operand for i64 {
    fn or_scalar(self, element: Type) -> Tensor {
        if element.is_integer() {
            constant(Attr::splat(Type::tensor(&[], element), Attr::from_bits(element, self as u64)))
        } else {
            (self as f64).or_scalar(element)
        }
    }
}

/// The constant that a tensor attribute spells.
pub fn constant(value: Attr) -> Tensor {
    Tensor(stablehlo::Constant::build(&builder(), value).value(value.ty()))
}

/// A tensor with one number everywhere.
pub fn fill(ty: Type, number: impl Operand) -> Tensor {
    number.or_scalar(ty.element()).broadcast_to(&ty.shape())
}

/// An `i32` scalar.
pub fn int(number: i64) -> Tensor {
    number.or_scalar(Type::int(32))
}

/// A complex constant, from the parts of each element in row-major order.
pub fn complex_table(shape: &[i64], element: Type, entries: impl IntoIterator<Item = (f64, f64)>) -> Tensor {
    let parts = entries.into_iter().flat_map(|(real, imaginary)| [real, imaginary]);
    let bytes: Vec<u8> = match element.part().is_f64() {
        true => parts.flat_map(f64::to_le_bytes).collect(),
        false => parts.flat_map(|part| (part as f32).to_le_bytes()).collect(),
    };
    constant(Attr::elements(Type::tensor(shape, element), &bytes))
}

/// A constant vector of real numbers.
pub fn table(numbers: &[f64], element: Type) -> Tensor {
    let bytes = |&number: &f64| {
        let scalar = if element.is_float() {
            Attr::float(element, number)
        } else {
            Attr::from_bits(element, number as i64 as u64)
        };
        scalar.as_bits().expect("it is a scalar").to_le_bytes().into_iter().take(element.bytes() as usize)
    };
    constant(Attr::elements(
        Type::tensor(&[numbers.len() as i64], element),
        &numbers.iter().flat_map(bytes).collect::<Vec<_>>(),
    ))
}

/// Each element's position along `axis`.
pub fn iota(shape: &[i64], axis: Axis, element: Type) -> Tensor {
    let axis = axis.rem_euclid(shape.len() as i64) as usize;
    Tensor(stablehlo::Iota::build(&builder(), axis).value(Type::tensor(shape, element)))
}

impl Tensor {
    /// A tensor of its type with one number everywhere.
    pub fn filled(self, number: impl Operand) -> Tensor {
        fill(self.ty(), number)
    }

    /// The `i32` positions along one of its axes, shaped to broadcast against it.
    pub fn positions(self, axis: Axis) -> Tensor {
        let mut shape = vec![1; self.shape().len() - self.axis(axis)];
        shape[0] = self.size(axis);
        iota(&shape, 0, Type::int(32))
    }
}
