//! `metalx-orient-products`: a `contract` or `attention` that a map reads transposed gets its axes in that map's
//! order, so that the two can share a kernel. The summed axes of a `contract` get the order in which its larger factor
//! has them in memory.
//!
//! ```mlir
//! %p = metalx.contract tensor<512x784xf32> over [128] rows [0] columns [1] ...
//! %w = metalx.map tensor<784x512xf32> (%i, %j) { ... metalx.read %p[%j, %i] ... }
//! // becomes
//! %p = metalx.contract tensor<784x512xf32> over [128] rows [1] columns [0] ...
//! %w = metalx.map tensor<784x512xf32> (%i, %j) { ... metalx.read %p[%i, %j] ... }
//! ```

use std::cmp::Reverse;

use metalx_dialect::index::{Var, flatten, unflatten};
use metalx_dialect::{Builder, Op, Pass, Result, Type, ops};

use crate::analysis::forms::matrix_shape;
use crate::analysis::product::{main_read, own_axes};
use crate::analysis::{Body, LiveDepth, main_block, reader, tensor_ops};
use crate::rewrite::{Inliner, Verbatim};
use crate::target;
use crate::util::{interleave, other_axes, pick};

pub const PASS: Pass =
    Pass { name: "metalx-orient-products", summary: "Order the axes of products as memory has them", run };

fn run(module: Op) -> Result {
    let target = target::of(module)?;
    for op in tensor_ops(main_block(module)?) {
        let is_tiled = matrix_shape(&target, op).is_some() || ops::Attention::is(op);
        if !is_tiled || op.result_count() > 1 || op.result(0).ty().count() == 0 {
            continue;
        }
        let (domain, rank) = (op.domain(), op.result(0).shape().len());
        let order = [result_order(op).unwrap_or_else(|| (0..rank).collect()), depth_order(op)].concat();
        // Moving an axis of size 1 changes nothing.
        if !order.iter().filter(|&&axis| domain[axis] > 1).is_sorted() {
            permute(op, &order);
        }
    }
    Ok(())
}

/// The order of the result's axes in which its one reader, a map, would read each element at its own position.
fn result_order(op: Op) -> Option<Vec<usize>> {
    let (result, shape) = (op.result(0), op.result(0).shape());
    // Only a map that is the one reader, and has as many elements, could be the product's epilogue.
    let map = reader(result.users().next()?).filter(|&map| ops::Map::is(map))?;
    if map.result(0).ty().count() != result.ty().count() || result.users().any(|user| reader(user) != Some(map)) {
        return None;
    }
    let body = Body::of(map);
    let index = &body.reads.iter().find(|read| read.tensor == result)?.index;

    // Guess the order from the fastest axis outwards. After `stride` of its own elements, the map has been through all
    // points of the axes found so far. The next axis is the one whose index has then moved from 0 to 1.
    let (mut order, mut stride) = (Vec::new(), 1);
    while stride < result.ty().count() {
        let point = unflatten(&stride.into(), &body.domain);
        let value = |var: Var| body.axis_of(&var.into()).map_or(var.low, |axis| point[axis].offset());
        let axis = other_axes(shape.len(), &order).into_iter().find(|&axis| index[axis].evaluate(&value) == 1)?;
        order.insert(0, axis);
        stride *= shape[axis];
    }
    // The axes that are left have size 1. The guess rests on a few points, so check it for all.
    let order = [other_axes(shape.len(), &order), order].concat();
    (flatten(&pick(index, &order), &pick(&shape, &order)) == flatten(&body.point, &body.domain)).then_some(order)
}

/// The summed axes, from the one along which the larger factor moves most in memory to the one along which it moves
/// least. An axis on which it does not depend goes first. Those of an `attention` keep their order, and so do those
/// of a product whose slowest is cut short.
fn depth_order(op: Op) -> Vec<usize> {
    let body = Body::of(op);
    let mut order: Vec<usize> = (op.result(0).shape().len()..body.domain.len()).collect();
    if let Some(read) = main_read(&body, &[own_axes(op, 0), own_axes(op, 1)].concat())
        && ops::Contract::cast(op).is_some_and(|product| LiveDepth::of(product).is_none())
    {
        let position = read.position();
        let moved = |along: Option<Var>| position.evaluate(&|var| var.low + i64::from(Some(var) == along));
        order.sort_by_key(|&axis| match moved(body.var(axis)) - moved(None) {
            0 => Reverse(i64::MAX),
            stride => Reverse(stride.abs()),
        });
    }
    order
}

/// Replaces `op` by a product whose domain has the axes in `order`.
fn permute(op: Op, order: &[usize]) {
    let (b, domain, old) = (Builder::before(op), pick(&op.domain(), order), op.result(0));
    let rank = old.shape().len();
    let body = b.body(&domain, |point| Verbatim(&b).body(op.body(0), &interleave(&[(order, point)])));
    let product = b.op(op.name()).attrs(op.attrs()).results(&[Type::tensor(&domain[..rank], old.element())]);
    let product = ops::ProductOp::cast(product.region(body).build()).expect("it is of the same kind");
    let moved = |old_axes: Vec<usize>| Vec::from_iter((0..rank).filter(|&axis| old_axes.contains(&order[axis])));
    product.set_over(&domain[rank..]);
    product.set_rows(&moved(product.rows()));
    product.set_columns(&moved(product.columns()));
    if !order[..rank].is_sorted() {
        for read in old.users().collect::<Vec<_>>() {
            let index = pick(&read.indices(), &order[..rank]);
            read.replace_with(&[Builder::before(read).read(product.result(0), &index)]);
        }
    }
    op.replace_with(&product.results());
}
