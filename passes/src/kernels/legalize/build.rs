//! The ops that the rewrites of floats and of integers both build.

use metalx_dialect::{Attr, Builder, Op, Type, Value};

/// A function of MSL, or of the support library if its name starts with `mx_`.
pub fn call(b: &Builder, callee: &str, operands: &[Value], result: Type) -> Value {
    b.op("metalx.call").attr("callee", Attr::string(callee)).operands(operands).value(result)
}

/// An op like `op`, but on other operands and with another result type.
pub fn retyped(b: &Builder, op: Op, operands: &[Value], result: Type) -> Value {
    b.op(op.name()).attrs(op.attrs()).operands(operands).value(result)
}
