//! How a set of units would run as one kernel, and how long that would take.

use metalx_dialect::{Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::axes::{Split, independent_axes};
use super::grid_form::Grid;
use super::unit::{Member, Unit};
use crate::analysis::forms::Collisions;
use crate::analysis::is_control;
use crate::target::machine::{LOAD_FLOPS, MAX_BUFFERS};

/// The most scalar ops in one team.
const MAX_CODE: usize = 12_000;
/// The share of the bytes read again in a loop that come from beyond the core's own cache.
pub const REREAD: f64 = 0.25;

/// A way to run some units as one kernel.
#[derive(Clone)]
pub struct Form {
    /// The threads of a team; none for the grid.
    pub size: Option<i64>,
    pub split: Split,
    /// How the grid runs it, if it does.
    pub grid: Option<Grid>,
    /// The threads of a threadgroup.
    pub threads: i64,
    /// The bytes that it reads from and writes to device memory.
    pub bytes: f64,
    /// Its time, without the launch.
    pub nanos: f64,
}

/// For each tensor of a block, the number of units and terminators that use it.
pub type UseCounts = FxHashMap<Value, usize>;

/// The best form for `units`, which are in order, if they can share a kernel.
pub fn best_form(units: &[&Unit], uses: &UseCounts) -> Option<Form> {
    let set = Set::new(units, uses);
    let is_large = units.iter().map(|unit| unit.code()).sum::<usize>() > MAX_CODE || set.buffers() > MAX_BUFFERS;
    if is_large && (units.len() > 1 || is_control(units[0].op)) {
        return None;
    }
    let on_grid = set.on_grid();
    if on_grid.as_ref().and_then(|form| form.grid.as_ref()).is_some_and(|grid| grid.repeated.is_empty()) {
        return on_grid;
    }
    if set.members.iter().any(|member| member.op.is("metalx.attention")) {
        return None;
    }
    let split = independent_axes(units);
    // What every team repeats costs less with fewer, larger teams.
    let repeats = set.members.iter().any(|member| !split.op_axes.contains_key(&member.op));
    let mut splits: Vec<Split> =
        (1..split.sizes.len()).rev().filter(|_| repeats).map(|count| split.outer(count)).collect();
    splits.extend((!split.sizes.is_empty()).then(Split::default));
    splits.insert(0, split);
    let forms = splits.iter().flat_map(|split| set.team_sizes(split).into_iter().map(|size| set.in_teams(split, size)));
    forms.flatten().chain(on_grid).min_by(|a, b| a.nanos.total_cmp(&b.nanos))
}

pub fn flops_per_point(member: &Member) -> f64 {
    1.0 + member.body.flops + LOAD_FLOPS * member.body.reads.iter().map(|read| read.trips).sum::<f64>()
}

/// The points of an op that one thread must take in turn.
pub fn serial_points(op: Op) -> f64 {
    if op.is("metalx.scatter") { Collisions::count(op) as f64 } else { 1.0 }
}

/// The time of latency, arithmetic and traffic together: the longest hides most of the others.
pub fn overlapped(times: [f64; 3]) -> f64 {
    0.85 * times.into_iter().fold(0.0, f64::max) + 0.15 * times.into_iter().sum::<f64>()
}

pub struct Set<'a> {
    pub units: &'a [&'a Unit],
    pub members: Vec<&'a Member>,
    /// Every tensor that the units compute or carry.
    pub inner: FxHashSet<Value>,
    /// The results that are used outside.
    pub outputs: FxHashSet<Value>,
}

impl<'a> Set<'a> {
    fn new(units: &'a [&'a Unit], uses: &UseCounts) -> Self {
        let ops = || units.iter().flat_map(|unit| &unit.ops);
        let carried =
            ops().filter(|&&op| is_control(op)).flat_map(|op| op.blocks()).flat_map(|block| block.arguments());
        let inner = ops().flat_map(|op| op.results()).chain(carried).filter(|value| value.ty().is_tensor()).collect();
        let mut used_inside = UseCounts::default();
        units.iter().flat_map(|unit| &unit.inputs).for_each(|&input| *used_inside.entry(input).or_default() += 1);
        let results = units.iter().flat_map(|unit| unit.op.results());
        let outputs = results.filter(|result| uses.get(result) > used_inside.get(result)).collect();
        Set { units, members: units.iter().flat_map(|unit| &unit.members).collect(), inner, outputs }
    }

    fn buffers(&self) -> usize {
        let inputs = self.units.iter().flat_map(|unit| &unit.inputs).filter(|input| !self.inner.contains(input));
        let may_spill =
            self.members.iter().flat_map(|member| member.op.results()).filter(|result| result.ty().count() > 1);
        inputs.copied().chain(may_spill).chain(self.outputs.iter().copied()).collect::<FxHashSet<_>>().len()
    }

    /// The bytes to and from device memory. `spills` says which of the set's own tensors lie there, and `waste`
    /// multiplies the bytes of an op that accesses it badly.
    pub fn traffic(&self, spills: impl Fn(Value) -> bool, waste: impl Fn(&Member) -> f64) -> f64 {
        let is_updated = |tensor: Value| tensor.defined_by("metalx.scatter").is_some();
        let mut touched: FxHashMap<Value, f64> = FxHashMap::default();
        let mut bytes = 0.0;
        for member in &self.members {
            let (body, waste) = (&member.body, waste(member));
            for (tensor, read) in body.bytes_by_tensor() {
                if !self.inner.contains(&tensor) || is_updated(tensor) {
                    let so_far = touched.entry(tensor).or_default();
                    let more = (read * waste - *so_far).max(0.0);
                    *so_far += more;
                    bytes += more + read * (member.runs - 1.0).max(0.0) * REREAD;
                } else if spills(tensor) {
                    bytes += read * member.runs;
                }
            }
            let is_written = |&result: &Value| self.outputs.contains(&result) || is_updated(result) || spills(result);
            for ty in member.op.results().into_iter().filter(is_written).map(Value::ty) {
                bytes += body.points().min(ty.count() as f64) * ty.element().bytes() as f64 * member.runs;
            }
        }
        let carried = self.outputs.iter().filter(|output| output.op().is_some_and(is_control) && !spills(**output));
        bytes + carried.map(|output| output.ty().bytes()).sum::<i64>() as f64
    }
}
