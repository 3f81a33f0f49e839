//! Which units of a block share a kernel.
//!
//! Units are taken in order, and each joins those kernels that it depends on, or that read what it reads, wherever
//! the cost model says that one kernel is quicker than several. Every kernel has a level above those that it depends
//! on; a merge that cannot keep that would make a cycle. An op that is marked `opens` joins nothing before it.

use metalx_dialect::{Block, Op, Value};
use rustc_hash::FxHashMap;

use super::cost::{Form, UseCounts, best_form};
use super::grid_form::on_host;
use super::unit::Unit;
use crate::analysis::{is_control, is_loop_op};
use crate::target::machine::LAUNCH;
use crate::util::UnionFind;

/// The most units in a kernel, and the most kernels that one unit tries to join. They keep the pass linear.
const MAX_UNITS: usize = 64;
const MAX_TRIES: usize = 6;
/// The most dependants that a kernel may have and still move to a later level.
const MAX_DEPENDANTS: usize = 128;
/// The bytes of an input that are worth reading once instead of twice.
const SHARED_BYTES: i64 = 1 << 18;

/// Units that run as one kernel, or one unit that the host runs.
#[derive(Default)]
pub struct Cluster {
    /// In order.
    pub units: Vec<usize>,
    pub form: Option<Form>,
    /// Why it did not join what it depends on, or why the host runs it.
    pub apart: Option<&'static str>,
    level: usize,
    /// The units outside it that depend on it.
    dependants: Vec<usize>,
}

pub struct Clustering {
    pub units: Vec<Unit>,
    /// For each unit, those that must run before it.
    pub needs: Vec<Vec<usize>>,
    /// Each at the position of its first unit; the others are empty.
    pub clusters: Vec<Cluster>,
    pub sets: UnionFind,
    uses: UseCounts,
}

impl Clustering {
    pub fn of(block: Block) -> Clustering {
        let is_unit =
            |op: &Op| is_loop_op(*op) || is_control(*op) || matches!(op.name(), "metalx.host_call" | "metalx.seed");
        let units: Vec<Unit> = block.ops().into_iter().filter(is_unit).map(Unit::new).collect();
        let mut uses = UseCounts::default();
        let inputs =
            units.iter().flat_map(|unit| unit.inputs.clone()).chain(crate::analysis::inputs(block.terminator()));
        inputs.for_each(|input| *uses.entry(input).or_default() += 1);
        let mut this = Clustering { units, needs: Vec::new(), clusters: Vec::new(), sets: UnionFind::default(), uses };

        let mut producers: FxHashMap<Value, usize> = FxHashMap::default();
        let mut readers: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
        let mut last_effect = None;
        for (number, unit) in this.units.iter().enumerate() {
            let mut needs: Vec<usize> = unit.inputs.iter().filter_map(|input| producers.get(input).copied()).collect();
            needs.extend(unit.consumed.iter().filter_map(|value| readers.get(value)).flatten());
            if unit.has_effect() {
                needs.extend(last_effect.replace(number));
            }
            this.needs.push(needs);
            producers.extend(unit.op.results().into_iter().map(|result| (result, number)));
            unit.inputs.iter().for_each(|&input| readers.entry(input).or_default().push(number));
        }
        for number in 0..this.units.len() {
            let large = this.units[number].inputs.iter().filter(|input| input.ty().bytes() >= SHARED_BYTES);
            let earlier =
                |input: &Value| readers[input][..readers[input].partition_point(|&n| n < number)].last().copied();
            let siblings: Vec<usize> = large.filter_map(earlier).collect();
            this.add(number, &siblings);
        }
        this
    }

    fn form_of(&self, units: &[usize]) -> Option<Form> {
        best_form(&units.iter().map(|&unit| &self.units[unit]).collect::<Vec<_>>(), &self.uses)
    }

