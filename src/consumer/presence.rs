//! A consumer's lease record in Redis, which tells others how long to wait for it, and that it is alive.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::time::timeout;

use super::Consumer;
use crate::config::random_token;
use crate::message::EntryId;
use crate::store::{Channel, LeaseRecord, Reply};

const LONGEST_HEARTBEAT: Duration = Duration::from_secs(3);
/// A record that stays behind is removed by the others.
const LEAVE_PATIENCE: Duration = Duration::from_millis(500);

pub struct Presence {
    pub token: String,
    origin: Instant,
    /// Redis's clock at `origin`, as last measured. Good for ages; never used to decide that a message is due.
    origin_ms: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    written: Option<Instant>,
    tried: Option<Instant>,
    long_held: Vec<(EntryId, Instant)>,
}

impl Presence {
    pub fn new() -> Self {
        let own_clock = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        Self {
            token: random_token(),
            origin: Instant::now(),
            origin_ms: AtomicU64::new(own_clock),
            state: Mutex::default(),
        }
    }

    pub fn redis_ms(&self, at: Instant) -> u64 {
        self.origin_ms.load(Relaxed) + at.saturating_duration_since(self.origin).as_millis() as u64
    }

    /// Redis may have lost the record.
    pub fn doubt(&self) {
        *self.state.lock() = State::default();
    }
}

impl Consumer {
    /// Without a record our entries would count as foreign. Reading goes on even if Redis can not take it.
    pub(super) async fn register_before_reading(&self, channel: Channel<'_>) {
        if self.presence.state.lock().tried.is_none_or(|at| at.elapsed() > self.context.config.lease) {
            // Upkeep tries again, and reports the fault.
            let _ = self.register(channel).await;
        }
    }

    /// Returns whether it wrote the record.
    pub(super) async fn heartbeat(&self) -> Reply<bool> {
        let interval = (self.context.config.lease / 3).min(LONGEST_HEARTBEAT);
        let long_held = self.ledger.lock().long_held(Instant::now());
        let is_current = {
            let state = self.presence.state.lock();
            state.long_held == long_held && state.written.is_some_and(|at| at.elapsed() < interval)
        };
        if is_current { Ok(false) } else { self.register(self.channel()).await.map(|()| true) }
    }

    async fn register(&self, channel: Channel<'_>) -> Reply<()> {
        let (presence, sent) = (&self.presence, Instant::now());
        let seen = channel.now_ms().await?;
        presence.origin_ms.store(seen.saturating_sub(presence.origin.elapsed().as_millis() as u64), Relaxed);
        let long_held = self.ledger.lock().long_held(sent);
        let held_since: Vec<_> =
            long_held.iter().map(|(id, arrived)| (*id, presence.redis_ms(*arrived))).collect();
        let record = LeaseRecord {
            name: self.name().to_owned(),
            lease: self.context.config.lease.as_millis() as u64,
            seen,
        };
        let result = channel.register(&presence.token, &record, &held_since).await;
        let mut state = presence.state.lock();
        match &result {
            Ok(()) => *state = State { written: Some(sent), tried: Some(sent), long_held },
            Err(_) => state.tried = Some(sent),
        }
        result
    }

    pub(super) async fn leave(&self) {
        let _ = timeout(
            LEAVE_PATIENCE,
            self.channel().forget(self.name().as_bytes(), &self.presence.token, "", false),
        )
        .await;
    }
}
