//! Loops that stop after a bounded amount of work and go on in the next dispatch, so that the GPU's watchdog never
//! kills one.
//!
//! Each trip of a long loop burns fuel. A team that has none left at the head of a loop saves that loop's number, its
//! counters and its live memory, and skips to the end. Next time it restores them and skips to that loop's head. MSL
//! has no `goto`, so skipping is a test of one variable, `place`, around each run of ordinary ops:
//!
//! | `place` | The team is |
//! |---|---|
//! | 0 | running |
//! | `n` | on its way to the head of loop `n`; loops are numbered from 1, each before those inside it |
//! | `-n` | suspended at loop `n` |
//! | [`FINISHED`] | done, since an earlier dispatch |

use metalx_dialect::index::Expr;
use metalx_dialect::{Attr, Block, Builder, Op, Predicate, Space, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::control::{flag, lower_all, steps, trips};
use super::emitter::{Counter, Emitter};
use crate::analysis::{Body, Loop, Team, expected_trips, inputs, is_control, is_loop_op, tensor_ops, tensor_ops_of};
use crate::target::machine::DISPATCH_BUDGET;

const FINISHED: i64 = i32::MAX as i64;
/// The fuel for one dispatch.
const FUEL: i64 = 1 << 24;
/// The share of it from which a counted loop is long.
const LONG: f64 = 1.0 / 16.0;
/// The least that a trip burns, however little it does.
const LEAST_BURN: i64 = 4;

/// How a team suspends.
pub struct Suspension {
    /// The long loops, in the order of their numbers, each with the fuel that a trip burns.
    loops: Vec<(Op, i64)>,
    /// The team's own memory that is alive at the head of one.
    saved: Vec<Value>,
    /// Device memory for each of `saved`, then for `place` and the counters, then for the word that asks for more.
    pub buffers: Vec<Value>,
    /// The dispatches that are sure to be enough, if every loop is counted.
    pub slices: Option<i64>,
}

/// The work of an op, in no particular unit, leaving out that of the loops that `is_apart` picks.
fn work(op: Op, is_apart: &impl Fn(Op) -> bool) -> f64 {
    if is_loop_op(op) {
        let body = Body::of(op);
        return body.points().max(1.0) * (1.0 + body.flops + body.reads.len() as f64);
    }
    if is_apart(op) { 0.0 } else { expected_trips(op) * trip_work(op, is_apart) }
}

fn trip_work(op: Op, is_apart: &impl Fn(Op) -> bool) -> f64 {
    op.blocks().into_iter().flat_map(steps).map(|inner| work(inner, is_apart)).sum()
}

impl Suspension {
    /// Allocates its buffers with `host`.
    pub fn new(host: &Builder, team: Team) -> Suspension {
        let body = team.0.body(0);
        let fuel_per_work = team.worst_nanos() / DISPATCH_BUDGET * FUEL as f64 / trip_work(team.0, &|_| false).max(1.0);
        let is_long = |op: &Op| {
            let is_unbounded = tensor_ops_of(*op).iter().any(|inner| inner.is("scf.while"));
            is_unbounded || work(*op, &|_| false) * fuel_per_work > FUEL as f64 * LONG
        };
        let long: Vec<Op> = tensor_ops(body).into_iter().filter(|&op| Loop::of(op).is_some()).filter(is_long).collect();
        let burn =
            |op: Op| ((trip_work(op, &|inner| long.contains(&inner)) * fuel_per_work) as i64).clamp(LEAST_BURN, FUEL);
        let loops: Vec<(Op, i64)> = long.iter().map(|&op| (op, burn(op))).collect();
        // The test that ends a loop burns fuel too.
        let runs =
            |op: Op| op.ancestors().skip(1).take_while(|&around| around != team.0).map(expected_trips).product::<f64>();
        let all_trips = |op: Op| runs(op) * (expected_trips(op) + 1.0);
        let total: f64 = loops.iter().map(|&(op, burn)| all_trips(op) * burn as f64).sum();
        let slices = (!team.is_unbounded()).then(|| (total / FUEL as f64) as i64 + 1);

        let mut this = Suspension { loops, saved: Vec::new(), buffers: Vec::new(), slices };
        this.saved = this.live_memory(body);
        let sizes = this.saved.iter().map(|memory| (memory.ty().count(), memory.element()));
        let sizes = sizes
            .chain([(this.loops.len() as i64 + 1, Type::int(32))])
            .map(|(count, ty)| (count * team.instances(), ty));
        let alloc = |(count, ty)| host.op("metalx.alloc").result(Type::memory(count, ty, Space::Device));
        this.buffers = sizes.chain([(1, Type::int(32))]).map(alloc).collect();
        this
    }

    /// The numbers of the long loops that are `op` or inside it.
    fn numbers(&self, op: Op) -> Vec<i64> {
        (1..)
            .zip(&self.loops)
            .filter(|(_, long)| long.0.ancestors().any(|around| around == op))
            .map(|long| long.0)
            .collect()
    }

    /// The ops of a block in runs of ordinary ones, and those with a long loop alone.
    fn runs(&self, block: Block) -> Vec<Vec<Op>> {
        let is_ordinary = |op: &Op| !is_control(*op) || self.numbers(*op).is_empty();
        steps(block).chunk_by(|a, b| is_ordinary(a) && is_ordinary(b)).map(<[Op]>::to_vec).collect()
    }

    /// The team's own memory, other than what only one run of ordinary ops touches.
    fn live_memory(&self, body: Block) -> Vec<Value> {
        let keeps: Vec<Op> = tensor_ops(body).into_iter().filter(|op| op.is("metalx.keep")).collect();
        let memory: FxHashMap<Value, Value> = keeps.iter().map(|keep| (keep.operand(0), keep.operand(1))).collect();
        let (mut seen, mut live, mut blocks) = (FxHashSet::default(), FxHashSet::default(), vec![body]);
        while let Some(block) = blocks.pop() {
            for run in self.runs(block) {
                let touched = run.iter().flat_map(|&op| inputs(op).into_iter().chain(op.results()));
                let touched: FxHashSet<Value> = touched.filter_map(|tensor| memory.get(&tensor).copied()).collect();
                let is_long = !self.numbers(run[0]).is_empty();
                live.extend(touched.into_iter().filter(|&memory| !seen.insert(memory) || is_long));
                blocks.extend(run[0].blocks().into_iter().filter(|_| is_long));
            }
        }
        let own = body.ops().into_iter().flat_map(Op::results).filter(|memory| live.contains(memory));
        own.filter(|memory| memory.ty().space() != Space::Device).collect()
    }

    pub fn lower(&self, e: &Emitter) {
        let (k, b, word) = (e.k, &e.k.b, Type::int(32));
        let variables: Vec<Value> = (0..=self.loops.len()).map(|_| k.private(1, word)).collect();
        let run = Run { e, plan: self, fuel: k.private(1, word), variables };
        // Apple's compiler is reported to miscompile a long loop unless its counter is volatile.
        run.fuel.op().expect("a private variable").set_attr("volatile", Attr::unit());
        let (state, more) = (k.buffer(self.buffers[self.saved.len()]), k.buffer(self.buffers[self.saved.len() + 1]));
        let slot = |n: usize| &e.number * run.variables.len() as i64 + n as i64;
        run.set(run.fuel, run.int(FUEL));
        run.variables.iter().for_each(|&variable| run.set(variable, run.int(0)));
        b.when(b.compare(Predicate::Ne, k.slice(), run.int(0)), || {
            run.variables.iter().enumerate().for_each(|(n, &variable)| run.set(variable, k.load(state, &slot(n))));
            b.when(b.not(run.is_at(FINISHED)), || run.transfer(false));
        });
        e.barrier();
        run.block(e.shared.team.0.body(0));
        e.barrier();
        let place = run.get(run.variables[0]);
        let is_suspended = b.compare(Predicate::Slt, place, run.int(0));
        b.when(is_suspended, || run.transfer(true));
        b.when(k.b.is_zero(&e.lane), || {
            k.store(
                state,
                &slot(0),
                b.select(is_suspended, b.apply("arith.subi", &[run.int(0), place]), run.int(FINISHED)),
            );
            (1..run.variables.len()).for_each(|n| k.store(state, &slot(n), run.get(run.variables[n])));
            let ask = || {
                b.op("metalx.atomic").attr("kind", Attr::string("store")).access(more, &0.into(), &[run.int(1)]).build()
            };
            b.when(is_suspended, || _ = ask());
        });
    }
}

struct Run<'a> {
    e: &'a Emitter<'a>,
    plan: &'a Suspension,
    fuel: Value,
    /// `place`, then the counter of each long loop by its number.
    variables: Vec<Value>,
}

