//! What the place stage records on a team and on the ops in it.

use metalx_dialect::{Attr, Op, Value};

use super::{Loop, tensor_ops};
use crate::target::machine::{DISPATCH_BUDGET, SMALL_GPU_FACTOR};
use crate::util::{other_axes, pick};

/// A `metalx.team`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Team(pub Op);

impl Team {
    pub fn of(op: Op) -> Option<Team> {
        op.is("metalx.team").then_some(Team(op))
    }

    /// The team that `op` is in.
    pub fn around(op: Op) -> Option<Team> {
        op.ancestors().skip(1).find_map(Team::of)
    }

    /// Its threads; none if it is the grid.
    pub fn size(self) -> Option<i64> {
        self.0.attr("size").and_then(Attr::as_int)
    }

    /// The threads of its threadgroups.
    pub fn threads(self) -> i64 {
        self.0.int("threads")
    }

    /// How many of it there are.
    pub fn instances(self) -> i64 {
        self.0.ints("instances").iter().product()
    }

    /// A pessimistic estimate of its time on a small GPU, in nanoseconds.
    pub fn worst_nanos(self) -> f64 {
        self.0.int("nanos") as f64 * SMALL_GPU_FACTOR
    }

    /// Whether one of its loops has no known end.
    pub fn is_unbounded(self) -> bool {
        tensor_ops(self.0.body(0)).iter().any(|op| op.is("scf.while"))
    }

    /// Whether its loops must be able to stop and go on in a later dispatch, because of the GPU's watchdog.
    pub fn suspends(self) -> bool {
        let has_loop = || tensor_ops(self.0.body(0)).into_iter().any(|op| Loop::of(op).is_some());
        self.is_unbounded() || (self.worst_nanos() > DISPATCH_BUDGET && has_loop())
    }
}

/// The axes of a tensor that a team computes or carries which its point fixes. None if every team has all of it.
pub fn instance_axes(value: Value) -> Vec<usize> {
    let lists = value.op().and_then(|op| op.attr("result_axes")).and_then(Attr::as_array).unwrap_or_default();
    let axes = lists.get(value.number()).and_then(|list| list.as_ints()).unwrap_or_default();
    axes.into_iter().map(|axis| axis as usize).collect()
}

/// The number of elements of such a tensor that one team has.
pub fn elements_per_team(value: Value) -> i64 {
    let shape = value.shape();
    pick(&shape, &other_axes(shape.len(), &instance_axes(value))).iter().product()
}
