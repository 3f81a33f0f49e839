//! The ops that the rewrites of every kind of scalar build.

use metalx_dialect::{Builder, Op, Type, Value, ops};

/// A function of MSL, or of the support library if its name starts with `mx_`.
pub fn call(b: &Builder, callee: &str, operands: &[Value], result: Type) -> Value {
    ops::Call::build(b, callee, operands).value(result)
}

/// An op like `op`, but on other operands and with another result type.
pub fn retyped(b: &Builder, op: Op, operands: &[Value], result: Type) -> Value {
    b.op(op.name()).attrs(op.attrs()).operands(operands).value(result)
}
