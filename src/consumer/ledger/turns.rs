//! When to ask for turns, and what becomes of them. On a ruled channel a consumer does not read, since a read knows no
//! rule and can not see the lines. It asks when it has successes to write, when the last answer said that there is
//! more, and when the bell or its alarm calls it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Arrival, Held, Ledger, Ownership};
use crate::consumer::timers::{MAX_TURN_TIME, TURN_TIME};
use crate::model::{Destination, EntryId, Next, Success};
use crate::store::{Admission, Confirmation, Queued, Turn, TurnRequest, budget};

const MAX_TURN_LENGTH: usize = 32;
/// Of the messages that stand behind the first of their turns.
const MAX_FOLLOWING_BYTES: usize = 4 << 20;
/// To end one, Redis looks at all its messages.
const MAX_ENDED_PER_REQUEST: usize = 32;
/// With less read-ahead, a request for turns must come behind the successes, which may free a more urgent group.
const MIN_WINDOW_TO_WRITE_APART: usize = 128;

#[derive(Default)]
pub struct Turns {
    /// As the last answer said.
    uses_turns: bool,
    pub(super) is_limited: bool,
    is_plains_turn: bool,
    has_more: bool,
    revision: u64,
    /// Something may have come to start since the last request went.
    is_due: bool,
    /// It was called in the name of all consumers, so it must ask even if it wants nothing. Redis then calls another.
    must_answer: bool,
    is_sure: bool,
    pub(super) is_asking: bool,
    is_writing: bool,
    /// By our clock, and as Redis has named it.
    alarm: Option<(Instant, u64)>,
    last_alarm: Option<u64>,
    pub(super) successes: Vec<Success>,
    /// How many of those have a next message.
    pub(super) going_on: usize,
    /// How many held messages each lease has.
    leases: FxHashMap<EntryId, usize>,
    ended: Vec<EntryId>,
    following_bytes: usize,
    /// From a message's arrival to its confirmed success.
    cycle: Option<Duration>,
}

/// Up to two scripts, which go to Redis together.
#[derive(Default)]
pub struct Request {
    pub successes: Vec<Success>,
    /// Leases under which nothing is held any more.
    pub ended: Vec<EntryId>,
    pub turns: Option<TurnRequest>,
}

impl Request {
    pub fn writes(&self) -> bool {
        !self.successes.is_empty() || !self.ended.is_empty()
    }
}

/// What a held message has of its turn.
pub struct HeldTurn {
    upcoming: VecDeque<Queued>,
    revision: u64,
    /// After this it goes no further, so that a group whose handlers have slowed down keeps no other waiting.
    until: Instant,
}

impl Ledger {
    pub fn uses_turns(&self) -> bool {
        self.turns.uses_turns || self.turns.is_due
    }

    pub fn ask_for_turns(&mut self) {
        self.turns.is_due = true;
    }

    /// Something has happened that matters only if the channel is ruled, such as the end of a message.
    pub fn may_have_freed(&mut self) {
        self.turns.is_due |= self.turns.uses_turns;
    }

    pub fn hear_bell(&mut self) {
        (self.turns.is_due, self.turns.must_answer) = (true, true);
        self.wake();
    }

    pub fn lacks_consumer_group(&mut self) {
        self.turns.is_sure = false;
        self.may_have_freed();
    }

    pub fn alarm(&self) -> Option<Instant> {
        self.turns.alarm.map(|(at, _)| at)
    }

    pub fn hear_alarm(&mut self) {
        self.turns.last_alarm = self.turns.alarm.take().map(|(_, name)| name);
        self.hear_bell();
    }

    /// Whether to wait for the bell.
    pub(super) fn is_listening(&self) -> bool {
        self.turns.uses_turns && !self.turns.is_due && !self.turns.is_asking
    }

    pub(super) fn has_request(&self) -> bool {
        (self.turns.may_write() && !self.writes_apart())
            || self.turns.must_answer
            || (self.turns.is_due && self.wanted_in_turns() > 0)
    }

    pub(super) fn has_write_apart(&self) -> bool {
        self.turns.may_write() && self.writes_apart()
    }

    /// On a backlog the two scripts go apart, so that Redis runs one while we read the other's reply.
    fn writes_apart(&self) -> bool {
        self.turns.has_more && !self.turns.is_limited && self.pace.window() >= MIN_WINDOW_TO_WRITE_APART
    }

    fn wanted_in_turns(&self) -> usize {
        let may_take =
            self.uses_turns() && self.orphans.is_surveyed && !self.is_reading && !self.has_older_work();
        if may_take && !self.is_returning_under_limit() { self.wanted() } else { 0 }
    }

