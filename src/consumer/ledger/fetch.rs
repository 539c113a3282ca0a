//! First stage: what to fetch from Redis next, and how much. Orphans come before new messages. New messages are read
//! from the stream, unless the channel uses turns; `fetch_turns.rs` is for that case.

use std::time::Instant;

use super::Ledger;
use super::parts::orphans::Orphan;
use super::parts::suspects::SuspectPermit;
use crate::model::MAX_BATCH_BYTES;
use crate::store::{PendingEntry, budget};

pub const MAX_ENTRIES_PER_READ: usize = 1000;
/// A read of up to this many messages beyond the free slots is not measured first.
const MAX_UNMEASURED: usize = 16;
/// How many reads one measurement may cover.
const READS_MEASURED: usize = 16;
/// To measure messages of this size costs Redis more than to read them a few at a time.
const LARGE_BYTES: usize = 32 << 10;
/// Fetching waits while this many outcomes are unwritten, which bounds memory and what a crash repeats.
const MAX_SETTLING: usize = 2048;

/// What to do next on the reading connection.
pub enum Fetch {
    Read(usize),
    Claim(Vec<Orphan>, Option<SuspectPermit>),
    /// The channel uses turns, and has none to give now.
    WaitForBell,
}

/// What was lost when a connection broke during a fetch.
#[derive(Debug, PartialEq)]
pub enum LostReply {
    Nothing,
    /// It had messages. It may have been too large for Redis, so the next replies are smaller.
    Shrunk {
        is_first: bool,
    },
    /// No reply can be smaller, so its first message is left for its lease to run out.
    TooLarge,
}

// How much.
impl Ledger {
    /// How many messages to ask Redis for. The read-ahead is refilled when half is used, so that reads stay large.
    pub(super) fn wanted(&self) -> usize {
        let (free, window) = self.places();
        // A turn that goes on has its next message here already.
        let here = self.active.read_ahead_count() + self.turns.going_on();
        let settling = self.active.len().saturating_sub(here + self.attempts.message_count());
        let ahead = self.places_in_batches().unwrap_or(here);
        // One request brings only a few long turns, so those are refilled sooner.
        let enough = if self.turns.going_on() > 0 { window * 7 / 8 } else { window / 2 };
        if (ahead > enough && ahead >= free) || settling >= MAX_SETTLING || !self.gate.may_take() {
            return 0;
        }
        let most = self.caution.most(|| self.options.permits.has_free()).min(MAX_ENTRIES_PER_READ);
        (free + window).saturating_sub(ahead).min(self.fitting()).min(most)
    }

    /// For how many messages there is a place in the free slots, and in the read-ahead.
    pub(super) fn places(&self) -> (usize, usize) {
        let window = if self.turn_requests.is_limited() { 0 } else { self.pace.window() };
        let size = self.options.batch_size();
        (self.attempts.free_slots().min(MAX_ENTRIES_PER_READ) * size, window * size)
    }

    /// The places in free slots that what is read ahead will not fill.
    pub(super) fn unfilled_places(&self) -> usize {
        self.places().0.saturating_sub(self.places_in_batches().unwrap_or(self.active.read_ahead_count()))
    }

    pub(super) fn fitting(&self) -> usize {
        self.reply_size.fitting(self.bytes_ahead())
    }

    /// A batch that is still gathering may have more bytes than a read-ahead.
    fn bytes_ahead(&self) -> usize {
        let is_short = self.active.read_ahead_count() < self.options.batch_size();
        self.active.read_ahead_bytes().saturating_sub(if is_short { MAX_BATCH_BYTES } else { 0 })
    }

    /// The bytes that the next reply may bring.
    pub fn room(&self) -> usize {
        self.reply_size.room(self.bytes_ahead())
    }

    /// A long read could bring far too many bytes if the next messages are larger than the last, so it is measured
    /// first. Returns how many messages to measure, and the room for them.
    pub fn to_measure(&self, count: usize, now: Instant) -> Option<(usize, usize)> {
        // A consumer that is alone will get the very messages that it measures, so it measures for several reads.
        let (known, ahead) = match self.findings.has_live_peer() {
            true => (0, count),
            false => (self.reply_size.known_to_fit(now), count * READS_MEASURED),
        };
        let is_long = count.saturating_sub(self.attempts.free_slots()) > MAX_UNMEASURED;
        (is_long && count > known).then(|| (ahead, self.room()))
    }

