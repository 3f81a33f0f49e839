//! `scan`: prefix combinations along one axis. A *row* is all the elements along that axis.
//!
//! Either one thread takes a row in order, or several *lanes* take it together, a segment at a time. Within a segment
//! each lane combines a few neighbours, the lanes scan their totals, and each then finishes its own elements:
//!
//! | Lane | 0 | 1 | 2 | 3 |
//! |---|---|---|---|---|
//! | Its values | 1 2 | 3 4 | 5 6 | 7 8 |
//! | Their total | 3 | 7 | 11 | 15 |
//! | All before it, with a carry of 100 | 100 | 103 | 110 | 121 |
//! | Its results | 101 103 | 106 110 | 115 121 | 128 136 |
//!
//! The carry into the next segment is 136.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{Scan, ShuffleKind};
use metalx_dialect::{Type, Value};

use crate::analysis::Body;
use crate::kernels::emit::{Element, Emitter, NEVER_UNROLL, Subdomain};
use crate::rewrite::Inliner;
use crate::target::metal::{SIMD, WIDE};
use crate::util::{ceil_div, power_above};

/// The length below which a row would not give each lane of a SIMD group an element.
const SHORT_ROW: i64 = SIMD;
/// How many times the scalar ops of one element those of a segment are taken to be, with its shuffles and selects.
const SEGMENT_FACTOR: usize = 64;

/// A scan, as one team sees it. A *total* is one value for each result of the op.
struct Scanner<'a> {
    e: &'a Emitter<'a>,
    op: Scan,
    subdomain: Subdomain,
    axis: usize,
    /// The other free axes, which tell the rows apart.
    row_axes: Vec<usize>,
    rows: i64,
    length: i64,
    /// The type of each value of a total.
    types: Vec<Type>,
    /// The body, the combiner, the epilogue and a store.
    ops_per_element: usize,
}

/// The totals that a lane needs of a segment. Both include the carry into it.
struct Prefix {
    /// Of everything before the lane's own values.
    before_lane: Vec<Value>,
    /// Of everything up to the segment's end.
    carry: Vec<Value>,
}

pub fn lower(e: &Emitter, op: Scan) {
    let (subdomain, body, axis) = (e.subdomain(op.op()), Body::of(op.op()), op.axis());
    let row_axes = subdomain.free_axes_without(axis);
    let (rows, length) = (subdomain.count(&row_axes), body.domain[axis]);
    // If neighbours in memory belong to different rows, it is a thread for each row that coalesces.
    let rows_are_neighbours = rows >= SIMD && body.main_axis().is_some_and(|main| row_axes.contains(&main));
    let types: Vec<Type> = op.result_types().into_iter().map(Type::element).collect();
    let ops_per_element = body.size + e.epilogue_ops() + 1;
    let scanner = Scanner { e, op, subdomain, axis, row_axes, rows, length, types, ops_per_element };

    if length < SHORT_ROW || rows_are_neighbours || e.threads == 1 {
        return e.distribute(rows, 1, ops_per_element * SHORT_ROW as usize, |row| scanner.row_in_order(&row[0]));
    }
    let width = if length % WIDE == 0 && ops_per_element <= e.target().light_body_ops { WIDE } else { 1 };
    // Lanes in several SIMD groups need a slot of the workspace for each group.
    let can_exchange = e.kernel.fits_workspace(e.threads / SIMD, &scanner.types);
    let lanes = power_above(length / width).min(if can_exchange { e.threads } else { e.threads.min(SIMD) });
    let rows_per_round = e.threads / lanes;
    e.for_each_round(ceil_div(rows, rows_per_round), NEVER_UNROLL, |round| {
        scanner.row_in_segments(&(round * rows_per_round + &e.lane / lanes), lanes, width);
    });
}

