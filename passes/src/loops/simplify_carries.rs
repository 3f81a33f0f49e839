//! `metalx-simplify-carries`: a loop carries only what changes and is needed.
//!
//! JAX passes everything that a loop reads as a carried value. One that the body yields unchanged is replaced by its
//! initial value, and one that affects no used result, test or host call is dropped.

use metalx_dialect::ops::{For, Loop, While};
use metalx_dialect::{Builder, Op, Pass, Result, Value, types};
use rustc_hash::FxHashSet;

use crate::analysis::{calls_host, inputs, main_block, tensor_ops_where};
use crate::rewrite::erase_dead;

pub const PASS: Pass =
    Pass { name: "metalx-simplify-carries", summary: "Stop carrying what a loop does not change or need", run };

fn run(module: Op) -> Result {
    let block = main_block(module)?;
    // Inner loops first, since what passes through one unchanged may then pass through the outer one too.
    let loops = tensor_ops_where(block, Loop::is);
    for carrier in loops.iter().rev().copied().filter_map(Loop::cast) {
        if !carrier.is_erased() {
            drop_unneeded(drop_unchanged(carrier));
        }
    }
    if !loops.is_empty() {
        erase_dead(block);
    }
    Ok(())
}

/// Stops carrying the values that `is_dropped` picks. Only the loop's own `carry` may still use them.
pub fn drop_carries(carrier: Loop, is_dropped: &[bool]) -> Loop {
    let kept = |values: Vec<Value>| -> Vec<Value> {
        values.into_iter().zip(is_dropped).filter(|(_, is_dropped)| !**is_dropped).map(|(value, _)| value).collect()
    };
    carrier.carry().set_operands(&kept(carrier.carry().values()));
    for position in (0..is_dropped.len()).rev().filter(|&position| is_dropped[position]) {
        carrier
            .blocks()
            .into_iter()
            .for_each(|block| block.remove_argument(carrier.first_carried_argument() + position));
    }
    let (b, inits, results) = (Builder::before(*carrier), kept(carrier.inits()), kept(carrier.results()));
    let new: Loop = match For::cast(*carrier) {
        Some(counted) => For::build(&b, counted.trips(), &inits, counted.body()).results(&types(&results)).into(),
        None => While::build(&b, &inits, carrier.op().body(0), carrier.body()).results(&types(&results)).into(),
    };
    results.iter().zip(new.results()).for_each(|(old, new)| old.replace_with(new));
    carrier.erase();
    new
}

fn drop_unchanged(carrier: Loop) -> Loop {
    let (inits, yielded) = (carrier.inits(), carrier.body().yielded());
    let is_unchanged =
        |(k, argument): (usize, Value)| yielded[k] == argument || yielded[k] == inits[k] || argument.ty().count() == 0;
    let unchanged: Vec<bool> = carrier.arguments().into_iter().enumerate().map(is_unchanged).collect();
    for k in (0..inits.len()).filter(|&k| unchanged[k]) {
        carrier.views(k).into_iter().chain([carrier.result(k)]).for_each(|view| view.replace_with(inits[k]));
    }
    drop_carries(carrier, &unchanged)
}

fn drop_unneeded(carrier: Loop) {
    let (body, arguments) = (carrier.body(), carrier.arguments());
    let yielded = body.yielded();
    let is_tested = |view: Value| view.block() != Some(body) && view.is_used();
    let is_wanted = |&k: &usize| carrier.result(k).is_used() || carrier.views(k).into_iter().any(is_tested);
    let mut pending: Vec<Value> = (0..arguments.len()).filter(is_wanted).map(|k| arguments[k]).collect();

    let mut needed_ops: FxHashSet<Op> = body.ops().into_iter().filter(|&op| calls_host(op)).collect();
    pending.extend(needed_ops.iter().flat_map(|&op| inputs(op)));
    let mut needed = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if value.block() != Some(body) || !needed.insert(value) {
            continue;
        }
        match value.op() {
            Some(op) if needed_ops.insert(op) => pending.extend(inputs(op)),
            Some(_) => {}
            None => pending.extend(arguments.iter().position(|&argument| argument == value).map(|k| yielded[k])),
        }
    }
    let unneeded: Vec<bool> = arguments.iter().map(|argument| !needed.contains(argument)).collect();
    if unneeded.contains(&true) {
        // What computed them is about to be dead; until it is erased it reads the initial values.
        for (k, init) in carrier.inits().into_iter().enumerate().filter(|&(k, _)| unneeded[k]) {
            carrier.views(k).into_iter().for_each(|view| view.replace_with(init));
        }
        erase_dead(drop_carries(carrier, &unneeded).body());
    }
}
