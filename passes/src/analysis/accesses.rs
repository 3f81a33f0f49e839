//! What the ops of a kernel do to memory.

use metalx_dialect::{Op, Value};

/// The memory that the ops in `kernel` write, once for each. An op that takes memory and gives nothing writes it.
pub fn written_memory(kernel: Op) -> impl Iterator<Item = Value> {
    let operands = kernel.walk().into_iter().filter(|op| op.results().is_empty()).flat_map(Op::operands);
    operands.filter(|operand| operand.ty().is_memory())
}

/// The operands of an access after its memory and its index list.
pub fn stored_values(op: Op) -> Vec<Value> {
    op.operands().into_iter().skip(1).filter(|value| !value.ty().is_index()).collect()
}
