//! What is placed: one op of a block, with all that is inside it.

use metalx_dialect::ops::{Loop, While};
use metalx_dialect::{Op, Value, ops};

use crate::analysis::code_size::least_lines;
use crate::analysis::forms::Collisions;
use crate::analysis::{
    Body, calls_host, consumed, expected_trips, inputs, is_control, is_loop_op, tensor_ops, tensor_ops_of,
};
use crate::target::Target;

/// The loops and branches that may be inside each other in one kernel. Each is a pair of braces in MSL, which Apple's
/// compiler allows to nest only so deep. The host runs those around them.
const MAX_NESTING: usize = 12;
/// The lines of MSL for a loop or a branch, with the tests by which it suspends and resumes.
const CONTROL_LINES: usize = 50;

/// An op of a block that goes into a kernel whole, or not at all: a loop-level op, or a loop or branch of them.
pub struct Unit {
    pub op: Op,
    /// It and the tensor ops inside it.
    pub ops: Vec<Op>,
    /// The loop-level ops among those.
    pub members: Vec<Member>,
    /// The tensors from outside that it uses.
    pub inputs: Vec<Value>,
    /// Those of them that it overwrites.
    pub consumed: Vec<Value>,
}

/// A loop-level op in a unit.
pub struct Member {
    pub op: Op,
    pub body: Body,
    /// How often it runs each time the unit does: the product of the trips of the loops around it.
    pub runs: f64,
    /// The lines of MSL in its shortest form.
    pub lines: usize,
}

impl Unit {
    /// Whether `op` does any work, unlike a constant or a terminator.
    pub fn is_unit(op: Op) -> bool {
        is_loop_op(op) || is_control(op) || ops::HostCall::is(op) || ops::CustomKernel::is(op) || ops::Seed::is(op)
    }

    pub fn new(target: &Target, op: Op) -> Unit {
        let ops = tensor_ops_of(op);
        let member = |&inner: &Op| {
            let around = inner.ancestors().take_while(|&around| around != op).chain([op]);
            Member {
                op: inner,
                body: Body::of(inner),
                lines: least_lines(target, inner),
                runs: around.map(expected_trips).product(),
            }
        };
        let members = ops.iter().filter(|&&inner| is_loop_op(inner)).map(member).collect();
        let inputs = inputs(op).into_iter().filter(|input| input.ty().is_tensor()).collect();
        Unit { op, members, inputs, consumed: consumed(op), ops }
    }

    /// Whether it has a side effect. Such units keep their order among themselves.
    pub fn has_effect(&self) -> bool {
        calls_host(self.op)
    }

    pub fn has_loop(&self) -> bool {
        self.ops.iter().any(|&op| Loop::is(op))
    }

    /// The size of its code: the scalar ops of its members, and a store for each.
    pub fn scalar_ops(&self) -> usize {
        self.members.iter().map(|member| member.body.size + 1).sum()
    }

    /// The lines of MSL in its shortest form.
    pub fn lines(&self) -> usize {
        let controls = self.ops.iter().filter(|&&op| is_control(op)).count();
        self.members.iter().map(|member| member.lines).sum::<usize>() + controls * CONTROL_LINES
    }

    /// The most of its loops and branches that an op is inside.
    fn nesting(&self) -> usize {
        let depth = |op: &Op| op.ancestors().take_while(|&around| around != self.op).count();
        self.ops.iter().map(depth).max().unwrap_or(0)
    }

    /// Why no team can run it, if none can.
    pub fn obstacle(&self) -> Option<&'static str> {
        let tests = self.ops.iter().filter(|op| While::is(**op)).map(|op| op.body(0));
        if self.has_effect() {
            Some("it calls the host")
        } else if self.ops.iter().any(|&op| ops::Seed::is(op)) {
            Some("it needs a new seed each time")
        } else if tests.flat_map(tensor_ops).any(Loop::is) {
            Some("a loop in a loop's test could not be suspended")
        } else if self.nesting() > MAX_NESTING {
            Some("its loops and branches nest too deeply for one kernel")
        } else {
            None
        }
    }
}

impl Member {
    /// The instructions for one point of its domain: a store or a combination, its arithmetic, and its loads.
    pub fn instructions_per_point(&self, target: &Target) -> f64 {
        let loads: f64 = self.body.reads.iter().map(|read| read.trips).sum();
        1.0 + self.body.flops + target.load_instructions * loads
    }

    /// The points that one thread must take in turn, however many threads there are: a scatter's colliding updates.
    pub fn serial_points(&self) -> f64 {
        if self.is_scatter() { Collisions::count(self.op) as f64 } else { 1.0 }
    }

    /// The elements of each of its results.
    pub fn result_elements(&self) -> i64 {
        self.op.result(0).ty().count()
    }

    pub fn is_scatter(&self) -> bool {
        ops::Scatter::is(self.op)
    }
}
