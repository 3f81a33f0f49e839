//! `metalx-count-loops`: an `scf.while` that steps an integer from one constant to another becomes an `scf.for`.
//!
//! The counter is then an index with a known range, so slices by it need no clamping, and the host need never ask the
//! device whether to go on.

use std::cell::Cell;

use metalx_dialect::index::Expr;
use metalx_dialect::{Block, Builder, Op, Pass, Result, Type, Value};

use crate::analysis::{Loop, calls_host, flag_read, main_block, tensor_ops_where};
use crate::rewrite::{Inliner, erase_dead};

pub const PASS: Pass = Pass { name: "metalx-count-loops", summary: "Find the loops whose trip count is known", run };

/// How many maps are looked through to find a bound or a step.
const LOOK_THROUGH: u32 = 24;

fn run(module: Op) -> Result {
    let block = main_block(module)?;
    let loops = tensor_ops_where(block, |op| op.is("scf.while"));
    for &op in &loops {
        let has_effect = op.body(0).ops().into_iter().any(calls_host);
        if !op.is_erased() && !has_effect {
            count(Loop(op));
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
        match tensor.defined_by("metalx.map").filter(|_| self.budget.get() > 0) {
            Some(map) => {
                self.budget.set(self.budget.get() - 1);
                self.body(map.body(0), index)[tensor.number()]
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
        let next = self.fold(carrier.body().terminator().operand(k)).op()?;
        let sign = [("arith.addi", 1), ("arith.subi", -1)].into_iter().find(|form| next.is(form.0))?.1;
        let step = next.operand(1).constant_int()?.checked_mul(sign)?;
        (next.operand(0) == self.fold(argument) && step != 0).then_some((start, step))
    }

    fn trips(&self, carrier: Loop) -> Option<i64> {
        let test = carrier.0.body(0);
        let compare = self.fold(flag_read(test.terminator())?.operand(0)).defined_by("arith.cmpi")?;
        let counter = compare.operand(0).defined_by("metalx.read")?.operand(0);
        let bound = i128::from(compare.operand(1).constant_int()?);
        let k = test.arguments().iter().position(|&argument| argument == counter)?;
        let (start, step) = self.progression(carrier, k).map(|(start, step)| (i128::from(start), i128::from(step)))?;
        // In the order of `arith.cmpi`: 1 is `ne`, then `<`, `<=`, `>` and `>=`, signed and then unsigned.
        let predicate = compare.int("predicate");
        let distance = match (predicate, step > 0) {
            (1, _) if (bound - start) % step == 0 && (bound - start) / step >= 0 => (bound - start).abs(),
            (2 | 6, true) => bound - start,
            (3 | 7, true) => bound - start + 1,
            (4 | 8, false) => start - bound,
            (5 | 9, false) => start - bound + 1,
            _ => return None,
        };
        let trips = (distance.max(0) + step.abs() - 1) / step.abs();
        let limit = 1i128 << (counter.element().bits() - 1);
        let in_range = |value: i128| (if predicate >= 6 { 0 } else { -limit }..limit).contains(&value);
        ([start, bound, start + trips * step].into_iter().all(in_range) && trips <= i32::MAX.into())
            .then_some(trips as i64)
    }
}

fn count(carrier: Loop) {
    let (op, b) = (carrier.0, Builder::before(carrier.0));
    let scratch = Block::new(&[], op.location());
    let folder = Folder { b: Builder::at_end(scratch, op.location()), budget: Cell::new(0) };
    let trips = folder.trips(carrier);
    let progressions: Vec<_> =
        (0..op.results().len()).map(|k| trips.and_then(|_| folder.progression(carrier, k))).collect();
    b.op("metalx.map").region(scratch).build().erase();
    let Some(trips) = trips else { return };
    if trips == 0 {
        return op.replace_with(&carrier.inits());
    }

    let (old, old_arguments) = (carrier.body(), carrier.arguments());
    let value_at = |b: &Builder, ty: Type, (start, step): (i64, i64), trip: &Expr| {
        b.map(&[], |_| {
            let steps = b.apply("arith.muli", &[b.integer(trip, ty), b.int(ty, step)]);
            b.apply("arith.addi", &[steps, b.int(ty, start)])
        })
    };
    let results = b.for_range(&0.into(), &trips.into(), &carrier.inits(), |trip, carried| {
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
    op.replace_with(&results.iter().zip(&progressions).map(last).collect::<Vec<_>>());
    let counted = results.first().and_then(|result| result.op()).and_then(Loop::of).expect("the counter is carried");
    counted.drop_carries(&progressions.iter().map(Option::is_some).collect::<Vec<_>>());
}
