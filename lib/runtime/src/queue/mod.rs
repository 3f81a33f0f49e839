//! The one queue of a runtime: it cuts dispatches into bounded batches, and knows how each has ended.
//!
//! There are two kinds of failure. A batch that fails while it runs, as one that the watchdog kills, spoils the values
//! whose [`Lineage`] holds it, and the queue goes on. If the device refuses to take work, the queue is lost for good.

mod lineage;
mod pace;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

pub use self::lineage::Lineage;
pub use self::pace::Pace;
use crate::device::{Device, Fence, Launch};
use crate::fork::Process;
use crate::{Error, Result};

/// The predicted work in a batch. With a display on, macOS is reported to kill work of some tens of milliseconds.
const BATCH_TIME: Duration = Duration::from_millis(20);
/// The dispatches in a batch. Metal starts none of them before the batch is closed.
const BATCH_DISPATCHES: usize = 64;
/// The unfinished batches at which the host waits. A Metal queue blocks at 64.
const BATCHES_IN_FLIGHT: usize = 32;
/// The predicted work that an interruptible loop may have queued. The next run waits for it after an interrupt.
const LOOP_LEAD: Duration = Duration::from_millis(100);
/// The batches that such a loop may have queued however long they are: one runs, and one keeps the device busy next.
const LOOP_LEAD_BATCHES: usize = 2;

// One dispatch can close a batch and open another after it has seen room.
const _: () = assert!(BATCHES_IN_FLIGHT as u64 + 2 < Lineage::REACH);

/// The number of a batch, from 1. Ticket 0 has always ended.
pub type Ticket = u64;

/// The work of one run, as the queue sees it.
pub struct Job {
    /// What the run's results will depend on. Each dispatch adds its batch.
    pub lineage: Lineage,
    pace: Arc<Pace>,
}

pub struct Queue {
    device: Arc<dyn Device>,
    /// The only process that can use the device.
    pub owner: Process,
    state: Mutex<State>,
    /// The newest batch that holds any work, open or not.
    newest: AtomicU64,
    /// The batch up to which all have ended, well or not. It changes only under the lock.
    ended: AtomicU64,
}

struct Batch {
    dispatches: usize,
    /// The sum of the compiler's estimates, and the same as corrected when each dispatch was queued.
    estimate: Duration,
    prediction: Duration,
    /// That of its first dispatch. Only runs on several threads at once share a batch.
    pace: Arc<Pace>,
}

#[derive(Default)]
struct State {
    open: Option<Batch>,
    /// The batches after `ended`, in order.
    in_flight: VecDeque<(Batch, Arc<dyn Fence>)>,
    /// The batches that failed. A buffer that depends on one may be read at any later time.
    failures: BTreeMap<Ticket, Error>,
    /// The first failure since the last [`Queue::synchronize`].
    unreported: Option<Error>,
    /// Why the device takes no more work.
    lost: Option<Error>,
}

impl State {
    fn healthy(&self) -> Result<()> {
        self.lost.clone().map_or(Ok(()), Err)
    }

    /// The earliest known failure among a value's batches. Later ones may only be its effects.
    fn check(&self, lineage: Lineage) -> Result<()> {
        let mut candidates = self.failures.range(lineage.last().saturating_sub(Lineage::REACH)..=lineage.last());
        candidates.find(|(ticket, _)| lineage.depends_on(**ticket)).map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    /// Gives the device up if it has refused work.
    fn lose_unless<T>(&mut self, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.lost.get_or_insert(error).clone())
    }
}

impl Queue {
    pub fn new(device: Arc<dyn Device>) -> Queue {
        Queue { device, owner: Process::current(), state: Mutex::default(), newest: 0.into(), ended: 0.into() }
    }

    /// A ticket that ends after everything queued so far.
    pub fn newest(&self) -> Ticket {
        self.newest.load(Ordering::Acquire)
    }

    /// The first batch that is not known to have ended.
    pub fn oldest_unfinished(&self) -> Ticket {
        self.ended.load(Ordering::Acquire) + 1
    }

    /// Whether the batch is already known to have ended.
    pub fn has_ended(&self, ticket: Ticket) -> bool {
        ticket < self.oldest_unfinished()
    }

    pub fn healthy(&self) -> Result<()> {
        self.lock()?.healthy()
    }

    /// Starts a run that reads values of these lineages. It fails if one of them is known to be spoilt.
    pub fn job(&self, inputs: impl IntoIterator<Item = Lineage>, pace: Arc<Pace>) -> Result<Job> {
        let state = self.lock()?;
        state.healthy()?;
        let mut lineage = Lineage::default();
        for input in inputs {
            state.check(input)?;
            lineage = lineage.join(input);
        }
        Ok(Job { lineage, pace })
    }

    /// Queues a kernel. It blocks only if the host is far ahead of the device.
    pub fn dispatch(&self, launch: &Launch, job: &mut Job) -> Result<()> {
        let mut state = self.lock_when(|state| state.in_flight.len() < BATCHES_IN_FLIGHT)?;
        state.healthy()?;
        state.check(job.lineage)?;

        let estimate = Duration::from_micros(launch.kernel.estimated_micros.max(1));
        let prediction = job.pace.predict(estimate);
        let is_full =
            |batch: &Batch| batch.dispatches == BATCH_DISPATCHES || batch.prediction + prediction > BATCH_TIME;
        if state.open.as_ref().is_some_and(is_full) {
            self.submit(&mut state)?;
        }
        state.lose_unless(self.device.dispatch(launch))?;
        let batch = state.open.get_or_insert_with(|| {
            self.newest.fetch_add(1, Ordering::Release);
            Batch { dispatches: 0, estimate: Duration::ZERO, prediction: Duration::ZERO, pace: job.pace.clone() }
        });
        batch.dispatches += 1;
        batch.estimate += estimate;
        batch.prediction += prediction;
        job.lineage = job.lineage.join(Lineage::of_batch(self.newest()));
        Ok(())
    }

