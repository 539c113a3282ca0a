//! The races that a test with a real Redis can not bring about at will.

use serde_bytes::ByteBuf;

use crate::consumer::ledger::test_bench::*;

fn batching(size: usize, wait_ms: u64) -> Bench {
    let batching = Batching { size, wait: Duration::from_millis(wait_ms), ..Batching::default() };
    let mut bench = Bench::new(2, |options| options.batching = Some(batching));
    bench.ledger.survey_answered();
    bench
}

/// One message for each letter, which is its group. A capital one is a suspect.
fn turns(lease: u64, groups: &str) -> Vec<Turn> {
    let message = |(at, letter): (usize, char)| Message {
        id: entry(lease).in_turn(at),
        group: Some(letter.to_ascii_lowercase().to_string()),
        crashes: if letter.is_uppercase() { 2 } else { 0 },
        ..turn(lease, 1).message
    };
    groups.chars().enumerate().map(|each| Turn { message: message(each), ..Turn::default() }).collect()
}

impl Bench {
    fn give(&mut self, admission: Admission, lease: u64, groups: &str) {
        self.ledger.ask_for_turns();
        self.exchange(admission, turns(lease, groups));
    }

    /// The attempt, and the groups of its messages.
    fn start_batch(&mut self) -> Option<(AttemptId, String)> {
        let (attempt, messages) = self.ledger.start_batch(self.now, 0)?;
        Some((attempt, messages.iter().filter_map(|message| message.group.as_deref()).collect()))
    }

    fn write_moves(&mut self, to: Destination) -> usize {
        let sent = self.ledger.next_moves(to);
        self.ledger.moved(to, &sent, vec![Moved::Done; sent.len()]).len()
    }
}

fn with_more_of_a() -> Admission {
    Admission { unfinished: vec![ByteBuf::from("a")], ..uses_turns() }
}

#[test]
fn the_rest_of_a_group_starts_only_when_redis_has_the_successes_before_it() {
    let mut bench = batching(3, 0);
    bench.give(uses_turns(), 1, "abbbc");
    let (first, groups) = bench.start_batch().unwrap();
    let (second, others) = bench.start_batch().unwrap();
    assert_eq!([groups, others], ["abb", "c"]);
    for attempt in [first, second] {
        bench.ledger.finish_batch(attempt, AttemptEnd::Succeeded(Ok(None)), bench.now);
    }
    assert_eq!(bench.start_batch(), None);
    bench.confirm(Vec::new());
    assert_eq!(bench.start_batch().unwrap().1, "b");
}

#[test]
fn the_rest_of_a_group_goes_back_behind_a_failure() {
    let mut bench = batching(2, 0);
    bench.give(uses_turns(), 1, "abb");
    let attempt = bench.start_batch().unwrap().0;
    bench.ledger.judge(attempt, 1, failure());
    bench.ledger.finish_batch(attempt, AttemptEnd::Succeeded(Ok(None)), bench.now);
    assert_eq!([Destination::DeadLetters, Destination::Tail].map(|to| bench.write_moves(to)), [1, 1]);
    assert_eq!(bench.start_batch(), None);
}

#[test]
fn further_messages_that_arrive_after_the_earlier_ones_have_gone_back_follow_them() {
    let mut bench = batching(5, 0);
    bench.give(with_more_of_a(), 1, "aa");
    assert_eq!(bench.start_batch(), None, "there is more");
    let request = bench.ledger.begin_exchange().request.unwrap();
    bench.ledger.set_paused(true);
    assert_eq!(bench.write_moves(Destination::Tail), 2);
    bench.ledger.set_paused(false);
    let admission = Admission { added: 2, ..uses_turns() };
    bench.ledger.admit_turns(&request, &admission, turns(2, "aa"), bench.now, bench.now);
    assert_eq!((bench.start_batch(), bench.write_moves(Destination::Tail)), (None, 2));
}

#[test]
fn the_messages_behind_one_whose_lease_is_lost_go_back() {
    let mut bench = batching(5, 0);
    bench.give(uses_turns(), 1, "aaab");
    bench.ledger.renewed([(entry(1).in_turn(1), Renewed::Lost)].into_iter(), bench.now);
    assert_eq!(bench.write_moves(Destination::Tail), 1);
    assert_eq!(bench.start_batch().unwrap().1, "ab");
}

#[test]
fn a_suspect_neither_overtakes_its_group_nor_runs_with_it() {
    let mut bench = batching(5, 0);
    bench.give(uses_turns(), 1, "aAa");
    assert_eq!(bench.write_moves(Destination::Tail), 2);
    bench.give(uses_turns(), 2, "Bbc");
    assert_eq!(bench.write_moves(Destination::Tail), 1);
    assert_eq!([(); 2].map(|()| bench.start_batch().unwrap().1), ["b", "ac"]);
}

#[test]
fn suspects_are_fetched_one_by_one_unless_one_takes_long() {
    let mut bench = batching(500, 0);
    bench.deliver_as(1, 3, "{}");
    let attempt = bench.start_batch().unwrap().0;
    assert_eq!(bench.ledger.wanted(), 0);
    bench.wait(1000);
    bench.ledger.tick(bench.now, Duration::ZERO);
    assert_eq!(bench.ledger.wanted(), 500);
    bench.ledger.finish_batch(attempt, AttemptEnd::Succeeded(Ok(None)), bench.now);
    bench.ledger.acknowledged(1);
    bench.start_batch();
    assert_eq!(bench.ledger.wanted(), 1);
}

#[test]
fn a_batch_that_gathers_is_not_given_to_a_peer_and_looks_for_more_ever_less_often() {
    let mut bench = batching(5, 900);
    bench.set_live_peer(true);
    bench.give(uses_turns(), 1, "a");
    let mut looks = Vec::new();
    for ms in 0..=900 {
        assert!(!bench.ledger.tick(bench.now, Duration::ZERO).has_released);
        assert_eq!(bench.start_batch(), None);
        if bench.ledger.has(Need::Exchange) {
            assert_eq!(bench.exchange(uses_turns(), Vec::new()).batch.unwrap().held[0].count, 1);
            looks.push(ms);
        }
        bench.wait(1);
    }
    assert_eq!(looks, [10, 20, 30, 45, 68, 102, 153, 230, 345, 518, 777, 900]);
    assert!(bench.start_batch().is_some());
}
