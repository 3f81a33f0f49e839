//! `metalx-update-in-place`: a slice that is taken out of a tensor, updated and put back is updated where it lies. A
//! key-value cache with an axis of layers is the usual case.
//!
//! ```mlir
//! %old = metalx.map tensor<1024x256xf32> (%i, %j) { yield %cache[%layer, %i, %j] }
//! %new = metalx.scatter %old over [256] (%j) { yield true, %position, %j, %key[%j] }
//! %next = metalx.scatter %cache over [1024, 256] (%i, %j) { yield true, %layer, %i, %j, %new[%i, %j] }
//! // becomes
//! %next = metalx.scatter %cache over [256] (%j) { yield true, %layer, %position, %j, %key[%j] }
//! ```
//!
//! JAX's `scan` takes its slices from one tensor and stacks the new ones in another. [`stack`] first makes the two one.
//!
//! The pass runs after fusion, when it is known where each read takes place. It does nothing if a read would come after
//! the update that overwrites it, since that would cost a copy of the whole tensor in place of a slice.

mod slice;
mod stack;

use metalx_dialect::ops::{Read, Scatter};
use metalx_dialect::{Op, Pass, Result, Value};

use self::slice::UpdatedSlice;
use self::stack::Stack;
use crate::analysis::{main_function, tensor_ops};
use crate::rewrite::erase_dead;

pub const PASS: Pass =
    Pass { name: "metalx-update-in-place", summary: "Update a slice within the tensor that it is taken from", run };

fn run(module: Op) -> Result {
    let function = main_function(module)?;
    let mut is_changed = false;
    for store in tensor_ops(function.body(0)).into_iter().filter_map(Scatter::cast) {
        if !store.is_erased() && stores_block(store) {
            is_changed |= update_in_place(function, store);
        }
    }
    if is_changed {
        erase_dead(function.body(0));
    }
    Ok(())
}

/// Whether a scatter overwrites a distinct element for each of its points, as `dynamic_update_slice` does.
fn stores_block(store: Scatter) -> bool {
    let always_happens = store.body().yielded()[0].constant_int().is_some_and(|happens| happens != 0);
    let overwrites = crate::analysis::overwrites(store.combiner());
    store.result_count() == 1 && store.colliding().is_empty() && always_happens && overwrites
}

/// Returns whether it has changed anything.
fn update_in_place(function: Op, store: Scatter) -> bool {
    let stack = Stack::of(store);
    if let Some(slice) = UpdatedSlice::of(store) {
        let source = slice.source();
        if source != store.targets()[0] {
            let Some(stack) = stack.filter(|stack| stack.can_start_from(source)) else { return false };
            stack.start_from(source);
        }
        slice.rewrite();
        return true;
    }
    // Each slice is computed anew. Writing it over the old one spares no traffic, but the memory of a whole stack.
    let Some(stack) = stack else { return false };
    let Some(source) = stack.donor(function) else { return false };
    stack.start_from(source);
    stack.compute_before_storing();
    true
}

/// The reads of `tensor` in or under the block of `anchor`, unless it has any other use there than those and `anchor`.
fn reads_beside(anchor: Op, tensor: Value) -> Option<Vec<Read>> {
    let block = anchor.block()?;
    let users = tensor.users().filter(|&user| user != anchor && !user.is_erased() && user.ancestor_in(block).is_some());
    users.map(Read::cast).collect()
}

/// Whether `inner`, which is in or under the block of `op`, has run before `op` starts.
fn runs_before(inner: Op, op: Op) -> bool {
    op.block().and_then(|block| inner.ancestor_in(block)).is_some_and(|outer| outer != op && outer.is_before(op))
}
