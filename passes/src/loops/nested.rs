//! Tensors inside the body of a reduction, scatter or sort: each element is computed where it is read, by one thread.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{self, arith};
use metalx_dialect::{Builder, Op, Predicate, Type, Value};

use crate::analysis::{Reduction, is_loop_op};
use crate::rewrite::{Inliner, erase_dead, in_sequence};

/// Removes the loop-level ops inside `outer`.
pub fn dissolve(outer: Op) {
    let inside = outer.walk();
    if !inside.iter().any(|&op| is_loop_op(op)) {
        return;
    }
    let is_own = |op: Op| op.ancestors().skip(1).find(|&around| is_loop_op(around)) == Some(outer);
    for read in inside.into_iter().filter_map(ops::Read::cast).filter(|read| is_own(**read)) {
        let evaluator = Evaluator { b: Builder::before(*read), outer };
        read.replace_with(&[evaluator.read(read.tensor(), &read.indices())]);
    }
    outer.blocks().into_iter().for_each(erase_dead);
}

struct Evaluator {
    b: Builder,
    outer: Op,
}

impl Inliner for Evaluator {
    fn builder(&self) -> &Builder {
        &self.b
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        let Some(op) = tensor.op().filter(|&op| is_loop_op(op) && op.ancestors().any(|around| around == self.outer))
        else {
            return self.b.read(tensor, index);
        };
        let elements = || match ops::AnyOp::cast(op) {
            Some(ops::AnyOp::Map(map)) => self.body(map.body(), index),
            Some(ops::AnyOp::Scan(scan)) => self.scanned(scan, index),
            Some(ops::AnyOp::Scatter(scatter)) => self.scattered(scatter, index),
            Some(ops::AnyOp::Sort(sort)) => self.sorted(sort, index),
            _ => Reduction(op).evaluate(self, index),
        };
        self.b.element(tensor, index, || elements()[tensor.number()])
    }
}

impl Evaluator {
    fn scanned(&self, op: ops::Scan, index: &[Expr]) -> Vec<Value> {
        let (axis, mut others) = (op.axis(), index.to_vec());
        let last = others.remove(axis);
        self.b.for_range(&0.into(), &(last + 1), &self.body(op.init(), &others), |k, totals| {
            let mut point = others.clone();
            point.insert(axis, k);
            self.combine(op.combiner(), totals, &self.body(op.body(), &point))
        })
    }

    fn scattered(&self, op: ops::Scatter, index: &[Expr]) -> Vec<Value> {
        let b = &self.b;
        let old: Vec<Value> = op.targets().into_iter().map(|target| self.read(target, index)).collect();
        in_sequence(b, &op.domain(), &old, |point, old| {
            let update = self.body(op.body(), point);
            let same: Vec<(Expr, i64)> = index.iter().zip(&update[1..]).map(|(i, &at)| (Expr::of(at) - i, 1)).collect();
            let combined = || self.combine(op.combiner(), old, &update[1 + index.len()..]);
            b.if_else(b.and(update[0], b.within(&same)), combined, || old.to_vec())
        })
    }

    /// The element that as many go before as its place says.
    fn sorted(&self, op: ops::Sort, index: &[Expr]) -> Vec<Value> {
        let (b, word) = (&self.b, Type::int(32));
        let (place, row) = index.split_last().expect("a sort has an axis");
        let length = op.domain()[row.len()];
        let at = |k: &Expr| self.body(op.body(), &[row, std::slice::from_ref(k)].concat());
        let before = |left: &[Value], right: &[Value]| self.combine(op.comparator(), left, right)[0];
        b.for_loop(length, &at(place), |k, found| {
            let candidate = at(&k);
            let rank = b.for_loop(length, &[b.int(word, 0)], |j, rank| {
                let (other, earlier) = (at(&j), b.within(&[(&k - &j - 1, length)]));
                let first = b.select(earlier, b.not(before(&candidate, &other)), before(&other, &candidate));
                vec![b.apply(arith::AddI::NAME, &[rank[0], b.cast(arith::ExtUI::NAME, first, word)])]
            });
            let belongs = b.compare(Predicate::Eq, rank[0], b.integer(place, word));
            b.select_all(belongs, &candidate, found)
        })
    }
}
