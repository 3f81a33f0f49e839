//! `metalx-widen-accesses`: loads or stores of two or four neighbours, from an aligned position, become one.
//!
//! ```mlir
//! %a = metalx.load %x[%t * 2] : memref<64xf32, "device"> -> f32
//! %b = metalx.load %x[%t * 2 + 1] : memref<64xf32, "device"> -> f32
//! // becomes
//! %v:2 = metalx.load %x[%t * 2] : memref<64xf32, "device"> -> f32, f32
//! ```
//!
//! A wide load takes the place of the first of its loads, and a wide store that of the last of its stores. So no access
//! that they could conflict with may lie between them.

use std::collections::BTreeMap;

use metalx_dialect::index::Expr;
use metalx_dialect::{Block, Builder, Op, Pass, Result, Space, Value, ops};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::accesses::written_memory;
use crate::analysis::kernels;

pub const PASS: Pass = Pass { name: "metalx-widen-accesses", summary: "Merge accesses to neighbouring elements", run };

/// The most bytes of one access.
const MAX_BYTES: i64 = 16;
/// The lengths of MSL's vectors that have no padding, the longest first.
const WIDTHS: [i64; 2] = [4, 2];

fn run(module: Op) -> Result {
    for kernel in kernels(module) {
        widen(kernel.body(), &written_memory(kernel.op()).collect());
    }
    Ok(())
}

/// A load or a store.
struct Access {
    op: Op,
    /// Its position among the ops of its block.
    order: usize,
    is_store: bool,
}

impl Access {
    /// What it loads or stores. The values of a store change when the loads that give them are merged.
    fn values(&self) -> Vec<Value> {
        ops::Store::cast(self.op).map_or_else(|| self.op.results(), ops::Store::values)
    }
}

/// Accesses of one kind that can be reordered among each other, and whose positions are `base` plus a constant.
struct Family {
    memory: Value,
    base: Expr,
    is_store: bool,
    /// By that constant.
    members: BTreeMap<i64, Access>,
}

/// The families of one block so far.
#[derive(Default)]
struct Families {
    all: Vec<Family>,
    /// For memory that the kernel never writes, the family of each base. Any later load may join it.
    read_only: FxHashMap<(Value, Expr), usize>,
    /// For other memory, the families that the next access may still join: any number of loads, or one of stores.
    open: FxHashMap<Value, Vec<usize>>,
}

fn widen(block: Block, written: &FxHashSet<Value>) {
    let mut families = Families::default();
    for (order, op) in block.ops().into_iter().enumerate() {
        op.blocks().into_iter().for_each(|inner| widen(inner, written));
        let (memory, is_store, values) = if let Some(load) = ops::Load::cast(op) {
            (load.memory(), false, load.values())
        } else if let Some(store) = ops::Store::cast(op) {
            (store.memory(), true, store.values())
        } else {
            let may_conflict =
                |op: Op| ops::Barrier::is(op) || op.operands().iter().any(|operand| written.contains(operand));
            if std::iter::once(op).chain(op.walk()).any(may_conflict) {
                families.open.clear();
            }
            continue;
        };
        // Private arrays and words are not aligned for vectors, and a complex number is a vector already.
        let is_aligned = matches!(memory.ty().space(), Space::Device | Space::Threadgroup);
        if is_aligned && !memory.element().is_complex() && values.len() == 1 {
            families.add(memory, Access { op, order, is_store }, written.contains(&memory));
        } else {
            families.open.remove(&memory);
        }
    }
    families.all.into_iter().for_each(Family::merge);
}

impl Families {
    fn add(&mut self, memory: Value, access: Access, is_written: bool) {
        let position = access.op.indices().remove(0);
        let (offset, base) = (position.offset(), &position - position.offset());
        let new = self.all.len();
        let family = if is_written {
            let open = self.open.entry(memory).or_default();
            // Loads may pass each other. A store may pass only a store that is sure to be of another element.
            open.retain(|&family| {
                let Family { is_store, base: other_base, members, .. } = &self.all[family];
                match (access.is_store, is_store) {
                    (false, false) => true,
                    (true, true) => *other_base == base && !members.contains_key(&offset),
                    _ => false,
                }
            });
            open.iter().copied().find(|&family| self.all[family].base == base).unwrap_or_else(|| {
                open.push(new);
                new
            })
        } else {
            *self.read_only.entry((memory, base.clone())).or_insert(new)
        };
        if family == new {
            self.all.push(Family { memory, base, is_store: access.is_store, members: BTreeMap::new() });
        }
        self.all[family].members.entry(offset).or_insert(access);
    }
}

impl Family {
    /// Replaces each aligned run of members by one access.
    fn merge(mut self) {
        for width in WIDTHS {
            if width * self.memory.element().bytes() > MAX_BYTES || !self.base.is_multiple_of(width) {
                continue;
            }
            let aligned_offsets: Vec<i64> = self.members.keys().copied().filter(|offset| offset % width == 0).collect();
            for first in aligned_offsets {
                let offsets = first..first + width;
                if offsets.clone().all(|offset| self.members.contains_key(&offset)) {
                    let run: Vec<Access> = offsets.filter_map(|offset| self.members.remove(&offset)).collect();
                    self.replace(&run, &self.base + first);
                }
            }
        }
    }

    fn replace(&self, run: &[Access], position: Expr) {
        let values: Vec<Value> = run.iter().flat_map(Access::values).collect();
        if self.is_store {
            let last = run.iter().max_by_key(|access| access.order).expect("a run has several");
            ops::Store::build(&Builder::before(last.op), self.memory, &[position], &values).finish();
        } else {
            let first = run.iter().min_by_key(|access| access.order).expect("a run has several");
            let types = vec![self.memory.element(); values.len()];
            let load = ops::Load::build(&Builder::before(first.op), self.memory, &[position]).results(&types);
            values.iter().zip(load.values()).for_each(|(old, new)| old.replace_with(new));
        }
        run.iter().for_each(|access| access.op.erase());
    }
}
