//! `metalx-widen-accesses`: loads or stores of two or four neighbours, from an aligned position, become one.
//!
//! ```mlir
//! %a = metalx.load %x[%t * 2] : memref<64xf32, "device"> -> f32
//! %b = metalx.load %x[%t * 2 + 1] : memref<64xf32, "device"> -> f32
//! // becomes
//! %v:2 = metalx.load %x[%t * 2] : memref<64xf32, "device"> -> f32, f32
//! ```

use std::collections::BTreeMap;

use metalx_dialect::index::Expr;
use metalx_dialect::{Block, Builder, Op, Pass, Result, Space, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::accesses::{stored_values, written_memory};
use crate::analysis::kernels;

pub const PASS: Pass = Pass { name: "metalx-widen-accesses", summary: "Merge accesses to neighbouring elements", run };

/// The most bytes of one access.
const MAX_BYTES: i64 = 16;

fn run(module: Op) -> Result {
    for kernel in kernels(module) {
        widen(kernel.body(0), &written_memory(kernel).collect());
    }
    Ok(())
}

/// Accesses of one kind, whose positions differ by constants and which can be reordered among each other.
struct Run {
    memory: Value,
    base: Expr,
    /// By that constant, each with its place in the block.
    accesses: BTreeMap<i64, (usize, Op)>,
}

fn widen(block: Block, written: &FxHashSet<Value>) {
    let mut runs: Vec<Run> = Vec::new();
    let mut constant: FxHashMap<(Value, Expr), usize> = FxHashMap::default();
    // For memory that is written: the runs that are still open, all of loads or just one of stores.
    let mut open: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
    for (place, op) in block.ops().into_iter().enumerate() {
        op.blocks().into_iter().for_each(|inner| widen(inner, written));
        let is_store = op.is("metalx.store");
        if !is_store && !op.is("metalx.load") {
            let is_access = |inner: Op| {
                inner.is("metalx.barrier") || inner.operands().iter().any(|operand| written.contains(operand))
            };
            if std::iter::once(op).chain(op.walk()).any(is_access) {
                open.clear();
            }
            continue;
        }
        let memory = op.operand(0);
        if matches!(memory.ty().space(), Space::Thread | Space::Constant)
            || memory.element().is_complex()
            || values(op).len() > 1
        {
            open.remove(&memory);
            continue;
        }
        let position = op.indices().remove(0);
        let (offset, base) = (position.offset(), &position - position.offset());
        let next = runs.len();
        let run = if written.contains(&memory) {
            let open = open.entry(memory).or_default();
            let is_own = |&run: &usize| runs[run].base == base;
            open.retain(|run| {
                let accesses = &runs[*run].accesses;
                let stores = accesses.values().next().is_some_and(|first| first.1.is("metalx.store"));
                stores == is_store && (!is_store || (is_own(run) && !accesses.contains_key(&offset)))
            });
            open.iter().copied().find(is_own).unwrap_or_else(|| {
                open.push(next);
                next
            })
        } else {
            *constant.entry((memory, base.clone())).or_insert(next)
        };
        if run == next {
            runs.push(Run { memory, base, accesses: BTreeMap::new() });
        }
        runs[run].accesses.entry(offset).or_insert((place, op));
    }
    runs.into_iter().for_each(merge);
}

/// What an access loads or stores.
fn values(op: Op) -> Vec<Value> {
    [op.results(), stored_values(op)].concat()
}

fn merge(Run { memory, base, mut accesses }: Run) {
    let widths =
        [4, 2].into_iter().filter(|width| width * memory.element().bytes() <= MAX_BYTES && base.is_multiple_of(*width));
    for width in widths {
        for first in accesses.keys().copied().filter(|offset| offset % width == 0).collect::<Vec<_>>() {
            if !(first..first + width).all(|offset| accesses.contains_key(&offset)) {
                continue;
            }
            let group: Vec<(usize, Op)> =
                (first..first + width).filter_map(|offset| accesses.remove(&offset)).collect();
            let elements: Vec<Value> = group.iter().flat_map(|access| values(access.1)).collect();
            let position = &base + first;
            if group[0].1.is("metalx.store") {
                let last = group.iter().max_by_key(|access| access.0).expect("there are several").1;
                Builder::before(last).op("metalx.store").access(memory, &position, &elements).build();
            } else {
                let b = Builder::before(group.iter().min_by_key(|access| access.0).expect("there are several").1);
                let load = b.op("metalx.load").operands(&[memory]).indices(&[position]);
                let loaded = load.results(&vec![memory.element(); elements.len()]).build().results();
                elements.iter().zip(loaded).for_each(|(old, new)| old.replace_with(new));
            }
            group.into_iter().for_each(|access| access.1.erase());
        }
    }
}
