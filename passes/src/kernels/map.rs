//! `map`: which elements a thread takes.

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::{Op, Type};

use super::emitter::Emitter;
use crate::analysis::{Body, bundled_axis};
use crate::rewrite::Inliner;
use crate::target::machine::{GROUP, WIDE};
use crate::util::{ceil_div, interleave, other_axes};

/// The elements from which the grid has threads to spare, so that each takes several.
const LARGE: i64 = 1 << 15;
/// The scalar ops that a thread's elements may take together.
const MAX_CODE: usize = 1600;
/// The longest last axis that a thread takes whole.
const SHORT_AXIS: i64 = 32;

pub fn lower(e: &Emitter, op: Op) {
    let (frame, body) = (e.frame(op), Body::of(op));
    let (count, code) = (frame.count(&frame.free), body.size + e.follower_code() + 1);
    let compute = |indices: Vec<Vec<Expr>>| {
        e.finish(op, indices.into_iter().map(|index| (index.clone(), e.body(op.body(0), &index))).collect())
    };
    let is_large = count >= if e.is_grid() { LARGE } else { WIDE * e.size };
    if let Some(axis) = bundled_axis(op).or_else(|| short_axis(&body).filter(|_| e.is_grid() && is_large)) {
        return bundled(e, op, axis, code);
    }
    if let Some(axes) = crossed_axes(e, &body).filter(|_| e.is_grid() && is_large) {
        return transposed(e, &body.domain, axes, code, compute);
    }
    let widest = op
        .result_types()
        .iter()
        .chain(&body.reads.iter().map(|read| read.tensor.ty()).collect::<Vec<_>>())
        .map(|ty| ty.element().bytes())
        .max();
    let wanted = [if e.is_grid() && widest <= Some(2) { 2 * WIDE } else { WIDE }, WIDE, 2];
    let fits = |&width: &i64| is_large && e.size > 1 && count % width == 0 && code * width as usize <= MAX_CODE;
    let width = wanted.into_iter().find(fits).unwrap_or(1);
    e.spread(count, width, code, |positions| {
        compute(positions.iter().map(|at| frame.index(&[(&frame.free, at)])).collect())
    });
}

/// Each thread takes the whole of `axis`.
fn bundled(e: &Emitter, op: Op, axis: usize, code: usize) {
    let (k, frame, shape) = (e.k, e.frame(op), op.result(0).shape());
    let others: Vec<usize> = frame.free.iter().copied().filter(|&other| other != axis).collect();
    let (count, width) = (frame.count(&others), shape[axis]);
    let compute = |at: &Expr| {
        let index = |n: i64| frame.index(&[(&others, at), (&[axis], &n.into())]);
        (0..).map(index).zip(e.along(op.body(0), &index(0), axis, width)).collect::<Vec<_>>()
    };
    let elements: Vec<Type> = op.result_types().into_iter().map(Type::element).collect();
    let scatters = width > WIDE && width % WIDE != 0 && shape[axis + 1..].iter().all(|&size| size == 1);
    if !(e.is_grid() && scatters && k.has_room(e.size * width, &elements)) {
        return e.spread(count, 1, code, |at| e.finish(op, compute(&at[0])));
    }
    // Neighbouring threads would store far apart, so they pass their elements through threadgroup memory first.
    let stage = k.workspace(e.size * width, &elements);
    e.tiles(ceil_div(count, e.size), code, |tile| {
        let at = &tile * e.size + &e.lane;
        e.barrier();
        k.b.when(k.b.within(&[(at.clone(), count)]), || {
            for (n, (_, values)) in (0..).zip(compute(&at)) {
                k.store_all(&stage, &(&e.lane * width + n), &values);
            }
        });
        e.barrier();
        e.steps(width, e.follower_code() + 2, &[], |round, _| {
            let place = round * e.size + &e.lane;
            let position = &tile * (e.size * width) + &place;
            let finish = || e.finish(op, vec![(unflatten(&position, &shape), k.load_all(&stage, &place))]);
            k.b.when(k.b.within(&[(position.clone(), count * width)]), finish);
            Vec::new()
        });
    });
}

/// A short last axis along which the body chooses among pieces, as a `stack` does. A thread that takes
/// the whole axis knows each choice, where neighbouring threads would each go their own way.
fn short_axis(body: &Body) -> Option<usize> {
    let last = body.domain.iter().rposition(|&size| size > 1)?;
    let var = body.var(last)?;
    let is_choice = |guard: &&Expr| guard.terms().len() == 1 && guard.mentions(var);
    let choices = body.guards.iter().filter(is_choice).count() as i64;
    (body.domain[last] <= SHORT_AXIS && 2 * choices >= body.domain[last] - 1 && choices > 0).then_some(last)
}

/// The axis along which a large read is contiguous, and the last one, if they differ.
fn crossed_axes(e: &Emitter, body: &Body) -> Option<[usize; 2]> {
    let last = body.domain.iter().rposition(|&size| size > 1)?;
    let followers: Vec<Body> =
        e.followers().iter().map(|&op| Body::of(op)).filter(|other| other.domain == body.domain).collect();
    let crossing = |body: &Body| {
        let large = body.reads.iter().filter(|read| read.tensor.ty().count() as f64 * 2.0 >= body.points());
        large.filter_map(|read| body.contiguous_axis(read)).find(|&axis| axis != last && body.domain[axis] >= 16)
    };
    let other = std::iter::once(body).chain(&followers).find_map(crossing)?;
    (body.domain[last] >= 16).then_some([other, last])
}

/// A threadgroup takes a square tile and a thread a small square of it, which it reads by columns and writes by rows.
/// Both are wide accesses, and the threads of a SIMD group cover whole cache lines either way.
fn transposed(e: &Emitter, shape: &[i64], axes: [usize; 2], code: usize, compute: impl Fn(Vec<Vec<Expr>>)) {
    let side = GROUP.isqrt();
    let is_light = code * (WIDE * WIDE) as usize <= MAX_CODE;
    let widths = axes.map(|axis| if is_light && shape[axis] % WIDE == 0 && shape[axis] >= side * 2 { WIDE } else { 1 });
    let tiles = [0, 1].map(|n| ceil_div(shape[axes[n]], side * widths[n]));
    let others = other_axes(shape.len(), &axes);
    let grid: Vec<i64> = others.iter().map(|&axis| shape[axis]).chain(tiles).collect();
    // A SIMD group is 4 threads down and 8 across.
    let lane = &e.lane;
    let place = [lane / 64 * 4 + lane / 8 % 4, lane / 32 % 2 * 8 + lane % 8];
    e.tiles(grid.iter().product(), code, |tile| {
        let tile = unflatten(&tile, &grid);
        let corner = [0, 1].map(|n| (&tile[others.len() + n] * side + &place[n]) * widths[n]);
        let index = |offset: i64| {
            let own = [&corner[0] + offset / widths[1], &corner[1] + offset % widths[1]];
            interleave(&[(&others, &tile[..others.len()]), (&axes, &own)])
        };
        let inside = e.k.b.within(&[0, 1].map(|n| (corner[n].clone(), shape[axes[n]])));
        e.k.b.when(inside, || compute((0..widths[0] * widths[1]).map(index).collect()));
    });
}
