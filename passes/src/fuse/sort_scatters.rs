//! `metalx-sort-scatters`: Metal's atomics have 32 bits, so many colliding updates of wider elements, or of several
//! tensors at once, are sorted by their *slots*: the row-major positions of the elements that they update. The updates
//! of one slot are then neighbours, and one thread writes it.

use metalx_dialect::index::{Expr, flatten, unflatten};
use metalx_dialect::ops::{self, arith};
use metalx_dialect::{Block, Builder, Op, Pass, Predicate, Result, Type, Value};

use crate::analysis::forms::Collisions;
use crate::analysis::{main_block, overwrites, plain_combiners, tensor_ops_where};
use crate::rewrite::{Inliner, Verbatim};

pub const PASS: Pass =
    Pass { name: "metalx-sort-scatters", summary: "Sort colliding updates that cannot be made atomically", run };

fn run(module: Op) -> Result {
    for op in tensor_ops_where(main_block(module)?, ops::Scatter::is) {
        if Collisions::of(op) == Collisions::Sorted {
            op.replace_with(&Sorted::new(op).scatter());
        }
    }
    Ok(())
}

/// The updates of a scatter, in order of their slots; the dropped ones last.
struct Sorted {
    b: Builder,
    op: Op,
    count: i64,
    /// For each update in that order, its slot and its position in the scatter's domain.
    slots: Value,
    points: Value,
}

impl Sorted {
    fn new(op: Op) -> Sorted {
        let (b, target, domain) = (Builder::before(op), op.result(0).ty(), op.domain());
        let count: i64 = domain.iter().product();
        let word = Type::int(if count.max(target.count()) < i32::MAX.into() { 32 } else { 64 });
        let body = b.body(&[count], |k| {
            let update = Verbatim(&b).body(op.body(0), &unflatten(&k[0], &domain));
            let index: Vec<Expr> = update[1..=target.shape().len()].iter().map(|&i| Expr::of(i)).collect();
            let slot = b.integer(&flatten(&index, &target.shape()), word);
            vec![b.select(update[0], slot, b.int(word, target.count())), b.integer(&k[0], word)]
        });
        let by_slot = b.combiner(&[word, word], |left, right| vec![b.compare(Predicate::Slt, left[0], right[0])]);
        let sort = ops::Sort::build(&b, body, by_slot).results(&[Type::tensor(&[count], word); 2]);
        Sorted { b, op, count, slots: sort.result(0), points: sort.result(1) }
    }

    fn slot(&self, k: &Expr) -> Value {
        self.b.read(self.slots, &[k % self.count])
    }

    fn index(&self, k: &Expr) -> Vec<Expr> {
        let target = self.op.result(0).ty();
        unflatten(&self.b.clamp(self.slot(k), 0, target.count() - 1), &target.shape())
    }

    fn update(&self, k: &Expr) -> Vec<Value> {
        let point = self.b.clamp(self.b.read(self.points, std::slice::from_ref(k)), 0, self.count - 1);
        let mut update = Verbatim(&self.b).body(self.op.body(0), &unflatten(&point, &self.op.domain()));
        update.split_off(1 + self.op.result(0).shape().len())
    }

    /// Whether the update `step` after the `k`th is for the same slot.
    fn continues(&self, k: &Expr, step: i64) -> Value {
        let same = self.b.compare(Predicate::Eq, self.slot(k), self.slot(&(k + step)));
        self.b.and(self.b.within(&[(k + step, self.count)]), same)
    }

    fn elements(&self) -> Vec<Type> {
        self.op.result_types().into_iter().map(Type::element).collect()
    }

    fn scatter(&self) -> Vec<Value> {
        let (b, op, combiner) = (&self.b, self.op, self.op.body(1));
        // The update at the end of a run writes if it has their sum; the one at the start if it has the final value.
        let (values, outward, combiner) = if overwrites(combiner) || plain_combiners(combiner).is_some() {
            (self.sums(combiner), 1, combiner)
        } else {
            (self.final_values(combiner), -1, b.combiner(&self.elements(), |_, new| new.to_vec()))
        };
        let body = b.body(&[self.count], |k| {
            let slot = self.slot(&k[0]);
            let is_kept = b.compare(Predicate::Slt, slot, b.int(slot.ty(), op.result(0).ty().count()));
            let writes = b.and(is_kept, b.not(self.continues(&k[0], outward)));
            let index = self.index(&k[0]).into_iter().map(|i| b.index(&i));
            [writes].into_iter().chain(index).chain(values.iter().map(|&value| b.read(value, k))).collect()
        });
        ops::Scatter::build(b, &op.operands(), &[self.count], &[], body, combiner).results(&op.result_types()).results()
    }

    /// For an associative combiner: a segmented scan, which starts afresh with each slot.
    ///
    /// Its first value says of a range of updates whether it is `empty`, is `open` to the left, or has `started` a slot.
    fn sums(&self, combiner: Block) -> Vec<Value> {
        let (b, state) = (&self.b, Type::int(8));
        let [empty, open, started] = [0, 1, 2].map(|n| move || b.int(state, n));
        let elements = [vec![state], self.elements()].concat();
        let body = b.body(&[self.count], |k| {
            [vec![b.select(self.continues(&k[0], -1), open(), started())], self.update(&k[0])].concat()
        });
        let init = b.body(&[], |_| elements.iter().map(|&ty| b.zero(ty)).collect());
        let segmented = b.combiner(&elements, |left, right| {
            let is = |value, wanted| b.compare(Predicate::Eq, value, wanted);
            let (only_right, only_left) = (b.or(is(right[0], started()), is(left[0], empty())), is(right[0], empty()));
            let both = Verbatim(b).combine(combiner, &left[1..], &right[1..]);
            let value = |k: usize| b.select(only_right, right[k], b.select(only_left, left[k], both[k - 1]));
            [b.apply(arith::MaxUI::NAME, &[left[0], right[0]])].into_iter().chain((1..left.len()).map(value)).collect()
        });
        let types: Vec<Type> = elements.iter().map(|&element| Type::tensor(&[self.count], element)).collect();
        ops::Scan::build(b, 0, body, init, segmented).results(&types).results().split_off(1)
    }

    /// For any other combiner: the first update of each slot applies them all, in order.
    fn final_values(&self, combiner: Block) -> Vec<Value> {
        let b = &self.b;
        b.map_many(&[self.count], |k| {
            let old = self.op.operands().into_iter().map(|target| b.read(target, &self.index(&k[0])));
            let start = [b.not(self.continues(&k[0], -1)), b.integer(&k[0], self.slots.element())];
            let step = |state: &[Value]| {
                let at = b.clamp(state[1], 0, self.count - 1);
                let next = [self.continues(&at, 1), b.integer(&(&at + 1), state[1].ty())];
                [&next[..], &Verbatim(b).combine(combiner, &state[2..], &self.update(&at))].concat()
            };
            b.while_loop(&start.into_iter().chain(old).collect::<Vec<_>>(), |state| state[0], step).split_off(2)
        })
    }
}
