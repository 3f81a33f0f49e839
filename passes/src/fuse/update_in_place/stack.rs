//! A tensor of which each trip of a loop writes one slice, as `scan` does with its outputs.
//!
//! Its first value is never seen. So it may as well start from an input of the same shape, if each trip reads that only
//! in the slice which it then writes. The loop then reads the input's slices from the stack, and needs one tensor.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{For, Loop, Read, Scatter, annotations};
use metalx_dialect::{Builder, Op, Value};

use super::{reads_beside, runs_before};
use crate::rewrite::{Inliner, Update, Verbatim};

pub struct Stack {
    carrier: For,
    /// Its position among what the loop carries.
    position: usize,
    store: Scatter,
    /// The axis that has a slice for each trip, and this trip's index along it.
    axis: usize,
    slice: Expr,
}

impl Stack {
    /// The stack that `store` writes, if that is all that a counted loop does with one of its carried values.
    pub fn of(store: Scatter) -> Option<Stack> {
        let (carrier, old, new) = (For::cast(store.parent()?)?, store.targets()[0], store.result(0));
        let position = Loop::from(carrier).arguments().iter().position(|&argument| argument == old)?;
        let is_carried_on = Loop::from(carrier).carry().operand(position) == new;
        let is_unread = old.uses().len() == 1 && new.uses().len() == 1;

        let (trips, trip, index) = (carrier.trips(), Expr::of(carrier.counter()), Update::of(store).index);
        let is_slice = |i: &Expr| *i == trip || *i == trips - 1 - &trip;
        let axis = index.iter().zip(old.shape()).position(|(i, size)| size == trips && is_slice(i))?;
        let fills_slice = store.over().iter().product::<i64>() * trips == old.ty().count();
        let stack = Stack { carrier, position, store, axis, slice: index[axis].clone() };
        (is_carried_on && is_unread && fills_slice).then_some(stack)
    }

    /// Whether `source` is from outside the loop, and each trip reads only its own slice of it.
    pub fn can_start_from(&self, source: Value) -> bool {
        let is_own = |read: &Read| read.indices()[self.axis] == self.slice;
        source.ty() == self.store.result(0).ty()
            && !self.carrier.body().defines(source)
            && reads_beside(*self.store, source).is_some_and(|reads| reads.iter().all(is_own))
    }

    /// A donated argument of `function` that it can start from, and that nothing but the loop needs.
    pub fn donor(&self, function: Op) -> Option<Value> {
        let donated = annotations::DONATED.get(function).filter(|_| self.carrier.parent() == Some(function))?;
        let is_in_time = |user: Op| runs_before(user, *self.store) || user.ancestors().any(|op| op == *self.store);
        let mut arguments = donated.into_iter().map(|position| function.body(0).argument(position));
        arguments.find(|&source| source.is_used() && source.users().all(is_in_time) && self.can_start_from(source))
    }

    /// Makes `source` its first value, and has the loop read it in place of `source`.
    pub fn start_from(&self, source: Value) {
        for read in reads_beside(*self.store, source).expect("the loop only reads it") {
            read.set_tensor(self.store.targets()[0]);
        }
        self.carrier.set_operand(self.position, source);
    }

    /// If the store reads the stack, puts the new slice in a tensor of its own first.
    pub fn compute_before_storing(&self) {
        let (store, stack, domain) = (self.store, self.store.targets()[0], self.store.over());
        if !store.walk().into_iter().filter_map(Read::cast).any(|read| read.tensor() == stack) {
            return;
        }
        let b = &Builder::before(*store);
        let new = b.map(&domain, |point| Update::at(b, store, point).values[0]);
        let body = b.body(&domain, |point| {
            Update { values: vec![b.read(new, point)], ..Update::at(b, store, point) }.yielded(b)
        });
        let combiner = b.combiner(&[stack.element()], |old, new| Verbatim(b).combine(store.combiner(), old, new));
        store.replace_with(&[Scatter::build(b, &[stack], &domain, &[], body, combiner).result(stack.ty())]);
    }
}
