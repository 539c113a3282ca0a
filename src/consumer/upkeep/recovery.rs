//! Finds orphans, the entries whose lease has run out, for `source/claims.rs` to claim. It also removes dead consumers
//! from the consumer group.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use tracing::warn;

use super::outages::Outages;
use crate::consumer::lease::{HeartbeatWriter, Roster};
use crate::consumer::ledger::{Ledger, Need, Orphan, OrphanKind};
use crate::consumer::state::State;
use crate::consumer::timers::in_ms;
use crate::model::EntryId;
use crate::redis::Reply;

const ENTRIES_PER_PAGE: usize = 500;
const MAX_REMOVALS_PER_ROUND: usize = 100;

pub struct Recovery<'a> {
    state: &'a State,
    heartbeat: &'a HeartbeatWriter,
    outages: Outages,
    resumes_at: Instant,
    connection_number: Option<u64>,
    last_scan: Option<Instant>,
    next_expiry: Option<Instant>,
    warned_of: HashSet<Vec<u8>>,
}

impl<'a> Recovery<'a> {
    pub fn new(state: &'a State, heartbeat: &'a HeartbeatWriter) -> Self {
        Self {
            state,
            heartbeat,
            outages: Outages::new(state.timers),
            resumes_at: Instant::now(),
            connection_number: None,
            last_scan: None,
            next_expiry: None,
            warned_of: HashSet::new(),
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.state.read(|ledger| {
            self.next_expiry
                .into_iter()
                .chain(ledger.next_second_look())
                .min()
                .filter(|_| !ledger.has(Need::Stop))
        })
    }

    pub fn last_scan(&self) -> Option<Instant> {
        self.last_scan
    }

    pub fn shortest_lease(&self, roster: &Roster) -> Duration {
        let config = &self.state.context.config;
        roster.shortest_lease_ms().map_or(config.lease, Duration::from_millis).min(config.foreign_lease)
    }

    fn after_outage(&mut self) {
        self.resumes_at = Instant::now() + self.state.timers.lease;
        self.next_expiry = Some(self.resumes_at);
        self.state.change(Ledger::forget_orphans);
    }

    pub fn failed(&mut self, asked: Instant) {
        if self.outages.failed(asked, Instant::now()) {
            self.after_outage();
        }
    }

    pub fn answered(&mut self, asked: Instant) {
        let (context, slot) = (&self.state.context, self.state.channel.keys.slot);
        let number = context.commands.connection_number(slot);
        let has_redialled = self.connection_number.replace(number).is_some_and(|before| before != number);
        let is_outage = self.outages.answered(context.server.primary(slot).ok(), asked, Instant::now());
        // The next write shows whether Redis was restarted with older data, whose idle times are too long.
        if has_redialled || is_outage {
            self.heartbeat.doubt();
        }
        if self.heartbeat.take_data_loss() || is_outage {
            self.after_outage();
        }
    }

    pub async fn run(&mut self, roster: &Roster<'_>) -> Reply<()> {
        let (state, config, now) = (self.state, &self.state.context.config, Instant::now());
        if now < self.resumes_at {
            return Ok(());
        }
        state.change(|ledger| ledger.confirm_orphans(now));
        let is_due = self.last_scan.is_none_or(|at| now >= at + self.shortest_lease(roster) / 2)
            || self.next_expiry.is_some_and(|at| now >= at);
        if is_due {
            self.next_expiry = None;
            if roster.survey.active + roster.survey.leases > 0 {
                self.scan(roster).await?;
            }
            self.last_scan = Some(now);
        }
        for departed in roster.departed(in_ms(config.foreign_lease)).into_iter().take(MAX_REMOVALS_PER_ROUND)
        {
            let (token, text) = departed.heartbeat.map(|stored| (&*stored.token, &*stored.text)).unzip();
            state.store().forget(departed.name, token, text, departed.has_twin).await?;
        }
        Ok(())
    }

    /// Takes the first look at all active entries. `XAUTOCLAIM` will not do: it takes an entry without a second look,
    /// and knows only one idle time for all owners.
    async fn scan(&mut self, roster: &Roster<'_>) -> Reply<()> {
        let (state, started) = (self.state, Instant::now());
        let foreign_lease_ms = in_ms(state.context.config.foreign_lease);
        let (mut from, mut next_expiry, mut slow_foreign) = (Some(EntryId::default()), None, HashSet::new());
        while let Some(first) = from.filter(|_| state.read(Ledger::has_room_for_orphans)) {
            let page = state
                .store()
                .pending_entries(None, roster.survey.uses_turns, first, ENTRIES_PER_PAGE)
                .await?;
            let (seen, mut found) = (Instant::now(), Vec::new());
            from = page.last().filter(|_| page.len() == ENTRIES_PER_PAGE).and_then(|last| last.id.next());
            for entry in page {
                if roster.is_slow_foreign(&entry, foreign_lease_ms) {
                    slow_foreign.insert(entry.owner.clone());
                }
                match roster.lease_left(&entry, foreign_lease_ms) {
                    Duration::ZERO => {
                        let is_own = entry.owner == state.name().as_bytes();
                        let kind = if is_own { OrphanKind::Own } else { OrphanKind::Other };
                        found.push(Orphan { entry, seen, kind });
                    }
                    left => next_expiry = next_expiry.into_iter().chain(seen.checked_add(left)).min(),
                }
            }
            state.change(|ledger| ledger.found_orphans(found, seen));
        }
        // Entries that expire one by one must not keep Redis busy with scans.
        let soonest = Instant::now() + (started.elapsed() * 4).max(state.timers.second_look / 5);
        self.next_expiry = next_expiry.map(|at: Instant| at.max(soonest));
        self.answered(Instant::now());
        self.warn_of(slow_foreign);
        Ok(())
    }

    fn warn_of(&mut self, slow_foreign: HashSet<Vec<u8>>) {
        for name in slow_foreign.difference(&self.warned_of) {
            warn!(
                "redis queue channel ({}): consumer {} renews no leases and has held a message for over a minute; \
                 it is recovered after foreignLease ({} ms)",
                self.state.channel.name,
                String::from_utf8_lossy(name),
                self.state.context.config.foreign_lease.as_millis(),
            );
        }
        self.warned_of = slow_foreign;
    }
}
