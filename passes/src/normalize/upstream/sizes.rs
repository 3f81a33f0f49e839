//! The `shape` dialect. A shape is a vector of `i64`, whose length is static because ranks are.

use metalx_dialect::Type;
use metalx_dialect::ops::shape::AnyOp;
use metalx_dialect::ops::stablehlo;

use super::arithmetic::constant;
use crate::normalize::dsl::{self, Operand, Tensor, concatenate};

pub fn expand(op: AnyOp, x: &[Tensor]) -> Option<Tensor> {
    use AnyOp::*;
    Some(match op {
        ShapeOf(_) => shape_of(x[0]),
        Dim(_) => entry(shape_of(x[0]), x[1]),
        _ if x.iter().any(|x| !x.ty().is_static()) => return None,
        ConstShape(op) => constant(op.shape())?,
        ConstSize(op) => size(op.value()),
        GetExtent(_) => entry(x[0], x[1]),
        FromExtents(_) => vector(x),
        Concat(_) => concatenate(x, 0),
        Rank(_) => size(x[0].size(0)),
        NumElements(_) => x[0].reduce(&[0], 1, |a, b| a * b),
        Broadcast(_) => x.iter().copied().reduce(broadcast)?,
        Add(_) => x[0] + x[1],
        Mul(_) => x[0] * x[1],
        Div(_) => x[0] / x[1],
        Max(_) => x[0].max(x[1]),
        Min(_) => x[0].min(x[1]),
        Any(_) | FromExtentTensor(_) | IndexToSize(_) | SizeToIndex(_) | ToExtentTensor(_) | ValueAsShape(_) => {
            x[0].convert(Type::int(64))
        }
        // A witness only orders ops. Each op's operands are checked to fit once their sizes are known.
        AssumingAll(_) | ConstWitness(_) | CstrBroadcastable(_) | CstrEq(_) => size(1),
        _ => return None,
    })
}

pub fn size(number: i64) -> Tensor {
    number.or_scalar(Type::int(64))
}

/// Scalars of one type as a vector; a shape, if there are none.
pub fn vector(scalars: &[Tensor]) -> Tensor {
    if scalars.is_empty() {
        return size(0).broadcast_to(&[0]);
    }
    concatenate(&scalars.iter().map(|scalar| scalar.reshape(&[1])).collect::<Vec<_>>(), 0)
}

/// The size of each axis of `x`.
pub fn sizes_of(x: Tensor) -> Vec<Tensor> {
    let of_axis = |(axis, stated): (usize, i64)| {
        let ask =
            || stablehlo::GetDimensionSize::build(&dsl::builder(), x.0, axis).value(Type::tensor(&[], Type::int(32)));
        if stated < 0 { Tensor(ask()).convert(Type::int(64)) } else { size(stated) }
    };
    x.shape().into_iter().enumerate().map(of_axis).collect()
}

pub fn shape_of(x: Tensor) -> Tensor {
    vector(&sizes_of(x))
}

pub fn entry(shape: Tensor, position: Tensor) -> Tensor {
    shape.window(0, position, 1).reshape(&[])
}

/// NumPy's rule: the shorter shape gets leading ones, and a one gives way to the other size.
fn broadcast(first: Tensor, second: Tensor) -> Tensor {
    let rank = first.size(0).max(second.size(0));
    let [first, second] = [first, second].map(|shape| shape.pad(0, rank - shape.size(0), 0, 1));
    first.except(first.equals(1), second)
}
