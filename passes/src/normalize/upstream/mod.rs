//! `metalx-expand-upstream`: ops of `arith`, `math`, `shape` and `tensor` become StableHLO.
//!
//! torch-mlir, onnx-mlir and others compute sizes with these dialects. Afterwards one evaluator serves all of them. A
//! scalar becomes a tensor of rank 0, a shape a tensor of rank 1, and an `index` an `i64`.
//!
//! ```mlir
//! %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
//! %twice = arith.addi %rows, %rows : index
//! // becomes, in effect
//! %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x4xf32>) -> tensor<i32>
//! %rows = stablehlo.convert %size : (tensor<i32>) -> tensor<i64>
//! %twice = stablehlo.add %rows, %rows : tensor<i64>
//! ```

mod arithmetic;
mod sizes;
mod tensors;

use metalx_dialect::ops::{arith, builtin, math, shape, tensor};
use metalx_dialect::{Block, Error, Op, Pass, Result, Type};

use super::dsl::{self, Tensor};
use super::rewrite::{Expansion, record_types, require, splice};
use crate::analysis::main_function;

pub const PASS: Pass =
    Pass { name: "metalx-expand-upstream", summary: "Write arith, math, shape and tensor ops as StableHLO", run };

fn run(module: Op) -> Result {
    let main = main_function(module)?;
    if !main.find(removes).is_empty() {
        expand_in(main.body(0))?;
        record_types(main);
    }
    Ok(())
}

/// Whether `op` is this pass's to remove.
pub fn removes(op: Op) -> bool {
    let changes_integers = |cast: builtin::UnrealizedConversionCast| match (&cast.inputs()[..], &cast.outputs()[..]) {
        ([from], [to]) => from.ty() != to.ty() && [from, to].iter().all(|x| lifted(x.element()).is_integer()),
        _ => false,
    };
    (arith::AnyOp::cast(op).is_some() || math::AnyOp::cast(op).is_some())
        || (shape::AnyOp::cast(op).is_some() || tensor::AnyOp::cast(op).is_some())
        || builtin::UnrealizedConversionCast::cast(op).is_some_and(changes_integers)
}

/// The element type that stands for one of upstream's.
fn lifted(element: Type) -> Type {
    if element.is_index() { Type::int(64) } else { element }
}

/// A replacement has another type than what it replaces, so the IR is valid again only once all users have followed.
/// That is why this pass fails on an op that it does not know, where others leave the op for a later report.
fn expand_in(block: Block) -> Result {
    for op in block.ops() {
        op.blocks().into_iter().filter(|_| !removes(op) || shape::Assuming::is(op)).try_for_each(expand_in)?;
        if removes(op) && !shape::AssumingYield::is(op) {
            let results = dsl::before(op, || expansion(op)).map_err(|problem| Error::at(op, problem))?;
            op.replace_with(&dsl::values(&results));
        }
    }
    Ok(())
}

fn expansion(op: Op) -> Expansion {
    let x = dsl::tensors(&op.operands());
    let is_ranked = |x: &Tensor| x.ty().is_tensor() && (x.ty().is_static() || x.rank() > 0);
    require(x.iter().all(is_ranked), "needs operands that are ranked tensors, or are computed from such")?;
    // What it assumes of its sizes is checked of each op, once those are known.
    if let Some(assuming) = shape::Assuming::cast(op) {
        return Ok(splice(assuming.do_region(), &[]));
    }
    let result = if let Some(op) = shape::AnyOp::cast(op) {
        sizes::expand(op, &x)
    } else if let Some(any) = tensor::AnyOp::cast(op) {
        tensors::expand(any, op.results().first().map(|result| result.ty()), &x)
    } else {
        arithmetic::expand(op, &x)
    };
    Ok(vec![result.ok_or("is not an op that metalx can compile among StableHLO's")?])
}
