//! `metalx-assign-memory`: the function comes to work on memory, and each tensor in a team names its own.
//!
//! Results and buffers that are exchanged are allocations of their own. Every other tensor that crosses kernels is a
//! view of one scratch buffer, and shares its bytes with tensors that are not alive at the same time.

use metalx_dialect::{Attr, Block, Builder, Error, Op, Pass, Result, Space, Type, Value};
use metalx_program::ALIGNMENT;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lifetimes::Timeline;
use super::packing::pack;
use super::{aliases, host, local};
use crate::analysis::{Team, is_loop_op, main_function, tensor_ops};
use crate::util::ceil_div;

pub const PASS: Pass = Pass { name: "metalx-assign-memory", summary: "Give each tensor a buffer or local memory", run };

/// The memory of each tensor. One that the grid only passes from op to op has none.
pub type Memories = FxHashMap<Value, Value>;

fn device_memory(tensor: Value) -> Type {
    Type::memory(tensor.ty().count(), tensor.element(), Space::Device)
}

fn run(module: Op) -> Result {
    let function = main_function(module)?;
    let old = function.body(0);
    let ops = tensor_ops(old);
    if old.arguments().iter().chain(&old.yielded()).any(|value| value.ty().is_memory()) {
        return Ok(());
    }
    let is_unplaced = |op: &&Op| is_loop_op(**op) && Team::around(**op).is_none() && op.result(0).ty().count() > 0;
    Error::all(ops.iter().filter(is_unplaced).map(|&op| Error::at(op, "is in no team; run the place stage first")))?;

    let b = Builder::before(function);
    let types: Vec<Type> = old.arguments().into_iter().map(device_memory).collect();
    let block = b.block(&types, "func.return", |arguments| {
        let memories = assign(&b, old, &ops, arguments);
        let results = old.yielded().iter().map(|result| memories[result]).collect();
        host::rewrite(&b, old, &memories);
        results
    });
    let new = b.op("func.func").attrs(function.attrs()).region(block).build();
    let results: Vec<Type> = block.yielded().into_iter().map(Value::ty).collect();
    new.set_attr("function_type", Attr::of_type(Type::function(&types, &results)));
    new.remove_attr("metalx.aliases");
    function.erase();
    Ok(())
}

fn assign(b: &Builder, block: Block, ops: &[Op], arguments: &[Value]) -> Memories {
    let mut memories = Memories::default();
    let sets = aliases::sets(block);
    let (mut on_device, mut by_team) = (Vec::new(), FxHashMap::<Op, Vec<&[Value]>>::default());
    for set in &sets {
        let team = |value: &Value| value.block()?.parent()?.ancestors().find_map(Team::of);
        match set.iter().map(team).collect::<Option<Vec<Team>>>() {
            Some(teams) => by_team.entry(teams[0].0).or_default().push(set),
            None => on_device.push(&set[..]),
        }
    }
    for team in ops.iter().copied().filter_map(Team::of) {
        let mut sets = by_team.remove(&team.0).unwrap_or_default();
        sets.retain(|set| team.size().is_some() || set[0].op().is_some_and(|op| op.flag("prologue")));
        for (&set, memory) in sets.iter().zip(local::place(team, team.size().unwrap_or(team.threads()), &sets)) {
            match memory {
                Some(memory) => memories.extend(set.iter().map(|&value| (value, memory))),
                None => on_device.push(set),
            }
        }
    }

    let exchanged = |op: &Op| {
        op.axes("swaps")
            .into_iter()
            .flat_map(|k| [op.operand(k), op.parent().expect("a loop").result(k)])
            .collect::<Vec<_>>()
    };
    let whole: FxHashSet<Value> = ops.iter().flat_map(exchanged).chain(block.yielded()).collect();
    let mut scratch = Vec::new();
    for set in on_device {
        let first = set[0];
        let memory = if first.op().is_none() && first.block() == Some(block) {
            arguments[first.number()]
        } else if let Some(constant) = first.constant() {
            b.op("metalx.data").attr("value", constant).result(device_memory(first))
        } else if set.iter().any(|value| whole.contains(value)) {
            b.op("metalx.alloc").result(device_memory(first))
        } else {
            scratch.push(set);
            continue;
        };
        memories.extend(set.iter().map(|&value| (value, memory)));
    }

    let timeline = Timeline::of(block);
    let padded = |set: &[Value]| ceil_div(set[0].ty().bytes(), ALIGNMENT as i64) * ALIGNMENT as i64;
    let offsets = pack(&scratch.iter().map(|set| (padded(set), timeline.span(set))).collect::<Vec<_>>(), i64::MAX);
    let offsets: Vec<i64> = offsets.into_iter().map(|offset| offset.expect("there is no limit")).collect();
    if let Some(total) = scratch.iter().zip(&offsets).map(|(set, offset)| offset + padded(set)).max() {
        let all = b.op("metalx.alloc").result(Type::memory(total, Type::int(8), Space::Device));
        for (set, offset) in scratch.into_iter().zip(offsets) {
            let view = b.op("metalx.view").operands(&[all]).attr("offset", Attr::int(offset));
            let view = view.results(&[device_memory(set[0])]).build().result(0);
            memories.extend(set.iter().map(|&value| (value, view)));
        }
    }
    memories
}
