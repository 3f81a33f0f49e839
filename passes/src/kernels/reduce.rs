//! `reduce`, and a `contract` that is not tiled: several lanes share each result, then combine what they have.
//!
//! Where the values of one result are neighbours in memory, so are its lanes, and they combine by shuffles: *rows*.
//! Where neighbouring results have neighbouring values, neighbouring threads take those, and the lanes of a result
//! combine through threadgroup memory: *columns*.

use metalx_dialect::index::Expr;
use metalx_dialect::{Op, Type, Value};

use super::emitter::Emitter;
use super::frame::Frame;
use super::kernel::Kernel;
use crate::analysis::forms::SHORT_REDUCTION;
use crate::analysis::{Body, Reduction};
use crate::target::machine::{SIMD, WIDE};
use crate::util::{ceil_div, power_above, power_below};

/// The values that a lane should have when there are threads enough.
const PER_LANE: i64 = 16;
/// The threads that fill the GPU.
const FULL: i64 = 1 << 16;
/// The threadgroups that give every core one.
const BUSY_GROUPS: i64 = 128;
/// The values up to which a team's data stays in cache, so that how it is read does not matter.
const CACHED: i64 = 1 << 14;

struct Lowering<'a> {
    e: &'a Emitter<'a>,
    reduction: Reduction,
    frame: Frame,
    /// The free axes of the results, and the others.
    outer: Vec<usize>,
    inner: Vec<usize>,
    results: i64,
    length: i64,
    elements: Vec<Type>,
    code: usize,
}

pub fn lower(e: &Emitter, op: Op) {
    let (frame, body, rank) = (e.frame(op), Body::of(op), op.result(0).shape().len());
    let (outer, inner): (Vec<usize>, Vec<usize>) = frame.free.iter().partition(|&&axis| axis < rank);
    let (results, length) = (frame.count(&outer), frame.count(&inner));
    let is_across = results > 1 && body.main_axis().is_some_and(|axis| outer.contains(&axis));
    let elements = op.result_types().into_iter().map(Type::element).collect();
    let code = body.size + 1;
    let this = Lowering { e, reduction: Reduction(op), frame, outer, inner, results, length, elements, code };
    let lanes = this.row_lanes();
    if is_across && (e.is_grid() || (lanes > 4 && results * length > CACHED && e.size > SIMD)) {
        this.columns();
    } else {
        this.rows(lanes);
    }
}

