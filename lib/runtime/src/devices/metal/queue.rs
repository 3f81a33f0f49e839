//! The command queue, which is replaced after a failure.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use objc2::runtime::ProtocolObject;
use objc2_metal::{MTLCommandQueue, MTLDevice};

use super::Object;
use super::batch::{Committed, OpenBatch};
use super::residency::Residency;
use crate::device::{Fence, Launch};
use crate::{Error, Result};

pub struct CommandQueue {
    queue: Object<dyn MTLCommandQueue>,
    residency: Option<Arc<Residency>>,
    open: Option<OpenBatch>,
    /// Weak, because a command buffer retains what it binds. The runtime holds a batch until it has ended.
    newest: Weak<Committed>,
    /// Set by whoever finds that one of its batches has failed.
    has_failed: Arc<AtomicBool>,
}

impl CommandQueue {
    pub fn new(device: &ProtocolObject<dyn MTLDevice>, residency: Option<Arc<Residency>>) -> Result<CommandQueue> {
        let queue = device.newCommandQueue().ok_or_else(|| Error::Device("Metal gave no command queue".into()))?;
        if let Some(residency) = &residency {
            residency.attach(&queue);
        }
        Ok(CommandQueue { queue: queue.into(), residency, open: None, newest: Weak::new(), has_failed: Arc::default() })
    }

    pub fn dispatch(&mut self, launch: &Launch) -> Result<()> {
        if self.open.is_none() && self.has_failed.load(Ordering::Relaxed) {
            self.replace()?;
        }
        let batch = match &mut self.open {
            Some(batch) => batch,
            none => none.insert(OpenBatch::new(&self.queue)?),
        };
        batch.encode(launch);
        Ok(())
    }

    pub fn commit(&mut self) -> Result<Arc<Committed>> {
        let batch = self.open.take().ok_or_else(|| Error::Device("there is nothing to submit".into()))?;
        if let Some(residency) = &self.residency {
            residency.commit();
        }
        let committed = Arc::new(batch.commit(self.has_failed.clone()));
        self.newest = Arc::downgrade(&committed);
        Ok(committed)
    }

    /// Metal may ignore all later work of a queue that has caused errors.
    fn replace(&mut self) -> Result<()> {
        // Nothing orders the batches of two queues. The runtime hears of this batch's outcome from its own fence.
        if let Some(newest) = self.newest.upgrade() {
            let _ = newest.wait();
        }
        *self = CommandQueue::new(&self.queue.device(), self.residency.clone())?;
        Ok(())
    }
}
