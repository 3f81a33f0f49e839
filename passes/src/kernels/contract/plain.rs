//! A `contract` that has a tile.

use metalx_dialect::index::{Expr, unflatten};
use metalx_dialect::{Op, Value};

use super::span::Span;
use super::sums::Sums;
use super::{barrier, multiply};
use crate::analysis::product::Product;
use crate::kernels::emitter::Emitter;
use crate::rewrite::Inliner;
use crate::target::machine::{SIMD, WIDE};
use crate::target::tiles::{FRAGMENT, Tile};
use crate::util::ceil_div;

/// The rows of tiles that are taken together, column by column, so that what they read is still in cache.
const BAND: i64 = 8;

struct Lowering<'a> {
    e: &'a Emitter<'a>,
    op: Op,
    product: &'a Product,
    tile: Tile,
    batch: Expr,
    spans: [Span; 2],
}

pub fn lower(e: &Emitter, op: Op) {
    let (product, tile) = (&Product::of(op), Tile::of(op).expect("the product has a tile"));
    let size = product.size();
    let [down, across] = [0, 1].map(|side| ceil_div(size[side], tile.size[side]));
    let band = BAND.min(1 << down.trailing_zeros());
    let grid = [product.count(&product.batch), down / band, across, band];
    e.tiles(grid.iter().product(), 0, |nth| {
        let at = unflatten(&nth, &grid);
        let place = [&at[1] * band + &at[3], at[2].clone()];
        let spans = [0, 1].map(|side| Span::new(&e.k.b, &place[side], tile.size[side], size[side]));
        let this = Lowering { e, op, product, tile, batch: at[0].clone(), spans };
        let totals = multiply(e, product, tile, 0, |side, offset, position| this.factor(side, offset, position));
        this.store(&Sums::new(e, tile, product.sum), &totals);
    });
}

impl Lowering<'_> {
    /// One factor, at an offset in the tile and a position along the summed axes.
    fn factor(&self, side: usize, offset: &Expr, position: &Expr) -> Value {
        let (product, own, place) = (self.product, &self.product.sides[side], self.spans[side].read(offset));
        let point = product.point(&[(&product.batch, &self.batch), (&own.axes, &place), (&product.depth, position)]);
        self.e.body(self.op.body(0), &point)[own.factor]
    }

    /// Each SIMD group passes its sums through threadgroup memory, a strip of rows at a time, so that a lane gets
    /// neighbours in the result.
    fn store(&self, sums: &Sums, totals: &[Value]) {
        let (e, k, product) = (self.e, self.e.k, self.product);
        let [height, width] = self.tile.subtile();
        let (stride, run) = (width + FRAGMENT, product.run_length(&product.sides[1].axes, WIDE));
        let length = self.tile.threads() / SIMD * FRAGMENT * stride;
        let strips = k.shared(0, length, product.sum, length * product.sum.bytes());
        let strip = &e.lane / SIMD * (FRAGMENT * stride);
        let (runs, code) = (FRAGMENT * width / run, (e.follower_code() + 8) * run as usize);
        let rounds = ceil_div(runs, SIMD);
        e.steps(height / FRAGMENT, 2 * code * rounds as usize, &[], |nth, _| {
            for row in 0..height / FRAGMENT {
                k.b.when(k.b.is_zero(&(&nth - row)), || sums.spill(totals, row, strips, &strip, stride));
            }
            barrier(&k.b, true);
            e.steps(rounds, 2 * code, &[], |round, _| {
                let own = round * SIMD + &e.lane % SIMD;
                let (row, column) = (&own / (width / run), &own % (width / run) * run);
                let offsets = [&sums.corner[0] + &nth * FRAGMENT + &row, &sums.corner[1] + &column];
                let [rows, columns] = [0, 1].map(|side| self.spans[side].stores(&offsets[side], self.tile.size[side]));
                k.b.when(k.b.within(&[(own, runs), rows, columns]), || {
                    let element = |n: i64| {
                        let sum = k.load(strips, &(&strip + &row * stride + &column + n));
                        (self.index(&offsets[0], &(&offsets[1] + n)), vec![sum])
                    };
                    e.finish(self.op, (0..run).map(element).collect());
                });
                Vec::new()
            });
            barrier(&k.b, true);
            Vec::new()
        });
    }

    /// The index in the result of a row and column of the tile.
    fn index(&self, row: &Expr, column: &Expr) -> Vec<Expr> {
        let Product { batch, sides: [rows, columns], depth, domain, .. } = self.product;
        let (row, column) = (&self.spans[0].start + row, &self.spans[1].start + column);
        let mut index = self.product.point(&[(batch, &self.batch), (&rows.axes, &row), (&columns.axes, &column)]);
        index.truncate(domain.len() - depth.len());
        index
    }
}
