//! `metalx-assign-memory`: the function comes to work on memory, and each tensor in a team names its own.
//!
//! ```mlir
//! %y = metalx.team ... -> tensor<8xf32> { %0 = metalx.map ... { metalx.read %x ... }  metalx.yield %0 }
//! // becomes
//! %out = metalx.alloc : memref<8xf32, "device">
//! metalx.team ... { %x = metalx.contents %in ...  %0 = metalx.map ...  metalx.keep %0 in %out }
//! ```
//!
//! Memory is given to each [alias set](super::aliases). A set that never leaves its team gets [local](super::local)
//! memory if that fits. Results and buffers that are exchanged are allocations of their own. Every other set is a view
//! of one scratch buffer, and shares its bytes with sets that are not alive at the same time.

use metalx_dialect::ops::{self, Carry, LoopOp, Team, annotations, func};
use metalx_dialect::{Block, Builder, Op, Pass, Result, Space, Type, Value, types};
use metalx_program::ALIGNMENT;
use rustc_hash::{FxHashMap, FxHashSet};

use super::host::{self, Memories};
use super::lifetimes::Timeline;
use super::packing::pack_in_pieces;
use super::{aliases, local, localize, reuse_memory};
use crate::analysis::{main_function, ownership, tensor_ops};
use crate::target::{self, Target};
use crate::util::ceil_div;

pub const PASS: Pass = Pass { name: "metalx-assign-memory", summary: "Give each tensor a buffer or local memory", run };

fn run(module: Op) -> Result {
    let (target, function) = (target::of(module)?, main_function(module)?);
    // From here on an alias set is one memory, whatever its members need. These say that it can be.
    ownership::check_memory_is_own(function)?;
    localize::check(function)?;
    reuse_memory::check(function)?;

    let (b, old) = (Builder::before(function), function.body(0));
    let inputs: Vec<Type> = old.arguments().into_iter().map(device_memory).collect();
    let block = b.block(&inputs, func::Return::NAME, |arguments| {
        let memories = assign(&target, &b, old, arguments);
        let results = old.yielded().iter().map(|result| memories[result]).collect();
        host::rewrite(&b, old, &memories);
        results
    });
    let function = func::Func::cast(function).expect("main is a function");
    let ty = Type::function(&inputs, &types(&block.yielded()));
    let new = func::Func::build(&b, &function.sym_name(), ty, block).like(function).finish();
    annotations::ALIASES.remove(new);
    function.erase();
    Ok(())
}

fn device_memory(tensor: Value) -> Type {
    Type::memory(tensor.ty().count(), tensor.element(), Space::Device)
}

/// Makes the memory of every tensor in `block`, whose own arguments lie in `arguments`.
fn assign(target: &Target, b: &Builder, block: Block, arguments: &[Value]) -> Memories {
    let (ops, sets) = (tensor_ops(block), aliases::sets(block));
    let mut memories = Memories::default();
    let mut give = |set: &[Value], memory: Value| memories.extend(set.iter().map(|&value| (value, memory)));
    let on_device = assign_local(target, &ops, &sets, &mut give);

    // The runtime hands a result to the caller and exchanges buffers as a whole, so those cannot be views.
    let exchanged =
        |carry: Carry| carry.swaps().into_iter().flat_map(move |k| [carry.operand(k), carry.owner().result(k)]);
    let whole: FxHashSet<Value> =
        ops.iter().copied().filter_map(Carry::cast).flat_map(exchanged).chain(block.yielded()).collect();
    let mut scratch = Vec::new();
    for set in on_device {
        let first = set[0];
        if first.op().is_none() && first.block() == Some(block) {
            give(set, arguments[first.number()]);
        } else if let Some(constant) = first.constant() {
            give(set, ops::Data::build(b, constant).result(device_memory(first)));
        } else if set.iter().any(|value| whole.contains(value)) {
            give(set, ops::Alloc::build(b).result(device_memory(first)));
        } else {
            scratch.push(set);
        }
    }
    assign_scratch(target, b, block, &scratch, &mut give);
    memories
}

/// Gives local memory to the sets that stay in one team and fit there. Returns those that need device memory.
fn assign_local<'a>(
    target: &Target,
    ops: &[Op],
    sets: &'a [Vec<Value>],
    give: &mut impl FnMut(&[Value], Value),
) -> Vec<&'a [Value]> {
    let (mut on_device, mut by_team) = (Vec::new(), FxHashMap::<Team, Vec<&[Value]>>::default());
    for set in sets {
        let team_of = |value: &Value| value.block()?.parent()?.ancestors().find_map(Team::cast);
        match set.iter().map(team_of).collect::<Option<Vec<Team>>>() {
            Some(teams) => by_team.entry(teams[0]).or_default().push(set),
            None => on_device.push(&set[..]),
        }
    }
    for team in ops.iter().copied().filter_map(Team::cast) {
        let mut sets = by_team.remove(&team).unwrap_or_default();
        // On the grid a thread passes each element from op to op, so only the prologue's tensors need memory at all.
        sets.retain(|set| !team.is_grid() || LoopOp::defining(set[0]).is_some_and(LoopOp::prologue));
        for (&set, memory) in sets.iter().zip(local::allocate(target, team, &sets)) {
            match memory {
                Some(memory) => give(set, memory),
                None => on_device.push(set),
            }
        }
    }
    on_device
}

/// Gives each of `sets` a view of one new buffer.
fn assign_scratch(
    target: &Target,
    b: &Builder,
    block: Block,
    sets: &[&[Value]],
    give: &mut impl FnMut(&[Value], Value),
) {
    let timeline = Timeline::of(block);
    let padded_bytes = |set: &[Value]| ceil_div(set[0].ty().bytes(), ALIGNMENT as i64) * ALIGNMENT as i64;
    let requests: Vec<_> = sets.iter().map(|set| (padded_bytes(set), timeline.span(set))).collect();
    let offsets = pack_in_pieces(&requests, target.largest_buffer_megabytes << 20);
    let Some(total) = sets.iter().zip(&offsets).map(|(set, offset)| offset + padded_bytes(set)).max() else { return };
    let buffer = ops::Alloc::build(b).result(Type::memory(total, Type::int(8), Space::Device));
    for (set, offset) in sets.iter().zip(offsets) {
        give(set, ops::View::build(b, buffer, offset).result(device_memory(set[0])));
    }
}
