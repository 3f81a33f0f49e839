//! What the Python package shows of a program: its kernels, its memory traffic, and the compiler's reasons.

use std::sync::{Arc, Weak};

use metalx_compiler::{Compiler, Target};
use metalx_program::{Program, Step};
use parking_lot::Mutex;

use crate::abi;
use crate::executable::Facts;

/// The executables that exist. PJRT can show a compiled program only as HLO, so the package asks for its text here.
static LOADED: Mutex<Vec<Weak<Facts>>> = Mutex::new(Vec::new());

/// The target of the device that was opened last, so that an explanation is of the program that would run.
pub static TARGET: Mutex<Option<Target>> = Mutex::new(None);

pub fn remember(facts: &Arc<Facts>) {
    let mut loaded = LOADED.lock();
    // Sweeping only when the list would grow keeps the cost of an entry constant.
    if loaded.len() == loaded.capacity() {
        loaded.retain(|facts| facts.strong_count() > 0);
    }
    loaded.push(Arc::downgrade(facts));
}

/// The bytes that the kernels of `steps` read and write. As in XLA's estimate, a loop counts once whatever its trips,
/// and a choice counts as its larger branch.
pub fn bytes_accessed(program: &Program, steps: &[Step]) -> u64 {
    let of = |steps| bytes_accessed(program, steps);
    let bytes = steps.iter().map(|step| match step {
        Step::Dispatch(dispatch) => program.kernels[dispatch.kernel].traffic_bytes,
        Step::Repeat { body, .. } | Step::Resume { body, .. } => of(body),
        Step::While { test, body, .. } => of(test).saturating_add(of(body)),
        Step::If { then, otherwise, .. } => of(then).max(of(otherwise)),
        Step::Swap(..) | Step::Call(_) => 0,
    });
    bytes.fold(0, u64::saturating_add)
}

/// A function of the caller's that copies a text.
type Receiver = extern "C" fn(*const u8, usize);

/// Gives `receive` the MSL of the executable with this fingerprint, or else a message. Returns whether it is the MSL.
///
/// # Safety
/// `fingerprint` points to `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn metalx_kernels_of(fingerprint: *const u8, length: usize, receive: Receiver) -> bool {
    // SAFETY: the caller's promise.
    let fingerprint = unsafe { abi::slice(fingerprint, length) };
    let is_wanted = |facts: &Arc<Facts>| facts.fingerprint.as_bytes() == fingerprint;
    let found = LOADED.lock().iter().filter_map(Weak::upgrade).find(is_wanted);
    let text = found.as_ref().map_or("no executable has this fingerprint", |facts| &facts.program.source);
    receive(text.as_ptr(), text.len());
    found.is_some()
}

/// Gives `receive` what `metalx explain` prints for a source, or else its error. Returns whether it compiled.
///
/// # Safety
/// `source` points to `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn metalx_explain(source: *const u8, length: usize, receive: Receiver) -> bool {
    // SAFETY: the caller's promise.
    let source = unsafe { abi::slice(source, length) };
    let target = TARGET.lock().clone().unwrap_or_default();
    let outcome = Compiler::default().with_default_target(&target).explain(source).map_err(|error| error.to_string());
    let (Ok(text) | Err(text)) = &outcome;
    receive(text.as_ptr(), text.len());
    outcome.is_ok()
}