    pub fn measured(&mut self, fitting: usize, now: Instant) {
        self.reply_size.measured(fitting, now);
    }
}

// Reads and claims.
impl Ledger {
    pub(super) fn has_fetch(&self) -> bool {
        // Messages on their way back to the head of the stream must get there before the next read.
        if self.wanted() == 0 || self.unwritten.has_any_to_head() {
            false
        } else if self.may_claim_suspect() {
            // Nothing else is fetched meanwhile, or a busy channel would never have a slot for the suspect.
            self.unfilled_places() > 0
        } else {
            let can_wait_for_new = self.turn_requests.waits_for_bell() || !self.turn_requests.uses_turns();
            self.orphans.has_confirmed() || (can_wait_for_new && !self.orphans.delays_reading())
        }
    }

    pub fn next_fetch(&mut self) -> Option<Fetch> {
        if !self.has_fetch() {
            return None;
        }
        let (mut orphans, permit) = if self.may_claim_suspect() {
            let permit = self.options.permits.take()?;
            (self.orphans.take_suspect(), Some(permit))
        } else if self.orphans.has_confirmed() {
            (self.orphans.take(self.wanted().min(budget::MAX_ENTRIES)), None)
        } else if self.turn_requests.uses_turns() {
            return Some(Fetch::WaitForBell);
        } else {
            self.is_reading = true;
            let is_large = self.reply_size.typical_size() >= LARGE_BYTES;
            let unmeasured = self.attempts.free_slots().saturating_add(MAX_UNMEASURED);
            return Some(Fetch::Read(if is_large { self.wanted().min(unmeasured) } else { self.wanted() }));
        };
        orphans.retain(|orphan| !self.has_entry(orphan.entry.id));
        (!orphans.is_empty()).then_some(Fetch::Claim(orphans, permit))
    }

    pub(super) fn has_orphan_to_claim(&self) -> bool {
        self.orphans.has_confirmed() || self.may_claim_suspect()
    }

    fn may_claim_suspect(&self) -> bool {
        self.orphans.has_suspect() && self.options.permits.has_free()
    }

    /// For orphans that a claim did not take.
    pub fn claim_later(&mut self, orphans: Vec<Orphan>) {
        self.orphans.claim_next(orphans);
    }

    pub fn fetch_ended(&mut self) {
        self.is_reading = false;
    }

    pub fn fetch_failed(&mut self) {
        self.fetch_ended();
        self.expect_no_more();
        self.turn_requests.ask_if_used();
        self.chores.note_activity();
    }

    /// The connection broke during a fetch. `claimed` is what the fetch asked for, and `delivered` what Redis has put
    /// under our name since. If another process has the same name, those may be its messages, and are left alone.
    pub fn reply_lost(
        &mut self,
        mut claimed: Vec<Orphan>,
        mut delivered: Vec<PendingEntry>,
        has_twin: bool,
        now: Instant,
    ) -> LostReply {
        delivered.retain(|entry| !self.has_entry(entry.id));
        let mut lost = LostReply::Nothing;
        if !delivered.is_empty() {
            lost = LostReply::Shrunk { is_first: !self.reply_size.has_shrunk() };
            if !claimed.is_empty() && !self.reply_size.can_shrink() {
                let first = claimed.remove(0);
                delivered.retain(|entry| entry.id != first.entry.id);
                lost = LostReply::TooLarge;
            }
            self.reply_size.shrink(now);
        }
        self.orphans.claim_next(claimed);
        if !has_twin {
            let (leases, entries): (Vec<_>, Vec<_>) =
                delivered.into_iter().partition(|entry| entry.id.is_in_turn());
            leases.iter().for_each(|lease| self.turns.end_lease(lease.id.lease()));
            self.orphans
                .claim_next(entries.into_iter().map(|entry| Orphan::unreceived(entry, now)).collect());
        }
        lost
    }
}

#[cfg(test)]
mod tests {
    use crate::consumer::ledger::test_bench::*;

    #[test]
    fn a_new_consumer_reads_just_its_slots_and_refills_each_as_it_frees() {
        let mut bench = Bench::new(3, |options| options.read_ahead = 0);
        assert_eq!(bench.ledger.wanted(), 3);
        bench.deliver(3);
        let attempts = bench.fill();
        assert_eq!((attempts.len(), bench.ledger.has(Need::Fetch)), (3, false));
        bench.ledger.finish(attempts[1], AttemptEnd::Succeeded(Ok(None)), bench.now);
        assert!(!bench.ledger.has(Need::Fetch), "idle has not been asked since");
        bench.fill();
        assert_eq!(bench.ledger.wanted(), 1);
    }

