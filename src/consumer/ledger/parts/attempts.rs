//! The slots, the attempts that fill them, and the handlers that go on after their signal was aborted. JavaScript can
//! not stop such a handler, so it is tracked until it returns.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::active::Active;
use crate::consumer::timers::HUNG_AFTER;
use crate::context::mailbox::AttemptId;
use crate::model::{EntryId, Retry};

#[derive(Default)]
pub struct Attempts {
    slots: usize,
    last_id: AttemptId,
    /// Each has a slot.
    running: FxHashMap<AttemptId, Run>,
    /// Aborted handlers that have not returned: the entry of each, and from when it counts as hung.
    aborted: FxHashMap<AttemptId, (EntryId, Instant)>,
    /// Attempts that have lost their lease, and when each must give up its slot.
    without_lease: VecDeque<(Instant, AttemptId)>,
    /// Attempts that have given up their slot. They are remembered so that a late success still counts, and so that
    /// the entry is not started here a second time.
    detached: FxHashMap<EntryId, (AttemptId, Run, Active)>,
    /// The retries of attempts that ran past the deadline, and since when each has waited for JavaScript to answer.
    overdue: BTreeMap<EntryId, (Instant, Retry)>,
}

#[derive(Clone, Copy)]
pub struct Run {
    pub entry: EntryId,
    pub started: Instant,
}

// Slots.
impl Attempts {
    pub fn new(slots: usize) -> Self {
        Self { slots, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.running.len()
    }

    pub fn free_slots(&self) -> usize {
        self.slots.saturating_sub(self.running.len())
    }

    pub fn get(&self, attempt: AttemptId) -> Option<Run> {
        self.running.get(&attempt).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (AttemptId, Run)> {
        self.running.iter().map(|(attempt, run)| (*attempt, *run))
    }

    /// Those that have run for at least `age`, oldest first.
    pub fn older_than(&self, age: Duration, now: Instant) -> Vec<AttemptId> {
        let old = self.iter().filter(|(_, run)| now.saturating_duration_since(run.started) >= age);
        let mut attempts = Vec::from_iter(old.map(|(attempt, _)| attempt));
        attempts.sort_unstable();
        attempts
    }

    pub fn start(&mut self, entry: EntryId, now: Instant) -> AttemptId {
        self.last_id += 1;
        self.running.insert(self.last_id, Run { entry, started: now });
        self.last_id
    }

    pub fn end(&mut self, attempt: AttemptId) -> Option<Run> {
        self.running.remove(&attempt)
    }

    /// Drops all running and overdue attempts, and returns their entries.
    pub fn abandon_all(&mut self) -> Vec<EntryId> {
        let overdue = std::mem::take(&mut self.overdue).into_keys();
        self.running.drain().map(|(_, run)| run.entry).chain(overdue).collect()
    }
}

// Aborted handlers.
impl Attempts {
    pub fn note_abort(&mut self, attempt: AttemptId, entry: EntryId, now: Instant) {
        self.aborted.entry(attempt).or_insert((entry, now + HUNG_AFTER));
    }

    pub fn note_lost_lease(&mut self, attempt: AttemptId, entry: EntryId, now: Instant) {
        self.note_abort(attempt, entry, now);
        self.without_lease.push_back((now + HUNG_AFTER, attempt));
    }

    pub fn has_aborted(&self) -> bool {
        !self.aborted.is_empty()
    }

    pub fn is_hung(&self, attempt: AttemptId, now: Instant) -> bool {
        self.aborted.get(&attempt).is_some_and(|(_, hung_at)| now >= *hung_at)
    }

    pub fn hung_count(&self, now: Instant) -> usize {
        self.aborted.values().filter(|(_, hung_at)| now >= *hung_at).count()
    }

    pub fn next_detach_at(&self) -> Option<Instant> {
        self.without_lease.front().map(|(at, _)| *at)
    }

    /// The next attempt that lost its lease long enough ago to be detached. It may have ended since.
    pub fn next_to_detach(&mut self, now: Instant) -> Option<AttemptId> {
        self.next_detach_at().filter(|at| now >= *at)?;
        self.without_lease.pop_front().map(|(_, attempt)| attempt)
    }

    /// Frees the attempt's slot and its message's permit, although the handler goes on.
    pub fn detach(&mut self, attempt: AttemptId, mut active: Active) {
        if let Some(run) = self.end(attempt) {
            active.permit = None;
            self.detached.insert(run.entry, (attempt, run, active));
        }
    }

    /// If this entry's attempt was detached, it takes a slot again. Its message must then be made active again.
    pub fn reattach(&mut self, entry: EntryId) -> Option<Active> {
        if self.detached.is_empty() {
            return None;
        }
        let (attempt, run, active) = self.detached.remove(&entry)?;
        self.running.insert(attempt, run);
        Some(active)
    }

    /// Reattaches the attempt if it was detached, so that its outcome can count.
    pub fn handler_returned(&mut self, attempt: AttemptId) -> Option<Active> {
        if self.aborted.is_empty() {
            return None;
        }
        let (entry, _) = self.aborted.remove(&attempt)?;
        self.detached.get(&entry).filter(|(detached, ..)| *detached == attempt)?;
        self.reattach(entry)
    }
}

// Attempts past the deadline.
impl Attempts {
    pub fn add_overdue(&mut self, entry: EntryId, retry: Retry, now: Instant) {
        self.overdue.insert(entry, (now, retry));
    }

    pub fn has_overdue(&self) -> bool {
        !self.overdue.is_empty()
    }

    pub fn overdue_since(&self, entry: EntryId) -> Option<Instant> {
        self.overdue.get(&entry).map(|(since, _)| *since)
    }

    pub fn overdue_before(&self, time: Instant) -> Vec<EntryId> {
        self.overdue.iter().filter(|(_, (since, _))| *since < time).map(|(entry, _)| *entry).collect()
    }

    pub fn take_overdue(&mut self, entry: EntryId) -> Option<Retry> {
        self.overdue.remove(&entry).map(|(_, retry)| retry)
    }
}
