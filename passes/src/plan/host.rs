//! The host's steps, once every tensor has its memory.

use metalx_dialect::{Attr, Block, Builder, Op, Space, Type, Value};

use super::assign_memory::Memories;
use crate::analysis::{Team, flag_read, inputs, tensor_ops};

/// Moves the steps of `block` to the builder.
pub fn rewrite(b: &Builder, block: Block, memories: &Memories) {
    for op in block.ops() {
        b.located(op.location(), || step(b, op, memories));
    }
}

fn step(b: &Builder, op: Op, memories: &Memories) {
    let of = |values: Vec<Value>| values.iter().map(|value| memories[value]).collect::<Vec<_>>();
    let region = |region: usize| {
        rewrite(b, op.body(region), memories);
        Vec::new()
    };
    let flag = |steered: Op, guard: Option<Value>| {
        let tensor = flag_read(steered).expect("a flag is read from a tensor").operand(0);
        b.op("metalx.flag").operands(&[memories[&tensor]]).operands(guard.as_slice()).result(Type::bool())
    };
    match op.name() {
        "arith.constant" if !op.result(0).ty().is_tensor() => _ = b.insert(op),
        "metalx.team" => team(b, Team(op), memories),
        "metalx.host_call" => {
            let (inputs, outputs) = (of(op.operands()), of(op.results()));
            let call = b.op(op.name()).operands(&inputs).operands(&outputs);
            let call = ["target", "config", "signature"]
                .iter()
                .fold(call, |call, name| call.attr(name, op.attr(name).expect("verified")));
            call.attr("operandSegmentSizes", Attr::sizes(&[inputs.len(), outputs.len()])).build();
        }
        "scf.for" => {
            let block = b.block(&[Type::index()], "scf.yield", |counter| {
                op.body(0).argument(0).replace_with(counter[0]);
                region(0)
            });
            keep_reason(op, b.op("scf.for").operands(&op.operands()[..3]).region(block).build());
        }
        "scf.while" => {
            let words = Type::memory(2, Type::int(32), Space::Device);
            let guard = can_run_ahead(op).then(|| b.op("metalx.alloc").result(words));
            let test = b.block(&[], "scf.condition", |_| {
                region(0);
                vec![flag(op.body(0).terminator(), guard)]
            });
            keep_reason(op, b.op("scf.while").regions([test, b.block(&[], "scf.yield", |_| region(1))]).build());
        }
        "scf.if" => {
            let (flag, branches) = (flag(op, None), [0, 1].map(|branch| b.block(&[], "scf.yield", |_| region(branch))));
            keep_reason(op, b.op("scf.if").operands(&[flag]).regions(branches).build());
        }
        "scf.yield" => {
            for k in op.axes("swaps") {
                let home = op.parent().expect("a loop or a branch").result(k);
                b.op("metalx.swap").operands(&of(vec![home, op.operand(k)])).build();
            }
        }
        _ => {}
    }
}

fn keep_reason(old: Op, new: Op) {
    if let Some(reason) = old.attr("apart") {
        new.set_attr("apart", reason);
    }
}

/// Whether a loop is nothing but dispatches that need no answer, which can be queued before it is known to go on.
fn can_run_ahead(op: Op) -> bool {
    let waits = |op: Op| match Team::of(op) {
        Some(team) => team.is_unbounded(),
        None => Team::around(op).is_none() && matches!(op.name(), "scf.while" | "scf.if" | "metalx.host_call"),
    };
    !op.blocks().into_iter().flat_map(tensor_ops).any(waits)
}

fn team(b: &Builder, team: Team, memories: &Memories) {
    let body = team.0.body(0);
    let (ops, inner) = (tensor_ops(body), Builder::before(body.first().expect("a team ends with a yield")));
    let contents: Memories = inputs(team.0)
        .into_iter()
        .filter(|input| input.ty().is_tensor())
        .map(|input| (input, inner.op("metalx.contents").operands(&[memories[&input]]).result(input.ty())))
        .collect();
    for op in body.walk() {
        for (position, operand) in op.operands().iter().enumerate() {
            contents.get(operand).inspect(|&&inside| op.set_operand(position, inside));
        }
    }
    for op in ops {
        for (result, &memory) in
            op.results().into_iter().rev().filter_map(|result| Some((result, memories.get(&result)?)))
        {
            inner.move_before(op.next().expect("a terminator follows"));
            inner.op("metalx.keep").operands(&[result, memory]).build();
        }
    }
    body.terminator().set_operands(&[]);
    b.op("metalx.team").attrs(team.0.attrs()).region(body).build();
}