    #[test]
    fn only_quick_handlers_earn_read_ahead() {
        let wanted_after = |each_ms, max_deliveries| {
            let mut bench = Bench::new(1, |options| options.max_deliveries = max_deliveries);
            bench.run_jobs(100, each_ms);
            bench.ledger.wanted()
        };
        assert_eq!([wanted_after(2, 5), wanted_after(100, 5), wanted_after(2, 1)], [13, 1, 1]);
    }

    #[test]
    fn reading_waits_for_redis_to_take_outcomes() {
        let mut bench = Bench::with_slots(1);
        bench.run_jobs(2048, 0);
        assert!(bench.ledger.has(Need::Acknowledge) && !bench.ledger.has(Need::Fetch));
        bench.ledger.acknowledged(1);
        assert!(bench.ledger.has(Need::Fetch));
    }

    #[test]
    fn orphans_are_claimed_after_the_second_look_and_our_own_come_first() {
        let mut bench = Bench::with_slots(5);
        bench.find_orphan(1, 1, false);
        assert!(bench.ledger.has(Need::Fetch) && !bench.ledger.has(Need::EndRead));
        bench.find_orphan(2, 1, true);
        assert!(!bench.ledger.has(Need::Fetch), "at start, new messages wait for our own");
        bench.take_second_look();
        assert!(bench.ledger.has(Need::EndRead));
        assert_eq!([(); 3].map(|()| bench.next_claim()), [Some(vec![2]), Some(vec![1]), None]);
    }

    #[test]
    fn only_a_read_far_beyond_the_free_slots_is_measured() {
        let bench = Bench::with_slots(100);
        assert_eq!(
            [100, 116, 117].map(|count| bench.ledger.to_measure(count, bench.now).is_some()),
            [false, false, true]
        );
    }

    fn delivered(ids: &[u64]) -> Vec<PendingEntry> {
        ids.iter()
            .map(|ms| PendingEntry { id: entry(*ms), owner: Vec::new(), idle_ms: 0, count: 1 })
            .collect()
    }

    #[test]
    fn what_a_lost_reply_had_is_fetched_at_once_and_unspent_unless_there_is_a_twin() {
        let mut bench = Bench::with_slots(5);
        bench.deliver(1);
        let mut lost =
            |ids, has_twin| bench.ledger.reply_lost(Vec::new(), delivered(ids), has_twin, bench.now);
        assert_eq!(lost(&[1], false), LostReply::Nothing);
        assert_eq!(lost(&[1, 2], true), LostReply::Shrunk { is_first: true });
        assert_eq!(lost(&[4, 3], false), LostReply::Shrunk { is_first: false });
        let Some(Fetch::Claim(orphans, _)) = bench.ledger.next_fetch() else { panic!("no claim") };
        let claims = orphans.iter().map(|orphan| (orphan.entry.id.ms, orphan.claim(bench.now).new_count));
        assert_eq!(Vec::from_iter(claims), [(3, 1), (4, 1)]);
    }

    #[test]
    fn a_message_that_no_reply_can_carry_is_passed_over() {
        let mut bench = Bench::with_slots(5);
        let mut lost = bench.ledger.reply_lost(Vec::new(), delivered(&[1, 2]), false, bench.now);
        while lost != LostReply::TooLarge {
            let Some(Fetch::Claim(orphans, _)) = bench.ledger.next_fetch() else { panic!("no claim") };
            lost = bench.ledger.reply_lost(orphans, delivered(&[1]), false, bench.now);
        }
        assert_eq!([(); 2].map(|()| bench.next_claim()), [Some(vec![2]), None]);
    }

    #[test]
    fn one_measure_serves_several_reads_only_for_a_consumer_that_is_alone_and_only_briefly() {
        let mut bench = Bench::with_slots(1);
        let must_measure = |bench: &Bench, count| bench.ledger.to_measure(count, bench.now).is_some();
        bench.ledger.measured(100, bench.now);
        bench.deliver(40);
        assert_eq!([60, 61].map(|count| must_measure(&bench, count)), [false, true]);
        bench.set_live_peer(true);
        assert!(must_measure(&bench, 60));
        bench.set_live_peer(false);
        bench.wait(50);
        assert!(must_measure(&bench, 60));
    }
}
