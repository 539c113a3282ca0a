//! Whether a consumer may take and start messages at all, whatever its slots say.

use std::time::{Duration, Instant};

use super::Ledger;
use crate::consumer::timers::{MAX_IDLE_WAIT, MIN_IDLE_WAIT};
use crate::context::mailbox::AbortReason;
use crate::model::{Destination, Scope};

pub struct Gate {
    pub is_stopped: bool,
    /// The stop has timed out. A handler may return early on its signal, so no outcome counts any more.
    pub has_aborted: bool,
    is_paused: bool,
    /// A handler has asked the channel to rest, and Redis does not know yet.
    pub is_resting: bool,
    /// Nothing is taken until JavaScript has next filled the slots.
    pub awaits_fill: bool,
    idle: Idle,
    interval: Duration,
}

enum Idle {
    NotAsked,
    Yes {
        since: Instant,
    },
    /// Often false for a few milliseconds between two jobs, so it is asked again soon.
    Busy {
        since: Instant,
        next_ask: Instant,
    },
    LongBusy {
        next_ask: Instant,
    },
}

impl Ledger {
    pub fn has_slot_to_fill(&self) -> bool {
        self.free_slots() > 0 && !self.gate.is_halted()
    }

    /// Returns whether `idle` is worth asking. If not, the fill ends here.
    pub fn begin_fill(&mut self) -> bool {
        self.gate.awaits_fill &= self.has_slot_to_fill();
        self.has_slot_to_fill()
    }

    pub fn wait_for_fill(&mut self) {
        self.gate.awaits_fill = true;
        self.request_fill();
    }

    pub fn is_idle(&self) -> bool {
        self.gate.idle_since().is_some()
    }

    pub fn set_idle(&mut self, is_idle: bool, now: Instant) {
        self.change_gate(|gate| gate.answer(is_idle, now));
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        if self.gate.is_paused && !is_paused {
            self.request_fill();
        }
        self.change_gate(|gate| gate.is_paused = is_paused);
    }

    /// Once Redis has the rest, no turn is given during it.
    pub(super) fn update_rest(&mut self) {
        let is_resting = self
            .outbox
            .moves(Destination::Delayed)
            .iter()
            .any(|each| each.to.rests() == Some(Scope::Channel));
        self.change_gate(|gate| gate.is_resting = is_resting);
        if !is_resting {
            self.ask_for_turns();
            self.request_fill();
        }
    }

    pub fn stop(&mut self) {
        self.change_gate(|gate| gate.is_stopped = true);
    }

    pub fn abort_running(&mut self) {
        self.gate.has_aborted = true;
        self.abort(self.running.keys().copied().collect(), AbortReason::Closed);
    }

    fn change_gate(&mut self, change: impl FnOnce(&mut Gate)) {
        change(&mut self.gate);
        if self.gate.turns_away() {
            self.release_unstarted();
        }
    }
}

impl Gate {
    pub fn new(interval: Duration) -> Self {
        Self {
            is_stopped: false,
            has_aborted: false,
            is_paused: false,
            is_resting: false,
            awaits_fill: false,
            idle: Idle::NotAsked,
            interval,
        }
    }

    pub fn may_start(&self) -> bool {
        !self.is_halted() && self.idle_since().is_some()
    }

    pub fn may_take(&self) -> bool {
        self.may_start() && !self.awaits_fill
    }

    pub fn is_halted(&self) -> bool {
        self.is_stopped || self.is_paused || self.is_resting
    }

    /// Whether messages that have not started must be released.
    pub fn turns_away(&self) -> bool {
        self.is_halted() || matches!(self.idle, Idle::LongBusy { .. })
    }

    pub fn idle_since(&self) -> Option<Instant> {
        if let Idle::Yes { since } = self.idle { Some(since) } else { None }
    }

    fn answer(&mut self, is_idle: bool, now: Instant) {
        self.idle = match self.idle {
            Idle::Yes { .. } if is_idle => return,
            _ if is_idle => Idle::Yes { since: now },
            Idle::NotAsked | Idle::Yes { .. } => self.busy(now, now),
            Idle::Busy { since, .. } => self.busy(since, now),
            Idle::LongBusy { .. } => self.long_busy(now),
        };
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