    /// How a unit would run by itself; or why the host must run it.
    fn alone(&self, number: usize) -> Result<Form, &'static str> {
        let unit = &self.units[number];
        if let Some(obstacle) = unit.obstacle() {
            return Err(obstacle);
        }
        if is_loop_op(unit.op) && unit.op.result(0).ty().count() == 0 {
            return Err("it has no elements");
        }
        let form = self.form_of(&[number]).ok_or("it is too large for one kernel")?;
        if is_control(unit.op) && form.nanos + LAUNCH > on_host(unit.op) {
            return Err("its ops are large enough to be quicker on the whole grid");
        }
        Ok(form)
    }

    fn distinct_clusters(&mut self, units: &[usize]) -> Vec<usize> {
        let mut clusters: Vec<usize> = units.iter().map(|&unit| self.sets.find(unit)).collect();
        clusters.sort_by_key(|&cluster| std::cmp::Reverse((self.clusters[cluster].level, cluster)));
        clusters.dedup();
        clusters
    }

    fn add(&mut self, number: usize, siblings: &[usize]) {
        self.sets.grow(1);
        let needed = self.distinct_clusters(&self.needs[number].clone());
        let alone = self.alone(number);
        let level = needed.first().map_or(0, |&cluster| self.clusters[cluster].level + 1);
        let mut own = Cluster {
            units: vec![number],
            apart: alone.as_ref().err().copied(),
            form: alone.ok(),
            level,
            dependants: vec![],
        };
        let mut joined: Vec<usize> = Vec::new();
        let siblings = self.distinct_clusters(siblings).into_iter().filter(|cluster| !needed.contains(cluster));
        let mut candidates: Vec<usize> = needed.iter().copied().take(MAX_TRIES).chain(siblings.take(2)).collect();
        if self.units[number].op.flag("opens") {
            candidates.clear();
            own.apart = own.apart.or(Some("the ops after it need it in their teams"));
        }
        // A kernel that could not move up alone may be able to together with another.
        let mut blocked = Vec::new();
        for &other in candidates.iter().filter(|_| own.form.is_some()).collect::<Vec<_>>() {
            if !self.try_join(&mut own, &mut joined, &[other], &needed) {
                blocked.push(other);
            }
        }
        if blocked.len() > 1 && blocked.iter().all(|&other| self.clusters[other].form.is_some()) {
            self.try_join(&mut own, &mut joined, &blocked, &needed);
        }
        self.clusters.push(Cluster::default());
        if let Some(first) = joined.iter().min() {
            own.apart = self.clusters[*first].apart;
        }
        for other in joined {
            own.dependants.append(&mut std::mem::take(&mut self.clusters[other]).dependants);
            self.sets.join(other, number);
        }
        let root = self.sets.find(number);
        own.dependants.retain(|&unit| self.sets.find(unit) != root);
        self.clusters[root] = own;
        for other in needed.into_iter().filter(|&other| self.sets.find(other) != root) {
            self.clusters[other].dependants.push(number);
        }
    }

    /// Adds `others` to `own`, which so far holds the new unit and the clusters in `joined`, if that pays.
    fn try_join(&mut self, own: &mut Cluster, joined: &mut Vec<usize>, others: &[usize], needed: &[usize]) -> bool {
        let all = [joined, others].concat();
        let mut units: Vec<usize> =
            others.iter().flat_map(|&other| &self.clusters[other].units).chain(&own.units).copied().collect();
        units.sort_unstable();
        let Some(separate) =
            others.iter().map(|&other| Some(self.clusters[other].form.as_ref()?.nanos + LAUNCH)).sum::<Option<f64>>()
        else {
            return false;
        };
        let outside =
            needed.iter().find(|cluster| !all.contains(cluster)).map_or(0, |&cluster| self.clusters[cluster].level + 1);
        let level = all.iter().map(|&cluster| self.clusters[cluster].level).fold(outside, usize::max);
        let reason = if units.len() > MAX_UNITS {
            "the kernel before it has as many ops as one may"
        } else if !all.iter().all(|&cluster| self.can_rise(cluster, level, &all)) {
            "another kernel must run between it and what it reads"
        } else {
            match self
                .form_of(&units)
                .filter(|form| Some(form.nanos - separate) <= own.form.as_ref().map(|own| own.nanos))
            {
                Some(form) => {
                    (own.units, own.form, own.level) = (units, Some(form), level);
                    joined.extend(others);
                    return true;
                }
                None => "one kernel for it and what it reads would be slower: they do not divide among teams alike",
            }
        };
        own.apart = own.apart.or(Some(reason));
        false
    }

    /// Whether all that depends on `cluster`, other than the clusters that it merges with, is above `level`.
    fn can_rise(&mut self, cluster: usize, level: usize, merging: &[usize]) -> bool {
        let Cluster { level: now, dependants, .. } = &self.clusters[cluster];
        let is_above = |&unit: &usize| {
            let dependant = self.sets.find(unit);
            merging.contains(&dependant) || self.clusters[dependant].level > level
        };
        *now == level || (dependants.len() <= MAX_DEPENDANTS && dependants.iter().all(is_above))
    }
}
