//! `metalx-hoist-invariants`: what every trip of a loop would compute alike is computed once, before it.
//!
//! Fusion may put a cheap value back. Constants go to the start of the function, out of branches too.

use metalx_dialect::ops::{Loop, Scatter, arith};
use metalx_dialect::{Op, Pass, Result};

use crate::analysis::{inputs, is_loop_op, main_block, tensor_ops_where};

pub const PASS: Pass = Pass { name: "metalx-hoist-invariants", summary: "Move invariant ops out of loops", run };

fn run(module: Op) -> Result {
    let block = main_block(module)?;
    let is_in_body = |op: Op| op.ancestors().any(is_loop_op);
    let is_hoisted = |op: Op| arith::Constant::is(op) && (op.result(0).ty().is_tensor() || !is_in_body(op));
    let mut constants = block.find(|_| true, is_hoisted);
    constants.sort_by_cached_key(|&op| is_in_body(op));
    for constant in constants.into_iter().rev() {
        constant.move_before(block.first().expect("a block ends with a terminator"));
    }
    for carrier in tensor_ops_where(block, Loop::is).into_iter().rev() {
        for body in carrier.blocks() {
            // An update stays, to be made in place.
            for op in body.ops().into_iter().filter(|&op| is_loop_op(op) && !Scatter::is(op)) {
                if !inputs(op).into_iter().any(|input| body.defines(input)) {
                    op.move_before(carrier);
                }
            }
        }
    }
    Ok(())
}
