//! The axes along which a set of ops falls into independent problems.
//!
//! Axes are joined into classes: an axis of an op with the axis of each tensor of the set that it reads at exactly that
//! index, and the axes of tensors that share memory. A class is spoiled if an op reduces or scans along it, or reads
//! along it at any other index. What is left can be fixed for a team, which then needs nothing from another.

use metalx_dialect::index::Expr;
use metalx_dialect::{Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::unit::{Member, Unit};
use crate::analysis::{Loop, bundled_axis};
use crate::util::UnionFind;

/// A way to share ops out among teams.
#[derive(Clone, Default)]
pub struct Split {
    /// The size of each independent axis.
    pub sizes: Vec<i64>,
    /// Those axes in each op's domain. An op that is left out is repeated by every team.
    pub op_axes: FxHashMap<Op, Vec<usize>>,
    /// Those axes in each tensor, likewise.
    pub value_axes: FxHashMap<Value, Vec<usize>>,
}

impl Split {
    pub fn instances(&self) -> i64 {
        self.sizes.iter().product()
    }

    /// The split along just the first `count` axes.
    pub fn outer(&self, count: usize) -> Split {
        Split {
            sizes: self.sizes[..count].to_vec(),
            op_axes: self.op_axes.iter().map(|(&op, axes)| (op, axes[..count].to_vec())).collect(),
            value_axes: self.value_axes.iter().map(|(&value, axes)| (value, axes[..count].to_vec())).collect(),
        }
    }

    /// The elements of `value` that one team has.
    pub fn share(&self, value: Value) -> i64 {
        value.ty().count() / if self.value_axes.contains_key(&value) { self.instances() } else { 1 }
    }
}

#[derive(Default)]
struct Classes {
    sets: UnionFind,
    sizes: Vec<i64>,
    spoiled: Vec<usize>,
    /// The node of the first axis of each tensor; the others follow it.
    values: FxHashMap<Value, usize>,
    /// The `while` loops of the set.
    loops: FxHashSet<Op>,
}

impl Classes {
    fn add(&mut self, shape: &[i64]) -> usize {
        self.sizes.extend(shape);
        self.sets.grow(shape.len())
    }

    fn value(&mut self, value: Value) -> usize {
        if !self.values.contains_key(&value) {
            let first = self.add(&value.shape());
            self.values.insert(value, first);
        }
        self.values[&value]
    }

    fn share_memory(&mut self, a: Value, b: Value) {
        let (first, second) = (self.value(a), self.value(b));
        (0..a.shape().len()).for_each(|axis| self.sets.join(first + axis, second + axis));
    }

    /// Records that the op whose domain starts at node `domain` touches `tensor` at `index`.
    fn access(&mut self, member: &Member, domain: usize, tensor: usize, index: &[Expr]) {
        for (axis, i) in index.iter().enumerate() {
            match member.body.axis_of(i).filter(|&own| self.sizes[domain + own] == self.sizes[tensor + axis]) {
                Some(own) => self.sets.join(domain + own, tensor + axis),
                None => self.spoiled.push(tensor + axis),
            }
        }
    }

    fn add_control(&mut self, op: Op) {
        if op.is("scf.while") {
            self.loops.insert(op);
        }
        for (k, result) in op.results().into_iter().enumerate() {
            let mut same = Vec::new();
            if let Some(carrier) = Loop::of(op) {
                same = carrier.views(k);
                same.extend([op.operand(carrier.first_init() + k), carrier.body().terminator().operand(k)]);
            } else if op.is("scf.if") {
                same.extend(op.blocks().iter().map(|branch| branch.terminator().operand(k)));
            } else if op.is("metalx.scatter") {
                same.push(op.operand(k));
            }
            if result.ty().is_tensor() {
                self.value(result);
                same.into_iter().for_each(|other| self.share_memory(result, other));
            }
        }
    }

    /// Returns the node of the first axis of its domain.
    fn add_member(&mut self, member: &Member) -> usize {
        let (op, body) = (member.op, &member.body);
        let (domain, rank) = (self.add(&body.domain), op.result(0).shape().len());
        let written = match op.is("metalx.scatter") {
            true => op.body(0).yielded()[1..=rank].iter().map(|&i| Expr::of(i)).collect(),
            false => body.point[..rank].to_vec(),
        };
        // Lanes can stop by themselves only if their teams run the loop. The host needs the answer for all of them.
        let is_lanewise = op.flag("lanewise") && op.parent().is_some_and(|parent| self.loops.contains(&parent));
        let is_free = |axis: usize| match op.name() {
            "metalx.scan" => axis != op.int("axis") as usize,
            "metalx.scatter" => written
                .iter()
                .zip(op.result(0).shape())
                .any(|(i, size)| *i == body.point[axis] && size == body.domain[axis]),
            _ => (axis < rank && bundled_axis(op) != Some(axis)) || is_lanewise,
        };
        self.spoiled.extend((0..body.domain.len()).filter(|&axis| !is_free(axis)).map(|axis| domain + axis));
        for result in op.results() {
            self.access(member, domain, self.values[&result], &written);
        }
        for read in &body.reads {
            if let Some(&tensor) = self.values.get(&read.tensor) {
                self.access(member, domain, tensor, &read.index);
            }
        }
        domain
    }
}

/// A class that is not spoiled, or several that no op shares.
#[derive(Clone, Default)]
struct Candidate {
    size: i64,
    roots: Vec<usize>,
    /// Its axis in each member that has it.
    axes: FxHashMap<usize, usize>,
    work: f64,
}

/// The split along every axis that the ops with the most work have in common.
pub fn independent_axes(units: &[&Unit]) -> Split {
    let mut classes = Classes::default();
    units.iter().flat_map(|unit| &unit.ops).for_each(|&op| classes.add_control(op));
    let members: Vec<&Member> = units.iter().flat_map(|unit| &unit.members).collect();
    let domains: Vec<usize> = members.iter().map(|member| classes.add_member(member)).collect();
    let Classes { mut sets, sizes, spoiled, values, .. } = classes;
    let mut spoiled: FxHashSet<usize> = spoiled.into_iter().map(|node| sets.find(node)).collect();
    for (value, &first) in &values {
        let roots: Vec<usize> = (0..value.shape().len()).map(|axis| sets.find(first + axis)).collect();
        spoiled.extend(
            roots.iter().enumerate().filter(|(axis, root)| roots[..*axis].contains(root)).map(|twice| *twice.1),
        );
    }

    let (mut candidates, mut numbers) = (Vec::<Candidate>::new(), FxHashMap::default());
    for (number, (member, &domain)) in members.iter().zip(&domains).enumerate() {
        for axis in (0..member.body.domain.len()).filter(|axis| sizes[domain + axis] > 1) {
            let root = sets.find(domain + axis);
            let at = *numbers.entry(root).or_insert_with(|| {
                candidates.push(Candidate { size: sizes[root], roots: vec![root], ..Candidate::default() });
                candidates.len() - 1
            });
            candidates[at].work += member.body.points() * member.runs;
            if candidates[at].axes.insert(number, axis).is_some() {
                spoiled.insert(root);
            }
        }
    }
    candidates.retain(|candidate| !spoiled.contains(&candidate.roots[0]));
    candidates.sort_by(|a, b| b.work.total_cmp(&a.work).then(b.size.cmp(&a.size)));
    let mut chosen = choose(candidates);
    let Some(&lead) = chosen.first().and_then(|first| first.axes.keys().min()) else { return Split::default() };
    chosen.sort_by_key(|candidate| candidate.axes[&lead]);

    let of_op =
        |&number: &usize| (members[number].op, chosen.iter().map(|candidate| candidate.axes[&number]).collect());
    let op_axes = chosen[0].axes.keys().map(of_op).collect();
    let of_value = |(&value, &first): (&Value, &usize)| {
        let roots: Vec<usize> = (0..value.shape().len()).map(|axis| sets.find(first + axis)).collect();
        let axis = |candidate: &Candidate| roots.iter().position(|root| candidate.roots.contains(root));
        Some((value, chosen.iter().map(axis).collect::<Option<Vec<_>>>()?))
    };
    let value_axes = values.iter().filter_map(of_value).collect();
    Split { sizes: chosen.iter().map(|candidate| candidate.size).collect(), op_axes, value_axes }
}

/// Takes the first candidate, and then each that the same ops have. Classes of one size that no op shares count as one.
fn choose(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    /// Trying more seldom finds one, and would make the search quadratic.
    const TRIES: usize = 12;
    let mut chosen: Vec<Candidate> = Vec::new();
    for _ in 0..TRIES {
        if let Some(first) = chosen.first() {
            candidates.retain(|candidate| candidate.axes.keys().all(|member| first.axes.contains_key(member)));
        }
        if candidates.is_empty() {
            break;
        }
        let mut next = candidates.remove(0);
        candidates.retain(|other| {
            let is_apart = other.size == next.size && !other.axes.keys().any(|member| next.axes.contains_key(member));
            if is_apart {
                next.roots.extend(&other.roots);
                next.axes.extend(&other.axes);
            }
            !is_apart
        });
        if chosen.first().is_none_or(|first| first.axes.len() == next.axes.len()) {
            chosen.push(next);
        }
    }
    chosen
}
