//! Keeps the wait for the next slabs behind this step's multiplication.
//!
//! A factor is often computed from what is loaded: a convolution's is a load or zero, and a quantised one is scaled. A
//! thread stalls at the first op that uses a loaded value, so that op must come after the multiplication:
//!
//! | As emitted | After [`postpone_arithmetic`] |
//! |---|---|
//! | `x = load; y = x * scale; multiply; stage y` | `x = load; multiply; y = x * scale; stage y` |

use metalx_dialect::{Op, Value, ops};
use rustc_hash::FxHashSet;

use crate::kernels::emit::Emitter;

/// Moves to the builder's place the arithmetic that makes `fetched` from loads earlier in the same block.
pub fn postpone_arithmetic(e: &Emitter, fetched: &[Value]) {
    let block = e.b().current_block();
    let ops = block.ops();
    // The ops of the block whose results `op` uses, at any depth.
    let producers = |op: Op| {
        let operands = op.walk().into_iter().chain([op]).flat_map(Op::operands);
        operands.filter_map(Value::op).filter(|producer| producer.block() == Some(block))
    };
    let has_load = |op: Op| ops::Load::is(op) || op.walk().into_iter().any(ops::Load::is);

    // Backwards: find what the fetched values need. The loads among that stay early, with all that gives their
    // positions, which for a gather includes other loads.
    let mut needed: FxHashSet<Op> = fetched.iter().filter_map(|value| value.op()).collect();
    let mut stays_early = FxHashSet::default();
    for &op in ops.iter().rev() {
        if needed.contains(&op) {
            needed.extend(producers(op));
            if has_load(op) || stays_early.contains(&op) {
                stays_early.extend(producers(op).chain([op]));
            }
        }
    }
    // Each loaded value holds a register through the multiplication, where before only each fetched value did.
    let loads = needed.iter().filter(|&&op| has_load(op)).count();
    if loads > fetched.len() + e.target().prefetch_registers {
        return;
    }

    // Forwards: move everything else that depends on those loads, even if it is not needed, so that no op ends up
    // before its operands.
    let mut waits = FxHashSet::default();
    for op in ops {
        let uses_loaded = producers(op).any(|producer| waits.contains(&producer));
        if uses_loaded && !stays_early.contains(&op) {
            e.b().insert(op);
        }
        if uses_loaded || (stays_early.contains(&op) && has_load(op)) {
            waits.insert(op);
        }
    }
}
