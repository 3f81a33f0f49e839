//! `attention`, in the manner of FlashAttention: a threadgroup takes a tile of queries through all the keys, a tile of
//! those at a time, and never stores a score in device memory.
//!
//! For each query it keeps the greatest logit so far, `m`, the sum `l` of the weights `exp(logit - m)`, and the sum `o`
//! of the values times those weights. A tile of keys with logits `x` and values `v` changes them to
//!
//! ```text
//! m' = max(m, max x)     l' = l exp(m - m') + sum exp(x - m')     o' = o exp(m - m') + sum exp(x - m') v
//! ```
//!
//! and the result is `o / l`. Each SIMD group has whole rows of the scores, and each row has a few of its lanes.
//! Scores pass from fragments to those lanes, and weights back, through the SIMD group's part of the *exchange*, an
//! array at the start of threadgroup memory. The slabs lie after it.

use std::cell::Cell;

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::ops::arith::{self, CmpFPredicate};
use metalx_dialect::ops::{ShuffleKind, math};
use metalx_dialect::{Builder, Op, Type, Value};

use super::cooperative;
use super::main_loop::{multiply, simd_barrier, threadgroup_barrier, zero_outside_depth};
use super::slab::{Slab, Staged};
use super::span::Span;
use super::sums::{Heat, Sums};
use crate::analysis::product::Product;
use crate::kernels::emit::{Element, Emitter};
use crate::rewrite::Inliner;
use crate::target::metal::{SIMD, WIDE};
use crate::target::tiles::{FRAGMENT, Tile, padded, step_depth};
use crate::util::{ceil_div, power_above};

/// The most *panels*, tiles of the values' columns, that share one computation of the scores. Each takes registers for
/// its part of `o`. Further columns go to other threadgroups, which compute the scores again.
const MAX_PANELS: i64 = 2;

/// Copies the op's body with a given value for its `metalx.score`, and notes what that op would have multiplied.
struct WithScore<'a> {
    e: &'a Emitter<'a>,
    score: Value,
    query_and_key: Cell<Option<[Value; 2]>>,
}

impl Inliner for WithScore<'_> {
    fn builder(&self) -> &Builder {
        self.e.b()
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        self.e.read(tensor, index)
    }

    fn outer_index(&self, value: Value) -> Expr {
        self.e.outer_index(value)
    }

    fn score(&self, factors: [Value; 2]) -> Value {
        self.query_and_key.set(Some(factors));
        self.score
    }
}

/// What the body gives at one point. The caller uses one of these, and the ops of the others are erased later.
struct Evaluated {
    query_and_key: [Value; 2],
    logit: Value,
    value: Value,
}

/// The tile of queries of one threadgroup.
struct OwnQueries<'a> {
    e: &'a Emitter<'a>,
    op: Op,
    /// Queries times keys.
    scores: &'a Product,
    score_tile: Tile,
    /// Weights times values. Its tile is one panel.
    output: &'a Product,
    output_tile: Tile,
    panels: i64,
    batch: Expr,
    rows: Span,
    columns: Span,
    exchange: Value,
    /// Where this SIMD group's part of the exchange starts, and the elements from one of its rows to the next.
    exchange_base: Expr,
    exchange_stride: i64,
    lanes_per_row: i64,
}

