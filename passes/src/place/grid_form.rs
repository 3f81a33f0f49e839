//! Units as a kernel of the whole grid, and how long that would take.

use metalx_dialect::index::flatten;
use metalx_dialect::{Block, Op, Value};
use rustc_hash::FxHashSet;

use super::axes::Split;
use super::cost::{Form, REREAD, Set, UseCounts, best_form, flops_per_point, overlapped, serial_points};
use super::unit::{Member, Unit};
use crate::analysis::forms::Collisions;
use crate::analysis::{bundled_axis, expected_trips, is_control, is_loop_op, overwrites};
use crate::target::machine::*;
use crate::target::tiles::Tile;

/// The most points of an op that each threadgroup repeats, and the most bytes of all their results.
const REPEATED: (f64, i64) = (32768.0, TENSOR_BYTES / 2);
/// The most elements of an op that a scatter may follow. With more, its guard costs more than its dispatch.
const FOLLOWED_BY_SCATTER: i64 = 1 << 15;

/// The grid shares out one op. The maps and scatters that need only the element which that has just given follow it in
/// the same thread. Small ops that come before it are repeated by every threadgroup, which saves their dispatch.
#[derive(Clone)]
pub struct Grid {
    pub leader: Op,
    pub repeated: Vec<Op>,
    /// Each scatter that follows, with the position of the leader's element at which its domain starts.
    pub scatters: Vec<(Op, i64)>,
}

/// The time of a loop or branch that the host steps through. Fusion saves about half of its dispatches.
pub fn on_host(op: Op) -> f64 {
    let time = |inner: Op| {
        let unit = Unit::new(inner);
        if is_control(inner) {
            let in_kernel = best_form(&[&unit], &UseCounts::default()).filter(|_| unit.obstacle().is_none());
            return in_kernel.map_or(f64::INFINITY, |form| form.nanos + LAUNCH).min(on_host(inner));
        }
        let member = &unit.members[0];
        let read: f64 = member.body.bytes_by_tensor().iter().map(|read| read.1).sum();
        let written = member.body.points().min(inner.result(0).ty().count() as f64) * 4.0;
        LAUNCH / 2.0 + grid_time(member, grid_flops(member), read + written)
    };
    let steps = op.blocks().into_iter().flat_map(Block::ops).filter(|&inner| is_control(inner) || is_loop_op(inner));
    // The host must wait to learn the outcome of a branch or a test.
    let waits = if op.is("scf.for") { 0.0 } else { 8.0 * LAUNCH };
    expected_trips(op) * steps.map(time).sum::<f64>() + waits
}

fn grid_flops(member: &Member) -> f64 {
    // Tiling leaves only the arithmetic of the product itself.
    let tiled =
        |tile: Tile| if tile.matrices && member.op.is("metalx.contract") { 1.0 } else { 1.0 + member.body.flops };
    member.body.points() * Tile::of(member.op).map_or_else(|| flops_per_point(member), tiled)
}

fn grid_time(leader: &Member, flops: f64, bytes: f64) -> f64 {
    let (op, points) = (leader.op, leader.body.points().max(1.0));
    let threads = match op.name() {
        "metalx.map" => points,
        "metalx.scatter" if Collisions::of(op) == Collisions::Atomic => points,
        "metalx.scatter" => points / serial_points(op),
        "metalx.scan" => points.min(points / leader.body.domain[op.int("axis") as usize] as f64 * GROUP as f64),
        _ => points.min((op.result(0).ty().count() * GROUP) as f64),
    };
    let busy = (threads / GROUP as f64).clamp(1.0, CORES);
    let serial = PHASE + flops / threads * INSTRUCTION;
    overlapped([serial, flops / (busy * CORE_FLOPS), bytes / BANDWIDTH.min(busy * CORE_BANDWIDTH)])
}

/// Whether a map can be computed element by element, wherever another op has that element.
fn can_follow(op: Op) -> bool {
    op.is("metalx.map") && bundled_axis(op).is_none()
}

impl<'a> Set<'a> {
    /// The position from which a scatter takes a stretch of `leader`'s elements, one for each point, if it can follow.
    /// No other thread may touch what it writes, and to write it twice must do no harm.
    fn scatter_start(&self, member: &Member, leader: Op) -> Option<i64> {
        let (op, body, count) = (member.op, &member.body, leader.result(0).ty().count());
        let is_plain = op.is("metalx.scatter") && Collisions::count(op) == 1 && overwrites(op.body(1));
        if !is_plain || leader.is("metalx.scatter") || Tile::of(leader).is_some() || count > FOLLOWED_BY_SCATTER {
            return None;
        }
        let updated = [op.operands(), op.results()].concat();
        let is_touched = |other: &&Member| other.body.reads.iter().any(|read| updated.contains(&read.tensor));
        if op.operands().iter().any(|target| self.inner.contains(target)) || self.members.iter().any(is_touched) {
            return None;
        }
        let alike =
            body.reads.iter().filter(|read| self.inner.contains(&read.tensor) && read.tensor.ty().count() == count);
        let mut starts = alike.filter_map(|read| (read.position() - flatten(&body.point, &body.domain)).as_constant());
        starts.find(|start| (0..=count - body.points() as i64).contains(start))
    }

