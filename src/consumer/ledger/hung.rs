//! Handlers that go on after their signal was aborted. JavaScript can not stop them.

use std::collections::VecDeque;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::{Held, Ledger, Ownership, Run, Stage};
use crate::consumer::timers::HUNG_AFTER;
use crate::context::mailbox::AttemptId;
use crate::model::EntryId;

#[derive(Default)]
pub struct Aborted {
    /// Until the handler returns: its entry, and from when it counts as hung.
    handlers: FxHashMap<AttemptId, (EntryId, Instant)>,
    /// Attempts that lost their lease, and when they must give up their slot.
    in_slots: VecDeque<(Instant, AttemptId)>,
    /// Those that have. Kept so that a late success counts, and the entry is not started a second time.
    detached: FxHashMap<EntryId, (AttemptId, Run, Held)>,
}

impl Aborted {
    pub fn add(&mut self, attempt: AttemptId, entry: EntryId, now: Instant) {
        self.handlers.entry(attempt).or_insert((entry, now + HUNG_AFTER));
    }

    pub fn add_lost(&mut self, attempt: AttemptId, entry: EntryId, now: Instant) {
        self.add(attempt, entry, now);
        self.in_slots.push_back((now + HUNG_AFTER, attempt));
    }

    pub fn is_hung(&self, attempt: AttemptId, now: Instant) -> bool {
        self.handlers.get(&attempt).is_some_and(|(_, hung_at)| now >= *hung_at)
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.in_slots.front().map(|(at, _)| *at)
    }
}

impl Ledger {
    pub fn has_aborted_handlers(&self) -> bool {
        !self.aborted.handlers.is_empty()
    }

    pub fn hung_handlers(&self, now: Instant) -> usize {
        self.aborted.handlers.keys().filter(|attempt| self.aborted.is_hung(**attempt, now)).count()
    }

    /// Takes slot and permit from hung handlers whose messages are no longer ours. Returns whether it found one.
    pub(super) fn detach_hung(&mut self, now: Instant) -> bool {
        let running_before = self.running.len();
        while let Some((_, attempt)) = self.aborted.in_slots.front().copied().filter(|(at, _)| now >= *at) {
            self.aborted.in_slots.pop_front();
            if let Some(run) = self.running.get(&attempt).copied()
                && self.held.get(&run.entry).is_some_and(|held| held.ownership == Ownership::Lost)
                && let Some(mut held) = self.held.remove(&run.entry)
            {
                self.turns.let_go(&mut held);
                self.running.remove(&attempt);
                self.pace.finished(now, !self.running.is_empty());
                self.gate.awaits_fill = true;
                self.aborted.detached.insert(run.entry, (attempt, run, Held { permit: None, ..held }));
            }
        }
        self.running.len() < running_before
    }

    /// Makes a detached attempt a running one again.
    pub(super) fn reattach(&mut self, entry: EntryId) {
        if !self.aborted.detached.is_empty()
            && let Some((attempt, run, held)) = self.aborted.detached.remove(&entry)
        {
            self.running.insert(attempt, run);
            self.held.insert(entry, held);
        }
    }

    pub(super) fn handler_returned(&mut self, attempt: AttemptId) {
        if self.has_aborted_handlers()
            && let Some((entry, _)) = self.aborted.handlers.remove(&attempt)
            && self
                .aborted
                .detached
                .get(&entry)
                .is_some_and(|(.., held)| held.stage == Stage::Running(attempt))
        {
            self.reattach(entry);
        }
    }
}
