//! Two products with a softmax between them, and what they compute at any point.

use metalx_dialect::ops::{self, arith, func};
use std::cell::RefCell;

use metalx_dialect::index::{Expr, Var};
use metalx_dialect::{Builder, Op, Type, Value};
use rustc_hash::FxHashSet;

use super::softmax::{in_trial, logit, mentions_any};
use super::{MAX_OPS, is_candidate};
use crate::analysis::product::own_axes;
use crate::analysis::{Reduction, reader};
use crate::rewrite::{Inliner, Verbatim};
use crate::util::{other_axes, pick};

/// The products that `tensor` is made from by maps alone.
fn products_behind(tensor: Value) -> Vec<Op> {
    let mut found: Vec<Op> = tensor.op().into_iter().collect();
    for next in 0..MAX_OPS {
        let reads = found.get(next).filter(|&&op| ops::Map::is(op)).map_or(Vec::new(), |map| map.walk());
        for source in reads.into_iter().filter_map(ops::Read::cast).filter_map(|read| read.tensor().op()) {
            if !found.contains(&source) {
                found.push(source);
            }
        }
    }
    found.into_iter().filter(|&op| is_candidate(op)).collect()
}

/// `first` and what depends on it, if all of that ends in `last`.
fn ops_between(first: Op, last: Op) -> Option<FxHashSet<Op>> {
    let (mut found, mut pending) = (FxHashSet::from_iter([first]), vec![first]);
    // The block in which a match is tried is in no function.
    let is_real = |user: &Op| user.ancestors().any(func::Func::is);
    while let Some(op) = pending.pop() {
        for user in op.results().into_iter().flat_map(Value::users).filter(is_real) {
            let reader = reader(user)?;
            if reader != last && found.insert(reader) {
                pending.push(reader);
            }
        }
        if found.len() > MAX_OPS || (op != first && !matches!(op.name(), ops::Map::NAME | ops::Reduce::NAME)) {
            return None;
        }
    }
    (first.block() == last.block()).then_some(found)
}

/// Inlines the maps that depend on the scores, and notes each other read that does.
struct Expander<'a> {
    b: &'a Builder,
    between: &'a FxHashSet<Op>,
    reads: RefCell<Vec<(Op, Vec<Expr>)>>,
    /// What stands for such a read.
    score: Option<Value>,
}

impl Inliner for Expander<'_> {
    fn builder(&self) -> &Builder {
        self.b
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        match tensor.op().filter(|op| self.between.contains(op)) {
            Some(map) if ops::Map::is(map) => {
                self.b.element(tensor, index, || self.body(map.body(0), index)[tensor.number()])
            }
            Some(op) => {
                self.reads.borrow_mut().push((op, index.to_vec()));
                self.score.unwrap_or_else(|| self.b.read(tensor, index))
            }
            None => self.b.read(tensor, index),
        }
    }
}

/// Whether `expr` has no variables but the indices of `point`.
fn is_in_terms_of(expr: &Expr, point: &[Expr]) -> bool {
    let mut holds = true;
    expr.for_each_var(&mut |var| holds &= point.contains(&var.into()));
    holds
}

/// A match of the pattern.
pub struct Attention {
    /// The two products, and the ops from the first up to the second.
    pub scores: Op,
    pub output: Op,
    between: FxHashSet<Op>,
    /// Which factor of the output is the softmax, and which of the scores the query.
    weights: usize,
    query: usize,
    /// The axes of the output along which queries share their keys, and those along which values share their weights.
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
    /// The index of the score, and the tensor and index of the logit, in terms of `point` in the output's domain.
    index: Vec<Expr>,
    logits: (Value, Vec<Expr>),
    point: Vec<Expr>,
}

impl Attention {
    /// The match that ends in the product `output`, with its factor number `weights` as the softmax.
    pub fn find(output: Op, weights: usize) -> Option<Attention> {
        in_trial(output, |b, point| Attention::find_at(b, output, weights, point))
    }

