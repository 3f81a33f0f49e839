//! `map`: which elements each thread takes.
//!
//! | Form | When | A thread takes |
//! |---|---|---|
//! | [`whole_axis`] | The elements along one axis share their work, or choose among pieces | That whole axis |
//! | [`transposed`] | A large input is contiguous along another axis than the result | A small square |
//! | [`linear`] | Otherwise | A few neighbours in the result |

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::{Op, Type};

use crate::analysis::{Body, bundled_axis};
use crate::kernels::emit::{Element, Emitter};
use crate::rewrite::Inliner;
use crate::target::metal::{GROUP, WIDE};
use crate::util::{ceil_div, interleave, other_axes};

/// The longest axis of pieces that one thread takes whole. Its body is emitted once for each position.
const MAX_PIECES: i64 = 32;
/// The side of the square of threads that a threadgroup forms for a transpose.
const SQUARE_SIDE: i64 = GROUP.isqrt();

pub fn lower(e: &Emitter, op: Op) {
    let (subdomain, body) = (e.subdomain(op), Body::of(op));
    // The body, the epilogue and a store.
    let ops_per_element = body.size + e.epilogue_ops() + 1;
    // A thread takes several elements only if that leaves no thread of the team, or of the GPU, without work.
    let plenty = if e.is_grid { e.target().many_elements() } else { WIDE * e.threads };
    let has_plenty = subdomain.count(&subdomain.free_axes) >= plenty;
    let is_large_grid = e.is_grid && has_plenty;

    if let Some(axis) = bundled_axis(op) {
        whole_axis(e, op, axis, ops_per_element);
    } else if is_large_grid && let Some(axis) = axis_of_pieces(&body) {
        whole_axis(e, op, axis, ops_per_element);
    } else if is_large_grid && let Some(axes) = transposed_axes(e, &body) {
        transposed(e, op, axes, ops_per_element);
    } else {
        linear(e, op, &body, has_plenty, ops_per_element);
    }
}

/// Computes and finishes the elements at `indices`.
fn compute(e: &Emitter, op: Op, indices: Vec<Vec<Expr>>) {
    let element = |index: Vec<Expr>| Element { values: e.body(op.body(0), &index), index };
    e.finish_all(op, indices.into_iter().map(element).collect());
}

/// Each thread takes as many neighbours as make a wide access.
fn linear(e: &Emitter, op: Op, body: &Body, has_plenty: bool, ops_per_element: usize) {
    let subdomain = e.subdomain(op);
    let count = subdomain.count(&subdomain.free_axes);
    // Four elements of 16 bits are only 8 bytes, too few for a thread to keep memory busy.
    let tensors = op.results().into_iter().chain(body.reads.iter().map(|read| read.tensor));
    let is_narrow = tensors.map(|tensor| tensor.element().bytes()).all(|bytes| bytes <= 2);
    let widest = if e.is_grid && is_narrow { 2 * WIDE } else { WIDE };
    let fits = |&width: &i64| count % width == 0 && ops_per_element * width as usize <= e.target().ops_per_thread;
    // A thread that works alone has nothing to coalesce with.
    let width = if has_plenty && e.threads > 1 { [widest, WIDE, 2].into_iter().find(fits).unwrap_or(1) } else { 1 };
    e.distribute(count, width, ops_per_element, |positions| {
        compute(e, op, positions.iter().map(|at| subdomain.index(&[(&subdomain.free_axes, at)])).collect());
    });
}

/// Each thread takes one *line*: all the elements along `axis`.
fn whole_axis(e: &Emitter, op: Op, axis: usize, ops_per_element: usize) {
    let (kernel, b, subdomain, shape) = (e.kernel, e.b(), e.subdomain(op), op.result(0).shape());
    let line_axes = subdomain.free_axes_without(axis);
    let (lines, length) = (subdomain.count(&line_axes), shape[axis]);
    let compute_line = |line: &Expr| -> Vec<Element> {
        let index = |position: i64| subdomain.index(&[(&line_axes, line), (&[axis], &position.into())]);
        let values = e.along(op.body(0), &index(0), axis, length);
        (0..).zip(values).map(|(position, values)| Element { index: index(position), values }).collect()
    };

    // If the lines are contiguous and cannot be stored as wide accesses, each store of a SIMD group would touch a cache
    // line for every few lanes. The threads then pass their elements through the workspace, and store neighbours.
    let is_contiguous = shape[axis + 1..].iter().all(|&size| size == 1);
    let stores_badly = is_contiguous && length > WIDE && length % WIDE != 0;
    let types: Vec<Type> = op.result_types().into_iter().map(Type::element).collect();
    let elements_per_round = e.threads * length;
    if !(e.is_grid && stores_badly && kernel.fits_beside_tensors(elements_per_round, &types)) {
        return e.distribute(lines, 1, ops_per_element, |line| e.finish_all(op, compute_line(&line[0])));
    }

    let exchange = kernel.workspace(elements_per_round, &types);
    e.for_each_round(ceil_div(lines, e.threads), ops_per_element, |round| {
        let line = &round * e.threads + &e.lane;
        e.barrier();
        b.when(b.within(&[(line.clone(), lines)]), || {
            for (position, element) in (0..).zip(compute_line(&line)) {
                kernel.store_all(&exchange, &(&e.lane * length + position), &element.values);
            }
        });
        e.barrier();
        // Each step is a load, the epilogue and a store.
        e.repeat(length, e.epilogue_ops() + 2, |step| {
            let in_round = step * e.threads + &e.lane;
            let position = &round * elements_per_round + &in_round;
            b.when(b.within(&[(position.clone(), lines * length)]), || {
                e.finish(op, unflatten(&position, &shape), kernel.load_all(&exchange, &in_round));
            });
        });
    });
}