impl Scanner<'_> {
    fn index(&self, row: &Expr, position: &Expr) -> Vec<Expr> {
        self.subdomain.index(&[(&self.row_axes, row), (&[self.axis], position)])
    }

    /// What comes before the first value of `row`.
    fn initial(&self, row: &Expr) -> Vec<Value> {
        let mut index = self.index(row, &0.into());
        index.remove(self.axis);
        self.e.body(self.op.init(), &index)
    }

    fn combine(&self, left: &[Value], right: &[Value]) -> Vec<Value> {
        self.e.combine(self.op.combiner(), left, right)
    }

    fn row_in_order(&self, row: &Expr) {
        self.e.fold(self.length, self.ops_per_element, &self.initial(row), |position, total| {
            let index = self.index(row, &position);
            let total = self.combine(total, &self.e.body(self.op.body(), &index));
            self.e.finish(self.op.op(), index, total.clone());
            total
        });
    }

    /// Scans `row` with `lanes` threads, each of which takes `width` neighbours of a segment.
    ///
    /// Every thread must take part in the shuffles and barriers, even past the end of its row or past the last row. It
    /// takes zeros there. They need be no identity, since they reach only later positions, which are not stored.
    fn row_in_segments(&self, row: &Expr, lanes: i64, width: i64) {
        let (e, b) = (self.e, self.e.b());
        let exchange = (lanes > SIMD).then(|| e.kernel.workspace(e.threads / SIMD, &self.types));
        let segments = ceil_div(self.length, lanes * width);
        let initial = self.initial(&(row % self.rows));
        e.fold(segments, self.ops_per_element * SEGMENT_FACTOR, &initial, |segment, carry| {
            let first = (segment * lanes + &e.lane % lanes) * width;
            let indices: Vec<Vec<Expr>> = (0..width).map(|offset| self.index(row, &(&first + offset))).collect();
            let is_inside = b.within(&[(first, self.length), (row.clone(), self.rows)]);
            let evaluate = || indices.iter().flat_map(|index| e.body(self.op.body(), index)).collect();
            let zeros = || self.types.repeat(indices.len()).iter().map(|&ty| b.zero(ty)).collect();
            let values = b.if_else(is_inside, evaluate, zeros);
            let values: Vec<&[Value]> = values.chunks(self.types.len()).collect();

            let of_lane = values[1..].iter().fold(values[0].to_vec(), |total, next| self.combine(&total, next));
            let prefix = self.scan_lanes(of_lane, carry, lanes, exchange.as_deref());

            b.when(is_inside, || {
                let mut total = prefix.before_lane;
                let next = |(index, value): (Vec<Expr>, &[Value])| {
                    total = self.combine(&total, value);
                    Element { index, values: total.clone() }
                };
                e.finish_all(self.op.op(), indices.into_iter().zip(values).map(next).collect());
            });
            prefix.carry
        });
    }

    /// Scans the totals that the `lanes` of a row each have. `exchange` is needed if they span several SIMD groups.
    fn scan_lanes(&self, of_lane: Vec<Value>, carry: &[Value], lanes: i64, exchange: Option<&[Value]>) -> Prefix {
        let (e, b, kernel) = (self.e, self.e.b(), self.e.kernel);
        // Within a SIMD group this is a Kogge-Stone scan: after the step with distance `d`, a lane has the total of the
        // `2 d` lanes that end with it.
        let simd_lanes = lanes.min(SIMD);
        let is_among_first = |count: i64| b.within(&[(&e.lane % simd_lanes, count)]);
        let inclusive = (0..simd_lanes.ilog2()).map(|level| 1 << level).fold(of_lane, |total, distance| {
            let earlier = kernel.shuffle(ShuffleKind::Up, &total, &distance.into());
            b.select_all(is_among_first(distance), &total, &self.combine(&earlier, &total))
        });

        let (before_simd_group, carry) = match exchange {
            Some(exchange) => self.scan_simd_groups(&inclusive, carry, lanes, exchange),
            None => {
                let last_lane = kernel.thread() % SIMD / simd_lanes * simd_lanes + (simd_lanes - 1);
                (carry.to_vec(), self.combine(carry, &kernel.shuffle(ShuffleKind::From, &inclusive, &last_lane)))
            }
        };
        let exclusive = kernel.shuffle(ShuffleKind::Up, &inclusive, &1.into());
        let before_lane =
            b.select_all(is_among_first(1), &before_simd_group, &self.combine(&before_simd_group, &exclusive));
        Prefix { before_lane, carry }
    }

    /// `carry` combined with the totals of the row's SIMD groups before this one, and with those of all of them. The
    /// last lane of each has its total in `inclusive`. They are few, so every thread goes through them all.
    fn scan_simd_groups(
        &self,
        inclusive: &[Value],
        carry: &[Value],
        lanes: i64,
        exchange: &[Value],
    ) -> (Vec<Value>, Vec<Value>) {
        let (e, b, kernel) = (self.e, self.e.b(), self.e.kernel);
        let simd_groups = lanes / SIMD;
        e.barrier();
        let is_last_lane = b.is_zero(&(&e.lane % SIMD - (SIMD - 1)));
        b.when(is_last_lane, || kernel.store_all(exchange, &(&e.lane / SIMD), inclusive));
        e.barrier();
        let (mut before, mut total) = (carry.to_vec(), carry.to_vec());
        for group in 0..simd_groups {
            total = self.combine(&total, &kernel.load_all(exchange, &(&e.lane / lanes * simd_groups + group)));
            let is_own_or_later = b.within(&[(&e.lane / SIMD % simd_groups, group + 1)]);
            before = b.select_all(is_own_or_later, &before, &total);
        }
        (before, total)
    }
}
