//! Whether a message under a rate starts in time. Redis counts a start when it hands the message out, and says how much
//! later the handler may begin. A message that would begin later than that is released and asked for again. If that
//! keeps happening, the consumer asks Redis for extra time.

use std::time::{Duration, Instant};

/// A single miss is chance. After so many in a row, the event loop is too slow for the time that a rate leaves.
const MISSES_BEFORE_ASKING: u32 = 2;

#[derive(Default)]
pub struct Lateness {
    /// The quickest round trip delays every start alike, so it does not count as late. It may creep up, in case the
    /// link has slowed for good.
    quickest_trip: Option<Duration>,
    misses: u32,
    /// The extra time that starts have needed. Redis delays the next start by as much.
    extra: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StartBy {
    usual: Instant,
    /// The extra time beyond that.
    granted: Duration,
}

impl StartBy {
    pub fn is_ahead(self, now: Instant) -> bool {
        now < self.usual
    }
}

impl Lateness {
    pub fn extra_ms(&self) -> u64 {
        self.extra.as_millis() as u64
    }

    /// The most by which `deadlines` will put off the starts of the next answer. None before the first.
    pub fn trip(&self) -> Option<Duration> {
        self.quickest_trip.map(|known| known * 9 / 8)
    }

    /// Returns a function that turns the time which an answer allows a message, or by which that is overdue, into
    /// its `StartBy`.
    pub fn deadlines(
        &mut self,
        granted_ms: u64,
        sent: Instant,
        now: Instant,
    ) -> impl Fn(Duration, Duration) -> Option<StartBy> + use<> {
        let trip = now.saturating_duration_since(sent);
        let quickest = *self.quickest_trip.insert(self.trip().map_or(trip, |most| trip.min(most)));
        let granted = Duration::from_millis(granted_ms);
        move |within, overdue| {
            let usual = (sent + quickest).checked_add(within)?;
            Some(StartBy { usual: usual.checked_sub(overdue).unwrap_or(sent), granted })
        }
    }

    /// Whether a message may start now.
    pub fn allows(&mut self, StartBy { usual, granted }: StartBy, now: Instant) -> bool {
        let late = now.saturating_duration_since(usual);
        if late.is_zero() {
            (self.misses, self.extra) = (0, Duration::ZERO);
        } else if late > granted {
            self.misses += 1;
            if self.misses >= MISSES_BEFORE_ASKING {
                self.extra =
                    (late * 3 / 2 + Duration::from_millis(1)).min(granted * 4 + Duration::from_millis(100));
            }
        }
        late <= granted
    }
}
