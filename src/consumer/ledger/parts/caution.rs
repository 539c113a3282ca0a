//! After trouble, a consumer of batches asks for less. Else it would fetch and give back a whole batch for each message.

use std::time::Instant;

use crate::consumer::timers::SUSPECT_DELAY;

/// A group's share of a batch shrinks no further than this.
const MIN_GROUP_SIZE: usize = 32;
/// So many calls in a row may fail before it does.
const FREE_FAILURES: u32 = 3;

#[derive(Default)]
pub struct Caution {
    /// Calls in a row that have thrown for a group, and had no success.
    failures: u32,
    /// The last arrival had a suspect, so the next is likely to.
    expects_suspect: bool,
    /// Until then, nothing is fetched while the permit is taken.
    waits_until: Option<Instant>,
}

impl Caution {
    pub fn call_ended(&mut self, has_failed: bool) {
        self.failures = if has_failed { self.failures.saturating_add(1) } else { 0 };
    }

    /// The most messages to take of one group.
    pub fn group_size(&self, size: usize) -> usize {
        size.unbounded_shr(self.failures.saturating_sub(FREE_FAILURES)).max(MIN_GROUP_SIZE).min(size)
    }

    pub fn arrived(&mut self, is_suspect: bool, has_permit: bool, now: Instant) {
        self.expects_suspect = is_suspect;
        self.waits_until = if has_permit { Some(now + SUSPECT_DELAY) } else { self.waits_until };
    }

    /// The most messages to fetch. A suspect that takes long keeps no other work waiting.
    pub fn most(&self, has_free_permit: impl FnOnce() -> bool) -> usize {
        match self.expects_suspect {
            true if has_free_permit() => 1,
            true if self.waits_until.is_some() => 0,
            _ => usize::MAX,
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.waits_until
    }

    pub fn tick(&mut self, now: Instant) {
        self.waits_until.take_if(|at| *at <= now);
    }
}
