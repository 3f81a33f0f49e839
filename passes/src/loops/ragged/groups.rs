//! Small tables that say where the groups of a ragged axis lie. Its indices are called rows here.
//!
//! A group's *rank* is the number of groups before it that are not empty. Each table starts with the axes along which
//! the sizes differ, and `at` is an index along those. A negative size counts as 0, and groups end where the axis does.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{Reduce, Scan, arith};
use metalx_dialect::{Builder, Predicate, Type, Value};

use crate::loops::convert::Lowering;
use crate::loops::scalar;
use crate::util::ceil_div;

pub struct Groups<'a> {
    b: &'a Builder,
    /// The sizes of the axes along which the groups differ.
    outer: Vec<i64>,
    /// The number of groups, and of rows.
    pub count: i64,
    pub length: i64,
    /// An integer type that holds the sum of two rows' or groups' numbers.
    pub word: Type,
    /// For each group, and for one more after the last, its first row and its rank.
    starts: Value,
    ranks: Value,
}

impl<'a> Groups<'a> {
    /// From the old value `sizes`, for an axis of `length` rows.
    pub fn new(cx: &'a Lowering, sizes: Value, length: i64) -> Self {
        let (b, mut outer) = (&cx.b, sizes.shape());
        let count = outer.pop().expect("the sizes have an axis of groups");
        let word = Type::int(if length.max(count) < 1 << 30 { 32 } else { 64 });
        let shape = [&outer[..], &[count + 1]].concat();
        let body = b.body(&shape, |index| {
            let (group, at) = index.split_last().expect("the table has an axis of groups");
            let of_previous = || {
                let given = cx.read(sizes, &[at, &[group - 1]].concat());
                let size =
                    b.integer(&b.clamp(scalar::convert(b, given, sizes.element(), Type::int(64)), 0, length), word);
                vec![size, b.apply(arith::MinSI::NAME, &[size, b.int(word, 1)])]
            };
            b.if_else(b.within(&[(group - 1, count)]), of_previous, || vec![b.zero(word); 2])
        });
        let sums = b.combiner(&[word, word], |left, right| {
            let [rows, groups] = [0, 1].map(|k| b.apply(arith::AddI::NAME, &[left[k], right[k]]));
            vec![b.apply(arith::MinSI::NAME, &[rows, b.int(word, length)]), groups]
        });
        let init = b.body(&outer, |_| vec![b.zero(word); 2]);
        let scan = Scan::build(b, outer.len(), body, init, sums).results(&[Type::tensor(&shape, word); 2]);
        Groups { b, outer, count, length, word, starts: scan.result(0), ranks: scan.result(1) }
    }

    fn entry(&self, table: Value, at: &[Expr], group: Expr) -> Value {
        self.b.read(table, &[at, &[group]].concat())
    }

    /// The first row of a group.
    pub fn start(&self, at: &[Expr], group: &Expr) -> Expr {
        self.b.clamp(self.entry(self.starts, at, group.clone()), 0, self.length)
    }

    /// The number of its rows.
    pub fn size(&self, at: &[Expr], group: &Expr) -> Expr {
        self.difference(&self.start(at, &(group + 1)), &self.start(at, group), self.length)
    }

    /// The number of groups that are not empty.
    pub fn occupied(&self, at: &[Expr]) -> Expr {
        self.rank(self.entry(self.ranks, at, self.count.into()))
    }

    /// A rank that was read from a table, as an index.
    pub fn rank(&self, entry: Value) -> Expr {
        self.b.clamp(entry, 0, self.count)
    }

    /// `row`, or the last row if it is past that.
    pub fn existing_row(&self, row: &Expr) -> Expr {
        self.b.clamp(self.b.integer(row, self.word), 0, self.length - 1)
    }

    /// `end - start`, which is known to be from 0 to `most`.
    pub fn difference(&self, end: &Expr, start: &Expr, most: i64) -> Expr {
        self.b.clamp(self.b.apply(arith::SubI::NAME, &[end, start].map(|n| self.b.integer(n, self.word))), 0, most)
    }

    /// The lesser of two ranks.
    pub fn least(&self, first: &Expr, second: &Expr) -> Expr {
        self.rank(self.b.apply(arith::MinSI::NAME, &[first, second].map(|n| self.b.integer(n, self.word))))
    }

    /// A table of `shape` whose entry is the greatest of the body's values along `over`, none of which is negative.
    fn greatest(&self, shape: &[i64], over: &[i64], value: impl FnOnce(&[Expr], &[Expr]) -> Value) -> Value {
        let (b, word) = (self.b, self.word);
        let body = b.body(&[shape, over].concat(), |point| vec![value(&point[..shape.len()], &point[shape.len()..])]);
        let init = b.body(shape, |_| vec![b.zero(word)]);
        let combiner = b.combiner(&[word], |left, right| vec![b.apply(arith::MaxSI::NAME, &[left[0], right[0]])]);
        Reduce::build(b, over, body, init, combiner).commutative(true).result(Type::tensor(shape, word))
    }

    /// For each band of `band` rows and each row in it, the rank of its group: that of the last which starts by then.
    pub fn ranks_of_rows(&self, band: i64) -> Value {
        let (b, shape) = (self.b, [&self.outer[..], &[ceil_div(self.length, band), band]].concat());
        self.greatest(&shape, &[self.count + 1], |index, group| {
            let (at, in_bands) = index.split_at(self.outer.len());
            let row = b.integer(&self.existing_row(&(&in_bands[0] * band + &in_bands[1])), self.word);
            let has_started = b.compare(Predicate::Sle, self.entry(self.starts, at, group[0].clone()), row);
            b.select(has_started, self.entry(self.ranks, at, group[0].clone()), b.zero(self.word))
        })
    }

    /// For each rank, the group with it that is not empty. That is the last with no greater rank.
    pub fn by_rank(&self) -> Value {
        let b = self.b;
        self.greatest(&[&self.outer[..], &[self.count]].concat(), &[self.count], |index, group| {
            let (rank, at) = index.split_last().expect("the table has an axis of ranks");
            let own = self.entry(self.ranks, at, group[0].clone());
            let is_reached = b.compare(Predicate::Sle, own, b.integer(rank, self.word));
            b.select(is_reached, b.integer(&group[0], self.word), b.zero(self.word))
        })
    }

    /// For each group and each index along the first `kept` outer axes, its greatest size along the others.
    pub fn longest(&self, kept: usize) -> Value {
        self.greatest(&[&self.outer[..kept], &[self.count]].concat(), &self.outer[kept..], |index, others| {
            self.b.integer(&self.size(&[&index[..kept], others].concat(), &index[kept]), self.word)
        })
    }
}
