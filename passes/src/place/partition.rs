//! How the ops of a kernel are divided among teams.

use metalx_dialect::{Op, Value};
use rustc_hash::FxHashMap;

/// Some independent axes, with one team for each point of them.
///
/// For a softmax of 1,000 rows, `sizes` is `[1000]`, and each op and each tensor has the axes `[0]`. With no axes there
/// is one team, which does everything.
#[derive(Clone, Default)]
pub struct Partition {
    /// The size of each independent axis.
    pub sizes: Vec<i64>,
    /// Where those axes are in each op's domain. An op that is left out is *replicated*: every team runs all of it.
    pub op_axes: FxHashMap<Op, Vec<usize>>,
    /// Where they are in each tensor. Every team has its own copy of a tensor that is left out.
    pub value_axes: FxHashMap<Value, Vec<usize>>,
}

impl Partition {
    /// The number of teams.
    pub fn teams(&self) -> i64 {
        self.sizes.iter().product()
    }

    /// The coarser partition along just the first `count` axes.
    pub fn outer(&self, count: usize) -> Partition {
        Partition {
            sizes: self.sizes[..count].to_vec(),
            op_axes: self.op_axes.iter().map(|(&op, axes)| (op, axes[..count].to_vec())).collect(),
            value_axes: self.value_axes.iter().map(|(&value, axes)| (value, axes[..count].to_vec())).collect(),
        }
    }

    /// Whether each team runs only its own part of `op`.
    pub fn divides(&self, op: Op) -> bool {
        self.op_axes.contains_key(&op)
    }

    /// Whether each team has only its own part of `tensor`.
    pub fn divides_tensor(&self, tensor: Value) -> bool {
        self.value_axes.contains_key(&tensor)
    }

    /// The elements of `tensor` that one team has.
    pub fn elements_per_team(&self, tensor: Value) -> i64 {
        let elements = tensor.ty().count();
        if self.divides_tensor(tensor) { elements / self.teams() } else { elements }
    }

    /// The bytes of those elements.
    pub fn bytes_per_team(&self, tensor: Value) -> i64 {
        self.elements_per_team(tensor) * tensor.element().bytes()
    }
}
