//! Whether a subscription may take and start messages at all, whatever its slots say.

use std::time::{Duration, Instant};

const SOONEST_ASK: Duration = Duration::from_millis(1);
const LATEST_EARLY_ASK: Duration = Duration::from_millis(20);

pub struct Gate {
    pub is_stopped: bool,
    pub is_paused: bool,
    /// JavaScript left messages standing, so no more are read until it is heard from.
    pub is_stuck: bool,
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

impl Gate {
    pub fn new(interval: Duration) -> Self {
        Self { is_stopped: false, is_paused: false, is_stuck: false, idle: Idle::NotAsked, interval }
    }

    pub fn may_start(&self) -> bool {
        !self.is_stopped && !self.is_paused && self.idle_since().is_some()
    }

    pub fn may_fetch(&self) -> bool {
        self.may_start() && !self.is_stuck
    }

    /// Whether messages that have not started must be released.
    pub fn turns_away(&self) -> bool {
        self.is_stopped || self.is_paused || matches!(self.idle, Idle::LongBusy { .. })
    }

    pub fn idle_since(&self) -> Option<Instant> {
        if let Idle::Yes { since } = self.idle { Some(since) } else { None }
    }

    pub fn answer(&mut self, is_idle: bool, now: Instant) {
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
            *next_ask = now + self.interval.max(LATEST_EARLY_ASK);
        }
        is_due
    }

    fn busy(&self, since: Instant, now: Instant) -> Idle {
        let elapsed = now.saturating_duration_since(since);
        if elapsed >= self.interval {
            return self.long_busy(now);
        }
        let next_ask = (now + (elapsed / 2).clamp(SOONEST_ASK, LATEST_EARLY_ASK)).min(since + self.interval);
        Idle::Busy { since, next_ask }
    }

    fn long_busy(&self, now: Instant) -> Idle {
        Idle::LongBusy { next_ask: now + self.interval.max(LATEST_EARLY_ASK) }
    }
}
