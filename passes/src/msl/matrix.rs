//! `simdgroup_matrix`. Matrices pass through memory only, since MSL does not say which lane has which element.

use metalx_dialect::{Op, Type, ops};

use super::memory::{address, pointer};
use super::printer::Printer;

/// The MSL types of a matrix and of its elements.
pub fn names(matrix: Type) -> (&'static str, &'static str) {
    match matrix.element() {
        element if element.is_f16() => ("simdgroup_half8x8", "half"),
        element if element.is_bf16() => ("simdgroup_bfloat8x8", "bfloat"),
        _ => ("simdgroup_float8x8", "float"),
    }
}

/// The MSL type that matrix instructions have for an element.
pub fn element_name(element: Type) -> &'static str {
    names(element).1
}

/// The address and stride of an access. Elsewhere a `bf16` is only its bits, so its pointer needs a cast.
fn place(p: &mut Printer, op: Op, stride: i64) -> String {
    let (memory, address) = (op.operand(0), address(p, op));
    let address =
        if memory.element().is_bf16() { format!("({})({address})", pointer(p, memory, "bfloat")) } else { address };
    format!("{address}, {stride}")
}

/// `metalx.matrix_zero`.
pub fn zero(p: &mut Printer, op: ops::MatrixZero) {
    let element = names(op.result().ty()).1;
    p.define(op.result(), &format!("make_filled_simdgroup_matrix<{element}, 8, 8>({element}(0.0f))"));
}

/// `metalx.matrix_load`.
pub fn load(p: &mut Printer, op: ops::MatrixLoad) {
    let place = place(p, op.op(), op.stride());
    let options = if op.transposed() { ", ulong2(0, 0), true" } else { "" };
    p.declare(op.result());
    p.line(format!("simdgroup_load({}, {place}{options});", p.name(op.result())));
}

/// `metalx.matrix_store`.
pub fn store(p: &mut Printer, op: ops::MatrixStore) {
    let place = place(p, op.op(), op.stride());
    p.line(format!("simdgroup_store({}, {place});", p.name(op.value())));
}

/// `metalx.matrix_multiply`.
pub fn multiply(p: &mut Printer, op: ops::MatrixMultiply) {
    p.declare(op.result());
    let names = [op.result(), op.left(), op.right(), op.sum()].map(|value| p.name(value));
    p.line(format!("simdgroup_multiply_accumulate({});", names.join(", ")));
}