impl Run<'_> {
    fn int(&self, value: i64) -> Value {
        self.e.k.b.int(Type::int(32), value)
    }

    fn get(&self, variable: Value) -> Value {
        self.e.k.load(variable, &0.into())
    }

    fn set(&self, variable: Value, value: Value) {
        self.e.k.store(variable, &0.into(), value);
    }

    fn add(&self, variable: Value, step: i64) {
        self.set(variable, self.e.k.b.apply("arith.addi", &[self.get(variable), self.int(step)]));
    }

    fn is_at(&self, place: i64) -> Value {
        self.e.k.b.compare(Predicate::Eq, self.get(self.variables[0]), self.int(place))
    }

    /// Whether the team is on its way to a loop among `ops`.
    fn seeks(&self, ops: &[Op]) -> Value {
        let numbers = ops.iter().flat_map(|&op| self.plan.numbers(op));
        numbers.fold(self.e.k.b.bool(false), |found, number| self.e.k.b.or(found, self.is_at(number)))
    }

    /// Saves or restores the live memory. What every thread has, the first saves.
    fn transfer(&self, saving: bool) {
        let (e, k) = (self.e, self.e.k);
        for (planned, &buffer) in self.plan.saved.iter().zip(&self.plan.buffers) {
            let ((memory, base), count, buffer) = (&e.shared.memories[planned], planned.ty().count(), k.buffer(buffer));
            let alone = e.alone();
            let is_private = planned.ty().space() == Space::Thread;
            let copy = |at: &[Expr]| {
                let (own, kept) = (base + &at[0], &e.number * count + &at[0]);
                if saving {
                    k.store(buffer, &kept, k.load(*memory, &own))
                } else {
                    k.store(*memory, &own, k.load(buffer, &kept))
                }
            };
            let takes_part = if saving && is_private { k.b.is_zero(&e.lane) } else { k.b.bool(true) };
            k.b.when(takes_part, || if is_private { &alone } else { e }.spread(count, 1, 2, copy));
        }
    }

    fn block(&self, block: Block) {
        let (e, b) = (self.e, &self.e.k.b);
        for run in self.plan.runs(block) {
            match self.plan.numbers(run[0]).first() {
                None => b.when(self.is_at(0), || lower_all(e, &run)),
                Some(_) if run[0].is("scf.if") => self.branch(run[0]),
                Some(&number) => self.long_loop(run[0], number),
            }
            e.barrier();
        }
    }

    fn branch(&self, op: Op) {
        let b = &self.e.k.b;
        let chosen = || {
            let flag = flag(self.e, op);
            vec![flag, b.not(flag)]
        };
        let taken = b.if_else(self.is_at(0), chosen, || {
            op.blocks().into_iter().map(|branch| self.seeks(&steps(branch))).collect()
        });
        op.blocks().into_iter().zip(taken).for_each(|(branch, taken)| b.when(taken, || self.block(branch)));
    }

    fn long_loop(&self, op: Op, number: i64) {
        let (e, b) = (self.e, &self.e.k.b);
        let (place, counter, body) = (self.variables[0], self.variables[number as usize], Loop(op).body());
        if op.is("scf.for") {
            e.shared.counters.borrow_mut().insert(body.argument(0), Counter::Stored(counter, trips(op)));
        }
        b.when(self.is_at(0), || self.set(counter, self.int(0)));
        let goes_on = || {
            self.add(self.fuel, -self.plan.loops[number as usize - 1].1);
            if op.is("scf.for") {
                return vec![b.compare(Predicate::Slt, self.get(counter), self.int(trips(op)))];
            }
            lower_all(e, &steps(op.body(0)));
            vec![flag(e, op.body(0).terminator())]
        };
        let test = |_: &[Value]| {
            let is_empty = b.and(self.is_at(0), b.compare(Predicate::Sle, self.get(self.fuel), self.int(0)));
            let otherwise = b.select(is_empty, self.int(-number), self.get(place));
            self.set(place, b.select(self.is_at(number), self.int(0), otherwise));
            e.barrier();
            b.if_else(self.is_at(0), goes_on, || vec![self.seeks(&steps(body))])[0]
        };
        b.while_loop(&[], test, |_| {
            self.block(body);
            b.when(self.is_at(0), || self.add(counter, 1));
            Vec::new()
        });
    }
}
