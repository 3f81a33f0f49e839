//! The boundary between MLIR and a pass written in Rust.

use std::panic::{AssertUnwindSafe, catch_unwind};

use melior::ir::OperationRef;

use crate::ir::session::{self, Erased};
use crate::registry::on_big_stack;
use crate::{Error, Op, Result};

/// A pass over a module.
#[derive(Clone, Copy)]
pub struct Pass {
    /// Its flag, without the dashes.
    pub name: &'static str,
    /// One line for `--help`.
    pub summary: &'static str,
    /// What it does to the module.
    pub run: fn(Op) -> Result,
}

/// An option of passes and pipelines, as in `--metalx-place="tiles=scalar"`.
pub struct PassOption {
    /// What comes before the `=`.
    pub name: &'static str,
    /// One line for `--help`.
    pub help: &'static str,
    /// Checks a value and records it on the module, where the passes read it. The IR then says how it was compiled.
    pub apply: fn(Op, &str) -> Result,
}

/// Runs `work` on a module. An error or a panic becomes a diagnostic, and `None`.
///
/// No handle outlives the call. Handles are not `Send`, so `work` can neither return one nor store one in what it has
/// borrowed; and it runs on a thread of its own, whose thread-local variables are gone before anything is freed.
///
/// ```compile_fail
/// fn leak(module: melior::ir::OperationRef) -> Option<metalx_dialect::Op> {
///     metalx_dialect::inspect(module, |module| Ok(module))
/// }
/// ```
pub fn inspect<T: Send>(module: OperationRef, work: impl FnOnce(Op) -> Result<T> + Send) -> Option<T> {
    let lent = Lent(Op(module.to_raw()));
    let outcome = on_big_stack(move || {
        let (outcome, erased) = guarded(lent.take(), work);
        (outcome, Lent(erased))
    });
    let (outcome, erased) = outcome.inspect_err(|error| eprintln!("metalx cannot start a thread: {error}")).ok()?;
    erased.take().free();
    outcome
}

/// Like [`inspect`], but without the cost of a thread, for a caller that runs many passes and has a deep stack.
///
/// # Safety
/// `work` must leave no handle in a thread-local variable.
pub unsafe fn inspect_on_this_thread<T: Send>(
    module: OperationRef,
    work: impl FnOnce(Op) -> Result<T> + Send,
) -> Option<T> {
    let (outcome, erased) = guarded(Op(module.to_raw()), work);
    erased.free();
    outcome
}

fn guarded<T>(module: Op, work: impl FnOnce(Op) -> Result<T>) -> (Option<T>, Erased) {
    session::enter(module, || {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(module))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let cause = text.unwrap_or("no message");
            Err(Error::at(module, format!("met an internal error in metalx, which is a bug to report: {cause}")))
        });
        outcome.inspect_err(Error::emit).ok()
    })
}

/// IR that passes between a thread and the one that waits for it.
struct Lent<T>(T);

// SAFETY: MLIR's IR belongs to no thread, and only one of the two threads runs at a time.
unsafe impl<T> Send for Lent<T> {}

impl<T> Lent<T> {
    fn take(self) -> T {
        self.0
    }
}
