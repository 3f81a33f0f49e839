//! The order of a block's kernels, and which share a dispatch.
//!
//! Kernels keep the program's order as far as they can, since that is how its author bounded its memory. A small one
//! takes along every other small one that is ready.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster::Clustering;
use crate::target::machine::MAX_BUFFERS;

/// The time up to which a kernel is small.
const SMALL_NANOS: f64 = 8000.0;
/// The most scalar ops in one dispatch of small kernels.
const MAX_CODE: usize = 4000;

/// The clusters of each dispatch or host step, in order.
pub fn schedule(clustering: &mut Clustering) -> Vec<Vec<usize>> {
    let Clustering { units, needs, clusters, sets, .. } = clustering;
    let mut waiting = vec![0; clusters.len()];
    let mut dependants = vec![Vec::new(); clusters.len()];
    for (unit, needs) in needs.iter().enumerate() {
        let own = sets.find(unit);
        for needed in needs.iter().map(|&needed| sets.find(needed)).filter(|&needed| needed != own) {
            waiting[own] += 1;
            dependants[needed].push(own);
        }
    }
    let members = |cluster: usize| clusters[cluster].units.iter().map(|&unit| &units[unit]);
    // Small kernels can share a dispatch if their threadgroups have one size.
    let sharing = |cluster: usize| {
        let form = clusters[cluster].form.as_ref().filter(|form| form.nanos <= SMALL_NANOS)?;
        (!members(cluster).any(|unit| unit.has_loop())).then_some(form.threads)
    };
    let load = |cluster: usize| {
        let each = members(cluster)
            .map(|unit| (unit.code(), unit.inputs.len() + unit.ops.iter().map(|op| op.results().len()).sum::<usize>()));
        each.fold((0, 0), |sum, unit| (sum.0 + unit.0, sum.1 + unit.1))
    };

    let mut ready: BTreeMap<Option<i64>, BTreeSet<(usize, usize)>> = BTreeMap::new();
    let mut released: Vec<usize> = (0..clusters.len()).filter(|&cluster| waiting[cluster] == 0).collect();
    let mut steps = Vec::new();
    loop {
        for cluster in released.drain(..) {
            if let Some(&last) = clusters[cluster].units.last() {
                ready.entry(sharing(cluster)).or_default().insert((last, cluster));
            }
        }
        let Some((kind, queue)) =
            ready.iter_mut().filter(|entry| !entry.1.is_empty()).min_by_key(|entry| entry.1.first().copied())
        else {
            return steps;
        };
        let (mut step, mut code, mut buffers) = (Vec::new(), 0, 0);
        while let Some(&(_, cluster)) = queue.first() {
            let more = load(cluster);
            (code, buffers) = (code + more.0, buffers + more.1);
            if !step.is_empty() && (kind.is_none() || code > MAX_CODE || buffers > MAX_BUFFERS) {
                break;
            }
            queue.pop_first();
            step.push(cluster);
        }
        for &dependant in step.iter().flat_map(|&cluster| &dependants[cluster]) {
            waiting[dependant] -= 1;
            if waiting[dependant] == 0 {
                released.push(dependant);
            }
        }
        steps.push(step);
    }
}
