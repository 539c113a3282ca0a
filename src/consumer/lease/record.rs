//! A consumer's lease record in Redis, which tells others how long to wait for it, and that it is alive.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::time::timeout;

use crate::consumer::ledger::Account;
use crate::consumer::state::State;
use crate::consumer::timers::{BLOCKED_AFTER, LAST_WRITE_TIMEOUT, in_ms};
use crate::model::random_token;
use crate::redis::Reply;
use crate::store::{ActiveNote, FORMAT, Heartbeat, Store};

#[derive(Default)]
pub struct Record {
    pub token: String,
    last_write: Mutex<LastWrite>,
    /// The latest sign of life that Redis has confirmed; 0 before the first.
    last_seen: AtomicU64,
    was_set_back: AtomicBool,
    first_seen: OnceLock<u64>,
    /// Until then Redis may deliver to a read of ours that we have given up.
    needed_until: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct LastWrite {
    tried: Option<Instant>,
    stored: Option<Instant>,
    account: Account,
    was_blocked: bool,
}

impl Record {
    pub fn new() -> Self {
        Self { token: random_token(), ..Self::default() }
    }

    /// Whether a write has found, since the last call, that Redis lost an earlier one.
    pub fn take_set_back(&self) -> bool {
        self.was_set_back.swap(false, Relaxed)
    }

    /// What such a read takes would count as foreign without the record, so it is left for the others to remove.
    pub fn outlast_unanswered_read(&self, state: &State) {
        *self.needed_until.lock() = Some(Instant::now() + state.timers.lease);
    }

    /// Redis may have lost the record.
    pub fn doubt(&self) {
        *self.last_write.lock() = LastWrite::default();
    }

    /// Without a record our entries would count as foreign. Reading goes on even if Redis can not take it.
    pub async fn write_before_reading(&self, state: &State, store: Store<'_>) {
        if self.last_write.lock().tried.is_none_or(|at| at.elapsed() > state.timers.lease) {
            // Upkeep tries again, and reports the fault.
            let _ = self.write(state, store).await;
        }
    }

    /// Returns whether it wrote the record.
    pub async fn heartbeat(&self, state: &State) -> Reply<bool> {
        let account = state.read(|ledger| ledger.account(Instant::now()));
        let is_current = {
            let last = self.last_write.lock();
            last.account == account
                && last.was_blocked == is_blocked(state)
                && last.stored.is_some_and(|at| at.elapsed() < state.timers.heartbeat)
        };
        if is_current { Ok(false) } else { self.write(state, state.store()).await.map(|()| true) }
    }

    /// When it was last written, unless it is doubted or lists held entries. Then `refresh` is not enough.
    pub fn whole_since(&self) -> Option<Instant> {
        let last = self.last_write.lock();
        last.stored.filter(|_| last.account.long_held.is_empty())
    }

    /// The heartbeat of a quiet channel.
    pub async fn refresh(&self, state: &State) -> Reply<()> {
        let sent = Instant::now();
        let seen = state.redis_clock.ms_at(sent);
        let record = self.as_seen_at(state, seen, &state.read(|ledger| ledger.account(sent)));
        if state.store().refresh_heartbeat(&self.token, &record).await? {
            self.last_seen.store(seen, Relaxed);
            let mut last = self.last_write.lock();
            // A doubt that arose meanwhile stays.
            (last.tried, last.stored) = (last.tried.and(Some(sent)), last.stored.and(Some(sent)));
        } else {
            self.was_set_back.store(true, Relaxed);
            self.doubt();
        }
        Ok(())
    }

    fn as_seen_at(&self, state: &State, seen: u64, account: &Account) -> Heartbeat {
        Heartbeat {
            name: state.name().to_owned(),
            lease: in_ms(state.timers.lease),
            seen,
            format: Some(FORMAT),
            cleared: account.cleared,
            since: Some(*self.first_seen.get_or_init(|| seen)),
            hung: account.hung,
            blocked: is_blocked(state),
        }
    }

    async fn write(&self, state: &State, store: Store<'_>) -> Reply<()> {
        let sent = Instant::now();
        let seen = store.now_ms().await?;
        state.redis_clock.set(seen);
        let account = state.read(|ledger| ledger.account(sent));
        let note =
            |&(id, arrived, stage)| (id, ActiveNote { since: state.redis_clock.ms_at(arrived), stage });
        let notes = Vec::from_iter(account.long_held.iter().map(note));
        let record = self.as_seen_at(state, seen, &account);
        // Two writes of ours may overtake each other.
        let expected = self.last_seen.load(Relaxed).saturating_sub(in_ms(state.timers.max_interruption));
        let result = store.store_heartbeat(&self.token, &record, &notes).await.map(|before| {
            self.last_seen.store(seen, Relaxed);
            self.was_set_back.fetch_or(before.map_or(0, |before| before.seen) < expected, Relaxed);
        });
        let mut last = self.last_write.lock();
        match &result {
            Ok(()) => {
                *last =
                    LastWrite { stored: Some(sent), tried: Some(sent), account, was_blocked: record.blocked }
            }
            Err(_) => last.tried = Some(sent),
        }
        result
    }

    pub async fn remove(&self, state: &State) {
        if self.needed_until.lock().is_some_and(|until| Instant::now() < until) {
            return;
        }
        let forgetting = state.store().forget(state.name().as_bytes(), Some(&self.token), None, false);
        let _ = timeout(LAST_WRITE_TIMEOUT, forgetting).await;
    }
}

fn is_blocked(state: &State) -> bool {
    state.context.mailbox.unanswered_for() >= BLOCKED_AFTER
}