    fn find_at(b: &Builder, output: Op, weights: usize, point: &[Expr]) -> Option<Attention> {
        let (shape, keys) = (output.result(0).shape(), Reduction(output).over());
        let (key, columns) = (&point[shape.len()..], own_axes(output, 1 - weights));
        // 1. One factor is a softmax along the summed axes, which are the keys.
        let factors = Verbatim(b).body(output.body(0), point);
        let x = logit(b, factors[weights], key, &keys)?;

        // 2. Its logits come from a product with a score for each query and key, which nothing else needs.
        let count = |axes: &[usize]| pick(&shape, axes).iter().product::<i64>();
        let (queries, length) = (count(&other_axes(shape.len(), &columns)), Reduction(output).length());
        let is_scores = |op: &Op| op.result(0).ty().count() == queries * length;
        let mut candidates = products_behind(x.tensor()).into_iter().filter(is_scores);
        let (scores, between) = candidates.find_map(|scores| Some((scores, ops_between(scores, output)?)))?;

        // 3. A logit depends on one score only, which it reads without a guard at an index that the point gives.
        let expander = Expander { b, between: &between, reads: RefCell::default(), score: None };
        expander.read(x.tensor(), &x.indices());
        let mut reads = expander.reads.take();
        reads.dedup();
        let [(source, index)] = <[_; 1]>::try_from(reads).ok()?;
        let is_plain = |(i, size): (&Expr, i64)| i.is_within(size) == Some(true) && is_in_terms_of(i, point);
        let is_plain = index.iter().zip(scores.result(0).shape()).all(is_plain);

        // 4. One factor of the scores, the query, does not depend on the key.
        //    The rows are the axes on which neither key nor value depends.
        let without = |side: usize| pick(&index, &other_axes(index.len(), &own_axes(scores, side)));
        let query = (0..2).find(|&query| !mentions_any(&without(1 - query), key))?;
        let mut rows = own_axes(output, weights);
        rows.retain(|&axis| !mentions_any(&without(query), &point[axis..=axis]));

        // 5. The other factor of the output, the value, does not depend on the scores.
        let is_between = |op: Op| ops::Read::is(op) && op.operand(0).op().is_some_and(|op| between.contains(&op));
        let reads_between = output.walk().into_iter().filter(|&op| is_between(op)).count();
        let (logits, point) = ((x.tensor(), x.indices()), point.to_vec());
        let is_plain = is_plain && logits.1.iter().all(|i| is_in_terms_of(i, &point));
        let found = Attention { scores, output, between, weights, query, rows, columns, index, logits, point };
        (source == scores && is_plain && reads_between == 1 && factors[0] != factors[1]).then_some(found)
    }

    /// The number of the output's points along `axes`.
    pub fn count(&self, axes: &[usize]) -> i64 {
        pick(&self.output.result(0).shape(), axes).iter().product()
    }

    /// The axes of the output that choose a query.
    pub fn query_axes(&self) -> Vec<usize> {
        other_axes(self.output.result(0).shape().len(), &self.columns)
    }

    /// The number of keys.
    pub fn length(&self) -> i64 {
        Reduction(self.output).length()
    }

    /// `index`, which is in terms of the point of the match, at another `point`.
    fn moved(&self, index: &[Expr], point: &[Expr]) -> Vec<Expr> {
        let mut rename = |var: Var| {
            let axis = self.point.iter().position(|old| old.as_var() == Some(var));
            point[axis.expect("the index is in terms of the point")].clone()
        };
        index.iter().map(|i| i.substitute(&mut rename)).collect()
    }

    /// One channel of the query and of the key, at a point of the output's domain.
    pub fn query_and_key(&self, b: &Builder, point: &[Expr], channel: &[Expr]) -> [Value; 2] {
        let pair = Verbatim(b).body(self.scores.body(0), &[&self.moved(&self.index, point), channel].concat());
        [pair[self.query], pair[1 - self.query]]
    }

    /// The value that is weighed at a point.
    pub fn value(&self, b: &Builder, point: &[Expr]) -> Value {
        Verbatim(b).body(self.output.body(0), point)[1 - self.weights]
    }

    /// The `f32` logit at a point whose score is `score`.
    pub fn logit(&self, b: &Builder, point: &[Expr], score: Value) -> Value {
        let expander = Expander { b, between: &self.between, reads: RefCell::default(), score: Some(score) };
        b.cast(arith::ExtF::NAME, expander.read(self.logits.0, &self.moved(&self.logits.1, point)), Type::f32())
    }
}
