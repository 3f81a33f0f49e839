//! `metalx-hoist-invariants`: what every trip of a loop would compute alike is computed once, before it.
//!
//! Fusion may put a cheap value back. Constants go to the start of the function, out of branches too.

use metalx_dialect::{Op, Pass, Result};

use crate::analysis::{Loop, inputs, is_loop_op, main_block, tensor_ops_where};

pub const PASS: Pass = Pass { name: "metalx-hoist-invariants", summary: "Move invariant ops out of loops", run };

fn run(module: Op) -> Result {
    let block = main_block(module)?;
    let is_in_body = |op: Op| op.ancestors().any(is_loop_op);
    let is_hoisted = |op: Op| op.is("arith.constant") && (op.result(0).ty().is_tensor() || !is_in_body(op));
    let mut constants = block.find(|_| true, is_hoisted);
    constants.sort_by_cached_key(|&op| is_in_body(op));
    for constant in constants.into_iter().rev() {
        constant.move_before(block.first().expect("a block ends with a terminator"));
    }
    for carrier in tensor_ops_where(block, |op| Loop::of(op).is_some()).into_iter().rev().map(Loop) {
        for body in carrier.0.blocks() {
            // An update stays, to be made in place; so does the flag, which belongs to its loop.
            for op in body.ops().into_iter().filter(|&op| is_loop_op(op) && !op.is("metalx.scatter")) {
                if !inputs(op).into_iter().any(|input| body.defines(input)) {
                    op.move_before(carrier.0);
                }
            }
        }
    }
    Ok(())
}
