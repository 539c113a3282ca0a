//! A process runs one suspect at a time, so that a poison message takes no other with it.

use std::sync::atomic::{AtomicBool, Ordering};

static TAKEN: AtomicBool = AtomicBool::new(false);

/// The right to hold a suspect, kept until its outcome is in Redis.
pub struct Turn(&'static AtomicBool);

impl Turn {
    pub fn take() -> Option<Self> {
        Self::take_from(&TAKEN)
    }

    pub fn take_from(taken: &'static AtomicBool) -> Option<Self> {
        (!taken.swap(true, Ordering::AcqRel)).then(|| Self(taken))
    }

    pub fn is_free() -> bool {
        !TAKEN.load(Ordering::Acquire)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}

/// A suspect has been recovered more than once, or has been recovered and is on its last delivery.
pub fn is_suspect(deliveries: u64, max_deliveries: u64) -> bool {
    deliveries >= max_deliveries.clamp(2, 3) && deliveries <= max_deliveries
}
