//! Which axes of a kernel's ops and tensors are really one axis, and along which of them work depends on other work.
//!
//! Each axis of each op's domain, and of each tensor that the kernel computes, is a *node* of a union-find. Two nodes
//! join one *class* if an op reads or writes a tensor along one at exactly its own index along the other, or if they
//! are the same axis of tensors that share memory. A class is *coupled* if what happens at one index along it needs
//! something from another index.
//!
//! ```mlir
//! %sum = metalx.reduce tensor<1000xf32> over [4096] (%i, %j) { ... metalx.read %x[%i, %j] ... }
//! %y = metalx.map tensor<1000x4096xf32> (%k, %l) { ... metalx.read %sum[%k] ... }
//! ```
//!
//! Here `%i`, `%k` and the first axes of `%sum` and `%y` are one class, which is not coupled. `%j` is coupled, because
//! it is summed. `%l` is in a class with the second axis of `%y`. `%x` has no nodes: it is complete before the kernel
//! starts, so any team may read any of it.

use metalx_dialect::index::Expr;
use metalx_dialect::ops::{If, Loop, While};
use metalx_dialect::{Op, Value, ops};
use rustc_hash::{FxHashMap, FxHashSet};

use super::unit::{Member, Unit};
use crate::analysis::bundled_axis;
use crate::util::UnionFind;

/// The classes of some units' axes. A class is named by its least node.
pub struct AxisClasses {
    /// For each member of the units in order, the class of each axis of its domain.
    pub of_members: Vec<Vec<usize>>,
    /// For each tensor that the units compute or carry, the class of each axis.
    pub of_tensors: FxHashMap<Value, Vec<usize>>,
    pub coupled: FxHashSet<usize>,
}

impl AxisClasses {
    pub fn of(units: &[&Unit]) -> AxisClasses {
        let mut nodes = Nodes::default();
        units.iter().flat_map(|unit| &unit.ops).for_each(|&op| nodes.add_results(op));
        let members = units.iter().flat_map(|unit| &unit.members);
        let domains: Vec<_> = members.map(|member| (nodes.add_member(member), member.body.domain.len())).collect();

        let Nodes { mut classes, coupled, tensors, .. } = nodes;
        let mut coupled: FxHashSet<usize> = coupled.into_iter().map(|node| classes.find(node)).collect();
        let mut classes_from =
            |first: usize, rank: usize| Vec::from_iter((first..first + rank).map(|n| classes.find(n)));
        let of_members: Vec<_> = domains.into_iter().map(|(first, rank)| classes_from(first, rank)).collect();
        let of_tensors: FxHashMap<_, _> =
            tensors.into_iter().map(|(tensor, first)| (tensor, classes_from(first, tensor.shape().len()))).collect();

        // Two axes of one tensor or domain come into one class through something like `x + transpose(x)`. Fixing that
        // class would leave each team only an element of the diagonal.
        for classes in of_members.iter().chain(of_tensors.values()) {
            let is_second = |&axis: &usize| classes[..axis].contains(&classes[axis]);
            coupled.extend((0..classes.len()).filter(is_second).map(|axis| classes[axis]));
        }
        AxisClasses { of_members, of_tensors, coupled }
    }
}

/// The union-find while it is being built. The nodes of one tensor or domain are consecutive.
#[derive(Default)]
struct Nodes {
    classes: UnionFind,
    /// The size of each node's axis.
    sizes: Vec<i64>,
    coupled: Vec<usize>,
    /// The first node of each tensor.
    tensors: FxHashMap<Value, usize>,
    /// The `while` loops that are inside the kernel.
    while_loops: FxHashSet<Op>,
}

impl Nodes {
    /// Adds a node for each axis of `shape`, and returns the first.
    fn add(&mut self, shape: &[i64]) -> usize {
        self.sizes.extend(shape);
        self.classes.grow(shape.len())
    }

