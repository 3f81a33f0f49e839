//! `metalx-rotate-loops`: a loop over large tensors computes its flag at the end of each trip, and carries it.
//!
//! The host will run such a loop. A test of its own would be a dispatch of its own; in the body it joins the kernel that
//! computes what it reads.
//!
//! ```mlir
//! while (%x = %start) { test(%x) } do { yield step(%x) }
//! // becomes
//! while (%x = %start, %flag = test(%start)) { %flag } do { %next = step(%x); yield %next, test(%next) }
//! ```

use metalx_dialect::index::Expr;
use metalx_dialect::{Block, Builder, Op, Pass, Result, Value};

use crate::analysis::{Loop, flag_read, main_block, tensor_ops_where};
use crate::rewrite::Inliner;
use crate::target;

pub const PASS: Pass = Pass { name: "metalx-rotate-loops", summary: "Move a large loop's test into its body", run };

/// From how many times [`one_group_values`](target::Target::one_group_values) a carried tensor is large. One team
/// would then take several dispatches' time for each trip, so no team runs the loop, unless it has independent axes.
const LARGE_STATE_DISPATCHES: i64 = 4;

fn run(module: Op) -> Result {
    let large_elements = LARGE_STATE_DISPATCHES * target::of(module)?.one_group_values();
    for op in tensor_ops_where(main_block(module)?, |op| op.is("scf.while")) {
        let is_large = op.results().iter().any(|result| result.ty().count() >= large_elements);
        if let Some(map) = simple_test(op.body(0)).filter(|_| is_large) {
            rotate(Loop(op), map);
        }
    }
    Ok(())
}

/// The `map` that computes the flag, if the block `test` does nothing else. A longer test is not worth having twice.
fn simple_test(test: Block) -> Option<Op> {
    // This leaves out constants and the read of the flag, and keeps the terminator.
    let does_work = |op: &Op| !op.blocks().is_empty() || op.results().is_empty();
    let [map, _] = test.ops().into_iter().filter(does_work).collect::<Vec<_>>()[..] else { return None };
    let flag = flag_read(test.terminator())?.operand(0);
    (map.is("metalx.map") && map.results() == [flag]).then_some(map)
}

/// Copies the test, reading `values` in place of the loop's `arguments`.
struct Test<'a> {
    b: &'a Builder,
    arguments: Vec<Value>,
    values: &'a [Value],
}

impl Inliner for Test<'_> {
    fn builder(&self) -> &Builder {
        self.b
    }

    fn read(&self, tensor: Value, index: &[Expr]) -> Value {
        let position = self.arguments.iter().position(|&argument| argument == tensor);
        self.b.read(position.map_or(tensor, |position| self.values[position]), index)
    }
}

fn rotate(carrier: Loop, map: Op) {
    let (op, test, body) = (carrier.0, carrier.0.body(0), carrier.body());
    // The carried `values`, and after them the outcome of the test for those.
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
