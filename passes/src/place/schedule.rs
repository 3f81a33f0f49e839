//! The order of a block's kernels, and which of them run side by side in one dispatch.
//!
//! This is list scheduling. Of the clusters that are ready, the one that ends first in the program goes next, since the
//! program's order is how its author bounded its memory. A small kernel takes along the other small ones that are ready.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster::{Cluster, Clustering};
use super::dependencies::Dependencies;
use super::unit::Unit;
use crate::analysis::code_size::line_limit;
use crate::target::Target;
use crate::target::metal::MAX_BUFFERS;

/// With which other clusters one can share a dispatch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Company {
    None,
    /// Other small kernels whose threadgroups have so many threads.
    Small(i64),
}

/// Clusters that are ready, each after the number of its last unit.
type Queue = BTreeSet<(usize, usize)>;

/// The steps of the block in order. Each is the clusters of one dispatch, or a single cluster that the host runs.
pub fn schedule(target: &Target, graph: &Dependencies, clustering: &Clustering) -> Vec<Vec<usize>> {
    let Clustering { clusters, cluster_of } = clustering;
    let mut unmet_needs = vec![0; clusters.len()];
    let mut dependants = vec![Vec::new(); clusters.len()];
    for (needs, &own) in graph.needs.iter().zip(cluster_of) {
        for needed in needs.iter().map(|&unit| cluster_of[unit]).filter(|&needed| needed != own) {
            unmet_needs[own] += 1;
            dependants[needed].push(own);
        }
    }

    let scheduler = Scheduler { target, graph, clusters };
    let mut ready: BTreeMap<Company, Queue> = BTreeMap::new();
    let mut newly_ready: Vec<usize> = (0..clusters.len()).filter(|&cluster| unmet_needs[cluster] == 0).collect();
    let mut steps = Vec::new();
    loop {
        for cluster in newly_ready.drain(..) {
            if let Some(&last_unit) = clusters[cluster].units.last() {
                ready.entry(scheduler.company(cluster)).or_default().insert((last_unit, cluster));
            }
        }
        let queues = ready.iter_mut().filter(|(_, queue)| !queue.is_empty());
        let Some((&company, queue)) = queues.min_by_key(|(_, queue)| queue.first().copied()) else { return steps };
        let step = scheduler.take_step(company, queue);
        for &dependant in step.iter().flat_map(|&cluster| &dependants[cluster]) {
            unmet_needs[dependant] -= 1;
            if unmet_needs[dependant] == 0 {
                newly_ready.push(dependant);
            }
        }
        steps.push(step);
    }
}

struct Scheduler<'a> {
    target: &'a Target,
    graph: &'a Dependencies,
    clusters: &'a [Cluster],
}

impl Scheduler<'_> {
    fn units(&self, cluster: usize) -> impl Iterator<Item = &Unit> {
        self.clusters[cluster].units.iter().map(|&unit| &self.graph.units[unit])
    }

    fn company(&self, cluster: usize) -> Company {
        // A loop may have to be suspended, which takes a dispatch of its own.
        let has_loop = self.units(cluster).any(Unit::has_loop);
        match &self.clusters[cluster].form {
            Some(form) if form.nanos <= self.target.small_kernel_nanos() && !has_loop => Company::Small(form.threads),
            _ => Company::None,
        }
    }

    /// Takes the first cluster of `queue`, and as many after it as can share its dispatch.
    fn take_step(&self, company: Company, queue: &mut Queue) -> Vec<usize> {
        let (mut step, mut scalar_ops, mut lines, mut buffers) = (Vec::new(), 0, 0, 0);
        while let Some(&(_, cluster)) = queue.first() {
            for unit in self.units(cluster) {
                scalar_ops += unit.scalar_ops();
                lines += unit.lines();
                buffers += unit.inputs.len() + unit.ops.iter().map(|op| op.results().len()).sum::<usize>();
            }
            let fits = scalar_ops <= self.target.max_side_by_side_ops
                && lines <= line_limit(self.target, false)
                && buffers <= MAX_BUFFERS;
            if !step.is_empty() && (company == Company::None || !fits) {
                break;
            }
            queue.pop_first();
            step.push(cluster);
        }
        step
    }
}
