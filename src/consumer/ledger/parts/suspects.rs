//! A suspect is a message whose deliveries keep ending in a crash. A process runs one suspect at a time, so that a
//! poison message does not turn an innocent one into a dead letter with it.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Debug, Default)]
pub struct SuspectPermits {
    is_taken: AtomicBool,
}

/// The right to have an active suspect. It lasts until that message's outcome is in Redis.
pub struct SuspectPermit(&'static SuspectPermits);

impl SuspectPermits {
    pub fn of_process() -> &'static Self {
        static PERMITS: SuspectPermits = SuspectPermits { is_taken: AtomicBool::new(false) };
        &PERMITS
    }

    pub fn take(&'static self) -> Option<SuspectPermit> {
        (!self.is_taken.swap(true, Ordering::AcqRel)).then(|| SuspectPermit(self))
    }

    pub fn has_free(&self) -> bool {
        !self.is_taken.load(Ordering::Acquire)
    }
}

impl Drop for SuspectPermit {
    fn drop(&mut self) {
        self.0.is_taken.store(false, Ordering::Release);
    }
}

/// A suspect has been recovered more than once, or has been recovered and is on its last delivery.
pub fn suspect_deliveries(max_deliveries: u64) -> RangeInclusive<u64> {
    max_deliveries.clamp(2, 3)..=max_deliveries
}

pub fn is_suspect(deliveries: u64, max_deliveries: u64) -> bool {
    suspect_deliveries(max_deliveries).contains(&deliveries)
}
