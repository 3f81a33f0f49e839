//! `attention`: a threadgroup takes a tile of queries through all the keys, a tile of those at a time.
//!
//! Each SIMD group has its own rows, and its own stretch of threadgroup memory, through which the scores pass from
//! fragments to lanes and the weights back. Each row has a few lanes. They keep the greatest logit so far, the sum of
//! the weights relative to it, and the weighted values; both sums shrink when a greater logit comes.

use std::cell::Cell;

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::{Builder, Op, Type, Value};

use super::slab::Slab;
use super::span::Span;
use super::sums::{Staged, Sums};
use super::{barrier, multiply, within_depth};
use crate::analysis::product::Product;
use crate::kernels::emitter::Emitter;
use crate::rewrite::Inliner;
use crate::rewrite::floats::{FloatPredicate, compare_floats};
use crate::target::machine::{SIMD, WIDE};
use crate::target::tiles::{FRAGMENT, Tile, padded, step_depth};
use crate::util::{ceil_div, power_above};

/// The most tiles of columns that share one computation of the scores.
const MAX_PANELS: i64 = 2;

/// Evaluates the body, with `score` for its `metalx.score`, and notes that op's factors.
struct Scored<'a> {
    e: &'a Emitter<'a>,
    score: Value,
    factors: Cell<Option<[Value; 2]>>,
}

impl Inliner for Scored<'_> {
    fn builder(&self) -> &Builder {
        &self.e.k.b
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        self.e.read(tensor, index)
    }

    fn outer_index(&self, value: Value) -> Expr {
        self.e.outer_index(value)
    }

    fn score(&self, factors: [Value; 2]) -> Value {
        self.factors.set(Some(factors));
        self.score
    }
}

