//! First stage on a channel that uses turns. A read of the stream would see no line and obey no limit, so the consumer
//! asks a script for messages. The successes of its earlier turns go in the same round trip.

use std::time::{Duration, Instant};

use super::Ledger;
use super::parts::turns::TurnWrites;
use crate::model::Destination;
use crate::store::TurnRequest;

/// With less read-ahead, a request for turns must come behind the successes, which may free a more urgent group.
const MIN_WINDOW_TO_WRITE_APART: usize = 128;

/// One round trip on a channel that uses turns. It has up to two scripts, which go to Redis together.
pub struct Exchange {
    pub writes: TurnWrites,
    pub request: Option<TurnRequest>,
}

impl Ledger {
    pub(super) fn has_exchange(&self) -> bool {
        (self.turns.can_write() && !self.writes_turns_apart())
            || self.turn_requests.must_answer()
            || (self.turn_requests.is_due() && self.wanted_in_turns() > 0)
    }

    /// On a backlog, successes are written apart from the requests, so that Redis runs one script while we read the
    /// other's reply. So they are while a shared limit is asked, since its shard may be away.
    pub(super) fn writes_turns_apart(&self) -> bool {
        let requests = &self.turn_requests;
        requests.is_asking_limit
            || (requests.has_more() && !requests.is_limited() && self.places().1 >= MIN_WINDOW_TO_WRITE_APART)
    }

    pub fn set_asking_limit(&mut self, is_asking: bool) {
        self.turn_requests.is_asking_limit = is_asking;
    }

    fn wanted_in_turns(&self) -> usize {
        let is_ready = self.turn_requests.uses_turns() && self.orphans.is_surveyed() && !self.is_reading;
        if is_ready && !self.has_older_messages() { self.wanted() } else { 0 }
    }

    /// Whether a new message would overtake one that is being released or recovered.
    fn has_older_messages(&self) -> bool {
        self.unwritten.has_any_to_head()
            || self.has_orphan_to_claim()
            || self.orphans.delays_reading()
            // Such as a message that was too late for its rate.
            || (self.turn_requests.is_limited()
                && self.unwritten.has_move(Destination::Tail, |each| each.message.id.is_in_turn()))
    }

    pub fn begin_exchange(&mut self) -> Exchange {
        let writes = if self.writes_turns_apart() { TurnWrites::default() } else { self.begin_turn_writes() };
        let ends_a_turn = writes.successes.iter().any(|success| success.next.is_none());
        let request =
            self.turn_requests.begin(self.wanted_in_turns(), ends_a_turn).map(|request| TurnRequest {
                free: self.unfilled_places().min(request.count),
                batch: self.begin_batch_request(request.count),
                turn_length: self.turns.best_length(self.pace.window() + 1),
                max_bytes: self.room(),
                lateness_ms: self.lateness.extra_ms(),
                ..request
            });
        Exchange { writes, request }
    }

    /// How long a request for turns takes when nothing is in its way.
    pub fn trip(&self) -> Duration {
        self.lateness.trip().unwrap_or_default()
    }

    pub fn exchange_ended(&mut self) {
        self.turn_requests.end();
    }

    pub fn exchange_failed(&mut self) {
        self.turn_requests.end();
        self.turn_requests.doubt_consumer_groups();
        self.active.groups.close_all();
        self.expect_no_more();
        self.chores.note_activity();
    }

    pub fn ask_for_turns(&mut self) {
        self.turn_requests.ask();
    }

    pub fn ask_for_turns_if_used(&mut self) {
        self.turn_requests.ask_if_used();
    }

    pub fn doubt_consumer_groups(&mut self) {
        self.turn_requests.doubt_consumer_groups();
    }

    pub fn hear_bell(&mut self) {
        self.turn_requests.hear_bell();
        self.chores.note_activity();
    }

    pub fn alarm(&self) -> Option<Instant> {
        self.turn_requests.alarm()
    }

    pub fn hear_alarm(&mut self) {
        self.turn_requests.take_alarm();
        self.hear_bell();
    }
}

#[cfg(test)]
mod tests {
    use crate::consumer::ledger::test_bench::*;

