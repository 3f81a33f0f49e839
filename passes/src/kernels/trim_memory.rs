//! `metalx-trim-memory`: a kernel keeps no memory of its own that nothing loads from.
//!
//! A thread that needs an element which it has just computed uses that value, so often nothing reads what it stored:
//! the tensor lives in registers. Threadgroup memory then shrinks to what is left.

use metalx_dialect::{Op, Pass, Result, Space, Type, Value};

use crate::analysis::kernels;
use crate::rewrite::erase_dead;
use crate::util::ceil_div;

pub const PASS: Pass = Pass { name: "metalx-trim-memory", summary: "Remove local memory that is never read", run };

fn run(module: Op) -> Result {
    kernels(module).for_each(trim);
    Ok(())
}

fn trim(kernel: Op) {
    let body = kernel.body(0);
    loop {
        erase_dead(body);
        let is_local =
            |op: &Op| op.is("metalx.private") || (op.is("metalx.view") && op.result(0).ty().space() != Space::Device);
        let is_unread = |memory: &Value| memory.users().all(|user| user.is("metalx.store"));
        let unread = body.walk().into_iter().filter(is_local).map(|op| op.result(0)).filter(is_unread);
        let stores: Vec<Op> = unread.flat_map(Value::users).collect();
        if stores.is_empty() {
            break;
        }
        stores.into_iter().for_each(Op::erase);
    }
    if let Some(shared) = body.arguments().pop().filter(|last| last.ty().space() == Space::Threadgroup) {
        match shared.users().map(|view| view.int("offset") + view.result(0).ty().bytes()).max() {
            Some(bytes) => shared.set_type(Type::memory(ceil_div(bytes, 16) * 16, Type::int(8), Space::Threadgroup)),
            None => body.remove_argument(shared.number()),
        }
    }
}
