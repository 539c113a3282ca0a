//! Whether a consumer may take and start messages at all, however many slots are free. A stop, a pause and a rest
//! close the gate. So does the subscription's `idle` callback, while it answers false.

use std::time::{Duration, Instant};

use crate::consumer::timers::{MAX_IDLE_WAIT, MIN_IDLE_WAIT};

#[derive(Default)]
pub struct Gate {
    is_stopped: bool,
    /// The stop has timed out, and the handlers' signals are aborted.
    is_stop_forced: bool,
    is_paused: bool,
    /// A handler has asked the channel to rest, and Redis does not know yet.
    is_resting: bool,
    /// Nothing is taken until JavaScript has next filled the slots, which includes asking `idle`.
    awaits_fill: bool,
    idle: Idle,
    /// The subscription's `interval`.
    interval: Duration,
}

/// What `idle` has answered.
#[derive(Default)]
enum Idle {
    #[default]
    NotAsked,
    Yes {
        since: Instant,
    },
    /// It is often false for a few milliseconds between two jobs, so it is asked again soon.
    Busy {
        since: Instant,
        next_ask: Instant,
    },
    /// It has been false for a whole `interval`.
    LongBusy {
        next_ask: Instant,
    },
}

impl Gate {
    pub fn new(interval: Duration) -> Self {
        Self { interval, ..Self::default() }
    }

    pub fn is_halted(&self) -> bool {
        self.is_stopped || self.is_paused || self.is_resting
    }

    pub fn may_start(&self) -> bool {
        !self.is_halted() && self.idle_since().is_some()
    }

    pub fn may_take(&self) -> bool {
        self.may_start() && !self.awaits_fill
    }

    /// Whether the gate is closed for so long that messages which have not started must be released.
    pub fn must_release(&self) -> bool {
        self.is_halted() || matches!(self.idle, Idle::LongBusy { .. })
    }

    pub fn stop(&mut self) {
        self.is_stopped = true;
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub fn force_stop(&mut self) {
        self.is_stop_forced = true;
    }

    pub fn is_stop_forced(&self) -> bool {
        self.is_stop_forced
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn set_resting(&mut self, is_resting: bool) {
        self.is_resting = is_resting;
    }

    pub fn is_resting(&self) -> bool {
        self.is_resting
    }

    pub fn await_fill(&mut self) {
        self.awaits_fill = true;
    }

    pub fn note_fill(&mut self) {
        self.awaits_fill = false;
    }
}

// The `idle` callback.
impl Gate {
    pub fn set_idle(&mut self, is_idle: bool, now: Instant) {
        self.idle = match self.idle {
            Idle::Yes { .. } if is_idle => return,
            _ if is_idle => Idle::Yes { since: now },
            Idle::NotAsked | Idle::Yes { .. } => self.busy(now, now),
            Idle::Busy { since, .. } => self.busy(since, now),
            Idle::LongBusy { .. } => self.long_busy(now),
        };
    }

    pub fn idle_since(&self) -> Option<Instant> {
        if let Idle::Yes { since } = self.idle { Some(since) } else { None }
    }

    pub fn next_ask(&self) -> Option<Instant> {
        match self.idle {
            Idle::Busy { next_ask, .. } | Idle::LongBusy { next_ask } if !self.is_stopped => Some(next_ask),
            _ => None,
        }
    }

    /// Whether it is time to ask `idle` again. If so, the next time is set in case no answer comes.
    pub fn take_ask(&mut self, now: Instant) -> bool {
        let is_due = self.next_ask().is_some_and(|at| at <= now);
        if is_due && let Idle::Busy { next_ask, .. } | Idle::LongBusy { next_ask } = &mut self.idle {
            *next_ask = now + self.interval.max(MAX_IDLE_WAIT);
        }
        is_due
    }

    fn busy(&self, since: Instant, now: Instant) -> Idle {
        let elapsed = now.saturating_duration_since(since);
        if elapsed >= self.interval {
            return self.long_busy(now);
        }
        let next_ask = (now + (elapsed / 2).clamp(MIN_IDLE_WAIT, MAX_IDLE_WAIT)).min(since + self.interval);
        Idle::Busy { since, next_ask }
    }

    fn long_busy(&self, now: Instant) -> Idle {
        Idle::LongBusy { next_ask: now + self.interval.max(MAX_IDLE_WAIT) }
    }
}
