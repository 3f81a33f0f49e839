//! `metalx-trim-memory`: a kernel keeps no memory of its own that nothing loads from.
//!
//! A thread that needs an element which it has just computed uses that value, so often nothing reads what it stored:
//! the tensor lives in registers. The kernel's threadgroup memory then shrinks to what is left.
//!
//! ```mlir
//! %row = metalx.view %threadgroup at 0 : memref<32768xi8, "threadgroup"> to memref<256xf32, "threadgroup">
//! metalx.store %row[%t] = %e
//! metalx.store %out[%t] = %e
//! // becomes, in a kernel that takes no threadgroup memory,
//! metalx.store %out[%t] = %e
//! ```

use metalx_dialect::{Block, Op, Pass, Result, Space, Type, Value, ops};

use crate::analysis::kernels;
use crate::rewrite::erase_dead;
use crate::util::ceil_div;

pub const PASS: Pass = Pass { name: "metalx-trim-memory", summary: "Remove local memory that is never read", run };

/// Metal takes the length of threadgroup memory in multiples of this.
const GRANULE_BYTES: i64 = 16;

fn run(module: Op) -> Result {
    for kernel in kernels(module) {
        erase_unread_memory(kernel.body());
        shrink_threadgroup_memory(kernel.body());
    }
    Ok(())
}

/// An erased store may have been the only use of a load from other memory, so this repeats until it finds none.
fn erase_unread_memory(body: Block) {
    let is_own = |op: Op| ops::Private::is(op) || (ops::View::is(op) && op.result(0).ty().space() != Space::Device);
    let is_unread = |memory: &Value| memory.users().all(ops::Store::is);
    loop {
        erase_dead(body);
        let own_memory = body.find(|_| true, is_own).into_iter().map(|op| op.result(0));
        let stores: Vec<Op> = own_memory.filter(is_unread).flat_map(Value::users).collect();
        if stores.is_empty() {
            return;
        }
        stores.into_iter().for_each(Op::erase);
    }
}

fn shrink_threadgroup_memory(body: Block) {
    let Some(memory) = body.arguments().pop().filter(|last| last.ty().space() == Space::Threadgroup) else { return };
    // An access that goes through no view may reach any byte.
    let end = |user: Op| ops::View::cast(user).map(|view| view.offset() + view.result().ty().bytes());
    let Some(ends) = memory.users().map(end).collect::<Option<Vec<i64>>>() else { return };
    match ends.into_iter().max() {
        Some(bytes) => {
            let length = ceil_div(bytes, GRANULE_BYTES) * GRANULE_BYTES;
            memory.set_type(Type::memory(length, Type::int(8), Space::Threadgroup));
        }
        None => body.remove_argument(memory.number()),
    }
}
