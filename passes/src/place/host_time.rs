//! The time of a loop or a branch that the host steps through, with dispatches for the ops inside.
//!
//! It is what the same loop inside one kernel has to beat. It is rough, since the ops inside have not been placed yet.

use metalx_dialect::ops::For;
use metalx_dialect::{Block, Op};

use super::candidate::{Candidate, UseCounts};
use super::form::best_form;
use super::grid_form::grid_work;
use super::unit::Unit;
use crate::analysis::{expected_trips, is_control, is_loop_op};
use crate::target::Target;

/// The dispatches for each op. About every second op finds another's kernel to share.
const DISPATCHES_PER_OP: f64 = 0.5;
/// The bytes that are assumed of a result's element.
const ELEMENT_BYTES: f64 = 4.0;

/// The nanoseconds of the loop or branch `op`, if the host runs it.
pub fn nanos_on_host(target: &Target, op: Op) -> f64 {
    let inside = op.blocks().into_iter().flat_map(Block::ops).filter(|&inner| is_control(inner) || is_loop_op(inner));
    let trip: f64 = inside.map(|inner| step_nanos(target, &Unit::new(target, inner))).sum();
    // The host waits to learn the outcome of a branch or a test. It queues trips ahead, so a loop waits about once.
    let waiting = if For::is(op) { 0.0 } else { target.readback_nanos };
    expected_trips(op) * trip + waiting
}

/// The nanoseconds of one unit inside, with its dispatches.
fn step_nanos(target: &Target, unit: &Unit) -> f64 {
    if is_control(unit.op) {
        let on_host = nanos_on_host(target, unit.op);
        let form = best_form(&Candidate::new(target, &[unit], &UseCounts::default()));
        return match form.filter(|_| unit.obstacle().is_none()) {
            Some(form) => on_host.min(form.nanos + target.dispatch_nanos),
            None => on_host,
        };
    }
    let member = &unit.members[0];
    let read: f64 = member.body.bytes_by_tensor().iter().map(|(_, bytes)| bytes).sum();
    let written = member.body.points().min(member.result_elements() as f64) * ELEMENT_BYTES;
    target.dispatch_nanos * DISPATCHES_PER_OP + grid_work(target, &[member], read + written).nanos(target)
}