    /// A message that was too late for its rate must be back in its place first, or the next would overtake it.
    fn is_returning_under_limit(&self) -> bool {
        let moves = self.outbox.moves(Destination::Tail);
        self.turns.is_limited && moves.iter().any(|each| each.message.id.is_in_turn())
    }

    pub(super) fn holds_lease(&self, lease: EntryId) -> bool {
        self.turns.leases.contains_key(&lease) || self.turns.ended.contains(&lease)
    }

    pub(super) fn leases(&self) -> impl Iterator<Item = EntryId> {
        self.turns.leases.keys().chain(&self.turns.ended).copied()
    }

    /// Redis puts back what it has under that lease.
    pub(super) fn end_unreceived_lease(&mut self, lease: EntryId) {
        self.turns.ended.push(lease);
    }

    pub fn begin_writing(&mut self) -> Request {
        if !self.turns.may_write() {
            return Request::default();
        }
        self.turns.is_writing = true;
        let successes = Vec::from_iter(budget::within(&self.turns.successes, |each| each.size()).cloned());
        // So that a lease ends in the same request as its last message.
        for success in successes.iter().filter(|success| success.next.is_none()) {
            if let Some(held) = self.held.get_mut(&success.id) {
                self.turns.let_go(held);
            }
        }
        let ended = self.turns.ended.iter().take(MAX_ENDED_PER_REQUEST).copied().collect();
        Request { successes, ended, turns: None }
    }

    pub fn begin_request(&mut self) -> Request {
        let request = if self.writes_apart() { Request::default() } else { self.begin_writing() };
        let has_ended_turn = request.successes.iter().any(|success| success.next.is_none());
        let count = self.wanted_in_turns();
        let is_taking = self.turns.must_answer || (count > 0 && (self.turns.is_due || has_ended_turn));
        let turns = is_taking.then(|| TurnRequest {
            free: self.free_slots().saturating_sub(self.unstarted.len()).min(count),
            count,
            turn_length: self.turn_length(),
            max_bytes: self.room(),
            lateness_ms: self.punctuality.asked_ms(),
            alarm: self.turns.last_alarm,
            is_plains_turn: self.turns.is_plains_turn,
            is_unsure: !self.turns.is_sure,
            generation: None,
        });
        // Until an answer says otherwise, so that a request which fails is made again.
        self.turns.uses_turns = self.uses_turns();
        (self.turns.is_asking, self.turns.must_answer) = (true, false);
        self.turns.is_due &= count == 0;
        Request { turns, ..request }
    }

    fn turn_length(&self) -> usize {
        let fitting = self.turns.cycle.map_or(1.0, |cycle| TURN_TIME.div_duration_f64(cycle)) as usize;
        let most = if self.turns.following_bytes < MAX_FOLLOWING_BYTES { MAX_TURN_LENGTH } else { 1 };
        fitting.min(self.pace.window() + 1).clamp(1, most)
    }

    /// Whatever was under way has failed.
    pub fn start_asking_over(&mut self) {
        self.writing_ended();
        self.request_failed();
    }

    pub fn request_failed(&mut self) {
        self.request_ended();
        self.lacks_consumer_group();
        self.wake();
    }

    pub fn request_ended(&mut self) {
        self.turns.is_asking = false;
    }

    pub fn writing_ended(&mut self) {
        self.turns.is_writing = false;
    }

    pub fn given(
        &mut self,
        request: &TurnRequest,
        admission: &Admission,
        mut given: Vec<Turn>,
        sent: Instant,
        now: Instant,
    ) {
        let turns = &mut self.turns;
        (turns.uses_turns, turns.is_limited, turns.revision) =
            (admission.uses_turns, admission.is_limited, admission.revision);
        (turns.is_sure, turns.is_plains_turn) = (admission.uses_turns, admission.is_plains_turn);
        (turns.has_more, turns.is_due) = (admission.has_more, turns.is_due || admission.has_more);
        let alarm = admission.alarm.zip(now.checked_add(Duration::from_millis(admission.wait_ms)));
        turns.alarm = alarm.map(|(name, at)| (at, name)).or(turns.alarm);

        let starts_by = self.punctuality.deadlines(request.lateness_ms, sent, now);
        let messages = Vec::from_iter(given.iter_mut().map(|turn| std::mem::take(&mut turn.message)));
        let ids = Vec::from_iter(messages.iter().map(|message| message.id));
        // Less than was asked for means here that groups are busy, not that the backlog has ended.
        self.admit(Arrival { asked: messages.len(), messages, sent, permit: None }, now);
        let has_rates = given.iter().any(|turn| turn.start_within.is_some());
        for (id, Turn { upcoming, start_within, .. }) in ids.into_iter().zip(given) {
            let Some(held) = self.held.get_mut(&id) else { continue };
            (held.start_by, held.is_allowed) = (start_within.and_then(&starts_by), start_within.is_some());
            if !upcoming.is_empty() {
                self.turns.following_bytes += upcoming.iter().map(|each| each.message.size()).sum::<usize>();
                held.turn = Some(Box::new(HeldTurn {
                    upcoming,
                    revision: admission.revision,
                    until: now + MAX_TURN_TIME,
                }));
            }
        }
        if has_rates && !admission.is_limited {
            // A group's own rate must not wait behind what the others have read ahead.
            let has_time = |id: &EntryId| self.held.get(id).is_none_or(|held| held.start_by.is_none());
            self.unstarted.make_contiguous().sort_by_cached_key(has_time);
        }
    }