pub fn lower(e: &Emitter, op: Op) {
    let ([scores, output], score_tile) = (&Product::of_attention(op), Tile::of(op).expect("attention has a tile"));
    let ([queries_per_tile, keys_per_tile], [queries, columns]) = (score_tile.size, output.size());
    // A panel passes through the exchange too, so it is no wider than a tile of scores.
    let panel_width = power_above(columns).clamp(FRAGMENT, keys_per_tile);
    let panels = ceil_div(columns, panel_width).min(MAX_PANELS);
    let output_tile = Tile { size: [queries_per_tile, panel_width], depth: step_depth(output.factor), ..score_tile };
    let cooperative = score_tile.cooperative && output_tile.suits_tensor_ops(output.factor);
    let output_tile = Tile { cooperative, ..output_tile };
    let rows_per_simd_group = score_tile.subtile()[0];
    // The padding puts the rows of a fragment in different banks.
    let exchange_stride = keys_per_tile + FRAGMENT;

    let columns_per_group = panel_width * panels;
    let order =
        [output.count(&output.batch), ceil_div(queries, queries_per_tile), ceil_div(columns, columns_per_group)];
    e.for_each_round(order.iter().product(), 0, |group| {
        let (b, nth) = (e.b(), unflatten(&group, &order));
        let own = OwnQueries {
            e,
            op,
            scores,
            score_tile,
            output,
            output_tile,
            panels,
            batch: nth[0].clone(),
            rows: Span::new(b, &nth[1], queries_per_tile, queries),
            columns: Span::new(b, &nth[2], columns_per_group, columns),
            exchange: e.kernel.threadgroup_array(0, queries_per_tile * exchange_stride, Type::f32()),
            exchange_base: &e.lane / SIMD * (rows_per_simd_group * exchange_stride),
            exchange_stride,
            lanes_per_row: SIMD / rows_per_simd_group,
        };
        // The loop carries `m`, this lane's part of `l`, and this lane's columns of `o`.
        let mut initial = vec![b.zero(Type::f32()); 2 + (columns_per_group / own.lanes_per_row) as usize];
        initial[0] = b.float(Type::f32(), f64::NEG_INFINITY);
        let key_tiles = ceil_div(output.count(&output.depth), keys_per_tile);
        let last = b
            .for_loop(key_tiles, &initial, |nth, now| own.take_keys(&(nth * keys_per_tile), now[0], now[1], &now[2..]));
        own.finish(last[1], &last[2..]);
    });
}

