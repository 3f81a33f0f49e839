//! `metalx-count-loops`: a `metalx.while` that steps an integer between two constants becomes a `metalx.for`.
//!
//! The counter is then an index with a known range, so slices by it need no clamping, and the host need never ask the
//! device whether to go on.

use std::cell::Cell;

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{Loop, Map, Read, While, arith};
use metalx_dialect::{Block, Builder, Op, Pass, Predicate, Result, Type, Value};

use super::simplify_carries::drop_carries;
use crate::analysis::{calls_host, main_block, tensor_ops_where};
use crate::rewrite::{Inliner, discard, erase_dead};

pub const PASS: Pass = Pass { name: "metalx-count-loops", summary: "Find the loops whose trip count is known", run };

/// How many maps are looked through to find a bound or a step.
const LOOK_THROUGH: u32 = 24;

fn run(module: Op) -> Result {
    let block = main_block(module)?;
    let loops = tensor_ops_where(block, While::is);
    for tested in loops.iter().copied().filter_map(While::cast) {
        // A counted loop has no test, so one with an effect must stay.
        if !tested.is_erased() && !tested.test().ops().into_iter().any(calls_host) {
            count(tested);
        }
    }
    if !loops.is_empty() {
        erase_dead(block);
    }
    Ok(())
}

/// Folds a tensor of rank 0 to a scalar, in a block that is thrown away.
struct Folder {
    b: Builder,
    budget: Cell<u32>,
}

impl Inliner for Folder {
    fn builder(&self) -> &Builder {
        &self.b
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        match Map::defining(tensor).filter(|_| self.budget.get() > 0) {
            Some(map) => {
                self.budget.set(self.budget.get() - 1);
                self.body(map.body(), index)[tensor.number()]
            }
            None => self.b.read(tensor, index),
        }
    }
}

impl Folder {
    fn fold(&self, tensor: Value) -> Value {
        self.budget.set(LOOK_THROUGH);
        self.read(tensor, &[])
    }

    /// The start and step of carried value `k`, if it is a signed integer to which each trip adds a constant.
    fn progression(&self, carrier: Loop, k: usize) -> Option<(i64, i64)> {
        let argument = carrier.arguments()[k];
        if !argument.shape().is_empty() || !argument.element().is_integer() || argument.element().bits() < 8 {
            return None;
        }
        let start = self.fold(carrier.inits()[k]).constant_int()?;
        let next = self.fold(carrier.carry().operand(k)).op()?;
        let sign = match next.name() {
            arith::AddI::NAME => 1,
            arith::SubI::NAME => -1,
            _ => return None,
        };
        let step = next.operand(1).constant_int()?.checked_mul(sign)?;
        (next.operand(0) == self.fold(argument) && step != 0).then_some((start, step))
    }

    /// The trips of a loop whose test compares such a value with a constant, if the value does not wrap around.
    fn trips(&self, tested: While) -> Option<i64> {
        use Predicate::*;
        let (carrier, test) = (Loop::from(tested), tested.test());
        let compare = arith::CmpI::defining(self.fold(tested.condition().flag()))?;
        let counter = Read::defining(compare.lhs())?.tensor();
        let bound = i128::from(compare.rhs().constant_int()?);
        let k = test.arguments().iter().position(|&argument| argument == counter)?;
        let (start, step) = self.progression(carrier, k).map(|(start, step)| (i128::from(start), i128::from(step)))?;
        let predicate = compare.predicate();
        let distance = match (predicate, step > 0) {
            (Ne, _) if (bound - start) % step == 0 && (bound - start) / step >= 0 => (bound - start).abs(),
            (Slt | Ult, true) => bound - start,
            (Sle | Ule, true) => bound - start + 1,
            (Sgt | Ugt, false) => start - bound,
            (Sge | Uge, false) => start - bound + 1,
            _ => return None,
        };
        let trips = (distance.max(0) + step.abs() - 1) / step.abs();
        let limit = 1i128 << (counter.element().bits() - 1);
        let least = if matches!(predicate, Ult | Ule | Ugt | Uge) { 0 } else { -limit };
        let in_range = |value: i128| (least..limit).contains(&value);
        ([start, bound, start + trips * step].into_iter().all(in_range) && trips <= i32::MAX.into())
            .then_some(trips as i64)
    }
}

fn count(tested: While) {
    let (op, carrier, b) = (tested.op(), Loop::from(tested), Builder::before(*tested));
    let scratch = Block::new(&[], op.location());
    let folder = Folder { b: Builder::at_end(scratch, op.location()), budget: Cell::new(0) };
    let trips = folder.trips(tested);
    let progressions: Vec<_> =
        (0..op.results().len()).map(|k| trips.and_then(|_| folder.progression(carrier, k))).collect();
    discard(&b, scratch);
    let Some(trips) = trips else { return };
    if trips == 0 {
        return op.replace_with(&carrier.inits());
    }

    let (old, old_arguments) = (carrier.body(), carrier.arguments());
    let value_at = |b: &Builder, ty: Type, (start, step): (i64, i64), trip: &Expr| {
        b.map(&[], |_| {
            let steps = b.apply(arith::MulI::NAME, &[b.integer(trip, ty), b.int(ty, step)]);
            b.apply(arith::AddI::NAME, &[steps, b.int(ty, start)])
        })
    };
    let counted = b.tensor_for(trips, &carrier.inits(), |trip, carried| {
        for (k, argument) in old_arguments.iter().enumerate() {
            let counter = progressions[k].map(|progression| value_at(&b, argument.element(), progression, &trip));
            argument.replace_with(counter.unwrap_or(carried[k]));
        }
        let yielded = old.yielded();
        old.terminator().erase();
        old.ops().into_iter().for_each(|op| _ = b.insert(op));
        (0..carried.len()).map(|k| if progressions[k].is_some() { carried[k] } else { yielded[k] }).collect()
    });
    let last = |(result, progression): (&Value, &Option<(i64, i64)>)| {
        progression.map_or(*result, |progression| value_at(&b, result.element(), progression, &trips.into()))
    };
    op.replace_with(&counted.results().iter().zip(&progressions).map(last).collect::<Vec<_>>());
    drop_carries(counted.into(), &progressions.iter().map(Option::is_some).collect::<Vec<_>>());
}
