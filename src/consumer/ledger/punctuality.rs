//! A rate counts a start when Redis hands the message out, and says how much later the handler may begin. One that
//! would begin later than that is given back, and asked for again.

use std::time::{Duration, Instant};

/// A single miss is chance. After so many in a row, the event loop is too slow for the time that a rate leaves.
const MISSES_BEFORE_ASKING: u32 = 2;

#[derive(Default)]
pub struct Punctuality {
    /// What every start is late by, which brings no two closer. It creeps up, in case the link has slowed for good.
    quickest_trip: Option<Duration>,
    misses: u32,
    /// The further time that starts have needed. Redis puts the next start off by as much.
    lateness: Duration,
}

#[derive(Clone, Copy)]
pub struct StartBy {
    usual: Instant,
    granted: Duration,
}

impl StartBy {
    pub fn is_ahead(self, now: Instant) -> bool {
        now < self.usual
    }
}

impl Punctuality {
    pub fn asked_ms(&self) -> u64 {
        self.lateness.as_millis() as u64
    }

    /// For the messages of an answer, from the times that it gives them.
    pub fn deadlines(
        &mut self,
        granted_ms: u64,
        sent: Instant,
        now: Instant,
    ) -> impl Fn(Duration) -> Option<StartBy> + use<> {
        let trip = now.saturating_duration_since(sent);
        let quickest =
            *self.quickest_trip.insert(self.quickest_trip.map_or(trip, |known| trip.min(known * 9 / 8)));
        let granted = Duration::from_millis(granted_ms);
        move |within| Some(StartBy { usual: (sent + quickest).checked_add(within)?, granted })
    }

    /// Whether a message may start now.
    pub fn allows(&mut self, StartBy { usual, granted }: StartBy, now: Instant) -> bool {
        let late = now.saturating_duration_since(usual);
        if late.is_zero() {
            (self.misses, self.lateness) = (0, Duration::ZERO);
        } else if late > granted {
            self.misses += 1;
            if self.misses >= MISSES_BEFORE_ASKING {
                self.lateness =
                    (late * 3 / 2 + Duration::from_millis(1)).min(granted * 4 + Duration::from_millis(100));
            }
        }
        late <= granted
    }
}