struct Lowering<'a> {
    e: &'a Emitter<'a>,
    op: Op,
    /// Queries times keys, and weights times values; each with its tile.
    scores: (&'a Product, Tile),
    output: (&'a Product, Tile),
    batch: Expr,
    rows: Span,
    columns: Span,
    panels: i64,
    /// The memory for fragments, where this SIMD group's part starts, and the distance between its rows.
    exchange: Value,
    base: Expr,
    stride: i64,
    /// This thread's row among those of its SIMD group, and which of that row's `lanes` it is.
    row: Expr,
    lane: Expr,
    lanes: i64,
}

pub fn lower(e: &Emitter, op: Op) {
    let ([scores, output], tile) = (&Product::of_attention(op), Tile::of(op).expect("attention has a tile"));
    let [rows, columns] = output.size();
    let width = power_above(columns).clamp(FRAGMENT, tile.size[1]);
    let panels = ceil_div(columns, width).min(MAX_PANELS);
    let second = Tile { size: [tile.size[0], width], depth: step_depth(output.factor), ..tile };
    let (height, stride) = (tile.subtile()[0], tile.size[1] + FRAGMENT);
    let grid = [output.count(&output.batch), ceil_div(rows, tile.size[0]), ceil_div(columns, width * panels)];
    e.tiles(grid.iter().product(), 0, |nth| {
        let (at, length, lanes) = (unflatten(&nth, &grid), tile.size[0] * stride, SIMD / height);
        let this = Lowering {
            e,
            op,
            scores: (scores, tile),
            output: (output, second),
            batch: at[0].clone(),
            rows: Span::new(&e.k.b, &at[1], tile.size[0], rows),
            columns: Span::new(&e.k.b, &at[2], width * panels, columns),
            panels,
            exchange: e.k.shared(0, length, Type::f32(), length * 4),
            base: &e.lane / SIMD * (height * stride),
            stride,
            row: &e.lane % SIMD / lanes,
            lane: &e.lane % lanes,
            lanes,
        };
        let mut initial = vec![e.k.b.zero(Type::f32()); 2 + (width * panels / lanes) as usize];
        initial[0] = e.k.b.float(Type::f32(), f64::NEG_INFINITY);
        let steps = ceil_div(output.count(&output.depth), tile.size[1]);
        this.store(&e.k.b.for_loop(steps, &initial, |step, state| this.step(&(step * tile.size[1]), state)));
    });
}

impl Lowering<'_> {
    /// The body's values and its score's factors, at a row of the tile and at positions along other axes.
    fn evaluate(&self, row: &Expr, others: &[(&[usize], &Expr)], score: Option<Value>) -> (Vec<Value>, [Value; 2]) {
        let (product, row) = (self.output.0, self.rows.read(row));
        let point =
            product.point(&[&[(&product.batch[..], &self.batch), (&product.sides[0].axes, &row)], others].concat());
        let score = score.unwrap_or_else(|| self.e.k.b.zero(Type::f32()));
        let inliner = Scored { e: self.e, score, factors: Cell::new(None) };
        let values = inliner.body(self.op.body(0), &point);
        (values, inliner.factors.get().expect("the body has a score"))
    }

    /// This thread's row in the tile.
    fn own_row(&self) -> Expr {
        &self.e.lane / self.lanes
    }

    /// The columns that this thread has of a row of `length`.
    fn own_columns(&self, length: i64) -> Vec<Expr> {
        (0..length / self.lanes).map(|n| (&self.lane + n / WIDE * self.lanes) * WIDE + n % WIDE).collect()
    }

    /// This thread's elements of the fragments `totals`.
    fn to_lanes(&self, tile: Tile, totals: &[Value]) -> Vec<Value> {
        let (k, sums) = (self.e.k, Sums::new(self.e, tile, Type::f32()));
        for row in 0..tile.subtile()[0] / FRAGMENT {
            sums.spill(totals, row, self.exchange, &(&self.base + row * FRAGMENT * self.stride), self.stride);
        }
        barrier(&k.b, true);
        let start = &self.base + &self.row * self.stride;
        let own =
            self.own_columns(tile.size[1]).iter().map(|column| k.load(self.exchange, &(&start + column))).collect();
        barrier(&k.b, true);
        own
    }

    /// `value` combined over the lanes of its row.
    fn across_row(&self, value: Value, combine: impl Fn(Value, Value) -> Value) -> Value {
        let distances = (0..self.lanes.ilog2()).map(|bit| Expr::from(1 << bit));
        distances.fold(value, |value, distance| combine(value, self.e.k.shuffle("xor", &[value], &distance)[0]))
    }

    /// This thread's logits for the keys from `first`. Past the last key they are minus infinity.
    fn logits(&self, first: &Expr) -> Vec<Value> {
        let (b, (product, tile)) = (&self.e.k.b, self.scores);
        let (keys, count) = (&product.sides[1].axes[..], product.size()[1]);
        let totals = multiply(self.e, product, tile, self.exchange.ty().bytes(), |side, offset, channel| {
            let (row, key) = if side == 0 { (offset.clone(), 0.into()) } else { (0.into(), (first + offset) % count) };
            self.evaluate(&row, &[(keys, &key), (&product.depth, channel)], None).1[side]
        });
        let run = product.run_length(keys, WIDE);
        let logit = |(score, column): (Value, Expr)| {
            let key = first + column;
            let logit = || vec![self.evaluate(&self.own_row(), &[(keys, &key)], Some(score)).0[0]];
            b.if_else(b.within(&[(&key / run, count / run)]), logit, || vec![b.float(Type::f32(), f64::NEG_INFINITY)])
                [0]
        };
        self.to_lanes(tile, &totals).into_iter().zip(self.own_columns(tile.size[1])).map(logit).collect()
    }

    /// Takes in the keys from `first`. The state is the greatest logit, the sum of weights, and the weighted values.
    fn step(&self, first: &Expr, state: &[Value]) -> Vec<Value> {
        let (b, logits) = (&self.e.k.b, self.logits(first));
        // A logit that is NaN need not reach the maximum: its weight spoils the row anyway.
        let greater = |old, new| b.select(compare_floats(b, FloatPredicate::Greater, new, old), new, old);
        let greatest = self.across_row(logits.iter().copied().fold(state[0], greater), greater);
        let is_masked = compare_floats(b, FloatPredicate::Equal, greatest, b.float(Type::f32(), f64::NEG_INFINITY));
        let level = b.select(is_masked, b.zero(Type::f32()), greatest);
        let weight = |&logit: &Value| b.apply("math.exp", &[b.apply("arith.subf", &[logit, level])]);
        let (shrink, weights) = (weight(&state[0]), logits.iter().map(weight).collect::<Vec<_>>());
        let shrunk = b.apply("arith.mulf", &[state[1], shrink]);
        let total = weights.iter().fold(shrunk, |total, &weight| b.apply("arith.addf", &[total, weight]));
        let added = (0..self.panels).flat_map(|panel| self.weigh(&weights, first, panel));
        let values = state[2..].iter().zip(added).map(|(&old, new)| b.apply("math.fma", &[old, shrink, new]));
        [greatest, total].into_iter().chain(values).collect()
    }

    /// This thread's part of `weights` times one panel of the values from key `first`.
    fn weigh(&self, weights: &[Value], first: &Expr, panel: i64) -> Vec<Value> {
        let (e, k, (product, tile)) = (self.e, self.e.k, self.output);
        let (keys, bytes, sums) = (self.scores.1.size[1], self.exchange.ty().bytes(), Sums::new(e, tile, Type::f32()));
        let slab = Slab::new(e, product, tile, 1, bytes);
        let fetch = |step: &Expr| {
            slab.fetch(|offset, summed| {
                let (key, column) =
                    (first + step * tile.depth + summed, self.columns.read(&(offset + panel * tile.size[1])));
                let others = [(&product.depth[..], &key), (&product.sides[1].axes[..], &column)];
                within_depth(&k.b, product, &key, || self.evaluate(&0.into(), &others, None).0[1])
            })
        };
        let early = fetch(&0.into());

        let (element, stride) = (product.factor, padded(keys, product.factor));
        let memory = k.shared(0, bytes / element.bytes(), element, bytes);
        let base = &self.base * (4 / element.bytes());
        for (&weight, column) in weights.iter().zip(self.own_columns(keys)) {
            k.store(memory, &(&base + &self.row * stride + column), k.b.cast("arith.truncf", weight, element));
        }
        let factors = |step: &Expr| {
            let base = &base - &sums.corner[0] * stride + step * tile.depth;
            [Staged { memory, base, stride, is_across: false }, slab.matrix(&0.into())]
        };
        slab.stage(&early, &0.into());
        let last = keys / tile.depth - 1;
        let totals = k.b.for_loop(last, &sums.zeros(), |step, totals| {
            let next = fetch(&(&step + 1));
            barrier(&k.b, false);
            let totals = sums.add_product(totals, &factors(&step), tile.depth, true);
            barrier(&k.b, false);
            slab.stage(&next, &0.into());
            totals
        });
        barrier(&k.b, false);
        let totals = sums.add_product(&totals, &factors(&last.into()), tile.depth, false);
        barrier(&k.b, false);
        self.to_lanes(tile, &totals)
    }

    fn store(&self, state: &[Value]) {
        let (b, (product, tile)) = (&self.e.k.b, self.output);
        let (total, width) =
            (self.across_row(state[1], |x, y| b.apply("arith.addf", &[x, y])), tile.size[1] * self.panels);
        let [rows, columns] = [0, 1].map(|side| &product.sides[side].axes[..]);
        let (row, run) = (&self.rows.start + self.own_row(), product.run_length(columns, WIDE) as usize);
        for (offsets, sums) in self.own_columns(width).chunks(run).zip(state[2..].chunks(run)) {
            let element = |(offset, &sum): (&Expr, &Value)| {
                let column = &self.columns.start + offset;
                let mut index = product.point(&[(&product.batch, &self.batch), (rows, &row), (columns, &column)]);
                index.truncate(self.op.result(0).shape().len());
                (index, vec![b.apply("arith.divf", &[sum, total])])
            };
            let bounds = [self.rows.stores(&self.own_row(), tile.size[0]), self.columns.stores(&offsets[0], width)];
            b.when(b.within(&bounds), || self.e.finish(self.op, offsets.iter().zip(sums).map(element).collect()));
        }
    }
}
