//! When surveys take place. All channels of an adapter share the same times, so that their commands go out in one
//! write.

use std::time::{Duration, Instant};

use crate::consumer::state::State;
use crate::consumer::timers::{UPKEEP_INTERVAL, in_ms};

pub fn next_round(state: &State) -> Instant {
    last_round_by(state, Instant::now() + UPKEEP_INTERVAL)
}

/// The latest of the shared times that is not after `time`.
pub fn last_round_by(state: &State, time: Instant) -> Instant {
    let (started, interval) = (state.context.started, in_ms(UPKEEP_INTERVAL));
    started + Duration::from_millis(in_ms(time.saturating_duration_since(started)) / interval * interval)
}
