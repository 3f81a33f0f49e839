//! What the forms of a reduction share: one lane's partial totals, and combining those within a SIMD group.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::ShuffleKind;
use metalx_dialect::{Op, Type, Value};

use crate::analysis::{Body, Reduction};
use crate::kernels::emit::{Emitter, Subdomain};
use crate::util::ceil_div;

/// A reduction, as one team sees it. A *total* is one value for each result of the op.
pub struct Reducer<'a> {
    pub e: &'a Emitter<'a>,
    pub op: Op,
    pub reduction: Reduction,
    pub subdomain: Subdomain,
    /// The free axes that the results have, and those that are reduced.
    pub result_axes: Vec<usize>,
    reduced_axes: Vec<usize>,
    /// The result elements that the team computes.
    pub results: i64,
    /// The values that make one of them.
    pub length: i64,
    /// The type of each value of a total.
    pub types: Vec<Type>,
    /// The scalar ops that take in one value: the body and the combiner.
    pub ops_per_value: usize,
}

impl<'a> Reducer<'a> {
    pub fn new(e: &'a Emitter<'a>, op: Op, body: &Body) -> Reducer<'a> {
        let (subdomain, rank) = (e.subdomain(op), op.result(0).shape().len());
        let (result_axes, reduced_axes): (Vec<usize>, Vec<usize>) =
            subdomain.free_axes.iter().partition(|&&axis| axis < rank);
        Reducer {
            e,
            op,
            reduction: Reduction(op),
            results: subdomain.count(&result_axes),
            length: subdomain.count(&reduced_axes),
            subdomain,
            result_axes,
            reduced_axes,
            types: op.result_types().into_iter().map(Type::element).collect(),
            ops_per_value: body.size + 1,
        }
    }

    /// Whether all that the team reads stays in the cache, so that the order in which it does so does not matter.
    pub fn fits_cache(&self) -> bool {
        self.results * self.length <= self.e.target().cached_values()
    }

    /// An estimate of the scalar ops of a loop over `values`, which is unrolled only so far.
    pub fn ops_of_loop(&self, values: i64) -> usize {
        self.ops_per_value * values.clamp(1, self.e.target().unrolled_steps) as usize
    }

    /// The index in the op's results of the team's element number `result`.
    pub fn index(&self, result: &Expr) -> Vec<Expr> {
        let mut index = self.subdomain.index(&[(&self.result_axes, result)]);
        index.truncate(self.op.result(0).shape().len());
        index
    }

    /// For each of `results`, the total of the values that fall to `lane` of `lanes`. The lane takes `width`
    /// neighbouring values in each step.
    ///
    /// If the combiner is commutative the lanes take turns, so that their loads coalesce. If not, each lane takes one
    /// run of consecutive values, so that the totals of lanes 0, 1, 2... are in the order of their values.
    pub fn partial_totals(&self, results: &[Expr], lane: &Expr, lanes: i64, width: i64) -> Vec<Vec<Value>> {
        let (e, b) = (self.e, self.e.b());
        let identities: Vec<Value> =
            results.iter().flat_map(|result| self.reduction.init(e, &self.index(result))).collect();
        let (values_per_step, takes_turns) = (lanes * width, self.reduction.is_commutative());
        let steps = ceil_div(self.length, values_per_step);

        let step = |nth: Expr, totals: &[Value]| {
            let first = if takes_turns { nth * lanes + lane } else { lane * steps + nth } * width;
            let accumulate = |(result, total): (&Expr, &[Value])| {
                (0..width).fold(total.to_vec(), |total, offset| {
                    let positions = [(&self.result_axes[..], result), (&self.reduced_axes[..], &(&first + offset))];
                    self.reduction.accumulate(e, &total, &self.subdomain.index(&positions))
                })
            };
            let accumulate_all = || results.iter().zip(totals.chunks(self.types.len())).flat_map(accumulate).collect();
            b.if_else(b.within(&[(first.clone(), self.length)]), accumulate_all, || totals.to_vec())
        };
        // Where the lanes take turns only the last step can pass the end. It stands apart, and the loop has no guard.
        let ops_per_step = self.ops_per_value * width as usize * results.len();
        let steps_in_loop =
            if takes_turns && e.can_repeat(ops_per_step) { self.length / values_per_step } else { steps };
        let mut totals = e.fold(steps_in_loop, ops_per_step, &identities, step);
        if steps_in_loop < steps {
            totals = step(steps_in_loop.into(), &totals);
        }
        totals.chunks(self.types.len()).map(<[Value]>::to_vec).collect()
    }

    /// Combines the totals of `lanes` threads of one SIMD group that are `stride` apart, by a butterfly of shuffles.
    /// Every one of them gets the same bits.
    pub fn combine_by_shuffles(&self, mut total: Vec<Value>, lanes: i64, stride: i64) -> Vec<Value> {
        let (e, b) = (self.e, self.e.b());
        for distance in (0..lanes.ilog2()).map(|level| stride << level) {
            let other = e.kernel.shuffle(ShuffleKind::Xor, &total, &distance.into());
            total = if self.reduction.is_commutative() {
                self.reduction.combine(e, &total, &other)
            } else {
                // Both threads of a pair put the lower one's total on the left.
                let is_lower = b.is_zero(&(&e.lane / distance % 2));
                let (left, right) = (b.select_all(is_lower, &total, &other), b.select_all(is_lower, &other, &total));
                self.reduction.combine(e, &left, &right)
            };
        }
        total
    }
}