/// The last axis that has more than one position.
fn last_axis(body: &Body) -> Option<usize> {
    body.domain.iter().rposition(|&size| size > 1)
}

/// A short last axis along which the body chooses among pieces, as that of a `stack` does. A thread that takes the
/// whole axis knows each choice when it is compiled, where neighbouring threads would each go their own way.
fn axis_of_pieces(body: &Body) -> Option<usize> {
    let axis = last_axis(body)?;
    let (var, length) = (body.var(axis)?, body.domain[axis]);
    let is_choice = |guard: &&Expr| guard.terms().len() == 1 && guard.mentions(var);
    let choices = body.guards.iter().filter(is_choice).count() as i64;
    // Pieces of one element would take `length - 1` choices. With under half as many, neighbours mostly agree.
    let diverges = choices > 0 && 2 * choices >= length - 1;
    (length <= MAX_PIECES && diverges).then_some(axis)
}

/// The axis along which a large input is contiguous, and the one along which the result is, if they differ.
fn transposed_axes(e: &Emitter, body: &Body) -> Option<[usize; 2]> {
    let fills_square = |axis: usize| body.domain[axis] >= SQUARE_SIDE;
    let result_axis = last_axis(body).filter(|&axis| fills_square(axis))?;
    let input_axis = |body: &Body| {
        // An input with under half as many elements as the result is read again and again, and so from the cache.
        let large = body.reads.iter().filter(|read| read.tensor.ty().count() as f64 * 2.0 >= body.points());
        large.filter_map(|read| body.contiguous_axis(read)).find(|&axis| axis != result_axis && fills_square(axis))
    };
    let epilogue: Vec<Body> =
        e.epilogue().iter().map(|&op| Body::of(op)).filter(|other| other.domain == body.domain).collect();
    Some([std::iter::once(body).chain(&epilogue).find_map(input_axis)?, result_axis])
}

/// A threadgroup takes a square of the two `axes`, and each thread up to 4 by 4 of it. The thread loads those by
/// columns and stores them by rows, so both are wide accesses, with no exchange through threadgroup memory.
fn transposed(e: &Emitter, op: Op, axes: [usize; 2], ops_per_element: usize) {
    let shape = op.domain();
    let is_light = ops_per_element * (WIDE * WIDE) as usize <= e.target().ops_per_thread;
    // Along a shorter axis, wide accesses would leave more than half of the threads without work.
    let can_be_wide = |axis: usize| shape[axis] % WIDE == 0 && shape[axis] >= 2 * SQUARE_SIDE;
    let widths = axes.map(|axis| if is_light && can_be_wide(axis) { WIDE } else { 1 });
    let squares = [0, 1].map(|side| ceil_div(shape[axes[side]], SQUARE_SIDE * widths[side]));
    let outer_axes = other_axes(shape.len(), &axes);
    let rounds: Vec<i64> = outer_axes.iter().map(|&axis| shape[axis]).chain(squares).collect();

    // A SIMD group is 4 threads down and 8 across, so it covers 64 bytes of each column and 128 of each row. The 8 SIMD
    // groups lie 4 down and 2 across.
    let lane = &e.lane;
    let in_square = [lane / 64 * 4 + lane / 8 % 4, lane / 32 % 2 * 8 + lane % 8];
    e.for_each_round(rounds.iter().product(), ops_per_element, |round| {
        let round = unflatten(&round, &rounds);
        let (outer_index, square) = round.split_at(outer_axes.len());
        let corner = [0, 1].map(|side| (&square[side] * SQUARE_SIDE + &in_square[side]) * widths[side]);
        let index = |nth: i64| {
            let own = [&corner[0] + nth / widths[1], &corner[1] + nth % widths[1]];
            interleave(&[(&outer_axes, outer_index), (&axes, &own)])
        };
        let is_inside = e.b().within(&[0, 1].map(|side| (corner[side].clone(), shape[axes[side]])));
        e.b().when(is_inside, || compute(e, op, (0..widths[0] * widths[1]).map(index).collect()));
    });
}
