//! The ledger's decisions, one by one.

mod turns;

use std::time::{Duration, Instant};

use super::*;
use crate::context::mailbox::AbortReason;
use crate::model::Retry;
use crate::store::{Notice, PendingEntry, Renewed};

const LEASE_MS: u64 = 1000;

/// A ledger whose `idle` has answered true, and a clock that moves only when told to.
struct Bench {
    ledger: Ledger,
    now: Instant,
    last_id: u64,
}

fn entry(ms: u64) -> EntryId {
    EntryId { ms, sequence: 0 }
}

fn failure() -> Outcome {
    Outcome::Failed { error: "no".into() }
}

impl Bench {
    fn new(slots: usize, adjust: impl FnOnce(&mut Rules)) -> Self {
        let mut rules = Rules {
            name: String::new(),
            slots,
            read_ahead: 512,
            interval: Duration::from_millis(250),
            timers: Timers::new(Duration::from_millis(LEASE_MS)),
            deadline: None,
            max_deliveries: 5,
            backoff: None,
            permits: Box::leak(Box::default()),
        };
        adjust(&mut rules);
        let now = Instant::now();
        let mut ledger = Ledger::new(rules, now);
        ledger.set_idle(true, now);
        Self { ledger, now, last_id: 0 }
    }

    fn with_slots(slots: usize) -> Self {
        Self::new(slots, |_| {})
    }

    fn deliver_as(&mut self, count: usize, deliveries: u64, options: &str) {
        let messages = Vec::from_iter((0..count).map(|_| {
            self.last_id += 1;
            let (id, options) = (entry(self.last_id), options.to_owned());
            Message { id, count: deliveries, content: "1".into(), options, ..Message::default() }
        }));
        self.ledger.read_ended();
        self.ledger.admit(Arrival { messages, asked: count, sent: self.now, permit: None }, self.now);
    }

    fn deliver(&mut self, count: usize) {
        self.deliver_as(count, 1, "{}");
    }

    fn fill(&mut self) -> Vec<AttemptId> {
        std::iter::from_fn(|| Some(self.ledger.start_next(|| self.now)?.0)).collect()
    }

    fn wait(&mut self, ms: u64) {
        self.now += Duration::from_millis(ms);
    }

    fn run_jobs(&mut self, count: usize, each_ms: u64) {
        for _ in 0..count {
            self.deliver(1);
            let attempt = self.fill()[0];
            self.wait(each_ms);
            self.ledger.finish(attempt, Outcome::Succeeded(Ok(None)), self.now);
        }
        self.fill();
    }

    fn moves(&self, to: Destination) -> Vec<Move> {
        self.ledger.outbox.moves(to).iter().map(|settlement| settlement.to.clone()).collect()
    }

    fn aborts(&mut self) -> Vec<(Vec<AttemptId>, AbortReason)> {
        let aborts = self.ledger.take_notifications().into_iter().filter_map(|each| match each {
            Notification::Abort { attempts, reason } => Some((attempts, reason)),
            Notification::Fill | Notification::PastDeadline { .. } => None,
        });
        aborts.collect()
    }

    fn find_orphan(&mut self, ms: u64, count: u64, is_own: bool) {
        let entry = PendingEntry { id: entry(ms), owner: Vec::new(), idle_ms: LEASE_MS, count };
        let second_look = self.now + self.ledger.rules.timers.second_look;
        let kind = if is_own { OrphanKind::Own } else { OrphanKind::Other };
        self.ledger.orphans.add(vec![Orphan { entry, seen: self.now, kind }], second_look);
    }

    fn take_second_look(&mut self) {
        self.wait(LEASE_MS / 2);
        self.ledger.orphans.confirm_due(self.now);
    }

    fn next_claim(&mut self) -> Option<Vec<u64>> {
        match self.ledger.next_step()? {
            Step::Listen => unreachable!("the channel is not ruled"),
            Step::Claim(orphans, _) => Some(orphans.iter().map(|orphan| orphan.entry.id.ms).collect()),
            Step::Read(_) => None,
        }
    }
}

