//! Redis's clock, as last measured. It serves to tell how old something is, and never decides that a message is due.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Instant, SystemTime};

pub struct RedisClock {
    origin: Instant,
    origin_ms: AtomicU64,
}

impl RedisClock {
    pub fn new() -> Self {
        let own_clock = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        Self { origin: Instant::now(), origin_ms: AtomicU64::new(own_clock) }
    }

    pub fn set(&self, now_ms: u64) {
        self.origin_ms.store(now_ms.saturating_sub(self.origin.elapsed().as_millis() as u64), Relaxed);
    }

    pub fn ms_at(&self, at: Instant) -> u64 {
        self.origin_ms.load(Relaxed) + at.saturating_duration_since(self.origin).as_millis() as u64
    }
}
