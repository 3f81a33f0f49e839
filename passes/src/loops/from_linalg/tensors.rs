//! The `tensor` ops, constants, and arithmetic on whole tensors: nearly each is a `map`.

use metalx_dialect::index::{Expr, flatten, unflatten};
use metalx_dialect::{Attr, Op, Type, Value};

use super::arithmetic::arithmetic;
use super::scalars::{Scalars, lowered_type};
use super::{Import, slices};
use crate::loops::layout::choose_piece;

/// Whether [`lower`] knows `op`, apart from arithmetic.
pub fn is_known(op: Op) -> bool {
    #[rustfmt::skip]
    let on_tensors = |name| matches!(name,
        "bitcast" | "cast" | "collapse_shape" | "concat" | "empty" | "expand_shape" | "extract_slice" | "from_elements"
        | "generate" | "insert" | "insert_slice" | "pad" | "reshape" | "splat");
    op.name().strip_prefix("tensor.").is_some_and(on_tensors)
        || matches!(op.name(), "ml_program.global_load" | "ml_program.global_load_const")
            && op.result(0).ty().is_tensor()
}

pub fn lower(cx: &Import, op: Op) -> Vec<Value> {
    let (b, shape) = (cx.b, op.result(0).shape());
    let result = match op.name() {
        "arith.constant" => constant(cx, op, op.attr("value").expect("a constant has a value")),
        "ml_program.global_load" | "ml_program.global_load_const" => {
            global(op).and_then(|value| constant(cx, op, value))
        }
        "tensor.cast" | "tensor.collapse_shape" | "tensor.expand_shape" | "tensor.reshape" => {
            Ok(b.map(&shape, |index| cx.read(op.operand(0), &regroup(index, &shape, &op.operand(0).shape()))))
        }
        "tensor.concat" => {
            let pieces: Vec<Value> = op.operands().into_iter().map(|piece| cx.tensor(piece)).collect();
            Ok(b.map(&shape, |index| choose_piece(b, &pieces, op.int("dim") as usize, index)))
        }
        "tensor.extract_slice" => slices::extract_slice(cx, op),
        "tensor.insert_slice" => slices::insert_slice(cx, op),
        "tensor.insert" => Ok(slices::insert(cx, op)),
        "tensor.pad" => Ok(slices::pad(cx, op)),
        "tensor.generate" => Ok(b.map(&shape, |index| generate(cx, op, index))),
        "tensor.splat" => Ok(b.map(&shape, |_| cx.read(op.operand(0), &[]))),
        "tensor.from_elements" => {
            Ok(b.map(&shape, |index| b.choose(&Scalars::new(cx, &[]).all(&op.operands()), &flatten(index, &shape))))
        }
        _ => {
            // The condition of `arith.select` may be a scalar.
            let read = |old: Value, index: &[Expr]| cx.read(old, &index[..old.shape().len()]);
            return b.map_many(&shape, |index| {
                arithmetic(cx, op, &op.operands().into_iter().map(|old| read(old, index)).collect::<Vec<_>>())
            });
        }
    };
    result.map_or_else(|why| cx.refuse(op, &why), |tensor| vec![tensor])
}

/// The value of the global that `load` reads. No op that stores to one is accepted, so it keeps its first value.
fn global(load: Op) -> Result<Attr, String> {
    let (name, module) = (load.string("global"), load.ancestors().last().expect("it is its own ancestor"));
    let global = module.body(0).ops().into_iter().find(|op| op.string("sym_name") == name);
    let value = global.and_then(|global| global.attr("value")).filter(|value| value.element_bytes(0).is_some());
    value.ok_or_else(|| format!("reads '{name}', whose value is not in the module: make it an argument"))
}

fn constant(cx: &Import, op: Op, value: Attr) -> Result<Value, String> {
    let (shape, element) = (op.result(0).shape(), lowered_type(op.result(0).element()));
    let bytes = if value.is_splat() { value.element_bytes(0) } else { value.all_bytes() };
    let bytes = bytes.ok_or("has no data: it was elided when the program was printed")?;
    let value = Attr::elements(Type::tensor(&shape, element), &bytes);
    let first = |_: &[Expr]| cx.b.constant_element(value, 0).expect("it has data");
    Ok(if value.is_splat() { cx.b.map(&shape, first) } else { cx.b.constant(value) })
}

/// The index in `to` of the element at `index` in `from`, which differs at most in how its axes are grouped.
pub fn regroup(index: &[Expr], from: &[i64], to: &[i64]) -> Vec<Expr> {
    unflatten(&flatten(index, from), to)
}

/// What the region of `tensor.generate` or `tensor.pad` yields at `index`.
pub fn generate(cx: &Import, op: Op, index: &[Expr]) -> Value {
    let arguments = index.iter().map(|i| cx.b.integer(i, Type::int(64)));
    Scalars::new(cx, &[]).with(op.body(0), arguments).get(op.body(0).yielded()[0])
}