    /// The members that the grid shares out, the first of them leading, and those that must come before.
    fn arrange(&self) -> Option<(Vec<&'a Member>, Vec<&'a Member>)> {
        let weight = |member: &Member| (member.body.points() as i64, !can_follow(member.op));
        let heaviest = self.members.iter().max_by_key(|member| weight(member))?.op;
        let count = heaviest.result(0).ty().count();
        let (mut shared, mut before, mut needed_whole) = (Vec::new(), Vec::new(), FxHashSet::<Value>::default());
        for &member in self.members.iter().rev() {
            let is_alike =
                can_follow(member.op) && member.op.result(0).ty().count() == count && !heaviest.is("metalx.scatter");
            let start = if is_alike { Some(0) } else { self.scatter_start(member, heaviest) };
            let is_before = (start.is_none() && member.op != heaviest)
                || member.op.results().iter().any(|result| needed_whole.contains(result));
            let own =
                start.filter(|_| !is_before).map(|start| flatten(&member.body.point, &member.body.domain) + start);
            let reads = member.body.reads.iter().filter(|read| self.inner.contains(&read.tensor));
            needed_whole.extend(
                reads.filter(|read| own.as_ref().is_none_or(|own| read.position() != *own)).map(|read| read.tensor),
            );
            if is_before { before.insert(0, member) } else { shared.insert(0, member) }
        }
        shared.sort_by_key(|member| (member.op.is("metalx.scatter"), can_follow(member.op)));
        shared.iter().any(|member| member.op == heaviest).then_some((shared, before))
    }

    pub fn on_grid(&self) -> Option<Form> {
        if self.units.iter().any(|unit| is_control(unit.op)) {
            return None;
        }
        let (shared, before) = self.arrange()?;
        let (leader, bytes) = (shared[0], self.traffic(|_| false, |_| 1.0));
        let mut nanos = grid_time(leader, shared.iter().map(|member| grid_flops(member)).sum(), bytes);
        if !before.is_empty() {
            let held: i64 = before.iter().flat_map(|member| member.op.result_types()).map(|ty| ty.bytes() + 16).sum();
            let is_small = |member: &&Member| member.body.points() <= REPEATED.0 && !member.op.is("metalx.scatter");
            // A scatter could overwrite what another threadgroup is still to read.
            let is_overwritten = |input: &Value| leader.op.operands().contains(input);
            let reads = || before.iter().flat_map(|member| member.body.bytes_by_tensor());
            let touches_target = reads()
                .map(|read| read.0)
                .chain(before.iter().flat_map(|member| member.op.results()))
                .any(|tensor| is_overwritten(&tensor));
            if held > REPEATED.1 || !before.iter().all(is_small) || Tile::of(leader.op).is_some() || touches_target {
                return None;
            }
            let per_thread = if leader.op.attr("over").is_some() { 32 } else { WIDE };
            let groups = (leader.body.points() / (GROUP * per_thread) as f64).max(1.0);
            let latency: f64 = before.iter().map(|member| self.latency(&Split::default(), member, GROUP)).sum();
            let flops: f64 =
                before.iter().map(|member| member.body.points().max(GROUP as f64) * flops_per_point(member)).sum();
            let reread = reads().filter(|read| !self.inner.contains(&read.0)).map(|read| read.1).sum::<f64>() * REREAD;
            let waves = (groups / (CORES * (CORE_THREADS / GROUP) as f64)).max(1.0);
            nanos += overlapped([latency * waves, groups * flops / (CORES * CORE_FLOPS), groups * reread / BANDWIDTH]);
        }
        let scatters = shared.iter().filter_map(|member| Some((member.op, self.scatter_start(member, leader.op)?)));
        let repeated = before.iter().map(|member| member.op).collect();
        let grid = Grid { leader: leader.op, repeated, scatters: scatters.collect() };
        let threads = Tile::of(leader.op).map_or(GROUP, Tile::threads);
        Some(Form { size: None, split: Split::default(), grid: Some(grid), threads, bytes, nanos })
    }
}
