//! Units as a kernel of teams: how large a team should be, and how long they would take.

use metalx_dialect::Value;

use super::axes::Split;
use super::cost::{Form, REREAD, Set, flops_per_point, overlapped, serial_points};
use super::unit::Member;
use crate::analysis::forms::SHORT_REDUCTION;
use crate::analysis::{Reduction, is_control};
use crate::target::machine::*;
use crate::util::{power_above, power_below};

/// The threads that fill the GPU.
const FULL: i64 = 1 << 16;
/// What a team may hold of the values that every team repeats, which cannot go to device memory.
const REPEATED_BYTES: i64 = 4096;
/// What it costs, in bytes, to touch one element of a cache line whose others go to other teams.
const SECTOR: f64 = 24.0;

impl Set<'_> {
    /// The points of an op that one team has.
    fn points(&self, split: &Split, member: &Member) -> f64 {
        member.body.points() / if split.op_axes.contains_key(&member.op) { split.instances() as f64 } else { 1.0 }
    }

    fn has_control(&self) -> bool {
        self.units.iter().any(|unit| is_control(unit.op))
    }

    /// The sizes of team that are worth comparing. With many teams each thread should have about 16 points. With few,
    /// latency decides, and a size matters enough to be searched for only if there is a loop.
    pub fn team_sizes(&self, split: &Split) -> Vec<i64> {
        let points = self.members.iter().map(|member| self.points(split, member) as i64).max().unwrap_or(1);
        let for_throughput = power_below(points / 16).clamp(2, GROUP);
        let most = for_throughput.max(power_below(FULL / split.instances())).min(MAX_TEAM);
        let mut sizes = match most {
            SIMD.. if self.has_loop() => (SIMD.ilog2()..=most.ilog2()).map(|bits| 1 << bits).collect(),
            _ if most == for_throughput => vec![most],
            // Teams of one SIMD group, and whole threadgroups, can share a dispatch with any others.
            GROUP.. => vec![SIMD, GROUP, most],
            _ => vec![most.min(power_above(points))],
        };
        // The teams of a SIMD group must all exist and all go the same way.
        while sizes[0] < SIMD && (self.has_control() || split.instances() * sizes[0] % SIMD != 0) {
            sizes[0] *= 2;
        }
        sizes.insert(0, 1);
        sizes.dedup();
        sizes
    }

    fn has_loop(&self) -> bool {
        self.units.iter().any(|unit| unit.has_loop())
    }

    /// The time from the start of an op to that of the next, in a team that has a core to itself.
    pub fn latency(&self, split: &Split, member: &Member, size: i64) -> f64 {
        let (points, each) = (self.points(split, member), flops_per_point(member));
        let results = split.share(member.op.result(0)) as f64;
        let lanes = match Reduction::of(member.op).map(Reduction::length) {
            Some(..SHORT_REDUCTION) => 1.0,
            Some(length) => (size as f64 / results).clamp(1.0, length as f64 / 2.0),
            None => 0.0,
        };
        let threads = if lanes > 0.0 { (size as f64).min(results * lanes) } else { size as f64 };
        let steps = (points / threads).ceil().max(serial_points(member.op));
        let combining = lanes.max(1.0).log2() * SHUFFLE * member.op.results().len() as f64;
        // A core issues for four SIMD groups at a time, and each of them pays for the op's own bookkeeping.
        let crowding = (threads.min(points) / (8 * SIMD) as f64).max(1.0);
        let phase = if size > 1 { PHASE * (0.5 + size as f64 / GROUP as f64 / 2.0) } else { 0.0 };
        (steps * each * INSTRUCTION + combining) * crowding + phase + if lanes > SIMD as f64 { phase } else { 0.0 }
    }

    pub fn in_teams(&self, split: &Split, size: i64) -> Option<Form> {
        let (instances, has_loop) = (split.instances(), self.has_loop());
        let held = |value: &Value| split.share(*value) * value.element().bytes();
        let is_repeated = |value: &&Value| instances > 1 && !split.value_axes.contains_key(value);
        let repeated: i64 =
            self.inner.iter().filter(is_repeated).filter(|value| value.ty().count() > 1).map(held).sum();
        let kept =
            self.members.iter().filter(|member| !member.op.is("metalx.scatter")).flat_map(|member| member.op.results());
        let kept: Vec<i64> = kept.filter(|result| !self.outputs.contains(result)).map(|result| held(&result)).collect();
        let wanted = (kept.iter().sum::<i64>() + repeated).max(1);

        let threads = match size {
            ..=SIMD if has_loop || size > 1 => {
                let fitting = if size == 1 { GROUP } else { power_below(TENSOR_BYTES / wanted) * size };
                let spread = if has_loop { power_below(instances * size / CORES as i64) } else { GROUP };
                fitting.min(spread).clamp(SIMD, GROUP)
            }
            ..=SIMD => GROUP,
            _ => size,
        };
        let room = if size == 1 { PRIVATE_BYTES } else { TENSOR_BYTES / (threads / size) };
        if repeated > REPEATED_BYTES.min(room / 2) {
            return None;
        }
        let spills = |tensor: Value| held(&tensor) > room / 2;
        let waste = |member: &Member| {
            let is_across =
                member.body.main_axis().zip(split.op_axes.get(&member.op)).map(|(main, axes)| axes.contains(&main));
            match (is_across, size) {
                (Some(true), 2..) if self.points(split, member) > 4.0 => {
                    (SECTOR / member.op.result(0).element().bytes() as f64).clamp(1.0, 8.0)
                }
                (Some(false), 1) => (self.points(split, member) / 16.0).clamp(1.0, 4.0),
                _ => 1.0,
            }
        };
        let is_shared = |member: &&&Member| instances > 1 && !split.op_axes.contains_key(&member.op);
        let reads = self
            .members
            .iter()
            .filter(is_shared)
            .flat_map(|member| member.body.reads.iter().map(|read| member.body.bytes(read)));
        let reread = reads.sum::<f64>() * (instances - 1) as f64 * REREAD;
        let bytes = self.traffic(spills, waste) + reread;

        let (mut serial, mut flops) = (0.0, 0.0);
        for member in &self.members {
            let (points, each) = (self.points(split, member), flops_per_point(member));
            let steps = (points / size as f64).ceil().max(serial_points(member.op));
            serial += member.runs * self.latency(split, member, size);
            flops += member.runs * each * points.max(steps * size.min(SIMD) as f64) * instances as f64;
        }
        let busy = ((instances * size) as f64 / threads as f64).clamp(1.0, CORES);
        // Loads in flight, and so bandwidth, grow with the number of threads. A loop's mostly come from the cache.
        let bandwidth =
            BANDWIDTH.min(busy * CORE_BANDWIDTH).min((instances * size) as f64 / if has_loop { 4.0 } else { 10.0 });
        let resident = (CORE_THREADS / size).min(if size == 1 { i64::MAX } else { CORE_MEMORY / wanted.min(room) });
        let waves = (instances as f64 / (CORES * resident as f64)).max(1.0);
        let nanos = overlapped([serial * waves, flops / (busy * CORE_FLOPS), bytes / bandwidth]);
        Some(Form {
            size: Some(size),
            grid: None,
            split: split.clone(),
            threads,
            bytes: self.traffic(spills, |_| 1.0),
            nanos,
        })
    }
}
