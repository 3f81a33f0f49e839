//! Lowering against a team: who runs an op, where its tensors lie, and how its points are shared out.
//!
//! The lowering of each op is written once, for `size` threads that have a `lane` each and take *tiles* of work. A team
//! takes its tiles in turn; the grid gives each to a threadgroup.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use metalx_dialect::index::{Expr, flatten, unflatten};
use metalx_dialect::{Attr, Builder, Op, Space, Type, Value};
use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::homes::{Home, homes, memories};
use super::kernel::Kernel;
use crate::analysis::{Team, instance_axes, is_loop_op};
use crate::rewrite::Inliner;
use crate::target::machine::SIMD;
use crate::util::ceil_div;

/// The scalar ops, and the trips, up to which a loop is written out.
const UNROLLED: (usize, i64) = (1024, 32);

/// The scalar ops of one trip of a loop that is not.
const PARTLY_UNROLLED: usize = 256;

/// A loop's counter.
#[derive(Clone)]
pub enum Counter {
    Known(Expr),
    /// In private memory, below this count.
    Stored(Value, i64),
}

/// What all ops of a team share.
pub struct Shared {
    pub team: Team,
    /// The memory of the kernel, and this team's place in it, for each memory that the plan names.
    pub memories: FxHashMap<Value, (Value, Expr)>,
    pub homes: FxHashMap<Value, Home>,
    pub counters: RefCell<FxHashMap<Value, Counter>>,
    /// The point of this team.
    pub point: Vec<Expr>,
    /// The threadgroups that it needs.
    pub groups: Cell<i64>,
    /// On the grid: the ops after the first, and the element of each result that is being computed.
    followers: Vec<Op>,
    current: RefCell<FxHashMap<Value, Value>>,
}

#[derive(Clone)]
pub struct Emitter<'a> {
    pub k: &'a Kernel,
    pub shared: Rc<Shared>,
    /// The number of this team.
    pub number: Expr,
    is_grid: bool,
    /// The threads that work together.
    pub size: i64,
    pub lane: Expr,
    /// Where every thread of a team computes the same: its lane in that team, of which only the first may write to
    /// memory that they share.
    repeated_lane: Expr,
}

impl<'a> Emitter<'a> {
    /// Runs `build` in the threads that belong to an instance of `team`, and returns the threadgroups that they need.
    pub fn run(k: &'a Kernel, team: Team, build: impl FnOnce(&Emitter)) -> i64 {
        let (thread, size) = (k.thread(), team.size().unwrap_or(k.threads));
        let per_group = k.threads / size;
        let groups = ceil_div(team.instances(), per_group);
        let number = if team.size().is_some() { group(&k.b, groups) * per_group + &thread / size } else { 0.into() };
        let memories = memories(k, team, &(&thread / size));
        let ops = team.0.body(0).ops().into_iter().filter(|&op| is_loop_op(op) && !op.flag("repeated"));
        let shared = Shared {
            team,
            homes: homes(team, &memories),
            memories,
            counters: Default::default(),
            point: unflatten(&number, &team.0.ints("instances")),
            groups: Cell::new(groups),
            followers: ops.skip(1).filter(|_| team.size().is_none()).collect(),
            current: Default::default(),
        };
        let emitter = Emitter {
            k,
            shared: Rc::new(shared),
            number,
            is_grid: team.size().is_none(),
            size,
            lane: thread % size,
            repeated_lane: 0.into(),
        };
        k.b.when(k.b.within(&[(emitter.number.clone(), team.instances())]), || build(&emitter));
        emitter.shared.groups.get()
    }

    pub fn is_grid(&self) -> bool {
        self.is_grid
    }

