//! What to take from Redis next, and how much.

use std::time::Instant;

use super::{Ledger, Orphan, SuspectPermit};
use crate::store::{PendingEntry, budget};

pub const MAX_ENTRIES_PER_READ: usize = 1000;
/// A read of up to this many beyond the free slots is sized by the messages before it alone.
const MAX_UNMEASURED: usize = 16;
const READS_MEASURED: usize = 16;
/// To measure messages of this size costs Redis more than to read them a few at a time.
const LARGE_BYTES: usize = 32 << 10;
/// Reading waits while this many outcomes are unwritten, which bounds memory and what a crash repeats.
const MAX_SETTLING: usize = 2048;

pub enum Step {
    Read(usize),
    /// Wait for the bell of a ruled channel.
    Listen,
    Claim(Vec<Orphan>, Option<SuspectPermit>),
}

/// What a broken connection meant for the read or claim that was on it.
#[derive(Debug, PartialEq)]
pub enum Cut {
    NothingLost,
    /// The next replies are smaller.
    Shrunk {
        is_first: bool,
    },
    /// No reply can be smaller, so its first message is left for its lease to run out.
    TooLarge,
}

impl Ledger {
    /// The bytes that the next reply may bring.
    pub fn room(&self) -> usize {
        self.pace.room(self.unstarted_bytes)
    }

    /// How many messages to measure, and the room for them, if a read of `count` would hold far too much should
    /// the next be larger than the last. A consumer that is alone knows which it will read, and looks further.
    pub fn to_measure(&self, count: usize, now: Instant) -> Option<(usize, usize)> {
        let (known, ahead) = if self.has_live_peer {
            (0, count)
        } else {
            (self.pace.known_to_fit(now), count * READS_MEASURED)
        };
        (count > known && count.saturating_sub(self.free_slots()) > MAX_UNMEASURED)
            .then(|| (ahead, self.room()))
    }

    pub fn measured(&mut self, fitting: usize, now: Instant) {
        self.pace.measured(fitting, now);
    }

    /// `claimed` is what was asked for, and `delivered` what Redis has put under our name since. With a twin,
    /// nothing tells whose those are.
    pub fn cut(
        &mut self,
        mut claimed: Vec<Orphan>,
        mut delivered: Vec<PendingEntry>,
        has_twin: bool,
        now: Instant,
    ) -> Cut {
        delivered.retain(|entry| !self.holds(entry.id));
        let mut cut = Cut::NothingLost;
        if !delivered.is_empty() {
            cut = Cut::Shrunk { is_first: !self.pace.has_shrunk() };
            if let Some(first) =
                claimed.first().map(|orphan| orphan.entry.id).filter(|_| !self.pace.can_shrink())
            {
                claimed.remove(0);
                delivered.retain(|entry| entry.id != first);
                cut = Cut::TooLarge;
            }
            self.pace.shrink(now);
        }
        self.orphans.put_back(claimed);
        if !has_twin {
            let (leases, entries): (Vec<_>, Vec<_>) =
                delivered.into_iter().partition(|entry| entry.id.is_in_turn());
            leases.iter().for_each(|lease| self.end_unreceived_lease(lease.id.lease()));
            self.orphans.put_back(entries.into_iter().map(|entry| Orphan::unreceived(entry, now)).collect());
        }
        cut
    }

    /// How many messages to ask Redis for. The read-ahead is refilled by halves, so that reads stay large.
    pub(super) fn wanted(&self) -> usize {
        let free = self.free_slots().min(MAX_ENTRIES_PER_READ);
        let window = if self.turns.is_limited { 0 } else { self.pace.window() };
        // A turn that goes on has its next message here already.
        let unstarted = self.unstarted.len() + self.turns.going_on;
        let settling = self.held.len().saturating_sub(unstarted + self.running.len());
        // One request brings only a few long turns, so those are refilled sooner.
        let enough = if self.turns.going_on > 0 { window * 7 / 8 } else { window / 2 };
        if (unstarted > enough && unstarted >= free) || settling >= MAX_SETTLING || !self.gate.may_take() {
            return 0;
        }
        (free + window)
            .saturating_sub(unstarted)
            .min(self.pace.fitting(self.unstarted_bytes))
            .min(MAX_ENTRIES_PER_READ)
    }

    pub(super) fn has_orphan_to_claim(&self) -> bool {
        self.orphans.has_confirmed() || self.may_claim_suspect()
    }

    /// Whether something must come before any new message.
    pub(super) fn has_older_work(&self) -> bool {
        self.is_putting_back() || self.has_orphan_to_claim() || self.orphans.holds_up_reading()
    }

    fn may_claim_suspect(&self) -> bool {
        self.orphans.has_suspect() && self.rules.permits.has_free()
    }

    pub(super) fn has_step(&self) -> bool {
        // Messages on their way back to the head must get there before the next read.
        self.wanted() > 0
            && !self.is_putting_back()
            && if self.may_claim_suspect() {
                // Nothing else is taken meanwhile, or a busy channel would never have the slot for it.
                self.free_slots() > self.unstarted.len()
            } else {
                self.orphans.has_confirmed()
                    || (!self.orphans.holds_up_reading() && (self.is_listening() || !self.uses_turns()))
            }
    }

    pub fn read_ended(&mut self) {
        self.is_reading = false;
    }

    pub fn read_failed(&mut self) {
        self.read_ended();
        self.may_have_freed();
        self.wake();
    }

    /// Orphans come before new messages.
    pub fn next_step(&mut self) -> Option<Step> {
        if !self.has_step() {
            return None;
        }
        let (mut orphans, permit) = if self.may_claim_suspect() {
            let permit = self.rules.permits.take()?;
            (self.orphans.take_suspect(), Some(permit))
        } else if self.orphans.has_confirmed() {
            (self.orphans.take(self.wanted().min(budget::MAX_ENTRIES)), None)
        } else if self.uses_turns() {
            return Some(Step::Listen);
        } else {
            self.is_reading = true;
            let is_large = self.pace.typical_size() >= LARGE_BYTES;
            let most = if is_large { self.free_slots().saturating_add(MAX_UNMEASURED) } else { usize::MAX };
            return Some(Step::Read(self.wanted().min(most)));
        };
        orphans.retain(|orphan| !self.holds(orphan.entry.id));
        Some(Step::Claim(orphans, permit))
            .filter(|step| matches!(step, Step::Claim(orphans, _) if !orphans.is_empty()))
    }
}
