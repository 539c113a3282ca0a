//! When a consumer of a ruled channel asks for turns, and what it does with what it gets.

use super::*;
use crate::consumer::timers::{MAX_TURN_TIME, MAX_UNSTARTED, WATCH_INTERVAL};
use crate::store::{Admission, Confirmation, Queued, Turn, TurnRequest};

fn ruled() -> Admission {
    Admission { uses_turns: true, ..Admission::default() }
}

/// Its messages have the contents 0, 1 and so on.
fn turn(lease: u64, length: usize) -> Turn {
    let message = |at| Message {
        id: entry(lease).in_turn(at),
        count: 1,
        content: at.to_string(),
        ..Message::default()
    };
    let upcoming = (1..length).map(|at| Queued { message: message(at), ticket: "".into() }).collect();
    Turn { message: message(0), upcoming, start_within: None }
}

impl Bench {
    /// Of a channel that is known to be ruled, and has given these turns.
    fn ruled(slots: usize, turns: Vec<Turn>) -> Self {
        let mut bench = Self::with_slots(slots);
        bench.ledger.orphans.is_surveyed = true;
        bench.ledger.notice(Notice::Ready);
        bench.exchange(ruled(), turns);
        bench
    }

    fn exchange(&mut self, admission: Admission, turns: Vec<Turn>) -> TurnRequest {
        assert!(self.ledger.has(Need::Ask));
        let request = self.ledger.begin_request().turns.unwrap();
        self.ledger.given(&request, &admission, turns, self.now, self.now);
        self.ledger.request_ended();
        request
    }

    /// Returns the leases that it has ended.
    fn confirm(&mut self, going_on: Vec<usize>) -> Vec<EntryId> {
        let request = self.ledger.begin_request();
        self.ledger.writing_ended();
        self.ledger.confirmed(&request, &Confirmation { going_on, ..Confirmation::default() }, self.now);
        self.ledger.request_ended();
        request.ended
    }

    fn succeed_next(&mut self) -> String {
        let (attempt, message, _) = self.ledger.start_next(|| self.now).unwrap();
        self.ledger.finish(attempt, Outcome::Succeeded(Ok(None)), self.now);
        message.content.clone()
    }
}

#[test]
fn a_notice_ends_the_read_and_a_plain_answer_brings_it_back() {
    let mut bench = Bench::with_slots(2);
    bench.ledger.orphans.is_surveyed = true;
    bench.ledger.may_have_freed();
    assert!(!bench.ledger.has(Need::EndRead), "a plain channel never asks");
    bench.ledger.notice(Notice::Ready);
    assert!(bench.ledger.has(Need::EndRead));
    bench.exchange(Admission::default(), Vec::new());
    assert!(matches!(bench.ledger.next_step(), Some(Step::Read(2))));
}

#[test]
fn it_asks_again_only_when_something_may_have_changed_the_answer() {
    let asks_after = |event: fn(&mut Ledger), admission: Admission| {
        let mut bench = Bench::ruled(2, Vec::new());
        bench.ledger.ask_for_turns();
        let request = bench.ledger.begin_request().turns.unwrap();
        event(&mut bench.ledger);
        bench.ledger.given(&request, &admission, Vec::new(), bench.now, bench.now);
        bench.ledger.request_ended();
        assert_eq!(bench.ledger.has(Need::Ask), !matches!(bench.ledger.next_step(), Some(Step::Listen)));
        bench.ledger.has(Need::Ask)
    };
    assert!(!asks_after(|_| {}, ruled()));
    assert!(asks_after(|_| {}, Admission { has_more: true, ..ruled() }));
    assert!(asks_after(Ledger::hear_bell, ruled()), "a ring during the request is not lost");
}

#[test]
fn one_that_is_called_with_no_slot_free_asks_for_nothing_so_that_another_is_called() {
    for call in [Ledger::hear_bell, Ledger::hear_alarm] {
        let mut bench = Bench::ruled(1, vec![turn(1, 1)]);
        bench.fill();
        call(&mut bench.ledger);
        let request = bench.exchange(Admission { has_more: true, ..ruled() }, Vec::new());
        assert_eq!((request.count, bench.ledger.has(Need::Ask)), (0, false));
    }
}

#[test]
fn a_turns_next_message_starts_only_once_the_last_is_confirmed_and_its_lease_ends_with_it() {
    let mut bench = Bench::ruled(5, vec![turn(1, 2)]);
    assert_eq!(bench.succeed_next(), "0");
    assert!(bench.fill().is_empty());
    let first = bench.confirm(vec![1]);
    assert_eq!(bench.succeed_next(), "1");
    let last = bench.confirm(Vec::new());
    assert_eq!((first, last, bench.ledger.active_count()), (vec![], vec![entry(1)], 0));
}

#[test]
fn a_turn_that_redis_does_not_go_on_with_starts_nothing_more() {
    let mut bench = Bench::ruled(5, vec![turn(1, 3)]);
    bench.succeed_next();
    bench.confirm(Vec::new());
    assert!(bench.fill().is_empty());
    assert_eq!(bench.confirm(Vec::new()), [entry(1)]);
}

