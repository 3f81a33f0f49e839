//! Combines the sorted updates of each run, in a number of steps that is logarithmic in the run's length.
//!
//! The windows are grouped into *blocks* of 32, those into blocks of 32 again, and so on. A block's *tail* is the
//! combination of those of its windows that are in the same run as its last. The last window of a run then needs only
//! the tails of the blocks that end within the run, and the windows of its own block. With blocks of 4, for the run `b`:
//!
//! | Windows | `a a b b` | `b b b b` | `b b c c` |
//! |---|---|---|---|
//! | Tail | the two `b` | the four `b` | the two `c`, if their run goes on |
//! | The last `b` combines | this tail | this tail | the first `b` here, and itself |
//!
//! So each update is read once, and the tails take a thirty-first of the memory of the updates.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{Scan, Scatter, arith};
use metalx_dialect::{Builder, Type, Value};

use super::order::Order;
use crate::analysis::forms::Collisions;
use crate::analysis::{overwrites, plain_combiners};
use crate::rewrite::Accumulator;

/// The parts of a block. One thread takes them in turn, and each level of blocks is a dispatch.
const PARTS: i64 = 32;

/// What is needed to combine any run.
pub struct Totals<'a> {
    b: &'a Builder,
    scatter: Scatter,
    order: &'a Order<'a>,
    accumulator: Accumulator,
    /// For each window, the number of the first of its run.
    starts: Value,
    /// For each level of blocks from 1 up, their tails: a tensor for each target. Level 0 is the windows themselves.
    tails: Vec<Vec<Value>>,
}

impl<'a> Totals<'a> {
    /// Builds the tails, if the combiner is known to be associative.
    pub fn new(b: &'a Builder, scatter: Scatter, order: &'a Order<'a>) -> Self {
        let accumulator = Accumulator::new(scatter.combiner(), Collisions::count(*scatter));
        let mut totals = Totals { b, scatter, order, accumulator, starts: run_starts(b, order), tails: Vec::new() };
        while totals.is_associative() && block_length(totals.tails.len() + 1) < order.count {
            totals.tails.push(totals.next_tails());
        }
        totals
    }

    fn is_associative(&self) -> bool {
        plain_combiners(self.scatter.combiner()).is_some()
    }

    /// The `old` elements of the targets, combined in order with the run that the `k`th window ends.
    pub fn combined(&self, old: &[Value], k: &Expr, window: &[Expr]) -> Vec<Value> {
        if overwrites(self.scatter.combiner()) {
            return self.order.update(k, window).values;
        }
        let (b, mut running) = (self.b, self.accumulator.widen(self.b, old));
        if self.is_associative() {
            // From the largest blocks down, those before the one that has `k`, within the block of the next level.
            for level in (0..=self.tails.len()).rev() {
                let own = k / block_length(level);
                let siblings = &own / PARTS * PARTS;
                let first = self.first_part(level, &siblings, k);
                running = self.fold(level, &siblings, [&first, &(own % PARTS)], window, &running);
            }
        } else {
            running = self.in_sequence(k, window, &running);
        }
        self.accumulator.round(b, &self.accumulator.combine(b, &running, &self.part(0, k, window)))
    }

    /// The tails of the whole blocks one level above the highest so far. One whose run ends with it is never read.
    fn next_tails(&self) -> Vec<Value> {
        let (b, below) = (self.b, self.tails.len());
        let length = block_length(below + 1);
        b.map_many(&self.order.domain(self.order.count / length), |point| {
            let (parts, last, window) = (&point[0] * PARTS, &point[0] * length + (length - 1), &point[1..]);
            let tail = || {
                let first = self.first_part(below, &parts, &last);
                let initial = self.part(below, &(&parts + &first), window);
                self.fold(below, &parts, [&(first + 1), &PARTS.into()], window, &initial)
            };
            let unread = || self.accumulator.types().into_iter().map(|ty| b.zero(ty)).collect();
            b.if_else(self.order.continues(&last, 1), tail, unread)
        })
    }

    /// The running values that the `nth` block of a level contributes to the run of its last window.
    fn part(&self, level: usize, nth: &Expr, window: &[Expr]) -> Vec<Value> {
        if level == 0 {
            return self.accumulator.widen(self.b, &self.order.update(nth, window).values);
        }
        let index = [std::slice::from_ref(nth), window].concat();
        self.tails[level - 1].iter().map(|&tails| self.b.read(tails, &index)).collect()
    }

    /// Of the blocks of a level from number `base` on, the first that has a window of the run of the `k`th.
    fn first_part(&self, level: usize, base: &Expr, k: &Expr) -> Expr {
        let (b, word) = (self.b, self.order.word);
        let start = b.clamp(b.read(self.starts, std::slice::from_ref(k)), 0, self.order.count - 1);
        let [block, base] = [&(start / block_length(level)), base].map(|nth| b.integer(nth, word));
        b.clamp(b.apply(arith::SubI::NAME, &[block, base]), 0, PARTS - 1)
    }

    /// `running` combined with the blocks of a level from `base + from` up to `base + to`.
    fn fold(
        &self,
        level: usize,
        base: &Expr,
        [from, to]: [&Expr; 2],
        window: &[Expr],
        running: &[Value],
    ) -> Vec<Value> {
        self.b.for_range(from, to, running, |nth, running| {
            self.accumulator.combine(self.b, running, &self.part(level, &(base + nth), window))
        })
    }

    /// `running` combined with each window of the run of the `k`th that comes before it.
    fn in_sequence(&self, k: &Expr, window: &[Expr], running: &[Value]) -> Vec<Value> {
        let (b, word) = (self.b, self.order.word);
        let initial = [&[b.read(self.starts, std::slice::from_ref(k))], running].concat();
        let is_before = |state: &[Value]| b.compare(arith::CmpIPredicate::Slt, state[0], b.integer(k, word));
        let step = |state: &[Value]| {
            let nth = b.clamp(state[0], 0, self.order.count - 1);
            let combined = self.accumulator.combine(b, &state[1..], &self.part(0, &nth, window));
            [vec![b.integer(&(nth + 1), word)], combined].concat()
        };
        b.while_loop(&initial, is_before, step).split_off(1)
    }
}

/// The windows in a block of a level.
fn block_length(level: usize) -> i64 {
    PARTS.pow(level as u32)
}

/// For each window, the number of the first of its run: the greatest so far that starts one.
fn run_starts(b: &Builder, order: &Order) -> Value {
    let word = order.word;
    let body =
        b.body(&[order.count], |k| vec![b.select(order.continues(&k[0], -1), b.zero(word), b.integer(&k[0], word))]);
    let init = b.body(&[], |_| vec![b.zero(word)]);
    let greatest = b.combiner(&[word], |left, right| vec![b.apply(arith::MaxSI::NAME, &[left[0], right[0]])]);
    Scan::build(b, 0, body, init, greatest).result(Type::tensor(&[order.count], word))
}
