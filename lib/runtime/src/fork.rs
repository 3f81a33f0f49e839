//! Tells a forked child from the process that opened a device.
//!
//! A child gets its parent's memory, but neither its threads nor its connection to the GPU. It would wait for ever for
//! work that nothing runs.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Error, Result};

/// The forks between this process and the first that asked. Reading it is cheaper than asking for the process's id.
static FORKS: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

/// A process, as distinct from its descendants.
#[derive(Clone, Copy)]
pub struct Process(u32);

impl Process {
    pub fn current() -> Process {
        static COUNTING: Once = Once::new();
        COUNTING.call_once(|| {
            // SAFETY: the handler only changes an atomic, which is safe in the child of a process with threads.
            unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
        });
        Process(FORKS.load(Ordering::Relaxed))
    }

    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }

    /// Refuses to go on in a descendant.
    pub fn require(self) -> Result<()> {
        if self.is_current() {
            return Ok(());
        }
        Err(Error::Unavailable(
            "this process is a fork of the one that opened the device, and a device does not survive a fork; \
             start it as a new program instead, as multiprocessing.get_context(\"spawn\") does in Python"
                .into(),
        ))
    }
}