#[test]
fn a_turn_is_not_offered_to_go_on_after_a_stop_or_too_long_a_time() {
    let goes_on_after = |event: fn(&mut Bench)| {
        let mut bench = Bench::ruled(1, vec![turn(1, 2)]);
        let attempt = bench.fill()[0];
        event(&mut bench);
        bench.ledger.finish(attempt, Outcome::Succeeded(Ok(None)), bench.now);
        bench.ledger.begin_request().successes[0].next.is_some()
    };
    assert!(goes_on_after(|_| {}));
    assert!(!goes_on_after(|bench| bench.ledger.stop()));
    assert!(!goes_on_after(|bench| bench.now += MAX_TURN_TIME));
}

#[test]
fn under_a_limit_nothing_is_read_ahead() {
    let count_when = |is_limited| {
        let mut bench = Bench::with_slots(1);
        bench.ledger.orphans.is_surveyed = true;
        bench.run_jobs(100, 2);
        bench.ledger.ask_for_turns();
        bench.exchange(Admission { is_limited, has_more: true, ..ruled() }, Vec::new());
        let TurnRequest { free, count, .. } = bench.ledger.begin_request().turns.unwrap();
        (free, count)
    };
    assert_eq!([count_when(false), count_when(true)], [(1, 13), (1, 1)]);
}

#[test]
fn a_start_that_is_too_late_for_its_rate_is_given_back_and_after_two_more_time_is_asked_for() {
    let rated = |lease| vec![Turn { start_within: Some(Duration::from_millis(10)), ..turn(lease, 1) }];
    let mut bench = Bench::ruled(1, Vec::new());
    let mut asked_and_started = |lease| {
        bench.ledger.ask_for_turns();
        let asked = bench.exchange(ruled(), rated(lease)).lateness_ms;
        bench.wait(30);
        (asked, bench.fill().len())
    };
    assert_eq!([1, 2, 3].map(&mut asked_and_started), [(0, 0), (0, 0), (31, 1)]);
    assert_eq!(bench.moves(Destination::Tail).len(), 2);
}

#[test]
fn a_start_that_was_too_late_is_back_in_its_line_before_the_next_request() {
    let mut bench = Bench::ruled(1, Vec::new());
    bench.ledger.ask_for_turns();
    let rated = Turn { start_within: Some(Duration::from_millis(10)), ..turn(1, 1) };
    bench.exchange(Admission { is_limited: true, has_more: true, ..ruled() }, vec![rated]);
    bench.wait(30);
    assert!(bench.fill().is_empty());
    assert!(!bench.ledger.has(Need::Ask));
    bench.ledger.outbox.pop(Destination::Tail);
    assert!(bench.ledger.has(Need::Ask));
}

#[test]
fn a_recovered_message_is_asked_for_anew_under_a_limit() {
    let mut bench = Bench::with_slots(5);
    bench.deliver_as(1, 2, "{}");
    assert_eq!(bench.fill().len(), 1);
    bench.ledger.settings = Settings::from_stored(r#"{"rate":{"max":1,"per":1000}}"#);
    bench.deliver_as(1, 2, "{}");
    assert_eq!((bench.fill().len(), bench.moves(Destination::Tail).len()), (0, 1));
}

#[test]
fn a_lone_instance_gives_back_only_grouped_messages_from_behind_a_slow_handler() {
    let mut bench = Bench::ruled(1, Vec::new());
    bench.deliver(2);
    bench.ledger.hear_bell();
    bench.exchange(ruled(), vec![turn(9, 1)]);
    let attempt = bench.fill()[0];
    bench.now += MAX_UNSTARTED + WATCH_INTERVAL;
    assert!(bench.ledger.watch(bench.now, Duration::ZERO).has_released);
    assert_eq!(bench.moves(Destination::Tail), [Move::Release { wait_ms: 0 }]);
    bench.ledger.finish(attempt, Outcome::Succeeded(Ok(None)), bench.now);
    assert_eq!(bench.fill().len(), 1);
}

#[test]
fn a_blocked_event_loop_costs_a_lone_instances_group_no_turn() {
    let mut bench = Bench::ruled(1, vec![turn(1, 1)]);
    bench.now += MAX_UNSTARTED + WATCH_INTERVAL;
    assert!(!bench.ledger.watch(bench.now, MAX_UNSTARTED).has_released);
    assert_eq!(bench.fill().len(), 1);
}

#[test]
fn a_call_for_a_whole_sweep_is_not_lost_to_a_small_one() {
    let mut ledger = Bench::with_slots(1).ledger;
    ledger.ask_for_sweep(Some(Sweeping::All));
    ledger.ask_for_sweep(Some(Sweeping::Some));
    assert_eq!([ledger.take_sweep(), ledger.take_sweep()], [Some(Sweeping::All), None]);
}

#[test]
fn only_far_ahead_on_a_backlog_do_successes_go_apart_and_never_twice_at_once() {
    let mut bench = Bench::ruled(1, vec![turn(1, 1)]);
    let backlog = || Admission { has_more: true, ..ruled() };
    for lease in 2..200 {
        bench.succeed_next();
        if bench.ledger.has(Need::WriteApart) {
            assert!(lease > 100, "a more urgent group could be passed over");
            assert!(bench.ledger.begin_writing().writes());
            assert!(!bench.ledger.has(Need::WriteApart) && !bench.ledger.begin_request().writes());
            return;
        }
        bench.confirm(Vec::new());
        bench.fill();
        bench.ledger.ask_for_turns();
        bench.exchange(backlog(), vec![turn(lease, 1)]);
    }
    panic!("they never went apart");
}
