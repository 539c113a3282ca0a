//! Orphans, from when they are found until they are claimed. An orphan is an active entry whose lease has run out. Its
//! owner may only be late, so it is claimed after a second look, if it is still untouched then.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use rustc_hash::FxHashSet;

use super::suspects::is_suspect;
use crate::model::EntryId;
use crate::store::{Claim, PendingEntry};

/// Further ones are found by a later scan.
const MAX_KNOWN: usize = 200_000;

#[derive(Clone)]
pub struct Orphan {
    pub entry: PendingEntry,
    pub seen: Instant,
    pub kind: OrphanKind,
}

/// In the order in which they are claimed.
#[derive(Clone, Copy, PartialEq)]
pub enum OrphanKind {
    /// Redis delivered it to us, and the reply was lost. It needs no second look, and spends no delivery.
    Unreceived,
    /// It stands under our own name.
    Own,
    Other,
    /// A lease of turns, of which only suspects are left.
    Suspects,
}

#[derive(Default)]
pub struct Orphans {
    /// What each scan has found, and when that is due for its second look.
    unconfirmed: VecDeque<(Instant, Vec<Orphan>)>,
    unreceived: BTreeMap<EntryId, Orphan>,
    own: VecDeque<Orphan>,
    others: VecDeque<Orphan>,
    suspects: VecDeque<Orphan>,
    /// All of the above but the unreceived, so that no scan adds one twice.
    known: FxHashSet<EntryId>,
    /// The first scan found orphans under our own name, left by an earlier process, and they await the second look.
    has_own_from_start: bool,
    max_deliveries: u64,
    /// The first survey, with its scan, is over.
    is_surveyed: bool,
}

impl Orphans {
    pub fn new(max_deliveries: u64) -> Self {
        Self { max_deliveries, ..Self::default() }
    }

    pub fn clear(&mut self) {
        let unreceived = std::mem::take(&mut self.unreceived);
        *self = Self { unreceived, is_surveyed: self.is_surveyed, ..Self::new(self.max_deliveries) };
    }

    pub fn is_surveyed(&self) -> bool {
        self.is_surveyed
    }

    pub fn note_surveyed(&mut self) {
        self.is_surveyed = true;
    }

    /// After a restart, new messages wait for those that the earlier process left, so that order holds.
    pub fn delays_reading(&self) -> bool {
        self.has_own_from_start
    }

    pub fn is_full(&self) -> bool {
        self.known.len() >= MAX_KNOWN
    }

    pub fn add(&mut self, mut found: Vec<Orphan>, second_look: Instant) {
        self.has_own_from_start |=
            !self.is_surveyed && found.iter().any(|orphan| orphan.kind == OrphanKind::Own);
        found.retain(|orphan| self.known.insert(orphan.entry.id));
        if !found.is_empty() {
            self.unconfirmed.push_back((second_look, found));
        }
    }

    pub fn next_second_look(&self) -> Option<Instant> {
        self.unconfirmed.front().map(|(at, _)| *at)
    }

    /// Those whose second look is due may be claimed from now on.
    pub fn confirm_due(&mut self, now: Instant) {
        while self.next_second_look().is_some_and(|at| at <= now) {
            for orphan in self.unconfirmed.pop_front().into_iter().flat_map(|(_, found)| found) {
                self.queue_for(&orphan).push_back(orphan);
            }
        }
        self.has_own_from_start &= !self.unconfirmed.is_empty();
    }

    fn queue_for(&mut self, orphan: &Orphan) -> &mut VecDeque<Orphan> {
        if orphan.kind == OrphanKind::Suspects || is_suspect(orphan.entry.count + 1, self.max_deliveries) {
            &mut self.suspects
        } else if orphan.kind == OrphanKind::Own {
            &mut self.own
        } else {
            &mut self.others
        }
    }

    pub fn has_confirmed(&self) -> bool {
        !self.unreceived.is_empty() || !self.own.is_empty() || !self.others.is_empty()
    }

    pub fn has_suspect(&self) -> bool {
        !self.suspects.is_empty()
    }

    pub fn take(&mut self, limit: usize) -> Vec<Orphan> {
        if !self.unreceived.is_empty() {
            return std::iter::from_fn(|| Some(self.unreceived.pop_first()?.1)).take(limit).collect();
        }
        let queue = if self.own.is_empty() { &mut self.others } else { &mut self.own };
        let taken: Vec<_> = queue.drain(..limit.min(queue.len())).collect();
        taken.into_iter().inspect(|orphan| _ = self.known.remove(&orphan.entry.id)).collect()
    }

    pub fn take_suspect(&mut self) -> Vec<Orphan> {
        self.suspects
            .pop_front()
            .inspect(|orphan| _ = self.known.remove(&orphan.entry.id))
            .into_iter()
            .collect()
    }

    /// Puts orphans first in line to be claimed, with no second look.
    pub fn claim_next(&mut self, orphans: Vec<Orphan>) {
        for orphan in orphans.into_iter().rev() {
            if orphan.kind == OrphanKind::Unreceived {
                self.unreceived.insert(orphan.entry.id, orphan);
            } else if self.known.insert(orphan.entry.id) {
                self.queue_for(&orphan).push_front(orphan);
            }
        }
    }
}

impl Orphan {
    pub fn unreceived(entry: PendingEntry, seen: Instant) -> Self {
        Self { entry, seen, kind: OrphanKind::Unreceived }
    }

    /// The claim succeeds only if the entry has stayed idle since we saw it, allowing for a difference between clocks.
    pub fn claim(&self, now: Instant) -> Claim {
        let since = now.saturating_duration_since(self.seen).as_millis() as u64;
        Claim {
            entry: self.entry.clone(),
            new_count: self.entry.count + u64::from(self.kind != OrphanKind::Unreceived),
            min_idle_ms: self.entry.idle_ms + (since - since / 100).saturating_sub(100),
        }
    }
}
