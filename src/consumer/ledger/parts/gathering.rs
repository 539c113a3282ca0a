//! Whether a batch that is not full should start, or wait for more messages.

use std::time::{Duration, Instant};

use serde_bytes::ByteBuf;

use crate::consumer::timers::{MIN_LOOK_INTERVAL, UPKEEP_INTERVAL};

#[derive(Default)]
pub struct Gathering {
    /// Redis had more to give than its last answer could bring.
    pub is_cut_short: bool,
    /// To wait would not help, or would make a message late for its rate.
    pub is_hurried: bool,
    /// The channel's revision and state at the last survey.
    pub surveyed: (u64, Option<ByteBuf>),
    /// How many messages wait for their batch's time, and that time by Redis's clock.
    pub waiting: Option<(usize, u64)>,
    looked_at: Option<Instant>,
    wake_at: Option<Instant>,
}

impl Gathering {
    /// Nobody is told when a group that we hold gets more messages, so we must look: ever less often until surveys take
    /// over, and a last time when the batch is `due`. Returns whether to look now. Without `has_groups` it only waits for that time.
    pub fn must_look(&mut self, arrived: Instant, due: Instant, has_groups: bool, now: Instant) -> bool {
        let after = |last: Instant| {
            let pause = ((last - arrived) / 2).max(MIN_LOOK_INTERVAL);
            (last < due)
                .then(|| if has_groups && pause < UPKEEP_INTERVAL { due.min(last + pause) } else { due })
        };
        let next = after(self.looked_at.map_or(arrived, |at| at.max(arrived)));
        let is_time = next.is_some_and(|at| at <= now);
        self.looked_at = if is_time { Some(now) } else { self.looked_at };
        self.wake_at = if is_time { after(now) } else { next };
        is_time && has_groups
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.wake_at
    }

    pub fn take_wake_up(&mut self, now: Instant) -> bool {
        self.wake_at.take_if(|at| *at <= now).is_some()
    }
}

/// When a message that has `waited` until `now` may wait no longer.
pub fn due_time(wait: Duration, waited: Duration, arrived: Instant, now: Instant) -> Instant {
    let before_arrival = waited.saturating_sub(now.saturating_duration_since(arrived));
    arrived + wait.saturating_sub(before_arrival)
}
