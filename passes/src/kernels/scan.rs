//! `scan`: a thread takes a row in order, or several lanes take it a stretch at a time.

use metalx_dialect::index::Expr;
use metalx_dialect::{Op, Type, Value};

use super::emitter::Emitter;
use super::frame::Frame;
use super::kernel::Kernel;
use crate::analysis::Body;
use crate::rewrite::Inliner;
use crate::target::machine::{SIMD, WIDE};
use crate::util::{ceil_div, power_above};

/// The length below which a thread takes a whole row.
const SHORT: i64 = 32;

struct Lowering<'a> {
    e: &'a Emitter<'a>,
    op: Op,
    frame: Frame,
    axis: usize,
    /// The other free axes.
    outer: Vec<usize>,
    length: i64,
    elements: Vec<Type>,
    code: usize,
}

pub fn lower(e: &Emitter, op: Op) {
    let (frame, body, axis) = (e.frame(op), Body::of(op), op.int("axis") as usize);
    let outer: Vec<usize> = frame.free.iter().copied().filter(|&other| other != axis).collect();
    let (rows, length) = (frame.count(&outer), body.domain[axis]);
    let is_across = rows >= SIMD && body.main_axis().is_some_and(|main| outer.contains(&main));
    let elements: Vec<Type> = op.result_types().into_iter().map(Type::element).collect();
    let most = if Kernel::fits_workspace(e.size / SIMD, &elements) { e.size } else { e.size.min(SIMD) };
    let this = Lowering { e, op, frame, axis, outer, length, elements, code: body.size + e.follower_code() + 1 };
    if length < SHORT || is_across || e.size == 1 {
        return e.spread(rows, 1, this.code * SHORT as usize, |row| this.in_order(&row[0]));
    }
    let width = if length % WIDE == 0 && this.code <= 256 { WIDE } else { 1 };
    let lanes = power_above(length / width).min(most);
    let per_tile = e.size / lanes;
    e.tiles(ceil_div(rows, per_tile), usize::MAX / 64, |tile| {
        this.together(&(tile * per_tile + &e.lane / lanes), rows, lanes, width)
    });
}

impl Lowering<'_> {
    fn index(&self, row: &Expr, position: &Expr) -> Vec<Expr> {
        self.frame.index(&[(&self.outer, row), (&[self.axis], position)])
    }

    fn init(&self, row: &Expr) -> Vec<Value> {
        let mut index = self.index(row, &0.into());
        index.remove(self.axis);
        self.e.body(self.op.body(1), &index)
    }

    fn combine(&self, left: &[Value], right: &[Value]) -> Vec<Value> {
        self.e.combine(self.op.body(2), left, right)
    }

    fn in_order(&self, row: &Expr) {
        self.e.steps(self.length, self.code, &self.init(row), |position, totals| {
            let index = self.index(row, &position);
            let totals = self.combine(totals, &self.e.body(self.op.body(0), &index));
            self.e.finish(self.op, vec![(index, totals.clone())]);
            totals
        });
    }

    /// Values past the end of a row are zeros, which reach only other places past its end.
    fn together(&self, row: &Expr, rows: i64, lanes: i64, width: i64) {
        let (e, k, count) = (self.e, self.e.k, self.elements.len());
        let exchange = (lanes > SIMD).then(|| k.workspace(e.size / SIMD, &self.elements));
        let stretches = ceil_div(self.length, lanes * width);
        e.steps(stretches, self.code * 64, &self.init(&(row % rows)), |stretch, carry| {
            let first = (stretch * lanes + &e.lane % lanes) * width;
            let indices: Vec<Vec<Expr>> = (0..width).map(|offset| self.index(row, &(&first + offset))).collect();
            let inside = k.b.within(&[(first, self.length), (row.clone(), rows)]);
            let read = || indices.iter().flat_map(|index| e.body(self.op.body(0), index)).collect();
            let values = k
                .b
                .if_else(inside, read, || self.elements.repeat(indices.len()).iter().map(|&ty| k.b.zero(ty)).collect());
            let own =
                values.chunks(count).skip(1).fold(values[..count].to_vec(), |total, next| self.combine(&total, next));
            let (mut totals, carry) = self.prefix(own, carry, lanes, exchange.as_deref());
            k.b.when(inside, || {
                let next = |(index, value): (&Vec<Expr>, &[Value])| {
                    totals = self.combine(&totals, value);
                    (index.clone(), totals.clone())
                };
                e.finish(self.op, indices.iter().zip(values.chunks(count)).map(next).collect());
            });
            carry
        });
    }

    /// `carry` combined with what the earlier lanes of the row have, and with what all of them have.
    fn prefix(
        &self,
        own: Vec<Value>,
        carry: &[Value],
        lanes: i64,
        exchange: Option<&[Value]>,
    ) -> (Vec<Value>, Vec<Value>) {
        let (e, k, run) = (self.e, self.e.k, lanes.min(SIMD));
        let is_among_first = |count: i64| k.b.within(&[(&e.lane % run, count)]);
        let inclusive = (0..run.ilog2()).map(|bit| 1 << bit).fold(own, |own, distance| {
            let earlier = k.shuffle("up", &own, &distance.into());
            k.b.select_all(is_among_first(distance), &own, &self.combine(&earlier, &own))
        });
        let (mut before, mut after) = (carry.to_vec(), carry.to_vec());
        if let Some(exchange) = exchange {
            let groups = lanes / SIMD;
            e.barrier();
            k.b.when(k.b.is_zero(&(&e.lane % SIMD - (SIMD - 1))), || {
                k.store_all(exchange, &(&e.lane / SIMD), &inclusive)
            });
            e.barrier();
            for group in 0..groups {
                after = self.combine(&after, &k.load_all(exchange, &(&e.lane / lanes * groups + group)));
                before = k.b.select_all(k.b.within(&[(&e.lane / SIMD % groups, group + 1)]), &before, &after);
            }
        } else {
            after = self.combine(carry, &k.shuffle("from", &inclusive, &(k.thread() % SIMD / run * run + (run - 1))));
        }
        let earlier = k.shuffle("up", &inclusive, &1.into());
        (k.b.select_all(is_among_first(1), &before, &self.combine(&before, &earlier)), after)
    }
}
