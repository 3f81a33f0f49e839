//! Keeps buffers wired. Without a residency set, the system unwires them after about a second of idleness, and the next
//! batch pays to bring them back.

use objc2::available;
use objc2::rc::autoreleasepool;
use objc2::runtime::ProtocolObject;
use objc2_metal::{MTLBuffer, MTLCommandQueue, MTLDevice, MTLGPUFamily, MTLResidencySet, MTLResidencySetDescriptor};
use parking_lot::Mutex;

use super::Object;

/// A set holds a removed buffer until its changes are committed, which is slow. A buffer of this size is worth a commit
/// of its own; smaller ones wait for the next batch.
const PROMPT_RELEASE_BYTES: usize = 1 << 20;

/// The set of all of a device's buffers.
pub struct Residency(Mutex<Set>);

struct Set {
    set: Object<dyn MTLResidencySet>,
    has_changed: bool,
}

// SAFETY: a residency set may be used by one thread at a time, which the mutex ensures.
unsafe impl Send for Set {}

impl Residency {
    /// There is none before macOS 15, or on a virtual machine's GPU, which reports an earlier family.
    pub fn new(device: &ProtocolObject<dyn MTLDevice>) -> Option<Residency> {
        if !available!(macos = 15.0) || !device.supportsFamily(MTLGPUFamily::Apple6) {
            return None;
        }
        let set = device.newResidencySetWithDescriptor_error(&MTLResidencySetDescriptor::new()).ok()?;
        set.requestResidency();
        Some(Residency(Mutex::new(Set { set: set.into(), has_changed: false })))
    }

    /// Makes the set resident for all of a queue's command buffers.
    pub fn attach(&self, queue: &ProtocolObject<dyn MTLCommandQueue>) {
        queue.addResidencySet(&self.0.lock().set);
    }

    pub fn add(&self, buffer: &ProtocolObject<dyn MTLBuffer>) {
        let mut state = self.0.lock();
        state.set.addAllocation(ProtocolObject::from_ref(buffer));
        state.has_changed = true;
    }

    pub fn remove(&self, buffer: &ProtocolObject<dyn MTLBuffer>) {
        autoreleasepool(|_| {
            let mut state = self.0.lock();
            state.set.removeAllocation(ProtocolObject::from_ref(buffer));
            state.has_changed = true;
        });
        if buffer.length() >= PROMPT_RELEASE_BYTES {
            self.commit();
        }
    }

    /// Applies the changes so far.
    pub fn commit(&self) {
        let mut state = self.0.lock();
        if std::mem::take(&mut state.has_changed) {
            autoreleasepool(|_| state.set.commit());
        }
    }
}
