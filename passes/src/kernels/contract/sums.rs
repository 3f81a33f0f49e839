//! The sums that a SIMD group keeps in registers, as fragments of 8 by 8.
//!
//! A fragment is one `simdgroup_matrix`. Without those it is two scalars in each lane, neighbours in a row.

use metalx_dialect::index::Expr;
use metalx_dialect::{Attr, Type, Value};

use crate::kernels::emitter::Emitter;
use crate::kernels::kernel::Kernel;
use crate::rewrite::{add, multiply};
use crate::target::machine::{SIMD, WIDE};
use crate::target::tiles::{FRAGMENT, Tile};

/// A factor in threadgroup memory.
pub struct Staged {
    pub memory: Value,
    pub base: Expr,
    pub stride: i64,
    /// Whether neighbours in memory lie along its own axis, and not along the summed one.
    pub is_across: bool,
}

impl Staged {
    pub fn position(&self, own: &Expr, summed: &Expr) -> Expr {
        &self.base + if self.is_across { summed * self.stride + own } else { own * self.stride + summed }
    }
}

pub struct Sums<'a> {
    k: &'a Kernel,
    /// The SIMD group's first row and column in the tile.
    pub corner: [Expr; 2],
    /// Its fragments, down and across. Lists of them go row by row.
    fragments: [i64; 2],
    element: Type,
    /// Without `simdgroup_matrix`: the lane's row and first column in each fragment.
    lane: Option<[Expr; 2]>,
}

fn fragment(element: Type) -> Type {
    Type::vector(&[FRAGMENT; 2], element)
}

impl<'a> Sums<'a> {
    pub fn new(e: &'a Emitter<'a>, tile: Tile, element: Type) -> Sums<'a> {
        let (group, lane, share) = (&e.lane / SIMD, &e.lane % SIMD, tile.subtile());
        Sums {
            k: e.k,
            corner: [&group / tile.groups[1] * share[0], &group % tile.groups[1] * share[1]],
            fragments: share.map(|size| size / FRAGMENT),
            element,
            lane: (!tile.matrices).then(|| [&lane / 16 * 4 + &lane / 2 % 4, &lane / 8 % 2 * 4 + &lane % 2 * 2]),
        }
    }

    pub fn zeros(&self) -> Vec<Value> {
        let (b, count) = (&self.k.b, (self.fragments[0] * self.fragments[1]) as usize);
        match self.lane {
            None => vec![b.op("metalx.matrix_zero").value(fragment(self.element)); count],
            Some(_) => vec![b.zero(self.element); 2 * count],
        }
    }

    /// `totals` plus the product of two factors over `depth`. Only if it `is_hot` is the loop written out.
    pub fn add_product(&self, totals: &[Value], factors: &[Staged; 2], depth: i64, is_hot: bool) -> Vec<Value> {
        let is_light = self.element.bytes() <= 4;
        let stride = match self.lane {
            None if factors[0].memory.element().bytes() == 2 => depth.min(2 * FRAGMENT),
            None => FRAGMENT,
            Some(_) if is_light && is_hot => WIDE,
            Some(_) => 1,
        };
        let step = |nth: Expr, totals: &[Value]| match &self.lane {
            None => self.add_fragments(totals, factors, &(nth * stride), stride / FRAGMENT),
            Some(lane) => (0..stride)
                .fold(totals.to_vec(), |totals, n| self.add_scalars(&totals, factors, lane, &(&nth * stride + n))),
        };
        if is_hot && self.lane.is_none() {
            return (0..depth / stride).fold(totals.to_vec(), |totals, nth| step(nth.into(), &totals));
        }
        self.k.b.for_loop(depth / stride, totals, step)
    }

    /// Adds the products of `deep` fragments from `summed` on. They go in blocks of two rows by `deep`, the shape that
    /// some GPUs load and multiply at once.
    fn add_fragments(&self, totals: &[Value], factors: &[Staged; 2], summed: &Expr, deep: i64) -> Vec<Value> {
        let (b, [down, across]) = (&self.k.b, self.fragments);
        let load = |side: usize, nth: i64, level: i64| {
            let factor = &factors[side];
            let position = factor.position(&(&self.corner[side] + nth * FRAGMENT), &(summed + level * FRAGMENT));
            let load = b.op("metalx.matrix_load").operands(&[factor.memory]).indices(&[position]);
            let load =
                load.attr("stride", Attr::int(factor.stride)).flag("transposed", factor.is_across == (side == 0));
            load.result(fragment(factor.memory.element()))
        };
        let pair = down.min(2);
        let places = (0..down * deep).map(|n| (n / (pair * deep) * pair + n % pair, n / pair % deep));
        let lefts: Vec<_> = places.map(|(row, level)| (row, level, load(0, row, level))).collect();
        let (mut totals, together) = (totals.to_vec(), across.min(deep));
        for first in (0..across).step_by(together as usize) {
            let rights: Vec<Value> = (0..together * deep).map(|n| load(1, first + n / deep, n % deep)).collect();
            for (column, right) in (first..).zip(rights.chunks(deep as usize)) {
                for &(row, level, left) in &lefts {
                    let sum = &mut totals[(row * across + column) as usize];
                    *sum =
                        b.op("metalx.matrix_multiply").operands(&[left, right[level as usize], *sum]).value(sum.ty());
                }
            }
        }
        totals
    }

    fn add_scalars(&self, totals: &[Value], factors: &[Staged; 2], lane: &[Expr; 2], summed: &Expr) -> Vec<Value> {
        let (k, b) = (self.k, &self.k.b);
        let load = |side: usize, offset: i64| {
            let position = factors[side].position(&(&self.corner[side] + &lane[side] + offset), summed);
            b.cast("arith.extf", k.load(factors[side].memory, &position), self.element)
        };
        let lefts: Vec<Value> = (0..self.fragments[0]).map(|row| load(0, row * FRAGMENT)).collect();
        let rights: Vec<Value> = (0..2 * self.fragments[1]).map(|n| load(1, n / 2 * FRAGMENT + n % 2)).collect();
        let pairs = lefts.iter().flat_map(|&left| rights.iter().map(move |&right| (left, right)));
        let add = |((left, right), &total): ((Value, Value), &Value)| match self.element.is_f32() {
            true => b.apply("math.fma", &[left, right, total]),
            false => add(b, total, multiply(b, left, right)),
        };
        pairs.zip(totals).map(add).collect()
    }

    /// Stores one `row` of fragments in `memory`, from `base`, with the rows of elements `stride` apart.
    pub fn spill(&self, totals: &[Value], row: i64, memory: Value, base: &Expr, stride: i64) {
        let per_row = totals.len() / self.fragments[0] as usize;
        for (n, &total) in (0..).zip(&totals[row as usize * per_row..][..per_row]) {
            if let Some([row, column]) = &self.lane {
                self.k.store(memory, &(base + row * stride + column + n / 2 * FRAGMENT + n % 2), total);
            } else {
                let store = self.k.b.op("metalx.matrix_store").operands(&[memory]).indices(&[base + n * FRAGMENT]);
                store.operands(&[total]).attr("stride", Attr::int(stride)).build();
            }
        }
    }
}
