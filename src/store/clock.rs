//! The queue's clock is Redis's, plus an offset that is 0 unless a test has moved it.
//!
//! The offset is added in three places: `Clock.now` in scripts, `Store::now_ms`, and `RedisClock`. Heartbeats and
//! receipts are stored without it, since they are about processes and requests, for which no time is skipped.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Instant, SystemTime};

use super::Channel;

/// Redis's clock, as last measured. It serves to tell how old something is, and never decides that a message is due.
pub struct RedisClock {
    origin: Instant,
    origin_ms: AtomicU64,
    offset: Arc<AtomicU64>,
}

impl RedisClock {
    pub fn new(channel: &Channel) -> Self {
        let own_clock = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let offset = channel.clock_offset.clone();
        Self { origin: Instant::now(), origin_ms: AtomicU64::new(own_clock), offset }
    }

    pub fn set(&self, now_ms: u64) {
        let since_origin = self.origin.elapsed().as_millis() as u64 + self.offset.load(Relaxed);
        self.origin_ms.store(now_ms.saturating_sub(since_origin), Relaxed);
    }

    pub fn ms_at(&self, at: Instant) -> u64 {
        let since_origin = at.saturating_duration_since(self.origin).as_millis() as u64;
        self.origin_ms.load(Relaxed) + since_origin + self.offset.load(Relaxed)
    }
}

impl Channel {
    /// It changes only on the background thread, so a task sees one value between two awaits.
    pub fn clock_offset_ms(&self) -> u64 {
        self.clock_offset.load(Relaxed)
    }
}
