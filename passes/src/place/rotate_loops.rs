//! `metalx-rotate-loops`: a loop over large tensors computes its flag at the end of each trip, and carries it.
//!
//! The host will run such a loop. A test of its own would be a dispatch of its own; in the body it joins the kernel that
//! computes what it reads.

use metalx_dialect::{Builder, Op, Pass, Result, Value};

use crate::analysis::{Loop, flag_read, main_block, tensor_ops_where};
use crate::rewrite::Inliner;

pub const PASS: Pass = Pass { name: "metalx-rotate-loops", summary: "Move a large loop's test into its body", run };

/// The elements of a carried tensor from which no team would run the loop, unless it falls into many problems.
const LARGE: i64 = 1 << 17;

fn run(module: Op) -> Result {
    for op in tensor_ops_where(main_block(module)?, |op| op.is("scf.while")) {
        let test = op.body(0);
        let is_large = op.results().iter().any(|result| result.ty().count() >= LARGE);
        let steps: Vec<Op> =
            test.ops().into_iter().filter(|step| !step.blocks().is_empty() || step.results().is_empty()).collect();
        if let [map, _] = steps[..]
            && is_large
            && map.is("metalx.map")
            && flag_read(test.terminator()).is_some_and(|read| map.results() == [read.operand(0)])
        {
            rotate(Loop(op), map);
        }
    }
    Ok(())
}

/// Copies the test, reading other tensors for the loop's arguments.
struct Test<'a> {
    b: &'a Builder,
    arguments: Vec<Value>,
    values: &'a [Value],
}

impl Inliner for Test<'_> {
    fn builder(&self) -> &Builder {
        self.b
    }

    fn read(&self, tensor: Value, index: &[metalx_dialect::index::Expr]) -> Value {
        let position = self.arguments.iter().position(|&argument| argument == tensor);
        self.b.read(position.map_or(tensor, |position| self.values[position]), index)
    }
}

fn rotate(carrier: Loop, map: Op) {
    let (op, test, body) = (carrier.0, carrier.0.body(0), carrier.body());
    let with_flag = |before: Op, values: Vec<Value>| {
        let b = Builder::before(before);
        let copy = Test { b: &b, arguments: test.arguments(), values: &values };
        let flag = b.located(map.location(), || b.map(&[], |index| copy.body(map.body(0), index)[0]));
        [values, vec![flag]].concat()
    };
    let inits = with_flag(op, carrier.inits());
    body.terminator().set_operands(&with_flag(body.terminator(), body.yielded()));
    let ty = map.result(0).ty();
    let flag = test.add_argument(ty, map.location());
    body.add_argument(ty, map.location());
    map.replace_with(&[flag]);
    test.terminator().set_operands(&[test.yielded(), vec![flag]].concat());
    let (b, types) = (Builder::before(op), [op.result_types(), vec![ty]].concat());
    let new = b.op("scf.while").operands(&inits).results(&types).regions([test, body]).build();
    op.replace_with(&new.results()[..types.len() - 1]);
}
