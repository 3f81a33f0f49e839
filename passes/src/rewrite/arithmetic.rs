//! Sums and products of scalars of any type.

use metalx_dialect::{Builder, Type, Value};

/// The sum of two scalars of any type; of booleans, whether either holds.
pub fn add(b: &Builder, x: Value, y: Value) -> Value {
    b.apply(for_type(x.ty(), ["arith.ori", "arith.addi", "arith.addf", "complex.add"]), &[x, y])
}

/// The product of two scalars of any type; of booleans, whether both hold.
pub fn multiply(b: &Builder, x: Value, y: Value) -> Value {
    b.apply(for_type(x.ty(), ["arith.andi", "arith.muli", "arith.mulf", "complex.mul"]), &[x, y])
}

fn for_type(ty: Type, [boolean, integer, float, complex]: [&str; 4]) -> &str {
    match ty {
        _ if ty.is_bool() => boolean,
        _ if ty.is_float() => float,
        _ if ty.is_complex() => complex,
        _ => integer,
    }
}