    /// On the grid, an emitter with which each threadgroup is a team, for the ops that all of them repeat.
    pub fn threadgroup(&self) -> Emitter<'a> {
        Emitter { number: group(&self.k.b, i32::MAX.into()), is_grid: false, ..self.clone() }
    }

    pub fn home(&self, tensor: Value) -> Option<&Home> {
        self.shared.homes.get(&tensor)
    }

    /// Whether every thread of a larger team has its own copy of a result of `op`.
    pub fn is_uniform(&self, op: Op) -> bool {
        self.size > 1
            && op.results().iter().any(|&result| self.home(result).is_some_and(|home| home.space() == Space::Thread))
    }

    /// An emitter with which each thread does all the work by itself.
    pub fn alone(&self) -> Emitter<'a> {
        Emitter { size: 1, lane: 0.into(), repeated_lane: self.lane.clone(), ..self.clone() }
    }

    pub fn frame(&self, op: Op) -> Frame {
        Frame::new(op, &self.shared.point)
    }

    /// Marks a place that every thread of the team reaches. It stays a barrier only if one is needed there.
    pub fn barrier(&self) {
        if self.size > 1 {
            self.k
                .b
                .op("metalx.barrier")
                .flag("simd", self.size <= SIMD)
                .flag("threadgroup", true)
                .flag("device", true)
                .build();
        }
    }

    /// Carries values through `0..count`, where one step is about `code` scalar ops.
    pub fn steps(
        &self,
        count: i64,
        code: usize,
        initial: &[Value],
        step: impl Fn(Expr, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        if count <= UNROLLED.1 && count as usize * code <= UNROLLED.0 {
            return (0..count).fold(initial.to_vec(), |carried, nth| step(nth.into(), &carried));
        }
        // Several steps a trip let their loads overlap.
        let most = (PARTLY_UNROLLED / code.max(1)).min(8) as i64;
        let per_trip = (2..=most).rev().find(|steps| count % steps == 0 && self.size > 1).unwrap_or(1);
        self.k.b.for_loop(count / per_trip, initial, |trip, carried| {
            (0..per_trip).fold(carried.to_vec(), |carried, nth| step(&trip * per_trip + nth, &carried))
        })
    }

    /// Runs `tile` for each of `count` tiles of work, by all of `size` threads together.
    pub fn tiles(&self, count: i64, code: usize, tile: impl Fn(Expr)) {
        if self.is_grid() {
            self.shared.groups.set(count);
            return tile(group(&self.k.b, count));
        }
        self.steps(count, code, &[], |nth, _| {
            tile(nth);
            Vec::new()
        });
    }

    /// Shares `0..count` out among the threads, `width` neighbours at a time. `width` divides `count`.
    pub fn spread(&self, count: i64, width: i64, code: usize, work: impl Fn(&[Expr])) {
        let round = |nth: Expr| {
            let first = (nth * self.size + &self.lane) * width;
            let positions: Vec<Expr> = (0..width).map(|offset| &first + offset).collect();
            self.k.b.when(self.k.b.within(&[(first, count)]), || work(&positions));
        };
        let (span, code) = (self.size * width, code * width as usize);
        if self.is_grid() {
            return self.tiles(ceil_div(count, span), code, round);
        }
        self.tiles(count / span, code, round);
        if count % span != 0 {
            round((count / span).into());
        }
    }

    /// Takes the elements of the results of `op` that this thread has computed, each with its index. On the grid the
    /// later ops of the team are computed there too. Nothing that they read is stored before all is read.
    pub fn finish(&self, op: Op, elements: Vec<(Vec<Expr>, Vec<Value>)>) {
        let mut stores = Vec::new();
        for (index, values) in elements {
            let position = flatten(&index, &op.result(0).shape());
            let mut record = |op: Op, index: Vec<Expr>, values: Vec<Value>| {
                for (result, value) in op.results().into_iter().zip(values) {
                    self.shared.current.borrow_mut().extend(self.is_grid().then_some((result, value)));
                    stores.push((result, index.clone(), value));
                }
            };
            let shape = op.result(0).shape();
            record(op, index.clone(), values);
            for &follower in self.followers() {
                if follower.is("metalx.scatter") {
                    super::scatter::follow(self, follower, &position);
                    continue;
                }
                let own = follower.result(0).shape();
                let index = if own == shape { index.clone() } else { unflatten(&position, &own) };
                record(follower, index.clone(), self.body(follower.body(0), &index));
            }
        }
        for (tensor, index, value) in stores {
            self.write(tensor, &index, value);
            self.k.b.element(tensor, &[flatten(&index, &tensor.shape())], || value);
        }
    }

    /// The scalar ops that follow each element of the first op.
    pub fn follower_code(&self) -> usize {
        self.followers().iter().map(|follower| follower.walk().len()).sum()
    }

    pub fn followers(&self) -> &[Op] {
        if self.is_grid { &self.shared.followers } else { &[] }
    }

    /// Stores one element. Of threads or teams that all have it, the first does.
    pub fn write(&self, tensor: Value, index: &[Expr], value: Value) {
        let Some(home) = self.home(tensor) else { return };
        let is_repeated = home.space() == Space::Device && instance_axes(tensor).is_empty();
        let mut first = vec![(self.repeated_lane.clone(), 1); usize::from(home.space() != Space::Thread)];
        first.extend(is_repeated.then(|| (self.number.clone(), 1)));
        self.k.b.when(self.k.b.within(&first), || self.k.store(home.memory, &home.position(tensor, index), value));
    }
}

impl Inliner for Emitter<'_> {
    fn builder(&self) -> &Builder {
        &self.k.b
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        if let Some(&value) = self.shared.current.borrow().get(&tensor) {
            return value;
        }
        let (b, home, position) = (&self.k.b, &self.shared.homes[&tensor], flatten(index, &tensor.shape()));
        let known =
            home.constant.zip(position.as_constant()).and_then(|(constant, at)| b.constant_element(constant, at));
        known.unwrap_or_else(|| {
            b.element(tensor, &[position], || self.k.load(home.memory, &home.position(tensor, index)))
        })
    }

    fn outer_index(&self, value: Value) -> Expr {
        let counter = self.shared.counters.borrow().get(&value).cloned();
        match counter {
            Some(Counter::Known(counter)) => counter,
            Some(Counter::Stored(memory, count)) => {
                self.k.b.clamp(self.k.b.element(value, &[], || self.k.load(memory, &0.into())), 0, count - 1)
            }
            None => self.k.counter(value),
        }
    }
}

/// The position of the threadgroup among the `count` that its team has.
fn group(b: &Builder, count: i64) -> Expr {
    Expr::of(b.op("metalx.group").attr("count", Attr::int(count)).value(Type::index()))
}
