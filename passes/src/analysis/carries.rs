//! Control flow on tensors, and the values that are updated in place.

use metalx_dialect::{Block, Builder, Op, Value, types};
use rustc_hash::FxHashSet;

use super::is_loop_op;

/// Whether `op` is a loop or a branch.
pub fn is_control(op: Op) -> bool {
    matches!(op.name(), "scf.for" | "scf.while" | "scf.if")
}

/// An `scf.for`, or an `scf.while` whose test passes its arguments on unchanged.
#[derive(Clone, Copy)]
pub struct Loop(pub Op);

impl Loop {
    pub fn of(op: Op) -> Option<Loop> {
        matches!(op.name(), "scf.for" | "scf.while").then_some(Loop(op))
    }

    fn is_counted(self) -> bool {
        self.0.is("scf.for")
    }

    /// The position of the first initial value among the operands.
    pub fn first_init(self) -> usize {
        if self.is_counted() { 3 } else { 0 }
    }

    pub fn inits(self) -> Vec<Value> {
        self.0.operands().split_off(self.first_init())
    }

    pub fn body(self) -> Block {
        self.0.body(usize::from(!self.is_counted()))
    }

    /// The carried values as the body sees them.
    pub fn arguments(self) -> Vec<Value> {
        self.body().arguments().split_off(usize::from(self.is_counted()))
    }

    /// Carried value `k` as each block sees it.
    pub fn views(self, k: usize) -> Vec<Value> {
        self.0.blocks().into_iter().map(|block| block.argument(k + usize::from(self.is_counted()))).collect()
    }

    /// Stops carrying the values that `drop` picks. Only the loop's own terminators may still use them.
    pub fn drop_carries(self, drop: &[bool]) -> Loop {
        let keep = |values: Vec<Value>| -> Vec<Value> {
            let fixed = values.len() - drop.len();
            values.into_iter().enumerate().filter(|&(i, _)| i < fixed || !drop[i - fixed]).map(|kept| kept.1).collect()
        };
        for block in self.0.blocks() {
            block.terminator().set_operands(&keep(block.yielded()));
            let fixed = usize::from(self.is_counted());
            (0..drop.len()).rev().filter(|&k| drop[k]).for_each(|k| block.remove_argument(fixed + k));
        }
        let results = keep(self.0.results());

        let b = Builder::before(self.0);
        let new = b
            .op(self.0.name())
            .operands(&keep(self.0.operands()))
            .results(&types(&results))
            .regions(self.0.blocks())
            .build();
        results.iter().zip(new.results()).for_each(|(old, new)| old.replace_with(new));
        self.0.erase();
        Loop(new)
    }
}

/// The ops of `block` that work on tensors, at any depth of control flow and teams, each before those inside it.
pub fn tensor_ops(block: Block) -> Vec<Op> {
    tensor_ops_where(block, |_| true)
}

/// Those of them that are `wanted`.
pub fn tensor_ops_where(block: Block, wanted: impl Fn(Op) -> bool) -> Vec<Op> {
    block.find(|op| !is_loop_op(op), wanted)
}

/// `op`, and the tensor ops inside it.
pub fn tensor_ops_of(op: Op) -> Vec<Op> {
    let inner = op.blocks().into_iter().filter(|_| !is_loop_op(op)).flat_map(tensor_ops);
    std::iter::once(op).chain(inner).collect()
}

/// Whether `op`, or a tensor op inside it, calls the host.
pub fn calls_host(op: Op) -> bool {
    tensor_ops_of(op).iter().any(|inner| inner.is("metalx.host_call"))
}

/// The read that gives an `scf.if` or an `scf.condition` its flag.
pub fn flag_read(op: Op) -> Option<Op> {
    matches!(op.name(), "scf.if" | "scf.condition").then(|| op.operand(0).defined_by("metalx.read")).flatten()
}

/// The values from outside `op` that it uses, at any depth, each once. A flag counts as its tensor.
pub fn inputs(op: Op) -> Vec<Value> {
    let ops: Vec<Op> = flag_read(op).into_iter().chain([op]).chain(op.walk()).collect();
    let mut seen: FxHashSet<Value> = ops.iter().flat_map(|op| op.results()).collect();
    seen.extend(ops.iter().flat_map(|op| op.blocks()).flat_map(Block::arguments));
    ops.iter().flat_map(|op| op.operands()).filter(|&value| seen.insert(value)).collect()
}

/// The positions of the operands that `op` updates in place, in the order of its results.
pub fn consumed_operands(op: Op) -> std::ops::Range<usize> {
    match Loop::of(op) {
        Some(carrier) => carrier.first_init()..op.operands().len(),
        None if op.is("metalx.scatter") => 0..op.results().len(),
        None => 0..0,
    }
}

/// The tensors from outside `op` whose memory it may overwrite or take for a result.
pub fn consumed(op: Op) -> Vec<Value> {
    let mut values = Vec::new();
    for inner in tensor_ops_of(op) {
        values.extend(consumed_operands(inner).map(|position| inner.operand(position)));
        if inner.is("scf.yield") {
            values.extend(inner.operands());
        }
    }
    let blocks = op.blocks();
    values.retain(|&value| !blocks.iter().any(|block| block.defines(value)));
    values
}

/// The value whose memory `value` takes over, if its op works in place.
pub fn predecessor(value: Value) -> Option<Value> {
    let op = value.op()?;
    match op.name() {
        "metalx.team" => Some(op.body(0).terminator().operand(value.number())),
        "scf.if" => op.blocks().into_iter().find_map(|branch| {
            let origin = origin_in(branch, branch.terminator().operand(value.number()));
            (!branch.defines(origin)).then_some(origin)
        }),
        _ => consumed_operands(op).nth(value.number()).map(|position| op.operand(position)),
    }
}

/// The start of the chain of in-place updates in `block` that ends with `value`.
pub fn origin_in(block: Block, mut value: Value) -> Value {
    while block.defines(value)
        && let Some(earlier) = predecessor(value)
    {
        value = earlier;
    }
    value
}
