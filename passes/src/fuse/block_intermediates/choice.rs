//! The sweeps that compute a group at the least cost, and the length of their blocks.
//!
//! Sweeps save memory and lose time: they compute large tensors again, and read in every trip what has no swept axis.
//! The two are compared at the target's rate of exchange, `precious_megabytes`.

use metalx_dialect::Op;
use rustc_hash::FxHashSet;

use super::group::Group;
use super::sweep::{Start, Sweep, accumulates};
use crate::analysis::forms::{TILE_REUSE, matrix_shape};
use crate::analysis::product::own_axes;
use crate::analysis::{Body, readers};
use crate::fuse::estimate::{Cost, op_nanos, result_bytes};
use crate::target::Target;
use crate::util::{ceil_div, power_below};

/// The most sweeps of one group. A softmax along both axes takes three, with its gradient.
const MAX_SWEEPS: usize = 6;
/// The most sweeps that are planned in the search for one group's, which bounds the time of the pass.
const MAX_TRIALS: usize = 400;
/// How often the bytes of a result that is given in blocks are moved: zeroed, then read as a block and written.
const MOVES_OF_A_RESULT: f64 = 3.0;

/// Sweeps in order, each with the units of its blocks.
type Sweeps = Vec<(Sweep, i64)>;

/// Some sweeps, and what they take.
#[derive(Clone, Default)]
struct Plan {
    sweeps: Sweeps,
    /// Their members, other than the large ops.
    done: FxHashSet<Op>,
    nanos: f64,
    /// The blocks of the sweep that needs the most, and the whole results of all.
    block_bytes: i64,
    result_bytes: i64,
}

impl Plan {
    fn cost(&self) -> Cost {
        Cost { nanos: self.nanos, bytes: self.block_bytes + self.result_bytes }
    }
}

struct Search<'a> {
    target: &'a Target,
    group: &'a Group,
    /// The cost of the ops as they are.
    stored: Cost,
    best: Option<Plan>,
    trials: usize,
}

/// The cheapest sweeps for all of the group's sinks, unless it is cheaper to store its tensors.
pub fn cheapest(target: &Target, group: &Group) -> Option<Sweeps> {
    let ops =
        || group.span.iter().map(|entry| entry.0).filter(|op| group.large.contains(op) || group.sinks.contains(op));
    let stored = Cost { nanos: ops().map(|op| op_nanos(target, op)).sum(), bytes: ops().map(result_bytes).sum() };
    let mut search = Search { target, group, stored, best: None, trials: 0 };
    search.complete(Plan::default());
    search.best.map(|plan| plan.sweeps)
}

