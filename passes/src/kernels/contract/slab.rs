//! The part of one factor that a step needs: which thread fetches what, and where it lies in threadgroup memory.

use metalx_dialect::Value;
use metalx_dialect::index::Expr;

use super::sums::Staged;
use crate::analysis::product::Product;
use crate::kernels::emitter::Emitter;
use crate::target::machine::WIDE;
use crate::target::tiles::{Tile, padded};
use crate::util::ceil_div;

/// Pairs in it are along the factor's own axes, then along the summed ones.
pub struct Slab<'a> {
    e: &'a Emitter<'a>,
    memory: Value,
    size: [i64; 2],
    /// The neighbours that a thread takes together.
    block: [i64; 2],
    /// The direction in which elements are neighbours in threadgroup memory, and neighbouring threads go.
    fastest: usize,
    /// The distance between rows, and between buffers.
    stride: i64,
    length: i64,
}

impl<'a> Slab<'a> {
    /// The slab for the rows (`side` 0) or the columns, from a byte `offset` in threadgroup memory.
    pub fn new(e: &'a Emitter<'a>, product: &Product, tile: Tile, side: usize, offset: i64) -> Slab<'a> {
        let (own, element, size) = (&product.sides[side], product.factor, [tile.size[side], tile.depth]);
        let each = (size[0] * size[1] / e.size).max(1);
        let widest = WIDE.min(16 / element.bytes()).min(each);
        let (block, fastest) = if !own.is_across {
            ([1, product.run_length(&product.depth, widest)], 1)
        } else if side == 0 && element.bytes() == 4 {
            // A lane multiplies a row of the left factor, so that is turned on the way in, where it is done only once.
            let run = product.run_length(&own.axes, widest);
            ([run, widest.min(each / run)], 1)
        } else {
            ([product.run_length(&own.axes, widest), 1], 0)
        };
        let stride = padded(size[fastest], element);
        let length = stride * size[1 - fastest];
        let memory = e.k.shared(offset, length * tile.buffers, element, length * tile.buffers * element.bytes());
        Slab { e, memory, size, block, fastest, stride, length }
    }

    pub fn bytes(&self) -> i64 {
        self.memory.ty().bytes()
    }

    fn blocks(&self) -> i64 {
        self.size[0] * self.size[1] / (self.block[0] * self.block[1])
    }

    /// The elements that this thread takes, in the order of threadgroup memory. Threads that are left over repeat.
    fn places(&self) -> Vec<[Expr; 2]> {
        let (fast, slow) = (self.fastest, 1 - self.fastest);
        let per_row = self.size[fast] / self.block[fast];
        let mut places = Vec::new();
        for round in 0..ceil_div(self.blocks(), self.e.size) {
            let nth = (&self.e.lane + round * self.e.size) % self.blocks();
            let row = &nth / per_row;
            // Two rows that are stored at once fall in different banks if they are four apart.
            let is_short = self.size[fast] * self.memory.element().bytes() == 64 && self.block[slow] == 1;
            let row = if is_short { &row / 8 * 8 + &row % 2 * 4 + &row / 2 % 4 } else { row };
            for n in 0..self.block[0] * self.block[1] {
                let mut place = [Expr::default(), Expr::default()];
                place[slow] = &row * self.block[slow] + n / self.block[fast];
                place[fast] = &nth % per_row * self.block[fast] + n % self.block[fast];
                places.push(place);
            }
        }
        places
    }

    /// This thread's elements, each of which `factor` gives from its place in the slab.
    pub fn fetch(&self, factor: impl Fn(&Expr, &Expr) -> Value) -> Vec<Value> {
        self.places().iter().map(|[own, summed]| factor(own, summed)).collect()
    }

    /// Stores what [`Slab::fetch`] gave.
    pub fn stage(&self, values: &[Value], buffer: &Expr) {
        let (k, matrix) = (self.e.k, self.matrix(buffer));
        k.b.when(k.b.within(&[(self.e.lane.clone(), self.blocks())]), || {
            for ([own, summed], &value) in self.places().iter().zip(values) {
                k.store(self.memory, &matrix.position(own, summed), value);
            }
        });
    }

    /// What one of its buffers holds.
    pub fn matrix(&self, buffer: &Expr) -> Staged {
        Staged { memory: self.memory, base: buffer * self.length, stride: self.stride, is_across: self.fastest == 0 }
    }
}
