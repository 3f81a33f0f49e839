//! The updates of a scatter, sorted by the elements that they update.
//!
//! What is sorted are *windows*: the updates that share their indices, such as one row of an embedding's gradient. A
//! window's *slot* is the row-major position of the first element that it updates. The windows with one slot are a *run*.

use metalx_dialect::index::{Expr, Var, flatten, unflatten};
use metalx_dialect::ops::{Scatter, Sort};
use metalx_dialect::{Builder, Predicate, Type, Value};

use crate::analysis::dependents;
use crate::rewrite::Update;
use crate::util::{interleave, other_axes, pick};

/// The axes of a scatter's domain that run within a window. Along each, updates never collide, are dropped or kept
/// together, and move through the target in a way that does not depend on where the window lies.
pub fn window_axes(scatter: Scatter) -> Vec<usize> {
    let (body, update) = (scatter.body(), Update::of(scatter));
    let position = flatten(&update.index, &scatter.result(0).shape());
    let is_within_window = |&axis: &usize| {
        let (own, varying) = (Var::of(body.argument(axis)), dependents(body, [body.argument(axis)]));
        let at_start = position.substitute(&mut |var| if var == own { 0.into() } else { var.into() });
        let mut is_separate = !varying.contains(&update.happens);
        at_start.for_each_var(&mut |var| is_separate &= var.value.is_none_or(|value| !varying.contains(&value)));
        (&position - at_start).for_each_var(&mut |var| is_separate &= var == own);
        is_separate
    };
    other_axes(scatter.over().len(), &scatter.colliding()).into_iter().filter(is_within_window).collect()
}

/// The windows of a scatter in the order of their slots, with those that are dropped last. A run keeps its own order.
pub struct Order<'a> {
    b: &'a Builder,
    scatter: Scatter,
    /// The axes of the domain that choose a window, and those that run within one.
    choosing: Vec<usize>,
    within: Vec<usize>,
    /// The number of windows.
    pub count: i64,
    /// An integer type that holds any slot, and the number of any window.
    pub word: Type,
    /// For each window in that order, its slot, and its row-major position along the choosing axes.
    slots: Value,
    origins: Value,
}

impl<'a> Order<'a> {
    /// Builds the sort.
    pub fn new(b: &'a Builder, scatter: Scatter) -> Self {
        let (target, domain, within) = (scatter.result(0).ty(), scatter.over(), window_axes(scatter));
        let choosing = other_axes(domain.len(), &within);
        let count: i64 = pick(&domain, &choosing).iter().product();
        let word = Type::int(if count.max(target.count()) < i32::MAX.into() { 32 } else { 64 });
        let body = b.body(&[count], |origin| {
            let (chosen, first) = (unflatten(&origin[0], &pick(&domain, &choosing)), vec![0.into(); within.len()]);
            let update = Update::at(b, scatter, &interleave(&[(&choosing, &chosen), (&within, &first)]));
            let slot = b.integer(&flatten(&update.index, &target.shape()), word);
            vec![b.select(update.happens, slot, b.int(word, target.count())), b.integer(&origin[0], word)]
        });
        let by_slot = b.combiner(&[word, word], |left, right| vec![b.compare(Predicate::Slt, left[0], right[0])]);
        let sort = Sort::build(b, body, by_slot).results(&[Type::tensor(&[count], word); 2]);
        Order { b, scatter, choosing, within, count, word, slots: sort.result(0), origins: sort.result(1) }
    }

    /// The shape of so many windows.
    pub fn domain(&self, windows: i64) -> Vec<i64> {
        [vec![windows], pick(&self.scatter.over(), &self.within)].concat()
    }

    /// The update at the index `window` within the `k`th window.
    pub fn update(&self, k: &Expr, window: &[Expr]) -> Update {
        let origin = self.b.clamp(self.b.read(self.origins, std::slice::from_ref(k)), 0, self.count - 1);
        let chosen = unflatten(&origin, &pick(&self.scatter.over(), &self.choosing));
        Update::at(self.b, self.scatter, &interleave(&[(&self.choosing, &chosen), (&self.within, window)]))
    }

    /// The slot of the `k`th window. Past either end it is that of some other window.
    fn slot(&self, k: &Expr) -> Value {
        self.b.read(self.slots, &[k % self.count])
    }

    /// Whether the window `step` after the `k`th exists, and is in the same run.
    pub fn continues(&self, k: &Expr, step: i64) -> Value {
        let same = self.b.compare(Predicate::Eq, self.slot(k), self.slot(&(k + step)));
        self.b.and(self.b.within(&[(k + step, self.count)]), same)
    }

    /// Whether the `k`th window is the last of its run, and is not dropped.
    pub fn ends_run(&self, k: &Expr) -> Value {
        let dropped = self.b.int(self.word, self.scatter.result(0).ty().count());
        self.b.and(self.b.compare(Predicate::Slt, self.slot(k), dropped), self.b.not(self.continues(k, 1)))
    }
}
