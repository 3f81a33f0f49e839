//! Metal 4's `matmul2d`, on tensors that the kernel makes from threadgroup memory.
//!
//! The runtime's probe, `probes/tensor_ops.metal`, tries these very forms before a device gets them. Change both at once.

use metalx_dialect::index::Expr;
use metalx_dialect::{Type, Value, ops};

use super::indices::product;
use super::matrix;
use super::printer::Printer;
use crate::target::metal::SIMD;

/// What a source with these ops must include. They need version 4.0 of the language.
pub const INCLUDES: &str =
    "#include <metal_tensor>\n#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>\n";

fn tensor_type(element: Type) -> String {
    format!("tensor<threadgroup {}, dextents<int32_t, 2>, tensor_inline>", matrix::element_name(element))
}

/// Declares a tensor of `lines` that have `line_length` elements and start `stride` apart, and returns its name.
fn tensor(p: &mut Printer, memory: Value, start: &Expr, [lines, line_length]: [i64; 2], stride: i64) -> String {
    let (name, start, element) = (p.fresh("t"), product(p, start), memory.element());
    // Elsewhere a `bf16` is only its bits.
    let address = format!("(threadgroup {}*)({} + {start})", matrix::element_name(element), p.name(memory));
    let layout = format!("dextents<int32_t, 2>({line_length}, {lines}), array<int32_t, 2>({{1, {stride}}})");
    p.line(format!("{} {name}({address}, {layout});", tensor_type(element)));
    name
}

/// `metalx.tile_sums`. Beside the sums `name` it declares `name_product`, the op that adds to them.
pub fn sums(p: &mut Printer, op: ops::TileSums) {
    let (name, factor) = (p.fresh("s"), tensor_type(op.factor()));
    let (rows, columns, depth) = (op.rows(), op.columns(), op.depth());
    let simd_groups = rows * columns / op.result().ty().count() / SIMD;
    // The `false` forbids relaxed precision.
    let descriptor = format!(
        "mpp::tensor_ops::matmul2d_descriptor({rows}, {columns}, {depth}, {}, {}, false, \
         mpp::tensor_ops::matmul2d_descriptor::mode::multiply_accumulate)",
        op.left_transposed(),
        op.right_transposed()
    );
    p.line(format!("mpp::tensor_ops::matmul2d<{descriptor}, execution_simdgroups<{simd_groups}>> {name}_product;"));
    p.line(format!("auto {name} = {name}_product.get_destination_cooperative_tensor<{factor}, {factor}, float>();"));
    p.line("#pragma unroll");
    p.open(format!("for (ushort slot = 0; slot < {name}.get_capacity(); ++slot) {{"));
    p.line(format!("if ({name}.is_valid_element(slot)) {name}[slot] = 0.0f;"));
    p.close("}");
    p.bind(op.result(), name);
}

fn origin(sums: Value) -> ops::TileSums {
    ops::TileSums::defining(sums).expect("the verifier checks where sums come from")
}

/// `metalx.tile_multiply`.
pub fn multiply(p: &mut Printer, op: ops::TileMultiply) {
    let (sums, starts) = (origin(op.sums()), op.indices());
    let shape = |rows, columns, is_transposed| if is_transposed { [columns, rows] } else { [rows, columns] };
    let left_shape = shape(sums.rows(), sums.depth(), sums.left_transposed());
    let right_shape = shape(sums.depth(), sums.columns(), sums.right_transposed());
    let left = tensor(p, op.left(), &starts[0], left_shape, op.left_stride());
    let right = tensor(p, op.right(), &starts[1], right_shape, op.right_stride());
    p.line(format!("{0}_product.run({left}, {right}, {0});", p.name(op.sums())));
}

/// `metalx.tile_store`.
pub fn store(p: &mut Printer, op: ops::TileStore) {
    let sums = origin(op.sums());
    let target = tensor(p, op.memory(), &op.indices()[0], [sums.rows(), sums.columns()], op.stride());
    p.line(format!("{}.store({target});", p.name(op.sums())));
}