impl OwnQueries<'_> {
    /// The body at a row of the tile and at `positions` along other axes. `score` matters only to the logit.
    fn evaluate(&self, row: &Expr, positions: &[(&[usize], &Expr)], score: Option<Value>) -> Evaluated {
        let (output, query) = (self.output, self.rows.position_to_read(row));
        let of_row = [(&output.batch[..], &self.batch), (&output.sides[0].axes[..], &query)];
        let point = output.point(&[&of_row, positions].concat());
        let score = score.unwrap_or_else(|| self.e.b().zero(Type::f32()));
        let inliner = WithScore { e: self.e, score, query_and_key: Cell::new(None) };
        let yielded = inliner.body(self.op.body(0), &point);
        let query_and_key = inliner.query_and_key.get().expect("the body has a score");
        Evaluated { query_and_key, logit: yielded[0], value: yielded[1] }
    }

    /// This thread's row in the tile.
    fn own_row(&self) -> Expr {
        &self.e.lane / self.lanes_per_row
    }

    /// Its row among those of its SIMD group.
    fn row_in_simd_group(&self) -> Expr {
        &self.e.lane % SIMD / self.lanes_per_row
    }

    /// The columns that it has of a row of `length`. The row's lanes take turns, four neighbours at a time.
    fn own_columns(&self, length: i64) -> Vec<Expr> {
        let lane = &self.e.lane % self.lanes_per_row;
        let column = |nth: i64| (&lane + nth / WIDE * self.lanes_per_row) * WIDE + nth % WIDE;
        (0..length / self.lanes_per_row).map(column).collect()
    }

    /// This thread's [`Self::own_columns`] of the `sums` of `tile`, which its SIMD group has as fragments.
    fn fragments_to_lanes(&self, tile: Tile, sums: &[Value]) -> Vec<Value> {
        let (b, subtile, stride) = (self.e.b(), Sums::new(self.e, tile, Type::f32()), self.exchange_stride);
        if tile.cooperative {
            cooperative::store(b, sums[0], self.exchange, stride);
        } else {
            for row in 0..tile.subtile()[0] / FRAGMENT {
                subtile.store_row(sums, row, self.exchange, &(&self.exchange_base + row * FRAGMENT * stride), stride);
            }
        }
        // With tensor ops, any thread may use any part of the exchange.
        let barrier = if self.score_tile.cooperative { threadgroup_barrier } else { simd_barrier };
        barrier(b);
        let row_start = &self.exchange_base + self.row_in_simd_group() * stride;
        let load = |column: &Expr| self.e.kernel.load(self.exchange, &(&row_start + column));
        let own = self.own_columns(tile.size[1]).iter().map(load).collect();
        barrier(b);
        own
    }

    /// `value` combined over the lanes of its row.
    fn combine_row(&self, value: Value, combine: impl Fn(Value, Value) -> Value) -> Value {
        (0..self.lanes_per_row.ilog2()).fold(value, |value, level| {
            combine(value, self.e.kernel.shuffle(ShuffleKind::Xor, &[value], &Expr::from(1 << level))[0])
        })
    }

    /// This thread's logits for the tile of keys from `first_key`. Past the last key they are minus infinity.
    fn logits(&self, first_key: &Expr) -> Vec<Value> {
        let (b, scores, tile) = (self.e.b(), self.scores, self.score_tile);
        let (key_axes, keys) = (&scores.sides[1].axes[..], scores.size()[1]);
        let sums = multiply(self.e, scores, tile, self.exchange.ty().bytes(), |side, offset, channel| {
            // Keys past the end wrap around, which needs no guard. Their scores are not used.
            let (row, key) =
                if side == 0 { (offset.clone(), 0.into()) } else { (0.into(), (first_key + offset) % keys) };
            self.evaluate(&row, &[(key_axes, &key), (&scores.depth, channel)], None).query_and_key[side]
        });
        // The test is on whole runs of neighbours, which then share one branch.
        let run = scores.run_length(key_axes, WIDE);
        let logit = |(score, column): (Value, Expr)| {
            let key = first_key + column;
            let evaluate = || vec![self.evaluate(&self.own_row(), &[(key_axes, &key)], Some(score)).logit];
            let masked = || vec![b.float(Type::f32(), f64::NEG_INFINITY)];
            b.if_else(b.within(&[(&key / run, keys / run)]), evaluate, masked)[0]
        };
        self.fragments_to_lanes(tile, &sums).into_iter().zip(self.own_columns(tile.size[1])).map(logit).collect()
    }

    /// Takes in the tile of keys from `first_key`, and returns the new `m`, `l` and `o` in one list.
    fn take_keys(&self, first_key: &Expr, greatest: Value, weight_sum: Value, weighted: &[Value]) -> Vec<Value> {
        let (b, logits) = (self.e.b(), self.logits(first_key));
        let compare = |predicate, x, y| arith::CmpF::build(b, predicate, x, y).value(Type::bool());
        // A logit that is NaN need not reach the maximum: its weight spoils the row anyway.
        let greater = |old, new| b.select(compare(CmpFPredicate::Ogt, new, old), new, old);
        let new_greatest = self.combine_row(logits.iter().copied().fold(greatest, greater), greater);
        // While a mask has hidden every key, `logit - m` would be NaN. Against 0, all those weights are 0.
        let minus_infinity = b.float(Type::f32(), f64::NEG_INFINITY);
        let is_all_masked = compare(CmpFPredicate::Oeq, new_greatest, minus_infinity);
        let reference = b.select(is_all_masked, b.zero(Type::f32()), new_greatest);
        let weight = |&logit: &Value| b.apply(math::Exp::NAME, &[b.apply(arith::SubF::NAME, &[logit, reference])]);

        let rescale = weight(&greatest);
        let weights: Vec<Value> = logits.iter().map(weight).collect();
        let rescaled_sum = b.apply(arith::MulF::NAME, &[weight_sum, rescale]);
        let new_weight_sum =
            weights.iter().fold(rescaled_sum, |sum, &weight| b.apply(arith::AddF::NAME, &[sum, weight]));
        let added = (0..self.panels).flat_map(|panel| self.weigh_values(&weights, first_key, panel));
        let new_weighted = weighted.iter().zip(added).map(|(&old, new)| b.apply(math::Fma::NAME, &[old, rescale, new]));
        [new_greatest, new_weight_sum].into_iter().chain(new_weighted).collect()
    }

    /// This thread's columns of `weights` times one panel of the values from `first_key`. The loop is like that of
    /// [`multiply`], but the left factor is whole in the exchange, and only the values come in slabs.
    fn weigh_values(&self, weights: &[Value], first_key: &Expr, panel: i64) -> Vec<Value> {
        let (e, b, output, tile) = (self.e, self.e.b(), self.output, self.output_tile);
        let (keys_per_tile, exchange_bytes) = (self.score_tile.size[1], self.exchange.ty().bytes());
        let subtile = Sums::new(e, tile, Type::f32());
        let slab = Slab::new(e, output, tile, 1, exchange_bytes);
        let fetch = |step: &Expr| {
            slab.fetch(|offset, in_step| {
                let key = first_key + step * tile.depth + in_step;
                let column = self.columns.position_to_read(&(offset + panel * tile.size[1]));
                let positions = [(&output.depth[..], &key), (&output.sides[1].axes[..], &column)];
                zero_outside_depth(b, output, &key, || self.evaluate(&0.into(), &positions, None).value)
            })
        };
        // These loads are under way while the weights are stored.
        let first_values = fetch(&0.into());

        // The weights take the type of the values. Each SIMD group's start at the same byte as its scores did, so that it
        // need not wait for the others. A tensor op needs all rows equally far apart instead.
        let (element, stride) = (output.factor, padded(keys_per_tile, output.factor));
        let memory = e.kernel.threadgroup_array(0, exchange_bytes / element.bytes(), element);
        let base = if tile.cooperative {
            &subtile.corner[0] * stride
        } else {
            &self.exchange_base * (Type::f32().bytes() / element.bytes())
        };
        for (&weight, column) in weights.iter().zip(self.own_columns(keys_per_tile)) {
            let position = &base + self.row_in_simd_group() * stride + column;
            e.kernel.store(memory, &position, b.cast(arith::TruncF::NAME, weight, element));
        }
        let factors = |step: &Expr| {
            // `Sums` counts rows from the top of the tile, and `base` is at the top of the subtile.
            let base = &base - &subtile.corner[0] * stride + step * tile.depth;
            [Staged { memory, base, stride, lines_run_along_own: false }, slab.staged(&0.into())]
        };

        slab.stage(&first_values, &0.into());
        let last_step = keys_per_tile / tile.depth - 1;
        let sums = subtile.accumulate(&factors(&0.into()), last_step, |step, sums| {
            let next = fetch(&(&step + 1));
            threadgroup_barrier(b);
            let sums = subtile.add_product(sums, &factors(&step), tile.depth, Heat::Hot);
            threadgroup_barrier(b);
            slab.stage(&next, &0.into());
            sums
        });
        threadgroup_barrier(b);
        let sums = subtile.add_product(&sums, &factors(&last_step.into()), tile.depth, Heat::Cold);
        threadgroup_barrier(b);
        self.fragments_to_lanes(tile, &sums)
    }

    /// Divides `o` by `l`, runs the epilogue and stores the results.
    fn finish(&self, weight_sum: Value, weighted: &[Value]) {
        let (b, output) = (self.e.b(), self.output);
        let weight_sum = self.combine_row(weight_sum, |x, y| b.apply(arith::AddF::NAME, &[x, y]));
        let [row_axes, column_axes] = [0, 1].map(|side| &output.sides[side].axes[..]);
        let row = &self.rows.start + self.own_row();
        let element = |(offset, &sum): (&Expr, &Value)| {
            let column = &self.columns.start + offset;
            let mut index = output.point(&[(&output.batch, &self.batch), (row_axes, &row), (column_axes, &column)]);
            index.truncate(self.op.result(0).shape().len());
            Element { index, values: vec![b.apply(arith::DivF::NAME, &[sum, weight_sum])] }
        };
        let run = output.run_length(column_axes, WIDE) as usize;
        let own_columns = self.own_columns(self.output_tile.size[1] * self.panels);
        for (offsets, sums) in own_columns.chunks(run).zip(weighted.chunks(run)) {
            let is_stored = b.within(&[self.rows.stores(&self.own_row()), self.columns.stores(&offsets[0])]);
            b.when(is_stored, || self.e.finish_all(self.op, offsets.iter().zip(sums).map(element).collect()));
        }
    }
}
