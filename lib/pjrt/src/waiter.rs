//! The thread that acts when queued work has finished.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;

use metalx_runtime::Event;

use crate::error::{Code, Error, Result};

type Action = Box<dyn FnOnce(Result<()>) + Send>;
type Request = (Event, Action);

/// Dropping it waits for the actions that are left.
pub struct Waiter {
    thread: Option<(Sender<Request>, JoinHandle<()>)>,
    /// The process that has the thread. A forked child does not.
    process: u32,
}

impl Waiter {
    pub fn start() -> Result<Waiter> {
        let (sender, receiver) = mpsc::channel();
        let thread = std::thread::Builder::new().name("metalx-waiter".into()).spawn(move || serve(&receiver));
        let thread =
            thread.map_err(|cause| Error::new(Code::Unavailable, format!("cannot start a thread: {cause}")))?;
        Ok(Waiter { thread: Some((sender, thread)), process: std::process::id() })
    }

    /// Calls `action` with the outcome of `event`: here and now if that is known, and otherwise on the thread.
    pub fn after(&self, event: Event, action: impl FnOnce(Result<()>) + Send + 'static) {
        if event.is_ready() {
            return action(event.wait().map_err(Error::from));
        }
        let (sender, _) = self.thread.as_ref().expect("only dropping takes the thread");
        sender.send((event, Box::new(action))).expect("the thread runs for as long as it has a sender");
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            return std::mem::forget(self.thread.take());
        }
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            // An action may itself let go of the client.
            if thread.thread().id() != std::thread::current().id() {
                let _ = thread.join();
            }
        }
    }
}

/// Follows the queue a batch at a time, so that a late request about early work does not wait for later work.
fn serve(requests: &Receiver<Request>) {
    let mut pending: BTreeMap<u64, (Event, Vec<Action>)> = BTreeMap::new();
    loop {
        let first = if pending.is_empty() { requests.recv().ok() } else { None };
        for (event, action) in first.into_iter().chain(requests.try_iter()) {
            pending.entry(event.position()).or_insert((event, Vec::new())).1.push(action);
        }
        let Some(earliest) = pending.first_entry() else { return };
        if let Some(outcome) = earliest.get().0.wait_one_batch() {
            let outcome = outcome.map_err(Error::from);
            earliest.remove().1.into_iter().for_each(|action| action(outcome.clone()));
        }
    }
}
