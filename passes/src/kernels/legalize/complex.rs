//! Complex arithmetic, as a call or part by part. The normalize stage has expanded every other function of complex numbers.

use metalx_dialect::ops::{arith, complex};
use metalx_dialect::{Builder, Op, Value};

use super::build::call;

/// The replacement of `op`, if it is complex arithmetic.
pub fn rewrite(b: &Builder, op: Op) -> Option<Value> {
    if let Some(function) = library_function(op) {
        return Some(call(b, function, &op.operands(), op.result(0).ty()));
    }
    let parts_of = |operand: usize| b.parts(op.operand(operand));
    let part_by_part = |name: &str| {
        let (x, y) = (parts_of(0), parts_of(1));
        [0, 1].map(|part| b.apply(name, &[x[part], y[part]]))
    };
    let parts = match op.name() {
        complex::Constant::NAME => {
            let parts = complex::Constant::cast(op)?.value();
            [b.constant(parts[0]), b.constant(parts[1])]
        }
        complex::Add::NAME => part_by_part(arith::AddF::NAME),
        complex::Sub::NAME => part_by_part(arith::SubF::NAME),
        complex::Neg::NAME => parts_of(0).map(|part| b.apply(arith::NegF::NAME, &[part])),
        complex::Mul::NAME => {
            let ([x_real, x_imaginary], [y_real, y_imaginary]) = (parts_of(0), parts_of(1));
            let times = |x: Value, y: Value| b.apply(arith::MulF::NAME, &[x, y]);
            let real = b.apply(arith::SubF::NAME, &[times(x_real, y_real), times(x_imaginary, y_imaginary)]);
            [real, b.apply(arith::AddF::NAME, &[times(x_real, y_imaginary), times(x_imaginary, y_real)])]
        }
        _ => return None,
    };
    Some(b.complex(parts))
}

/// The function of the support library for arithmetic on `complex<f32>`. A call is one line, where a product that is
/// written out is seven.
fn library_function(op: Op) -> Option<&'static str> {
    let function = match op.name() {
        complex::Add::NAME => "mx_add_c64",
        complex::Sub::NAME => "mx_subtract_c64",
        complex::Mul::NAME => "mx_multiply_c64",
        _ => return None,
    };
    op.result(0).ty().part().is_f32().then_some(function)
}
