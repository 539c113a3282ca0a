//! Which messages start together, and when.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::consumer::ledger::Ledger;
use crate::consumer::ledger::parts::active::Active;
use crate::consumer::ledger::parts::gathering::due_time;
use crate::consumer::timers::in_ms;
use crate::context::mailbox::AttemptId;
use crate::model::{Batching, EntryId, MAX_BATCH_BYTES, Message};

impl Ledger {
    /// `now_ms` is the same time as `now`, by Redis's clock.
    pub fn start_batch(&mut self, now: Instant, now_ms: u64) -> Option<(AttemptId, Vec<Arc<Message>>)> {
        self.gathering.waiting = None;
        let batching = self.first_to_start().and(self.options.batching)?;
        let is_crowded = self.active.read_ahead_bytes() >= MAX_BATCH_BYTES || self.fitting() == 0;
        let is_pool_ready =
            is_crowded || self.pooled_count() >= batching.size || self.has_gathered(batching, now, now_ms);
        let ids = self.next_batch(batching, is_pool_ready, is_crowded)?;
        let mut messages = Vec::with_capacity(ids.len());
        let attempt = self.start(&ids, now, |message| messages.push(message.clone()))?;
        self.gathering.is_hurried &= self.active.read_ahead_count() > 0;
        Some((attempt, messages))
    }

    fn startable(&self) -> impl Iterator<Item = &Active> {
        self.active.read_ahead().filter(|active| !self.active.groups.is_busy(active.message()))
    }

    /// The others have a batch for their group alone, which has gathered in Redis.
    fn is_pooled(&self, batching: Batching, active: &Active) -> bool {
        !batching.is_by_group || self.active.groups.name_of(active.message()).is_none()
    }

    /// Whether the pooled messages have waited long enough, and Redis has no more for them.
    fn has_gathered(&mut self, batching: Batching, now: Instant, now_ms: u64) -> bool {
        let mut pooled =
            self.startable().filter(|active| self.is_pooled(batching, active)).take(self.pooled_count());
        let Some((arrived, message)) = pooled.next().map(|first| (first.arrived, first.message())) else {
            return false;
        };
        // Its wait goes on through a release, which gives an entry of the stream a new id.
        let waited = Duration::from_millis(now_ms.saturating_sub(message.place.unwrap_or(message.id).ms));
        // With one delivery, a crash would kill every message that waits here.
        let is_hurried = self.gathering.is_hurried || self.options.max_deliveries == 1;
        let due = if is_hurried { arrived } else { due_time(batching.wait, waited, arrived, now) };
        drop(pooled);
        let until = now_ms + in_ms(batching.wait.saturating_sub(waited));
        self.gathering.waiting = (now < due).then_some((self.active.read_ahead_count(), until));
        let has_groups = !batching.is_by_group && self.active.groups.totals().free > 0;
        if self.gathering.must_look(arrived, due, has_groups, now) {
            self.look_for_more();
        }
        now >= due && !self.expects_more() && !(has_groups && self.active.groups.totals().open > 0)
    }

    fn next_batch(&self, batching: Batching, is_pool_ready: bool, is_crowded: bool) -> Option<Vec<EntryId>> {
        let groups = &self.active.groups;
        // A suspect runs alone, and a half as it is. Both stand at the front.
        let is_ready = |active: &&Active| match active.permit.is_some() || active.half.is_some() {
            true => true,
            false if self.is_pooled(batching, active) => is_pool_ready,
            false => is_crowded || !groups.is_open(active.message()),
        };
        let looked_at = if batching.is_by_group && groups.totals().free > 0 { usize::MAX } else { 1 };
        let mut startable = self.startable();
        let first = startable.by_ref().take(looked_at).find(is_ready)?;
        let most = match groups.name_of(first.message()) {
            _ if first.permit.is_some() => 1,
            Some(name) if batching.is_by_group => groups.read_ahead_in(name).min(batching.size),
            _ => batching.size,
        };
        let mut bytes = first.message().size();
        let others = startable
            .filter(|active| !batching.is_by_group || active.message().group == first.message().group)
            .take_while(|active| {
                bytes += active.message().size();
                active.half == first.half && active.permit.is_none() && bytes <= MAX_BATCH_BYTES
            });
        Some(std::iter::once(first).chain(others).take(most).map(Active::id).collect())
    }
}
