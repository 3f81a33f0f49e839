//! The sizes that a result's type leaves open, from the sizes of the operands and from constants.
//!
//! Upstream's verifiers have checked only the sizes that types spell, so the others are checked here.

use metalx_dialect::{Attr, Op, Type, Value};

use super::Import;
use super::scalars::lowered_type;
use super::slices::{Entry, entries};
use crate::normalize::type_problem;

type Sizes = Result<Vec<i64>, String>;

const DEPENDS_ON_DATA: &str = "has a size that depends on data, and kernels are compiled for fixed sizes";

/// Gives each result of `op` its static type, or says why it has none. The operands have theirs.
pub fn fix_results(cx: &Import, op: Op) -> Result<(), String> {
    for result in op.results() {
        let (stated, shape) = (result.shape(), shape_of(cx, op, result)?);
        let agrees = stated.len() == shape.len() && stated.iter().zip(&shape).all(|(&a, &b)| a < 0 || a == b);
        let is_unranked = stated.is_empty() && !result.ty().is_static();
        if !agrees && !is_unranked || shape.iter().any(|&size| size < 0) {
            return Err(format!("would give the shape {shape:?}, not {}", result.ty()));
        }
        type_problem(Type::tensor(&shape, lowered_type(result.element()))).map_or(Ok(()), Err)?;
        result.set_type(Type::tensor(&shape, result.element()));
    }
    Ok(())
}

fn shape_of(cx: &Import, op: Op, result: Value) -> Sizes {
    let operands = op.operands();
    let source = || operands[0].shape();
    let reshaped = |shape: Vec<i64>| match Type::tensor(&shape, result.element()).count() == operands[0].ty().count() {
        true => Ok(shape),
        false => Err(format!("cannot reshape {} to {shape:?}", operands[0].ty())),
    };
    match op.name() {
        "linalg.generic" | "linalg.softmax" => {
            Ok(operands[operands.len() - op.results().len() + result.number()].shape())
        }
        "tensor.insert" | "tensor.insert_slice" => Ok(operands[1].shape()),
        "tensor.empty" | "tensor.generate" => filled(cx, &result.shape(), &operands),
        "tensor.splat" => filled(cx, &result.shape(), &operands[1..]),
        "tensor.expand_shape" => reshaped(filled(cx, &op.ints("static_output_shape"), &operands[1..])?),
        "tensor.collapse_shape" => {
            let groups = op.attr("reassociation").and_then(Attr::as_array).unwrap_or_default();
            let size = |axes: Vec<i64>| axes.iter().map(|&axis| source()[axis as usize]).product();
            reshaped(groups.into_iter().filter_map(Attr::as_ints).map(size).collect())
        }
        "tensor.reshape" if result.ty().is_static() => reshaped(result.shape()),
        "tensor.reshape" => {
            let sizes = (0..operands[1].ty().count()).map(|axis| cx.constant(operands[1], &[axis.into()]));
            reshaped(sizes.collect::<Option<_>>().ok_or(DEPENDS_ON_DATA)?)
        }
        "tensor.concat" => concatenated(&operands, op.int("dim") as usize),
        "tensor.extract_slice" | "tensor.pad" if result.ty().is_static() => Ok(result.shape()),
        "tensor.extract_slice" => {
            // The result may lack axes of size 1, but has every axis whose size is an operand.
            let [_, sizes, _] = entries(cx, op, ["static_offsets", "static_sizes", "static_strides"]);
            let open = op.ints("static_sizes").into_iter().zip(sizes).filter(|&(stated, _)| stated < 0);
            let mut open = open.map(|(_, size)| size);
            let size = |stated: i64| if stated < 0 { open.next()?.known() } else { Some(stated) };
            Ok(result.shape().into_iter().map(size).collect::<Option<_>>().ok_or(DEPENDS_ON_DATA)?)
        }
        "tensor.pad" => {
            let [low, high] = entries(cx, op, ["static_low", "static_high"]);
            let padded =
                |(size, (low, high)): (i64, (Entry, Entry))| size.checked_add(low.known()?.checked_add(high.known()?)?);
            Ok(source()
                .into_iter()
                .zip(low.into_iter().zip(high))
                .map(padded)
                .collect::<Option<_>>()
                .ok_or(DEPENDS_ON_DATA)?)
        }
        // Casts and elementwise ops keep the shape of their tensors.
        _ => {
            let shapes: Vec<_> = operands.iter().filter(|x| x.ty().is_tensor()).map(|x| x.shape()).collect();
            match shapes.iter().find(|&shape| *shape != shapes[0]) {
                Some(other) => Err(format!("needs operands of one shape, but has {:?} and {other:?}", shapes[0])),
                None => Ok(shapes.first().cloned().unwrap_or_else(|| result.shape())),
            }
        }
    }
}

/// `stated`, with the next of `operands` for each size that it leaves open.
fn filled(cx: &Import, stated: &[i64], operands: &[Value]) -> Sizes {
    let mut operands = operands.iter();
    let size = |&stated: &i64| if stated < 0 { cx.constant(*operands.next()?, &[]) } else { Some(stated) };
    Ok(stated.iter().map(size).collect::<Option<_>>().ok_or(DEPENDS_ON_DATA)?)
}

fn concatenated(pieces: &[Value], axis: usize) -> Sizes {
    let length = pieces.iter().map(|piece| piece.shape()[axis]).sum();
    let whole = |piece: &Value| {
        let mut shape = piece.shape();
        shape[axis] = length;
        shape
    };
    match pieces.iter().find(|piece| whole(piece) != whole(&pieces[0])) {
        Some(other) => Err(format!("cannot join {} and {} along axis {axis}", pieces[0].ty(), other.ty())),
        None => Ok(whole(&pieces[0])),
    }
}