#[test]
fn a_new_consumer_reads_just_its_slots_and_refills_each_as_it_frees() {
    let mut bench = Bench::new(3, |rules| rules.read_ahead = 0);
    assert_eq!(bench.ledger.wanted(), 3);
    bench.deliver(3);
    let attempts = bench.fill();
    assert_eq!((attempts.len(), bench.ledger.has(Need::Take)), (3, false));
    bench.ledger.finish(attempts[1], Outcome::Succeeded(Ok(None)), bench.now);
    assert!(!bench.ledger.has(Need::Take), "idle has not been asked since");
    bench.fill();
    assert_eq!(bench.ledger.wanted(), 1);
}

#[test]
fn only_quick_handlers_earn_read_ahead() {
    let wanted_after = |each_ms, max_deliveries| {
        let mut bench = Bench::new(1, |rules| rules.max_deliveries = max_deliveries);
        bench.run_jobs(100, each_ms);
        bench.ledger.wanted()
    };
    assert_eq!([wanted_after(2, 5), wanted_after(100, 5), wanted_after(2, 1)], [13, 1, 1]);
}

#[test]
fn reading_waits_for_redis_to_take_outcomes() {
    let mut bench = Bench::with_slots(1);
    bench.run_jobs(2048, 0);
    assert!(bench.ledger.has(Need::Acknowledge) && !bench.ledger.has(Need::Take));
    bench.ledger.acknowledged(1);
    assert!(bench.ledger.has(Need::Take));
}