    /// The first node of `tensor`, which is added if it is new.
    fn tensor(&mut self, tensor: Value) -> usize {
        if !self.tensors.contains_key(&tensor) {
            let first = self.add(&tensor.shape());
            self.tensors.insert(tensor, first);
        }
        self.tensors[&tensor]
    }

    /// Adds the tensors that `op` gives, each joined with those whose memory it shares.
    fn add_results(&mut self, op: Op) {
        if While::is(op) {
            self.while_loops.insert(op);
        }
        for result in op.results().into_iter().filter(|result| result.ty().is_tensor()) {
            let own = self.tensor(result);
            for alias in aliases(op, result.number()) {
                let other = self.tensor(alias);
                (0..result.shape().len()).for_each(|axis| self.classes.join(own + axis, other + axis));
            }
        }
    }

    /// Adds the domain of `member` with all its accesses, and returns the first node of that domain.
    fn add_member(&mut self, member: &Member) -> usize {
        let (domain, written) = (self.add(&member.body.domain), written_index(member));
        for axis in 0..member.body.domain.len() {
            if !self.is_parallel(member, axis, &written) {
                self.coupled.push(domain + axis);
            }
        }
        for result in member.op.results() {
            self.access(member, domain, self.tensors[&result], &written);
        }
        for read in &member.body.reads {
            if let Some(&tensor) = self.tensors.get(&read.tensor) {
                self.access(member, domain, tensor, &read.index);
            }
        }
        domain
    }

    /// Whether the op's own work at one index along `axis` is independent of that at another.
    fn is_parallel(&self, member: &Member, axis: usize, written: &[Expr]) -> bool {
        let (op, body) = (member.op, &member.body);
        if let Some(scan) = ops::Scan::cast(op) {
            return axis != scan.axis();
        }
        if member.is_scatter() {
            // The updates at one index must stay within the slice of the target at the same index.
            let mut target_axes = written.iter().zip(op.result(0).shape());
            return target_axes.any(|(index, size)| *index == body.point[axis] && size == body.domain[axis]);
        }
        // A `vmap`ped loop goes on while any lane's test holds. If the teams run that loop, each can stop by itself,
        // and so the reduction over the lanes couples nothing. If the host runs it, it needs the answer for all lanes.
        let is_lanewise = ops::Reduce::cast(op).is_some_and(ops::Reduce::lanewise);
        if is_lanewise && op.parent().is_some_and(|parent| self.while_loops.contains(&parent)) {
            return true;
        }
        let is_reduced = axis >= op.result(0).shape().len();
        !is_reduced && bundled_axis(op) != Some(axis)
    }

    /// Records that `member`, whose nodes start at `domain`, touches at `index` the tensor whose nodes start at `tensor`.
    fn access(&mut self, member: &Member, domain: usize, tensor: usize, index: &[Expr]) {
        for (node, expr) in (tensor..).zip(index) {
            let own = member.body.axis_of(expr).map(|axis| domain + axis);
            match own.filter(|&own| self.sizes[own] == self.sizes[node]) {
                Some(own) => self.classes.join(own, node),
                None => self.coupled.push(node),
            }
        }
    }
}

/// The values that lie in the same memory as result `number` of `op`.
fn aliases(op: Op, number: usize) -> Vec<Value> {
    if let Some(carrier) = Loop::cast(op) {
        let initial = op.operand(number);
        let next = carrier.body().terminator().operand(number);
        [carrier.views(number), vec![initial, next]].concat()
    } else if If::is(op) {
        op.blocks().iter().map(|branch| branch.terminator().operand(number)).collect()
    } else if ops::Scatter::is(op) {
        vec![op.operand(number)]
    } else {
        Vec::new()
    }
}

/// The index of the results' element that one point of the domain writes or contributes to.
fn written_index(member: &Member) -> Vec<Expr> {
    let rank = member.op.result(0).shape().len();
    if member.is_scatter() {
        // Its body yields whether to update, then the index, then the values.
        member.op.body(0).yielded()[1..=rank].iter().map(|&index| Expr::of(index)).collect()
    } else {
        member.body.point[..rank].to_vec()
    }
}