impl Search<'_> {
    fn price(&self, cost: Cost) -> f64 {
        cost.price(self.target, self.stored.nanos)
    }

    /// Tries the ways to go on from `plan`, by branch and bound.
    fn complete(&mut self, plan: Plan) {
        if self.price(plan.cost()) >= self.price(self.best.as_ref().map_or(self.stored, Plan::cost)) {
            return;
        }
        let Some(&sink) = self.group.sinks.iter().find(|sink| !plan.done.contains(sink)) else {
            self.best = Some(plan);
            return;
        };
        if plan.sweeps.len() == MAX_SWEEPS || self.trials >= MAX_TRIALS {
            return;
        }
        let mut sweeps = Vec::new();
        for axis in (0..sink.domain().len()).filter(|&axis| sink.domain()[axis] > 1) {
            // A sink may have as one axis what a large tensor has as several. Then that tensor's first gives the units.
            let size = sink.domain()[axis];
            let mut plan_with = |units: i64, max_total_bytes: i64| {
                self.trials += 1;
                Sweep::plan(self.group, &Start { done: &plan.done, sink, axis, units, max_total_bytes })
            };
            let mut choices = self.group.axis_sizes().into_iter().filter(|&units| units < size && size % units == 0);
            let Some(first) =
                plan_with(size, i64::MAX).or_else(|| choices.find_map(|units| plan_with(units, i64::MAX)))
            else {
                continue;
            };
            let frugal = plan_with(first.units, self.target.block_bytes()).filter(|frugal| *frugal != first);
            sweeps.extend([first].into_iter().chain(frugal));
        }
        // Those that leave the least to do go first, so that the bound is soon a good one.
        sweeps.sort_by_key(|sweep| std::cmp::Reverse(sweep.members.len()));
        for sweep in sweeps {
            self.complete(self.extended(plan.clone(), sweep));
        }
    }

    fn extended(&self, mut plan: Plan, sweep: Sweep) -> Plan {
        let (target, group) = (self.target, self.group);
        // The bytes that are cut into blocks, and those that every trip moves whole.
        let (mut cut_bytes, mut repeated_bytes, mut whole_inputs) = (0, 0, FxHashSet::default());
        for &(op, axis) in &sweep.members {
            let (body, bytes) = (Body::of(op), result_bytes(op));
            let whole_reads = body.reads.iter().filter(|read| !body.depends_on(read, &[axis]));
            whole_inputs.extend(whole_reads.map(|read| read.tensor));
            if accumulates(op, axis) {
                repeated_bytes += 2 * bytes;
                plan.result_bytes += bytes;
            } else {
                cut_bytes += bytes;
                if sweep.gives(group, op) {
                    plan.nanos += MOVES_OF_A_RESULT * bytes as f64 / target.bandwidth;
                    // One that is more than a sink, or is needed whole, takes its memory in any case.
                    let is_extra = group.sinks.contains(&op) || readers(op).all(|reader| reader.is_some());
                    plan.result_bytes += if is_extra { bytes } else { 0 };
                }
            }
        }
        repeated_bytes += whole_inputs.iter().map(|tensor| tensor.ty().bytes()).sum::<i64>();

        // A block that is smaller than what its trip moves anyway would save little, and multiply the traffic.
        let unit_bytes = ceil_div(cut_bytes, sweep.units).max(1);
        let length = block_length(sweep.units, target.block_bytes().max(repeated_bytes) / unit_bytes);
        let each_trip = repeated_bytes as f64 / target.bandwidth + sweep.members.len() as f64 * target.dispatch_nanos;
        plan.nanos += ceil_div(sweep.units, length) as f64 * each_trip;
        for &(op, axis) in &sweep.members {
            plan.nanos += op_nanos(target, op) * tile_waste(target, op, axis, length * sweep.unit_length(op, axis));
        }
        plan.block_bytes = plan.block_bytes.max(length * unit_bytes);
        plan.done.extend(sweep.members.iter().map(|member| member.0).filter(|op| !group.large.contains(op)));
        plan.sweeps.push((sweep, length));
        plan
    }
}

/// How many times longer `op` takes because blocks of `length` along `axis` leave its tiles partly empty.
fn tile_waste(target: &Target, op: Op, axis: usize, length: i64) -> f64 {
    let Some(sides) = matrix_shape(target, op) else { return 1.0 };
    let Some(factor) = (0..2).find(|&factor| own_axes(op, factor).contains(&axis)) else { return 1.0 };
    let side = <[i64; 2]>::from(sides)[factor];
    let left = side / op.domain()[axis] * length;
    (side.min(TILE_REUSE) as f64 / left as f64).max(1.0)
}

/// The length of the blocks of an axis of `size`: at most `most` and at most half of it, but at least 1.
///
/// Whole tiles are preferred, and then a divisor, since a shorter last block needs its own copy of the loop's body.
fn block_length(size: i64, most: i64) -> i64 {
    let most = most.min(ceil_div(size, 2)).max(1);
    let unit = power_below(most / 4).min(TILE_REUSE);
    let lengths = || (most / unit / 2 + 1..=most / unit).rev().map(|units| units * unit);
    lengths().find(|length| size % length == 0).unwrap_or(most / unit * unit)
}

#[cfg(test)]
mod tests {
    use super::block_length;

    #[test]
    fn a_block_divides_its_axis_if_that_costs_under_half_of_its_length() {
        assert_eq!(block_length(4096, 700), 512);
        assert_eq!(block_length(128_256, 2100), 2048);
    }

    #[test]
    fn there_are_at_least_two_blocks_and_none_is_empty() {
        assert_eq!(block_length(6, 100), 3);
        assert_eq!(block_length(32, 0), 1);
    }
}
