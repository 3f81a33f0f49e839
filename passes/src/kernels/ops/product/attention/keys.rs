//! The loop over the tiles of keys. If the body says which keys each row can see, it has only the tiles that some row of
//! the threadgroup can. All threads find the same range, so the loop may hold barriers.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::arith::{self, CmpFPredicate};
use metalx_dialect::{Predicate, Type, Value};

use super::super::main_loop::threadgroup_barrier;
use super::queries::OwnQueries;
use crate::analysis::attention::VANISHING_EXPONENT;
use crate::target::metal::SIMD;
use crate::util::ceil_div;

impl OwnQueries<'_> {
    fn keys_per_tile(&self) -> i64 {
        self.shape.scores.size[1]
    }

    fn keys(&self) -> i64 {
        self.products.output.count(&self.products.output.depth)
    }

    fn key_tiles(&self) -> i64 {
        ceil_div(self.keys(), self.keys_per_tile())
    }

    /// The first tile that any row sees and the one after the last, if the body says. Each SIMD group looks at all rows.
    fn visible_tiles(&self) -> Option<[Expr; 2]> {
        let (b, range) = (self.b(), self.op.body().yielded().split_off(2));
        let of_row = |turn: i64| self.evaluate(&(&self.e.lane % SIMD + turn * SIMD), &[], &[], &range);
        let ranges: Vec<Vec<Value>> = (0..self.shape.scores.size[0] / SIMD).map(of_row).collect();
        let outermost = |end: usize, op: &str| {
            let combine = |x, y| b.apply(op, &[x, y]);
            let own = ranges.iter().filter_map(|range| range.get(end).copied()).reduce(combine)?;
            Some(self.combine_lanes(own, SIMD, combine))
        };
        let first = b.clamp(outermost(0, arith::MinSI::NAME)?, 0, self.keys() - 1);
        let end = b.clamp(outermost(1, arith::MaxSI::NAME)?, 0, self.keys());
        Some([first / self.keys_per_tile(), (end + (self.keys_per_tile() - 1)) / self.keys_per_tile()])
    }

    /// Carries values through the tiles that are not hidden. `take` gets the first key of each.
    pub fn for_visible_tiles(&self, initial: &[Value], take: impl Fn(&Expr, &[Value]) -> Vec<Value>) -> Vec<Value> {
        let take = |nth: Expr, carried: &[Value]| take(&(nth * self.keys_per_tile()), carried);
        match self.visible_tiles() {
            Some([first, end]) => self.b().for_range(&first, &end, initial, take),
            None => self.b().for_loop(self.key_tiles(), initial, take),
        }
    }

    /// The same for a softmax, whose first carried value is the row's greatest logit so far.
    ///
    /// Hidden keys weigh nothing only beside a much greater logit. If some row has none after the visible tiles, the loop
    /// goes on, round to where it started.
    pub fn for_weighty_tiles(&self, initial: &[Value], take: impl Fn(&Expr, &[Value]) -> Vec<Value>) -> Vec<Value> {
        let Some(hidden_logit) = self.op.hidden_logit() else { return self.for_visible_tiles(initial, take) };
        let [first, end] = self.visible_tiles().expect("an op with a hidden logit yields a range");
        let (b, i32, tiles) = (self.b(), Type::int(32), self.key_tiles());
        // It carries the number of the next tile and of the one to stop at. Both go on past the last tile.
        let start = b.integer(&first, i32);
        let stop = b.apply(arith::MaxSI::NAME, &[b.integer(&end, i32), b.integer(&(&first + 1), i32)]);
        let step = |carried: &[Value]| {
            let (nth, stop) = (b.clamp(carried[0], 0, 2 * tiles - 1), carried[1]);
            let state =
                take(&(b.clamp(b.integer(&(&nth % tiles), i32), 0, tiles - 1) * self.keys_per_tile()), &carried[2..]);
            let next = b.integer(&(nth + 1), i32);
            let later_stop = || {
                let whole_round = b.integer(&(&first + tiles), i32);
                vec![b.select(self.all_rows_exceed(state[0], hidden_logit - VANISHING_EXPONENT), stop, whole_round)]
            };
            let stop = b.if_else(b.compare(Predicate::Eq, next, stop), later_stop, || vec![stop]);
            [vec![next], stop, state].concat()
        };
        let goes_on = |carried: &[Value]| b.compare(Predicate::Slt, carried[0], carried[1]);
        b.while_loop(&[&[start, stop], initial].concat(), goes_on, step).split_off(2)
    }

    /// Whether `greatest` is above `least` in every thread. Each SIMD group's answer goes through its part of the exchange.
    fn all_rows_exceed(&self, greatest: Value, least: f64) -> Value {
        let (b, kernel, f32) = (self.b(), self.e.kernel, Type::f32());
        let compare = |predicate, x, y| arith::CmpF::build(b, predicate, x, y).value(Type::bool());
        let falls_short =
            b.select(compare(CmpFPredicate::Ogt, greatest, b.float(f32, least)), b.zero(f32), b.float(f32, 1.0));
        let add = |x, y| b.apply(arith::AddF::NAME, &[x, y]);
        let in_simd_group = self.combine_lanes(falls_short, SIMD, add);
        b.when(b.is_zero(&(&self.e.lane % SIMD)), || kernel.store(self.exchange, &self.exchange_base, in_simd_group));
        threadgroup_barrier(b);
        let simd_groups = self.shape.scores.threads() / SIMD;
        let of_group = |nth: i64| kernel.load(self.exchange, &(nth * self.exchange.ty().count() / simd_groups).into());
        let in_all = (1..simd_groups).map(of_group).fold(of_group(0), add);
        threadgroup_barrier(b);
        compare(CmpFPredicate::Oeq, in_all, b.zero(f32))
    }
}