    /// Redis has the request's successes. Only now may their next messages start.
    pub fn confirmed(&mut self, request: &Request, confirmation: &Confirmation, now: Instant) {
        let (count, mut going_on) = (request.successes.len(), confirmation.going_on.iter().peekable());
        self.turns.ended.drain(..request.ended.len());
        self.turns.revision = confirmation.revision;
        // With no request for turns beside it, the end of a turn rings the bell, which this consumer may not hear.
        self.turns.is_due |=
            self.turns.uses_turns && request.turns.is_none() && confirmation.going_on.len() < count;
        for (at, success) in (1..).zip(Vec::from_iter(self.turns.successes.drain(..count))) {
            self.turns.going_on -= usize::from(success.next.is_some());
            let goes_on = going_on.next_if_eq(&&at).is_some();
            let Some(held) = self.held.get_mut(&success.id) else { continue };
            let (cycle, confirmed) = (now.saturating_duration_since(held.arrived), held.confirmed);
            self.turns.cycle = Some(self.turns.cycle.map_or(cycle, |mean| (mean * 15 + cycle) / 16));
            let mut turn = held.turn.take_if(|_| goes_on);
            if let Some(Queued { message, .. }) = turn.as_mut().and_then(|turn| turn.upcoming.pop_front()) {
                let id = message.id;
                self.turns.following_bytes -= message.size();
                self.hold(message, confirmed, &mut None, now);
                self.held.entry(id).and_modify(|next| next.turn = turn);
            }
            self.forget(success.id);
        }
        if count > 0 && self.free_slots() > 0 && !self.unstarted.is_empty() {
            self.request_fill();
        }
    }
}

impl Turns {
    pub(super) fn has_unwritten(&self) -> bool {
        !self.successes.is_empty() || !self.ended.is_empty() || self.must_answer
    }

    fn may_write(&self) -> bool {
        !(self.is_writing || (self.successes.is_empty() && self.ended.is_empty()))
    }

    /// What is to follow a message that has succeeded.
    pub(super) fn next_after(&mut self, held: &Held, now: Instant) -> Option<Next> {
        let is_on = |turn: &&HeldTurn| turn.revision == self.revision && now < turn.until;
        let turn = held.turn.as_deref().filter(is_on).filter(|_| held.ownership == Ownership::Kept)?;
        let Queued { message, ticket } = turn.upcoming.front()?;
        self.going_on += 1;
        Some(Next { id: message.id, ticket: ticket.clone(), revision: turn.revision })
    }

    pub(super) fn take_on(&mut self, held: &mut Held) {
        held.has_lease = held.message.id.is_in_turn();
        if held.has_lease {
            *self.leases.entry(held.message.id.lease()).or_default() += 1;
        }
    }

    /// The message needs its lease no more, and its turn is over. It is harmless to call twice.
    pub(super) fn let_go(&mut self, held: &mut Held) {
        if let Some(turn) = held.turn.take() {
            self.following_bytes -= turn.upcoming.iter().map(|each| each.message.size()).sum::<usize>();
        }
        let lease = held.message.id.lease();
        if std::mem::take(&mut held.has_lease)
            && let Some(count) = self.leases.get_mut(&lease)
        {
            *count -= 1;
            if *count == 0 {
                self.leases.remove(&lease);
                self.ended.push(lease);
            }
        }
    }

    /// It is left to run out.
    pub(super) fn abandon(&mut self, id: EntryId) {
        if id.is_in_turn() {
            self.leases.remove(&id.lease());
        }
    }
}
