//! What the holder of a `Channel` has learnt of it, to spare later requests some work.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// Each request that a short script declines costs a round trip, and the next ones are likely to be of its kind.
const SKIPPED_AFTER_DECLINE: u32 = 100;

#[derive(Debug)]
pub(super) struct Hints {
    /// `publish/plain.lua`
    pub plain_publish: ShortCut,
    /// `settle/go_on.lua`
    pub go_on: ShortCut,
    /// The channel has never had another format.
    pub was_never_migrated: AtomicBool,
}

impl Hints {
    pub fn new() -> Self {
        Self {
            // It needs an earlier receipt, so the first flush skips it.
            plain_publish: ShortCut(1.into()),
            go_on: ShortCut(0.into()),
            was_never_migrated: false.into(),
        }
    }
}

/// A short script for the usual case, which declines any other. It counts the requests that go by before the next try.
#[derive(Debug)]
pub(super) struct ShortCut(AtomicU32);

impl ShortCut {
    pub fn may_try(&self) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err()
    }

    pub fn declined(&self) {
        self.0.store(SKIPPED_AFTER_DECLINE, Relaxed);
    }
}
