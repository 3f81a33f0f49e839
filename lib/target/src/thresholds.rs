//! The sizes at which the compiler changes its mind, as they follow from a target's figures.
//!
//! They are derived, so a target that is measured anew or given other cores stays consistent. Some were found by
//! experiment on an H100. Each of those is scaled by the one quantity that it depends on.

use crate::metal::GROUP;
use crate::{RatedTile, Target};

/// The bytes of the usual element, by which traffic is turned into a number of values.
const WORD_BYTES: i64 = 4;

/// [`Target::dispatch_bytes`] of the H100 on which the experiments were made.
const H100_DISPATCH_BYTES: f64 = 3000.0 * 2400.0;
/// The instructions that one of its cores runs in the time of a dispatch.
const H100_CORE_DISPATCH_INSTRUCTIONS: f64 = 3000.0 * 200.0;
/// The bytes that one of its cores draws in the time of a barrier.
const H100_BARRIER_BYTES: f64 = 50.0 * 40.0;
/// Its cores.
const H100_CORES: f64 = 96.0;

fn power_above(count: i64) -> i64 {
    (count.max(1) as u64).next_power_of_two() as i64
}

/// How much parallel work the GPU needs.
impl Target {
    /// The threads with which every core is busy. Up to so many, registers are plentiful.
    pub fn busy_threads(&self) -> i64 {
        self.cores * self.core_busy_threads
    }

    /// [`Self::busy_threads`] as a power of two: what a kernel aims for when it can choose its number of threads.
    pub fn threads_to_fill(&self) -> i64 {
        power_above(self.busy_threads())
    }

    /// The elements from which the grid has threads to spare, so that each thread does better to take several.
    pub fn many_elements(&self) -> i64 {
        self.threads_to_fill() / 2
    }

    /// The threadgroups that give every core one, as a power of two.
    pub fn groups_for_every_core(&self) -> i64 {
        power_above(self.cores)
    }

    /// The threadgroups of the usual size that the GPU holds at a time.
    pub fn resident_groups(&self) -> i64 {
        self.cores * (self.core_threads / GROUP)
    }

    /// [`Self::resident_groups`] as a power of two: what a kernel aims for when it can choose its number of groups.
    pub fn groups_to_fill(&self) -> i64 {
        power_above(self.resident_groups())
    }

    /// The threads up to which a core runs each as fast as if it were alone: the instructions that it can have under
    /// way, which is their rate times their latency, rounded down to a power of two.
    pub fn uncrowded_threads(&self) -> i64 {
        1 << ((self.core_instructions * self.instruction_nanos) as i64).max(1).ilog2()
    }

    /// The values that stay in a core's cache, so that the order in which a team reads them does not matter.
    pub fn cached_values(&self) -> i64 {
        self.core_cache_bytes / WORD_BYTES
    }
}

/// What arithmetic, barriers and dispatches are worth in traffic.
impl Target {
    /// Instructions per nanosecond over all cores.
    pub fn instructions(&self) -> f64 {
        self.cores as f64 * self.core_instructions
    }

    /// The bytes that the GPU moves in the time of one instruction.
    pub fn instruction_bytes(&self) -> f64 {
        self.bandwidth / self.instructions()
    }

    /// The bytes that the GPU moves in the time of one dispatch.
    pub fn dispatch_bytes(&self) -> f64 {
        self.dispatch_nanos * self.bandwidth
    }

    /// The values that one threadgroup reads in the time of a dispatch, as a power of two. Up to so many, it is
    /// quicker to leave an op to one threadgroup, or to repeat it in each, than to spend a dispatch on it.
    pub fn one_group_values(&self) -> i64 {
        power_above((self.dispatch_nanos * self.core_bandwidth) as i64 / WORD_BYTES)
    }

    /// The values up to which a reduction on the whole grid takes about as long as its dispatch.
    pub fn dispatch_bound_values(&self) -> f64 {
        4e6 * (self.dispatch_bytes() / H100_DISPATCH_BYTES)
    }

    /// The time up to which a kernel is small: so near that of its dispatch that it gains by sharing one.
    pub fn small_kernel_nanos(&self) -> f64 {
        self.dispatch_nanos * 8.0 / 3.0
    }

    /// What fusion charges, in bytes, for storing a small tensor. That costs a barrier within a team.
    pub fn small_store_overhead_bytes(&self) -> f64 {
        1024.0 * (self.barrier_nanos * self.core_bandwidth / H100_BARRIER_BYTES)
    }

    /// What fusion charges, in bytes, for storing a large tensor. It is well below [`Self::dispatch_bytes`], because
    /// the op that stores the tensor often finds a kernel to share.
    pub fn large_store_overhead_bytes(&self) -> f64 {
        512.0 * 1024.0 * (self.dispatch_bytes() / H100_DISPATCH_BYTES)
    }
}

/// Products of matrices.
impl Target {
    /// The multiplications from which a product is too large for one core, so that the loop around it will not run
    /// inside one kernel. One core does so many in the time of about 30 dispatches.
    pub fn one_core_multiplications(&self) -> f64 {
        (1 << 24) as f64 * self.core_dispatch_ratio()
    }

    /// The multiplications from which a product with very few rows or columns has tiles enough for all cores.
    pub fn thin_product_multiplications(&self) -> f64 {
        4e6 * (self.cores as f64 / H100_CORES)
    }

    /// The multiplications from which it pays to copy a 16-bit factor so that it can be loaded in vectors. There is
    /// no such size unless 16-bit products are several times as fast as others: slower arithmetic hides the loads.
    pub fn aligning_multiplications(&self) -> Option<f64> {
        let best = |tiles: &[RatedTile]| tiles.iter().map(|tile| tile.efficiency).fold(0.0, f64::max);
        let halves_are_fast = best(&self.half_tiles) >= 2.0 * best(&self.word_tiles);
        halves_are_fast.then(|| 2e9 * self.core_dispatch_ratio() * (self.cores as f64 / H100_CORES))
    }

    /// [`Target::block_megabytes`] in bytes.
    pub fn block_bytes(&self) -> i64 {
        (self.block_megabytes * 1e6) as i64
    }

    /// The instructions that one core runs in the time of a dispatch, as a multiple of an H100's.
    fn core_dispatch_ratio(&self) -> f64 {
        self.dispatch_nanos * self.core_instructions / H100_CORE_DISPATCH_INSTRUCTIONS
    }
}

#[cfg(test)]
mod tests {
    use crate::Target;

    #[test]
    fn the_h100_has_the_thresholds_that_were_found_on_it() {
        let h100 = Target::profile("h100").unwrap();
        assert_eq!((h100.threads_to_fill(), h100.groups_to_fill(), h100.groups_for_every_core()), (65536, 1024, 128));
        assert_eq!((h100.one_group_values(), h100.uncrowded_threads(), h100.cached_values()), (32768, 256, 16384));
        assert_eq!((h100.dispatch_bound_values(), h100.small_kernel_nanos()), (4e6, 8000.0));
        assert_eq!((h100.small_store_overhead_bytes(), h100.large_store_overhead_bytes()), (1024.0, 524_288.0));
        assert_eq!((h100.one_core_multiplications(), h100.aligning_multiplications()), (16_777_216.0, Some(2e9)));
    }

    #[test]
    fn an_m1_fills_sooner_and_has_cheap_dispatches() {
        let m1 = Target::profile("m1").unwrap();
        assert_eq!((m1.threads_to_fill(), m1.groups_to_fill(), m1.dispatch_bytes()), (8192, 32, 54_400.0));
        assert_eq!(m1.aligning_multiplications(), None);
    }
}