#[test]
fn a_failure_is_retried_while_it_may_be_and_then_is_a_dead_letter() {
    let mut bench = Bench::with_slots(4);
    bench.deliver_as(2, 1, r#"{"maxRetries":1}"#);
    bench.deliver_as(1, 1, r#"{"maxRetries":1,"retried":1}"#);
    bench.deliver_as(1, 1, r#"{"maxRetries":1,"backoff":{"type":"fixed","delay":70}}"#);
    let permanent = Outcome::Dead { reason: DeadReason::Failed, error: "no".into() };
    for (attempt, outcome) in bench.fill().into_iter().zip([failure(), permanent, failure(), failure()]) {
        bench.ledger.finish(attempt, outcome, bench.now);
    }
    let retry = Retry { options: r#"{"maxRetries":1,"retried":1}"#.into(), wait_ms: 0, error: "no".into() };
    assert_eq!(bench.moves(Destination::Tail), [Move::Retry(retry)]);
    assert_eq!(bench.moves(Destination::Delayed)[0].wait_ms(), 70);
    let dead_letter = Move::DeadLetter { reason: DeadReason::Failed, error: "no".into() };
    assert_eq!(bench.moves(Destination::DeadLetters), [dead_letter.clone(), dead_letter]);
}

#[test]
fn the_move_of_a_trimmed_entry_is_sent_again_with_our_copy() {
    let mut bench = Bench::with_slots(1);
    bench.deliver(1);
    let attempt = bench.fill()[0];
    bench.ledger.finish(attempt, failure(), bench.now);
    let sent = Vec::from(bench.ledger.outbox.moves(Destination::DeadLetters).clone());
    assert!(bench.ledger.moved(Destination::DeadLetters, &sent, vec![Moved::Trimmed]).is_empty());
    assert!(bench.ledger.outbox.moves(Destination::DeadLetters)[0].trimmed);
}

#[test]
fn a_short_busy_spell_keeps_messages_and_a_long_one_releases_them() {
    let mut bench = Bench::with_slots(1);
    bench.deliver(1);
    bench.ledger.set_idle(false, bench.now);
    assert!(bench.ledger.has(Need::WatchBefore(Some(bench.now + Duration::from_millis(2)))));
    bench.wait(249);
    bench.ledger.set_idle(false, bench.now);
    assert!(bench.fill().is_empty() && bench.moves(Destination::Tail).is_empty());
    bench.wait(1);
    bench.ledger.set_idle(false, bench.now);
    assert_eq!(bench.moves(Destination::Tail), [Move::Release { wait_ms: 0 }]);
    assert!(bench.ledger.has(Need::EndRead));
}

#[test]
fn messages_behind_a_slow_handler_are_released_only_to_a_live_peer() {
    for has_live_peer in [false, true] {
        let mut bench = Bench::with_slots(1);
        bench.ledger.has_live_peer = has_live_peer;
        bench.deliver(3);
        bench.fill();
        bench.wait(200);
        assert!(!bench.ledger.watch(bench.now, Duration::ZERO).has_released);
        bench.wait(50);
        bench.ledger.watch(bench.now, Duration::ZERO);
        assert_eq!(bench.moves(Destination::Tail).len(), if has_live_peer { 2 } else { 0 });
    }
}

#[test]
fn the_deadline_fails_an_attempt_and_frees_its_slot() {
    let mut bench = Bench::new(1, |rules| rules.deadline = Some(Duration::from_millis(100)));
    bench.deliver(2);
    let attempts = bench.fill();
    bench.wait(50);
    assert!(bench.ledger.watch(bench.now, Duration::ZERO).past_deadline.is_empty());
    bench.wait(50);
    bench.ledger.watch(bench.now, Duration::ZERO);
    assert!(matches!(&bench.aborts()[..], [(aborted, AbortReason::Deadline)] if *aborted == attempts));
    assert_eq!((bench.moves(Destination::DeadLetters).len(), bench.fill().len()), (1, 1));
    assert!(bench.ledger.finish(attempts[0], Outcome::Succeeded(Ok(None)), bench.now).is_none());
}

#[test]
fn a_message_whose_lease_may_have_run_out_starts_only_after_its_renewal() {
    let mut bench = Bench::with_slots(1);
    bench.deliver(1);
    assert!(bench.ledger.due_for_renewal(bench.now, false).is_empty());
    bench.wait(LEASE_MS);
    assert!(bench.fill().is_empty());
    bench.ledger.take_notifications();
    bench.ledger.renewed([(entry(1), Renewed::Ours)].into_iter(), bench.now);
    assert!(matches!(bench.ledger.take_notifications()[..], [Notification::Fill]));
    assert_eq!(bench.fill().len(), 1);
}

#[test]
fn orphans_are_claimed_after_the_second_look_and_our_own_come_first() {
    let mut bench = Bench::with_slots(5);
    bench.find_orphan(1, 1, false);
    assert!(bench.ledger.has(Need::Take) && !bench.ledger.has(Need::EndRead));
    bench.find_orphan(2, 1, true);
    assert!(!bench.ledger.has(Need::Take), "at start, new messages wait for our own");
    bench.take_second_look();
    assert!(bench.ledger.has(Need::EndRead));
    assert_eq!([(); 3].map(|()| bench.next_claim()), [Some(vec![2]), Some(vec![1]), None]);
}

#[test]
fn one_suspect_is_held_at_a_time() {
    let mut bench = Bench::with_slots(5);
    bench.deliver_as(2, 3, "{}");
    assert_eq!(bench.moves(Destination::Delayed), [Move::Release { wait_ms: 1000 }]);
    bench.find_orphan(9, 2, false);
    bench.take_second_look();
    assert_eq!(bench.next_claim(), None);
    assert!(bench.fill().is_empty(), "the other one is still held in Redis");
    let sent = Vec::from(bench.ledger.outbox.moves(Destination::Delayed).clone());
    bench.ledger.moved(Destination::Delayed, &sent, vec![Moved::Done]);
    let attempt = bench.fill()[0];
    bench.ledger.finish(attempt, Outcome::Succeeded(Ok(None)), bench.now);
    bench.fill();
    assert!(!bench.ledger.has(Need::EndRead));
    bench.ledger.acknowledged(1);
    assert!(bench.ledger.has(Need::EndRead));
    assert_eq!(bench.next_claim(), Some(vec![9]));
}

#[test]
fn stopping_goes_through_its_stages_in_order() {
    let mut bench = Bench::with_slots(1);
    let stages =
        |bench: &Bench| [Need::Stop, Need::HandlersDone, Need::AllSettled].map(|need| bench.ledger.has(need));
    assert_eq!(stages(&bench), [false; 3]);
    bench.deliver(1);
    let attempt = bench.fill()[0];
    bench.ledger.stop();
    assert_eq!(stages(&bench), [true, false, false]);
    bench.ledger.finish(attempt, Outcome::Succeeded(Ok(None)), bench.now);
    assert_eq!(stages(&bench), [true, true, false]);
    bench.ledger.acknowledged(1);
    assert_eq!(stages(&bench), [true; 3]);
}

#[test]
fn a_notice_during_a_promotion_calls_for_another() {
    let mut bench = Bench::with_slots(1);
    bench.ledger.notice(Notice::Due);
    bench.ledger.begin_promotion();
    assert!(!bench.ledger.has(Need::Promote));
    bench.ledger.notice(Notice::Due);
    assert!(bench.ledger.has(Need::Promote));
}

#[test]
fn a_pause_puts_messages_back_once_the_read_has_ended_and_the_tail_takes_the_rest() {
    let mut bench = Bench::with_slots(5);
    bench.deliver(2);
    assert!(matches!(bench.ledger.next_step(), Some(Step::Read(3))));
    bench.ledger.set_paused(true);
    assert!(bench.ledger.has(Need::EndRead) && !bench.ledger.has(Need::PutBack));
    bench.deliver(1);
    bench.ledger.set_paused(false);
    assert!(bench.ledger.has(Need::PutBack) && !bench.ledger.has(Need::Take));
    let ids = bench.ledger.next_to_put_back();
    assert_eq!(ids, [3, 2, 1].map(entry));
    bench.ledger.were_put_back(&ids, 1);
    let to_tail = bench.ledger.outbox.moves(Destination::Tail).iter().map(|settlement| settlement.message.id);
    assert_eq!(Vec::from_iter(to_tail), [1, 2].map(entry));
}

#[test]
fn a_read_that_outlasts_a_pause_does_not_overtake_what_is_put_back() {
    let mut bench = Bench::with_slots(3);
    bench.deliver(1);
    bench.ledger.is_reading = true;
    bench.ledger.set_paused(true);
    bench.ledger.set_paused(false);
    assert!(bench.ledger.has(Need::EndRead));
    bench.deliver(1);
    assert!(bench.fill().is_empty());
    assert_eq!(bench.ledger.next_to_put_back(), [2, 1].map(entry));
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
    ids.iter().map(|ms| PendingEntry { id: entry(*ms), owner: Vec::new(), idle_ms: 0, count: 1 }).collect()
}

#[test]
fn what_a_lost_reply_held_is_fetched_at_once_and_unspent_unless_there_is_a_twin() {
    let mut bench = Bench::with_slots(5);
    bench.deliver(1);
    let mut cut = |ids, has_twin| bench.ledger.cut(Vec::new(), delivered(ids), has_twin, bench.now);
    assert_eq!(cut(&[1], false), Cut::NothingLost);
    assert_eq!(cut(&[1, 2], true), Cut::Shrunk { is_first: true });
    assert_eq!(cut(&[4, 3], false), Cut::Shrunk { is_first: false });
    let Some(Step::Claim(orphans, _)) = bench.ledger.next_step() else { panic!("no claim") };
    let claims = orphans.iter().map(|orphan| (orphan.entry.id.ms, orphan.claim(bench.now).new_count));
    assert_eq!(Vec::from_iter(claims), [(3, 1), (4, 1)]);
}

#[test]
fn a_message_that_no_reply_can_carry_is_passed_over() {
    let mut bench = Bench::with_slots(5);
    let mut cut = bench.ledger.cut(Vec::new(), delivered(&[1, 2]), false, bench.now);
    while cut != Cut::TooLarge {
        let Some(Step::Claim(orphans, _)) = bench.ledger.next_step() else { panic!("no claim") };
        cut = bench.ledger.cut(orphans, delivered(&[1]), false, bench.now);
    }
    assert_eq!([(); 2].map(|()| bench.next_claim()), [Some(vec![2]), None]);
}

/// A suspect in the only slot, which lost its lease a second ago.
fn with_hung_suspect() -> (Bench, AttemptId) {
    let mut bench = Bench::with_slots(1);
    bench.deliver_as(1, 3, "{}");
    let attempt = bench.fill()[0];
    bench.ledger.renewed([(entry(1), Renewed::Lost)].into_iter(), bench.now);
    bench.wait(999);
    bench.ledger.watch(bench.now, Duration::ZERO);
    assert_eq!((bench.ledger.free_slots(), bench.ledger.hung_handlers(bench.now)), (0, 0));
    bench.wait(1);
    assert_eq!(bench.ledger.next_watch(), Some(bench.now));
    bench.ledger.watch(bench.now, Duration::ZERO);
    (bench, attempt)
}

#[test]
fn a_hung_handler_without_a_lease_gives_up_slot_and_permit_and_its_late_success_counts() {
    let (mut bench, attempt) = with_hung_suspect();
    assert_eq!((bench.ledger.free_slots(), bench.ledger.hung_handlers(bench.now)), (1, 1));
    assert!(bench.ledger.rules.permits.has_free());
    bench.ledger.finish(attempt, Outcome::Succeeded(Ok(None)), bench.now);
    assert_eq!(Vec::from_iter(bench.ledger.outbox.successes.iter().map(|success| success.id)), [entry(1)]);
    assert_eq!((bench.ledger.free_slots(), bench.ledger.hung_handlers(bench.now)), (1, 0));
}

#[test]
fn the_entry_of_a_hung_handler_is_not_started_a_second_time() {
    let (mut bench, _) = with_hung_suspect();
    bench.last_id = 0;
    bench.deliver(1);
    assert!(bench.fill().is_empty() && bench.ledger.holds(entry(1)));
}

const RETRIES: &str = r#"{"maxRetries":3}"#;

#[test]
fn a_cancelled_message_that_was_read_ahead_never_starts() {
    let mut bench = Bench::with_slots(3);
    bench.deliver(3);
    assert!(bench.ledger.cancel(&[entry(2), entry(9)], bench.now).is_empty());
    assert_eq!(bench.moves(Destination::Cancelled), [Move::Cancel { has_started: false }]);
    assert_eq!((bench.fill().len(), bench.ledger.unstarted_bytes), (2, 0));
    assert!(bench.aborts().is_empty());
}

#[test]
fn a_cancelled_handler_is_signalled_once_and_its_failure_is_not_retried() {
    let mut bench = Bench::with_slots(1);
    bench.deliver_as(1, 1, RETRIES);
    let attempt = bench.fill()[0];
    assert_eq!(bench.ledger.cancel(&[entry(1)], bench.now), [entry(1)]);
    assert!(bench.ledger.cancel(&[entry(1)], bench.now).is_empty());
    assert!(matches!(&bench.aborts()[..], [(attempts, AbortReason::Cancelled)] if *attempts == [attempt]));
    assert_eq!(bench.ledger.free_slots(), 0);

    assert_eq!(bench.ledger.finish(attempt, failure(), bench.now).unwrap().will_retry, None);
    assert_eq!(bench.moves(Destination::Cancelled), [Move::Cancel { has_started: true }]);
    assert!(bench.moves(Destination::Tail).is_empty());
}

#[test]
fn a_cancelled_handler_that_succeeds_is_done_and_its_note_goes() {
    let mut bench = Bench::with_slots(2);
    bench.deliver(2);
    let attempts = bench.fill();
    bench.ledger.cancel(&[entry(1)], bench.now);
    for attempt in attempts {
        bench.ledger.finish(attempt, Outcome::Succeeded(Ok(None)), bench.now);
    }
    assert_eq!(
        Vec::from_iter(bench.ledger.outbox.successes.iter().map(|each| each.message.is_some())),
        [true, false]
    );
    assert!(bench.moves(Destination::Cancelled).is_empty());
}

#[test]
fn a_cancelled_orphan_ends_in_place_of_a_start_or_a_dead_letter() {
    for deliveries in [2, 99] {
        let mut bench = Bench::with_slots(1);
        bench.ledger.cancel(&[entry(1)], bench.now);
        bench.deliver_as(1, deliveries, RETRIES);
        assert!(bench.fill().is_empty() && bench.moves(Destination::DeadLetters).is_empty());
        assert_eq!(bench.moves(Destination::Cancelled), [Move::Cancel { has_started: true }]);
    }
}

#[test]
fn a_retry_that_redis_finds_cancelled_ends_instead() {
    let mut bench = Bench::with_slots(1);
    bench.deliver_as(1, 1, RETRIES);
    let attempt = bench.fill()[0];
    bench.ledger.finish(attempt, failure(), bench.now);
    let sent = Vec::from_iter(bench.ledger.outbox.moves(Destination::Tail).iter().cloned());
    assert!(bench.ledger.cancel(&[entry(1)], bench.now).is_empty());
    assert!(bench.ledger.moved(Destination::Tail, &sent, vec![Moved::Cancelled]).is_empty());
    assert!(bench.ledger.holds(entry(1)));
    assert_eq!(bench.moves(Destination::Cancelled), [Move::Cancel { has_started: true }]);
}

fn take_progress(bench: &mut Bench) -> Vec<String> {
    bench.ledger.take_progress().iter().map(|progress| progress.text.to_string()).collect()
}

#[test]
fn only_the_latest_progress_is_written_and_again_after_a_fault() {
    let mut bench = Bench::with_slots(1);
    bench.deliver(1);
    let attempt = bench.fill()[0];
    assert!(!bench.ledger.has(Need::WriteProgress));
    bench.ledger.set_progress(attempt, "1");
    bench.ledger.set_progress(attempt, "2");
    assert!(bench.ledger.has(Need::WriteProgress));
    assert_eq!(take_progress(&mut bench), ["2"]);
    assert!(!bench.ledger.has(Need::WriteProgress));
    bench.ledger.progress_not_written([entry(1)].into_iter());
    assert_eq!(take_progress(&mut bench), ["2"]);
}

#[test]
fn the_last_progress_goes_with_the_outcome_and_a_later_one_nowhere() {
    let mut bench = Bench::with_slots(1);
    bench.deliver_as(1, 1, RETRIES);
    let attempt = bench.fill()[0];
    bench.ledger.set_progress(attempt, "1");
    bench.ledger.finish(attempt, failure(), bench.now);
    bench.ledger.set_progress(attempt, "2");
    assert!(take_progress(&mut bench).is_empty());
    assert_eq!(bench.ledger.outbox.moves(Destination::Tail)[0].progress.as_deref(), Some("1"));
}

#[test]
fn one_measure_serves_several_reads_only_for_a_consumer_that_is_alone_and_only_briefly() {
    let mut bench = Bench::with_slots(1);
    let must_measure = |bench: &Bench, count| bench.ledger.to_measure(count, bench.now).is_some();
    bench.ledger.measured(100, bench.now);
    bench.deliver(40);
    assert_eq!([60, 61].map(|count| must_measure(&bench, count)), [false, true]);
    bench.ledger.has_live_peer = true;
    assert!(must_measure(&bench, 60));
    bench.ledger.has_live_peer = false;
    bench.wait(50);
    assert!(must_measure(&bench, 60));
}

#[test]
fn a_message_from_the_end_of_a_long_read_is_renewed_while_it_may_still_start() {
    let mut bench = Bench::with_slots(1);
    let timers = bench.ledger.rules.timers;
    bench.deliver(1);
    assert_eq!(bench.ledger.until_renewal(bench.now), timers.renewal);
    assert!(timers.quiet + bench.ledger.until_renewal(bench.now + timers.quiet) < timers.lease);
}