impl Lowering<'_> {
    fn index(&self, result: &Expr) -> Vec<Expr> {
        let mut index = self.frame.index(&[(&self.outer, result)]);
        index.truncate(self.reduction.0.result(0).shape().len());
        index
    }

    fn row_lanes(&self) -> i64 {
        let (size, most) = (self.e.size, power_above(self.length / 2));
        let lanes = if self.length < SHORT_REDUCTION {
            1
        } else if self.e.is_grid() {
            power_below(self.length / PER_LANE).max(power_below(FULL / self.results).min(most / 2))
        } else {
            let coalescing =
                if self.results * self.length > CACHED { power_below(self.length / PER_LANE).min(SIMD) } else { 1 };
            (size / power_above(self.results)).max(coalescing).min(most)
        };
        lanes.clamp(1, if Kernel::fits_workspace(size / SIMD, &self.elements) { size } else { size.min(SIMD) })
    }

    /// The totals, one after another, of what lane `lane` of `lanes` has of each of `results`. It takes `width`
    /// neighbouring values at a time; and unless the order is free, all its values are neighbours.
    fn partial(&self, results: &[Expr], lane: &Expr, lanes: i64, width: i64) -> Vec<Value> {
        let (e, b, span) = (self.e, &self.e.k.b, lanes * width);
        let initial: Vec<Value> =
            results.iter().flat_map(|result| self.reduction.init(e, &self.index(result))).collect();
        let (steps, is_free) = (ceil_div(self.length, span), self.reduction.is_commutative());
        let step = |nth: Expr, totals: &[Value]| {
            let first = if is_free { nth * lanes + lane } else { lane * steps + nth } * width;
            let add = |(result, totals): (&Expr, &[Value])| {
                let point = |offset: i64| self.frame.index(&[(&self.outer, result), (&self.inner, &(&first + offset))]);
                (0..width).fold(totals.to_vec(), |totals, offset| self.reduction.accumulate(e, &totals, &point(offset)))
            };
            let all = || results.iter().zip(totals.chunks(self.elements.len())).flat_map(add).collect();
            b.if_else(b.within(&[(first.clone(), self.length)]), all, || totals.to_vec())
        };
        let whole = if is_free { self.length / span } else { steps };
        let totals = e.steps(whole, self.code * width as usize * results.len(), &initial, step);
        if whole < steps { step(whole.into(), &totals) } else { totals }
    }

    /// Combines the totals of each aligned run of `lanes` lanes that are `stride` apart. All get the same bits.
    fn across_lanes(&self, mut totals: Vec<Value>, lanes: i64, stride: i64) -> Vec<Value> {
        let (e, k) = (self.e, self.e.k);
        for distance in (0..lanes.ilog2()).map(|bit| stride << bit) {
            let other = k.shuffle("xor", &totals, &distance.into());
            totals = if self.reduction.is_commutative() {
                self.reduction.combine(e, &totals, &other)
            } else {
                let is_left = k.b.is_zero(&(&e.lane / distance % 2));
                self.reduction.combine(
                    e,
                    &k.b.select_all(is_left, &totals, &other),
                    &k.b.select_all(is_left, &other, &totals),
                )
            };
        }
        totals
    }

    fn rows(&self, lanes: i64) {
        let (e, k, op) = (self.e, self.e.k, self.reduction.0);
        let width = if self.length % WIDE == 0 && self.length >= lanes * WIDE && self.code <= 256 { WIDE } else { 1 };
        let code = self.code * (self.length / lanes).clamp(1, 32) as usize;
        if e.is_uniform(op) {
            // With fewer lanes than threads, each run of lanes finds the same result.
            return e.alone().finish(op, vec![(self.index(&0.into()), self.row(&0.into(), lanes, width))]);
        }
        if lanes == 1 {
            let totals = |result: &Expr| (self.index(result), self.row(result, 1, width));
            return e.spread(self.results, 1, code, |results| e.finish(op, results.iter().map(totals).collect()));
        }
        let per_tile = e.size / lanes;
        e.tiles(ceil_div(self.results, per_tile), code, |tile| {
            let result = tile * per_tile + &e.lane / lanes;
            // Every lane must take part in a shuffle, so those past the end do an earlier row again.
            let totals = self.row(&(&result % self.results), lanes, width);
            let writes = k.b.within(&[(result.clone(), self.results), (&e.lane % lanes, 1)]);
            k.b.when(writes, || e.finish(op, vec![(self.index(&result), totals)]));
        });
    }

    fn row(&self, result: &Expr, lanes: i64, width: i64) -> Vec<Value> {
        let (e, k) = (self.e, self.e.k);
        let totals = self.partial(std::slice::from_ref(result), &(&e.lane % lanes), lanes, width);
        let totals = self.across_lanes(totals, lanes.min(SIMD), 1);
        if lanes <= SIMD {
            return totals;
        }
        let (groups, exchange) = (lanes / SIMD, k.workspace(e.size / SIMD, &self.elements));
        e.barrier();
        k.b.when(k.b.is_zero(&(&e.lane % SIMD)), || k.store_all(&exchange, &(&e.lane / SIMD), &totals));
        e.barrier();
        self.across_lanes(k.load_all(&exchange, &(&e.lane / lanes * groups + &e.lane % groups)), groups, 1)
    }

    fn columns(&self) {
        let (e, k, op) = (self.e, self.e.k, self.reduction.0);
        let last = self.outer.iter().rev().map(|&axis| self.frame.count(&[axis])).find(|&size| size > 1).unwrap_or(1);
        let is_wide = last % WIDE == 0 && self.results >= SIMD && self.code + e.follower_code() <= 256;
        let width = if is_wide && Kernel::fits_workspace(e.size * WIDE, &self.elements) { WIDE } else { 1 };
        // As many lanes as fill the GPU, while a row of threads covers a cache line; or, if that would leave cores
        // idle, the least that memory delivers.
        let line = [SIMD, SIMD / 2]
            .into_iter()
            .find(|line| !e.is_grid() || self.results / line >= BUSY_GROUPS)
            .unwrap_or(SIMD / 4);
        let wanted = power_above(if e.is_grid() { 2 * FULL } else { e.size } * width / self.results);
        let most = (e.size / power_above(self.results / width).min(line / width)).min(power_below(self.length / 4));
        let fits = Kernel::fits_workspace(e.size * width, &self.elements);
        let lanes = if self.length < SHORT_REDUCTION || !fits { 1 } else { wanted.min(most) };
        if lanes == 1 {
            return e.spread(self.results, width, self.code * 32, |results| {
                let totals = self.partial(results, &0.into(), 1, 1);
                let each = results.iter().zip(totals.chunks(self.elements.len()));
                e.finish(op, each.map(|(result, totals)| (self.index(result), totals.to_vec())).collect());
            });
        }
        // The lanes of a result that share a SIMD group combine first.
        let across = e.size / lanes;
        let near = (SIMD / across).max(1);
        let (per_tile, parts) = (across * width, lanes / near);
        let exchange = k.workspace(parts * per_tile, &self.elements);
        e.tiles(ceil_div(self.results, per_tile), self.code * 32, |tile| {
            let (start, column, lane) = (tile * per_tile, &e.lane % across * width, &e.lane / across);
            let first = (&start + &column) % self.results;
            let totals = self.partial(&(0..width).map(|offset| &first + offset).collect::<Vec<_>>(), &lane, lanes, 1);
            let totals: Vec<_> =
                totals.chunks(self.elements.len()).map(|own| self.across_lanes(own.to_vec(), near, across)).collect();
            e.barrier();
            k.b.when(k.b.is_zero(&(&lane % near)), || {
                let place = &lane / near * per_tile + &column;
                (0..).zip(&totals).for_each(|(offset, totals)| k.store_all(&exchange, &(&place + offset), totals));
            });
            e.barrier();
            for round in 0..ceil_div(per_tile, e.size) {
                let column = &e.lane + round * e.size;
                let result = &start + &column;
                k.b.when(k.b.within(&[(column.clone(), per_tile), (result.clone(), self.results)]), || {
                    let totals =
                        e.steps(parts - 1, self.elements.len() * 8, &k.load_all(&exchange, &column), |lane, totals| {
                            self.reduction.combine(
                                e,
                                totals,
                                &k.load_all(&exchange, &((lane + 1) * per_tile + &column)),
                            )
                        });
                    e.finish(op, vec![(self.index(&result), totals)]);
                });
            }
        });
    }
}
