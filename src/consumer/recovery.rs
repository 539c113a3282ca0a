//! Finds expired entries and removes dead consumers. Every instance does so; there is no leader and no lock.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use tracing::warn;

use super::orphans::{Orphan, Orphans};
use super::{Consumer, Roster};
use crate::message::EntryId;
use crate::store::Reply;

const PAGE: usize = 500;
const LONGEST_SECOND_LOOK: Duration = Duration::from_secs(1);
const FOREIGN_WARNING_MS: u64 = 60_000;
const MOST_REMOVALS_A_ROUND: usize = 100;

pub struct Recovery<'a> {
    consumer: &'a Consumer,
    /// Downtime counts as idle time, so after an outage the living get a lease in which to renew.
    calm_from: Instant,
    dials: Option<u64>,
    last_scan: Option<Instant>,
    next_expiry: Option<Instant>,
    warned_of: HashSet<Vec<u8>>,
}

impl<'a> Recovery<'a> {
    pub fn new(consumer: &'a Consumer) -> Self {
        Self {
            consumer,
            calm_from: Instant::now(),
            dials: None,
            last_scan: None,
            next_expiry: None,
            warned_of: HashSet::new(),
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        let due = self.next_expiry.into_iter().chain(self.consumer.orphans.lock().next_second_look()).min();
        due.filter(|_| !self.consumer.stopping.is_cancelled())
    }

    pub fn after_outage(&mut self) {
        self.calm_from = Instant::now() + self.consumer.context.config.lease;
        self.next_expiry = Some(self.calm_from);
        *self.consumer.orphans.lock() = Orphans::default();
    }

    /// A new connection, or a very slow answer, may be all that shows of a restart or a failover.
    pub fn check_for_outage(&mut self, asked: Instant) {
        let context = &self.consumer.context;
        let dials = context.commands.connection_number(self.consumer.keys.slot);
        if self.dials.replace(dials).is_some_and(|before| before != dials)
            || asked.elapsed() > context.config.lease
        {
            self.consumer.presence.doubt();
            self.after_outage();
        }
    }

    pub async fn run(&mut self, roster: &Roster<'_>) -> Reply<()> {
        let (consumer, config, now) = (self.consumer, &self.consumer.context.config, Instant::now());
        if now < self.calm_from {
            return Ok(());
        }
        {
            let mut orphans = consumer.orphans.lock();
            orphans.ripen(now, config.max_deliveries);
            if orphans.has_ripe() || orphans.has_suspect() {
                consumer.wake.blocked_read.notify_one();
            }
        }
        let shortest_lease =
            roster.shortest_lease_ms().map_or(config.lease, Duration::from_millis).min(config.foreign_lease);
        let is_due = self.last_scan.is_none_or(|at| now >= at + shortest_lease / 2)
            || self.next_expiry.is_some_and(|at| now >= at);
        if is_due {
            self.next_expiry = None;
            if roster.survey.held > 0 {
                self.scan(roster).await?;
            }
            self.last_scan = Some(now);
        }
        for departed in
            roster.departed(config.foreign_lease.as_millis() as u64).into_iter().take(MOST_REMOVALS_A_ROUND)
        {
            let (token, text) = departed.record.map_or(("", ""), |stored| (&stored.token, &stored.text));
            consumer.channel().forget(departed.name, token, text, departed.has_twin).await?;
        }
        Ok(())
    }

    /// The first look, through the whole pending list. `XAUTOCLAIM` would take entries on a first look, and
    /// with one idle time for all owners.
    async fn scan(&mut self, roster: &Roster<'_>) -> Reply<()> {
        let (consumer, config, started) = (self.consumer, &self.consumer.context.config, Instant::now());
        let foreign_lease_ms = config.foreign_lease.as_millis() as u64;
        let (mut from, mut next_expiry, mut slow_foreign) = (Some(EntryId::default()), None, HashSet::new());
        while let Some(first) = from.filter(|_| !consumer.orphans.lock().is_full()) {
            let page = consumer.channel().pending_page(first, PAGE).await?;
            let (seen, mut found) = (Instant::now(), Vec::new());
            from = page.last().filter(|_| page.len() == PAGE).and_then(|last| last.id.next());
            for entry in page {
                let lease_ms = roster.lease_ms(&entry.owner, entry.idle_ms);
                if lease_ms.is_none() && (FOREIGN_WARNING_MS..foreign_lease_ms).contains(&entry.idle_ms) {
                    slow_foreign.insert(entry.owner.clone());
                }
                match lease_ms.unwrap_or(foreign_lease_ms).checked_sub(entry.idle_ms).filter(|left| *left > 0)
                {
                    Some(left) => {
                        next_expiry =
                            next_expiry.into_iter().chain(seen.checked_add(Duration::from_millis(left))).min()
                    }
                    None => {
                        found.push(Orphan { is_own: entry.owner == consumer.name().as_bytes(), entry, seen })
                    }
                }
            }
            let ledger = consumer.ledger.lock();
            found.retain(|orphan| !ledger.holds(orphan.entry.id));
            let mut orphans = consumer.orphans.lock();
            orphans.holds_up_reading |=
                !consumer.surveyed.is_cancelled() && found.iter().any(|orphan| orphan.is_own);
            orphans.sight(found, seen + self.second_look());
        }
        // Entries that expire one by one must not keep Redis busy with scans.
        let soonest = Instant::now() + (started.elapsed() * 4).max(self.second_look() / 5);
        self.next_expiry = next_expiry.map(|at: Instant| at.max(soonest));
        self.check_for_outage(Instant::now());
        self.warn_of(slow_foreign);
        Ok(())
    }

    fn second_look(&self) -> Duration {
        (self.consumer.context.config.lease / 2).min(LONGEST_SECOND_LOOK)
    }

    fn warn_of(&mut self, slow_foreign: HashSet<Vec<u8>>) {
        for name in slow_foreign.difference(&self.warned_of) {
            warn!(
                "redis queue channel ({}): consumer {} renews no leases and has held a message for over a minute; \
                 it is recovered after foreignLease ({} ms)",
                self.consumer.keys.stream,
                String::from_utf8_lossy(name),
                self.consumer.context.config.foreign_lease.as_millis(),
            );
        }
        self.warned_of = slow_foreign;
    }
}