    /// Blocks until little enough work is queued that a loop could be abandoned without a long wait for it.
    pub fn shorten_lead(&self) -> Result<()> {
        let is_short = |state: &State| {
            let lead = || state.in_flight.iter().map(|(batch, _)| batch.prediction).sum::<Duration>();
            state.in_flight.len() <= LOOP_LEAD_BATCHES || lead() <= LOOP_LEAD
        };
        self.lock_when(is_short).map(drop)
    }

    /// Runs a kernel alone, and returns the time that it took.
    pub fn time(&self, launch: &Launch, job: &Job) -> Result<Duration> {
        let mut state = self.lock()?;
        self.submit(&mut state)?;
        self.retire(&mut state, |_| true);
        state.check(job.lineage)?;
        self.device.time(launch)
    }

    /// Starts everything queued so far. Returns `lineage` as that of a value which is complete after all of it.
    pub fn flush(&self, lineage: Lineage) -> Result<Lineage> {
        let mut state = self.lock()?;
        self.submit(&mut state)?;
        state.check(lineage)?;
        Ok(lineage.join(Lineage::after(self.newest())))
    }

    /// Blocks until everything queued so far has ended, and returns the first failure since the last call.
    pub fn synchronize(&self) -> Result<()> {
        self.wait(self.flush(Lineage::default())?)?;
        self.lock()?.unreported.take().map_or(Ok(()), Err)
    }

    /// Whether [`Queue::reach`] would return at once.
    pub fn poll(&self, ticket: Ticket) -> bool {
        if self.has_ended(ticket) {
            return true;
        }
        let Ok(mut state) = self.lock() else { return true };
        if self.start(&mut state, ticket).is_err() {
            return true;
        }
        self.retire(&mut state, |fence| fence.is_done());
        self.has_ended(ticket)
    }

    /// Blocks until a value is complete, and says whether the batches that it depends on succeeded.
    pub fn wait(&self, lineage: Lineage) -> Result<()> {
        let reached = self.reach(lineage.last());
        // If a failed batch is why the device was lost, the batch's error says more.
        self.lock()?.check(lineage).and(reached)
    }

    /// Blocks until the batch and all before it have ended, well or not. Other threads may use the queue meanwhile.
    pub fn reach(&self, ticket: Ticket) -> Result<()> {
        while !self.has_ended(ticket) {
            let mut state = self.lock()?;
            if !self.has_ended(ticket) {
                self.start(&mut state, ticket)?;
                self.await_oldest(&mut state);
            }
        }
        Ok(())
    }

    fn lock(&self) -> Result<MutexGuard<'_, State>> {
        // In a forked child, the lock may belong to a thread that is not there.
        self.owner.require()?;
        Ok(self.state.lock())
    }

    /// Waits for batches until `ready` holds, as it must when none is in flight.
    fn lock_when(&self, ready: impl Fn(&State) -> bool) -> Result<MutexGuard<'_, State>> {
        let mut state = self.lock()?;
        while !ready(&state) {
            self.await_oldest(&mut state);
        }
        Ok(state)
    }

    /// Submits the open batch if it is `ticket`.
    fn start(&self, state: &mut State, ticket: Ticket) -> Result<()> {
        if ticket == self.newest() { self.submit(state) } else { state.healthy() }
    }

    fn submit(&self, state: &mut State) -> Result<()> {
        state.healthy()?;
        if let Some(batch) = state.open.take() {
            let fence = state.lose_unless(self.device.submit())?;
            state.in_flight.push_back((batch, fence));
        }
        Ok(())
    }

    /// Waits for the oldest batch in flight, without the lock.
    fn await_oldest(&self, state: &mut MutexGuard<State>) {
        let (ticket, fence) = (self.oldest_unfinished(), state.in_flight[0].1.clone());
        let outcome = MutexGuard::unlocked(state, || fence.wait());
        // Another thread may have waited for it too.
        if !self.has_ended(ticket) {
            self.end_oldest(state, outcome);
        }
    }

    /// Waits for the oldest batches, with the lock, for as long as `wanted` says so.
    fn retire(&self, state: &mut State, wanted: impl Fn(&dyn Fence) -> bool) {
        while let Some((_, fence)) = state.in_flight.front().filter(|(_, fence)| wanted(fence.as_ref())) {
            let outcome = fence.wait();
            self.end_oldest(state, outcome);
        }
    }

    fn end_oldest(&self, state: &mut State, outcome: Result<()>) {
        let (batch, fence) = state.in_flight.pop_front().expect("the caller has waited for it");
        // The time of a killed batch counts too: the next try must make shorter ones.
        if let Some(measured) = fence.elapsed() {
            batch.pace.learn(batch.estimate, measured);
        }
        if let Err(error) = outcome {
            state.unreported.get_or_insert_with(|| error.clone());
            state.failures.insert(self.oldest_unfinished(), error);
        }
        self.ended.fetch_add(1, Ordering::Release);
    }
}
