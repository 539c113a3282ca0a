//! Whether the channel uses turns, and when to ask Redis for some.
//!
//! A consumer asks when the last answer said that there is more, when one of its messages has ended, and when it is
//! called. Redis calls a single consumer on behalf of all, in two ways: by the bell, a stream on which idle consumers
//! block, and by an alarm, the time at which a rate or a rest will allow more.

use std::time::{Duration, Instant};

use crate::store::{Admission, TurnRequest};

#[derive(Default)]
pub struct TurnRequests {
    // What the last answer said; see `Admission`.
    uses_turns: bool,
    is_limited: bool,
    is_plains_turn: bool,
    has_more: bool,
    /// Something may have become ready since the last request was sent.
    is_due: bool,
    /// This consumer was called, so it must ask even if it wants nothing. Redis then calls another.
    must_answer: bool,
    /// Until this is known, a request creates the channel's consumer groups.
    has_consumer_groups: bool,
    is_under_way: bool,
    /// The task that asks for turns waits for the shared limit.
    pub is_asking_limit: bool,
    /// By our clock, and by Redis's.
    alarm: Option<(Instant, u64)>,
    /// The last alarm that went off, by Redis's clock.
    last_alarm: Option<u64>,
}

impl TurnRequests {
    /// A channel also counts as using turns while a request is due to find that out.
    pub fn uses_turns(&self) -> bool {
        self.uses_turns || self.is_due
    }

    pub fn is_limited(&self) -> bool {
        self.is_limited
    }

    pub fn has_more(&self) -> bool {
        self.has_more
    }

    pub fn is_due(&self) -> bool {
        self.is_due
    }

    pub fn must_answer(&self) -> bool {
        self.must_answer
    }

    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    pub fn waits_for_bell(&self) -> bool {
        self.uses_turns && !self.is_due && !self.is_under_way
    }

    pub fn alarm(&self) -> Option<Instant> {
        self.alarm.map(|(at, _)| at)
    }

    pub fn ask(&mut self) {
        self.is_due = true;
    }

    /// For an event that matters only on a channel that uses turns, such as the end of a message.
    pub fn ask_if_used(&mut self) {
        self.is_due |= self.uses_turns;
    }

    pub fn hear_bell(&mut self) {
        (self.is_due, self.must_answer) = (true, true);
    }

    pub fn take_alarm(&mut self) {
        self.last_alarm = self.alarm.take().map(|(_, redis_ms)| redis_ms);
    }

    pub fn doubt_consumer_groups(&mut self) {
        self.has_consumer_groups = false;
        self.ask_if_used();
    }

    /// Begins an exchange with Redis in which `count` messages are wanted. If it is to ask for turns, this returns
    /// the request, whose sizes the caller fills in.
    pub fn begin(&mut self, count: usize, ends_a_turn: bool) -> Option<TurnRequest> {
        let asks = self.must_answer || (count > 0 && (self.is_due || ends_a_turn));
        // This stays set until an answer says otherwise, so that a request which fails is made again.
        self.uses_turns = self.uses_turns();
        (self.is_under_way, self.must_answer) = (true, false);
        self.is_due &= count == 0;
        asks.then(|| TurnRequest {
            count,
            alarm: self.last_alarm,
            is_plains_turn: self.is_plains_turn,
            is_unsure: !self.has_consumer_groups,
            ..TurnRequest::default()
        })
    }

    pub fn answered(&mut self, admission: &Admission, now: Instant) {
        self.uses_turns = admission.uses_turns;
        self.has_consumer_groups = admission.uses_turns;
        self.is_limited = admission.is_limited;
        self.is_plains_turn = admission.is_plains_turn;
        self.has_more = admission.has_more;
        self.is_due |= admission.has_more;
        let alarm = now.checked_add(Duration::from_millis(admission.wait_ms)).zip(admission.alarm);
        self.alarm = alarm.or(self.alarm);
    }

    pub fn end(&mut self) {
        self.is_under_way = false;
    }
}
