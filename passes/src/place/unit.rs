//! A unit of placement: one op of a block, with all that is inside it.

use metalx_dialect::{Op, Value};

use crate::analysis::{Body, consumed, expected_trips, inputs, is_loop_op, tensor_ops_of};

/// A loop-level op in a unit.
pub struct Member {
    pub op: Op,
    pub body: Body,
    /// How often it runs each time the unit does.
    pub runs: f64,
}

pub struct Unit {
    pub op: Op,
    /// It and the tensor ops inside it.
    pub ops: Vec<Op>,
    pub members: Vec<Member>,
    /// The tensors from outside that it uses.
    pub inputs: Vec<Value>,
    /// Those of them that it overwrites.
    pub consumed: Vec<Value>,
}

impl Unit {
    pub fn new(op: Op) -> Unit {
        let ops = tensor_ops_of(op);
        let member = |&inner: &Op| {
            let loops = inner.ancestors().take_while(|&around| around != op).chain([op]);
            Member { op: inner, body: Body::of(inner), runs: loops.map(expected_trips).product() }
        };
        let members = ops.iter().filter(|&&inner| is_loop_op(inner)).map(member).collect();
        let inputs = inputs(op).into_iter().filter(|input| input.ty().is_tensor()).collect();
        Unit { op, members, inputs, consumed: consumed(op), ops }
    }

    /// Whether it must keep its order with others of which this holds.
    pub fn has_effect(&self) -> bool {
        self.ops.iter().any(|op| op.is("metalx.host_call"))
    }

    pub fn has_loop(&self) -> bool {
        self.ops.iter().any(|op| matches!(op.name(), "scf.for" | "scf.while"))
    }

    /// The number of its scalar ops.
    pub fn code(&self) -> usize {
        self.members.iter().map(|member| member.body.size + 1).sum()
    }

    /// Why no team can run it, if none can.
    pub fn obstacle(&self) -> Option<&'static str> {
        let tests = self.ops.iter().filter(|op| op.is("scf.while")).map(|op| op.body(0));
        if self.has_effect() {
            Some("it calls the host")
        } else if self.ops.iter().any(|op| op.is("metalx.seed")) {
            Some("it needs a new seed each time")
        } else if tests.flat_map(crate::analysis::tensor_ops).any(|op| matches!(op.name(), "scf.for" | "scf.while")) {
            Some("a loop in a loop's test could not be suspended")
        } else {
            None
        }
    }
}
