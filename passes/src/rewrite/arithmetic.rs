//! Sums and products of scalars of any type.

use metalx_dialect::ops::{arith, complex};
use metalx_dialect::{Builder, Type, Value};

/// The sum of two scalars of any type; of booleans, whether either holds.
pub fn add(b: &Builder, x: Value, y: Value) -> Value {
    b.apply(for_type(x.ty(), [arith::OrI::NAME, arith::AddI::NAME, arith::AddF::NAME, complex::Add::NAME]), &[x, y])
}

/// The product of two scalars of any type; of booleans, whether both hold.
pub fn multiply(b: &Builder, x: Value, y: Value) -> Value {
    b.apply(for_type(x.ty(), [arith::AndI::NAME, arith::MulI::NAME, arith::MulF::NAME, complex::Mul::NAME]), &[x, y])
}

fn for_type(ty: Type, [boolean, integer, float, complex]: [&str; 4]) -> &str {
    match ty {
        _ if ty.is_bool() => boolean,
        _ if ty.is_float() => float,
        _ if ty.is_complex() => complex,
        _ => integer,
    }
}
