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
use metalx_dialect::ops::{Map, While};
use metalx_dialect::{Builder, Op, Pass, Result, Value};

use crate::analysis::{main_block, tensor_ops_where};
use crate::rewrite::Inliner;
use crate::target;

pub const PASS: Pass = Pass { name: "metalx-rotate-loops", summary: "Move a large loop's test into its body", run };

/// From how many times [`one_group_values`](target::Target::one_group_values) a carried tensor is large. One team
/// would then take several dispatches' time for each trip, so no team runs the loop, unless it has independent axes.
const LARGE_STATE_DISPATCHES: i64 = 4;

fn run(module: Op) -> Result {
    let large_elements = LARGE_STATE_DISPATCHES * target::of(module)?.one_group_values();
    for tested in tensor_ops_where(main_block(module)?, While::is).into_iter().filter_map(While::cast) {
        let is_large = tested.results().iter().any(|result| result.ty().count() >= large_elements);
        if let Some(map) = simple_test(tested).filter(|_| is_large) {
            rotate(tested, map);
        }
    }
    Ok(())
}

/// The `map` that computes the flag, if the test does nothing else. A longer test is not worth having twice.
fn simple_test(tested: While) -> Option<Map> {
    // This leaves out constants, and keeps the terminator.
    let does_work = |op: &Op| !op.blocks().is_empty() || op.results().is_empty();
    let [map, _] = tested.test().ops().into_iter().filter(does_work).collect::<Vec<_>>()[..] else { return None };
    Map::cast(map).filter(|map| map.results() == [tested.condition().flag()])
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

fn rotate(tested: While, map: Map) {
    let (op, test, body) = (tested.op(), tested.test(), tested.body());
    // The carried `values`, and after them the outcome of the test for those.
    let with_flag = |before: Op, values: Vec<Value>| {
        let b = Builder::before(before);
        let copy = Test { b: &b, arguments: test.arguments(), values: &values };
        let flag = b.located(map.location(), || b.map(&[], |index| copy.body(map.body(), index)[0]));
        [values, vec![flag]].concat()
    };
    let inits = with_flag(op, tested.inits());
    body.terminator().set_operands(&with_flag(body.terminator(), body.yielded()));
    let ty = map.result(0).ty();
    let flag = test.add_argument(ty, map.location());
    body.add_argument(ty, map.location());
    map.replace_with(&[flag]);
    let (b, types) = (Builder::before(op), [op.result_types(), vec![ty]].concat());
    let new = While::build(&b, &inits, test, body).results(&types);
    op.replace_with(&new.results()[..types.len() - 1]);
}
