//! What upkeep tells the ledger about the channel, and which chores follow from it.

use std::time::Instant;

use super::Ledger;
use super::parts::chores::{Chore, Sweeping};
use super::parts::findings::Peers;
use super::parts::orphans::Orphan;
use crate::consumer::timers::{PROMOTION_HORIZON, in_ms};
use crate::store::{Notice, Survey};

// Surveys and notices.
impl Ledger {
    /// `now_ms` is the same time as `now`, by Redis's clock.
    pub fn surveyed(&mut self, survey: &Survey, peers: Peers, now_ms: u64, now: Instant) {
        self.set_paused(survey.paused);
        let has_other_limit = self.settings().limit != survey.settings.limit;
        self.findings.set_settings(survey.settings.clone());
        self.findings.note_peers(peers);
        self.review_batches(survey);
        if let Some(cutoff) = survey.cleared {
            self.clear(cutoff, now);
        }
        let is_past = |time: Option<u64>| time.is_some_and(|at| at <= now_ms);
        let is_near = |time: Option<u64>| time.is_some_and(|at| at <= now_ms + in_ms(PROMOTION_HORIZON));
        // A message could start, so Redis has called one consumer. But that one may have died.
        let is_start_missed = survey.uses_turns && !survey.paused && is_past(survey.next_start);
        let has_limit = survey.settings.limit.is_some();
        if is_start_missed || survey.uses_turns != self.turn_requests.uses_turns() {
            self.turn_requests.ask();
        }
        // A request switches turns on again, if an earlier release has switched them off.
        if has_limit && !survey.uses_turns {
            self.turn_requests.ask();
        }
        // A change of the limit may end a wait, and its notice may have been lost.
        if has_other_limit || (has_limit && !survey.paused && survey.next_start.is_some_and(|at| at > now_ms))
        {
            self.look_at_limit();
        }
        if survey.uses_turns || survey.is_untidy || is_past(survey.first_expiry) {
            self.chores.ask_for_sweep(Sweeping::Slice);
        }
        if is_near(survey.first_due) {
            self.notice(Notice::Due);
        }
        if survey.inbox.is_some() {
            self.chores.ask(Chore::Inbox);
        }
        if is_near(survey.first_errand) {
            self.chores.ask(Chore::Relay);
        }
        if is_near(survey.first_scheduled) {
            self.notice(Notice::Schedule);
        }
    }

    /// The channel is stored in a format that this release must not touch. It counts as paused and as not served, which
    /// also makes the next survey list its consumers.
    pub fn survey_refused(&mut self) {
        self.set_paused(true);
        self.findings.note_break_in_service();
    }

    /// Redis has answered a survey, if only with an error, so fetching may begin.
    pub fn survey_answered(&mut self) {
        self.orphans.note_surveyed();
    }

    pub fn served_since(&self) -> Option<u64> {
        self.findings.served_since()
    }

    pub fn notice(&mut self, notice: Notice) {
        self.chores.note_activity();
        match notice {
            Notice::Schedule => self.chores.ask(Chore::FireSchedules),
            Notice::Due => self.chores.ask(Chore::Promote),
            Notice::Survey => {
                self.chores.ask(Chore::Survey);
                // It also stands for the notices that were missed, and for a loss of data.
                if self.settings().limit.is_some() {
                    self.look_at_limit();
                }
            }
            Notice::Ready => self.turn_requests.ask(),
            Notice::Activity => {}
        }
    }

    pub fn notice_limit(&mut self, name: &str) {
        if self.settings().limit.as_deref() == Some(name) {
            self.look_at_limit();
        }
    }

    pub fn look_at_limit(&mut self) {
        self.chores.ask(Chore::LookAtLimit);
    }
}

// Chores, and quiet channels.
impl Ledger {
    pub fn begin(&mut self, chore: Chore) {
        self.chores.begin(chore);
    }

    pub fn ask_for_sweep(&mut self, sweep: Sweeping) {
        self.chores.ask_for_sweep(sweep);
    }

    pub fn take_sweep(&mut self) -> Option<Sweeping> {
        self.chores.take_sweep()
    }

    pub fn is_quiet(&self) -> bool {
        self.chores.is_quiet()
    }

    /// For a survey that found nothing to do. Returns whether the channel is quiet now.
    pub fn fall_quiet(&mut self) -> bool {
        if self.active.is_empty() {
            self.chores.fall_quiet();
        }
        self.is_quiet()
    }

    /// Ends the channel's quiet, or keeps it from falling quiet after this survey.
    pub fn note_activity(&mut self) {
        self.chores.note_activity();
    }
}

// Recovery.
impl Ledger {
    pub fn has_room_for_orphans(&self) -> bool {
        !self.orphans.is_full()
    }

    pub fn found_orphans(&mut self, mut found: Vec<Orphan>, seen: Instant) {
        found.retain(|orphan| !self.has_entry(orphan.entry.id));
        self.orphans.add(found, seen + self.options.timers.second_look);
    }

    pub fn next_second_look(&self) -> Option<Instant> {
        self.orphans.next_second_look()
    }

    pub fn confirm_orphans(&mut self, now: Instant) {
        self.orphans.confirm_due(now);
    }

    pub fn forget_orphans(&mut self) {
        self.orphans.clear();
    }
}

#[cfg(test)]
mod tests {
    use crate::consumer::ledger::test_bench::*;

    #[test]
    fn a_notice_during_a_promotion_calls_for_another() {
        let mut bench = Bench::with_slots(1);
        bench.ledger.notice(Notice::Due);
        bench.ledger.begin(Chore::Promote);
        assert!(!bench.ledger.has(Need::Chore(Chore::Promote)));
        bench.ledger.notice(Notice::Due);
        assert!(bench.ledger.has(Need::Chore(Chore::Promote)));
    }

    #[test]
    fn a_call_for_a_whole_sweep_is_not_lost_to_a_small_one() {
        let mut ledger = Bench::with_slots(1).ledger;
        ledger.ask_for_sweep(Sweeping::Whole);
        ledger.ask_for_sweep(Sweeping::Slice);
        assert_eq!([ledger.take_sweep(), ledger.take_sweep()], [Some(Sweeping::Whole), None]);
    }
}