    #[test]
    fn a_notice_ends_the_read_and_a_plain_answer_brings_it_back() {
        let mut bench = Bench::with_slots(2);
        bench.ledger.survey_answered();
        bench.ledger.ask_for_turns_if_used();
        assert!(!bench.ledger.has(Need::EndRead), "a plain channel never asks");
        bench.ledger.notice(Notice::Ready);
        assert!(bench.ledger.has(Need::EndRead));
        bench.exchange(Admission::default(), Vec::new());
        assert!(matches!(bench.ledger.next_fetch(), Some(Fetch::Read(2))));
    }

    #[test]
    fn it_asks_again_only_when_something_may_have_changed_the_answer() {
        let asks_after = |event: fn(&mut Ledger), admission: Admission| {
            let mut bench = Bench::with_turns(2, Vec::new());
            bench.ledger.ask_for_turns();
            let request = bench.ledger.begin_exchange().request.unwrap();
            event(&mut bench.ledger);
            bench.ledger.admit_turns(&request, &admission, Vec::new(), bench.now, bench.now);
            bench.ledger.exchange_ended();
            assert_eq!(
                bench.ledger.has(Need::Exchange),
                !matches!(bench.ledger.next_fetch(), Some(Fetch::WaitForBell))
            );
            bench.ledger.has(Need::Exchange)
        };
        assert!(!asks_after(|_| {}, uses_turns()));
        assert!(asks_after(|_| {}, Admission { has_more: true, ..uses_turns() }));
        assert!(asks_after(Ledger::hear_bell, uses_turns()), "a ring during the request is not lost");
    }

    #[test]
    fn one_that_is_called_with_no_slot_free_asks_for_nothing_so_that_another_is_called() {
        for call in [Ledger::hear_bell, Ledger::hear_alarm] {
            let mut bench = Bench::with_turns(1, vec![turn(1, 1)]);
            bench.fill();
            call(&mut bench.ledger);
            let request = bench.exchange(Admission { has_more: true, ..uses_turns() }, Vec::new());
            assert_eq!((request.count, bench.ledger.has(Need::Exchange)), (0, false));
        }
    }

    #[test]
    fn under_a_limit_nothing_is_read_ahead() {
        let count_when = |is_limited| {
            let mut bench = Bench::with_slots(1);
            bench.ledger.survey_answered();
            bench.run_jobs(100, 2);
            bench.ledger.ask_for_turns();
            bench.exchange(Admission { is_limited, has_more: true, ..uses_turns() }, Vec::new());
            let TurnRequest { free, count, .. } = bench.ledger.begin_exchange().request.unwrap();
            (free, count)
        };
        assert_eq!([count_when(false), count_when(true)], [(1, 13), (1, 1)]);
    }

    #[test]
    fn a_start_that_was_too_late_is_back_in_its_line_before_the_next_request() {
        let mut bench = Bench::with_turns(1, Vec::new());
        bench.ledger.ask_for_turns();
        let rated = Turn { start_within: Some(Duration::from_millis(10)), ..turn(1, 1) };
        bench.exchange(Admission { is_limited: true, has_more: true, ..uses_turns() }, vec![rated]);
        bench.wait(30);
        assert!(bench.fill().is_empty());
        assert!(!bench.ledger.has(Need::Exchange));
        bench.ledger.unwritten.pop_move(Destination::Tail);
        assert!(bench.ledger.has(Need::Exchange));
    }

    #[test]
    fn only_far_ahead_on_a_backlog_do_successes_go_apart_and_never_twice_at_once() {
        let mut bench = Bench::with_turns(1, vec![turn(1, 1)]);
        let backlog = || Admission { has_more: true, ..uses_turns() };
        for lease in 2..200 {
            bench.succeed_next();
            if bench.ledger.has(Need::WriteTurnsApart) {
                assert!(lease > 100, "a more urgent group could be passed over");
                assert!(!bench.ledger.begin_turn_writes().is_empty());
                assert!(
                    !bench.ledger.has(Need::WriteTurnsApart)
                        && bench.ledger.begin_exchange().writes.is_empty()
                );
                return;
            }
            bench.confirm(Vec::new());
            bench.fill();
            bench.ledger.ask_for_turns();
            bench.exchange(backlog(), vec![turn(lease, 1)]);
        }
        panic!("they never went apart");
    }
}
