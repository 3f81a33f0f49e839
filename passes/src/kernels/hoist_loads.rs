//! `metalx-hoist-loads`: a kernel with few threads starts with its loads, so that it waits for memory only once.
//!
//! With many threads, a GPU hides the wait of one behind the work of others. With few, each stretch between two
//! barriers waits anew, because compilers leave a load on its side of a barrier. A product of a normalised vector and
//! a matrix would then fetch the matrix only after the norm is known.
//!
//! ```mlir
//! metalx.barrier threadgroup
//! %w = metalx.load %weights[%t] : memref<64xf32, "device"> -> f32
//! // becomes
//! %w = metalx.load %weights[%t] : memref<64xf32, "device"> -> f32
//! metalx.barrier threadgroup
//! ```

use metalx_dialect::{Op, Pass, Result, Space, Value};
use rustc_hash::FxHashSet;

use crate::analysis::accesses::written_memory;
use crate::analysis::kernels;
use crate::target;

pub const PASS: Pass = Pass { name: "metalx-hoist-loads", summary: "Start a small kernel with its loads", run };

fn run(module: Op) -> Result {
    let target = target::of(module)?;
    for kernel in kernels(module) {
        let ops = kernel.body(0).ops();
        let groups = kernel.find(|op| op.is("metalx.group")).into_iter().map(|op| op.int("count")).max().unwrap_or(1);
        // Behind a loop, an early load would hold its register for long and save little.
        let straight = ops.split(|&op| has_loop(op)).next().unwrap_or_default();
        if groups * kernel.int("threads") <= target.busy_threads() && straight.iter().any(|op| op.is("metalx.barrier"))
        {
            hoist(straight, &written_memory(kernel).collect(), target.spare_registers);
        }
    }
    Ok(())
}

fn has_loop(op: Op) -> bool {
    std::iter::once(op).chain(op.walk()).any(|inner| matches!(inner.name(), "scf.for" | "scf.while"))
}

/// Moves the loads of memory that is not `written` to the front of `ops`, in order, with what gives their positions.
fn hoist(ops: &[Op], written: &FxHashSet<Value>, spare_registers: i64) {
    // The values at the front that no load from device memory gives, so that using one does not wait.
    let mut known: FxHashSet<Value> = FxHashSet::default();
    let (mut first_left, mut registers) = (None, 0);
    for &op in ops {
        let is_ready = op.operands().iter().all(|operand| operand.op().is_none() || known.contains(operand));
        let loads = |space| op.is("metalx.load") && op.operand(0).ty().space() == space;
        let moves = if !is_ready {
            false
        } else if loads(Space::Device) && !written.contains(&op.operand(0)) {
            registers += op.result_types().into_iter().map(|ty| (ty.bytes() / 4).max(1)).sum::<i64>();
            registers <= spare_registers
        } else if loads(Space::Constant) || gives_position(op) {
            known.extend(op.results());
            true
        } else {
            false
        };
        match first_left {
            Some(front) if moves => op.move_before(front),
            None if !moves => first_left = Some(op),
            _ => {}
        }
    }
}

fn gives_position(op: Op) -> bool {
    matches!(op.name(), "metalx.thread" | "metalx.group" | "metalx.index" | "metalx.clamp")
}
