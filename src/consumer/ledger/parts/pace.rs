//! How far to read ahead: as many messages as the handlers get through in a few tens of milliseconds.

use std::time::{Duration, Instant};

const HORIZON_SECONDS: f64 = 0.025;
/// The rate is an average over about this many messages, so a few fast ones among slow ones change little.
const AVERAGED_OVER: f64 = 256.0;
/// One very long job must not keep the rate down for thousands of messages.
const MAX_SAMPLE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Pace {
    limit: usize,
    /// For how many attempts to read ahead.
    window: usize,
    /// The window grows by at most one for each finished attempt, so a few quick ones do not open it wide.
    earned: usize,
    finished: f64,
    /// Time in which a handler ran. Waiting for Redis is left out, or a slow link would keep the window shut.
    worked_seconds: f64,
    working_since: Option<Instant>,
}

impl Pace {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn window(&self) -> usize {
        self.window
    }

    pub fn arrived(&mut self, count: usize, asked: usize) {
        // The backlog is gone, and what comes next may be other work.
        if count < asked {
            self.earned = self.earned.min(2 * count);
            self.window = self.window.min(self.earned);
        }
    }

    pub fn started(&mut self, now: Instant) {
        self.working_since.get_or_insert(now);
    }

    pub fn finished(&mut self, now: Instant, others_run: bool) {
        let worked = self.working_since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since));
        self.working_since = others_run.then_some(now);
        let decay = 1.0 - 1.0 / AVERAGED_OVER;
        self.finished = self.finished * decay + 1.0;
        self.worked_seconds = self.worked_seconds * decay + worked.min(MAX_SAMPLE).as_secs_f64();
        self.earned = (self.earned + 1).min(self.limit);
        self.window = ((self.finished * HORIZON_SECONDS / self.worked_seconds) as usize).min(self.earned);
    }

    pub fn start_over(&mut self) {
        (self.earned, self.window) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(jobs: u32, each: Duration) -> Pace {
        let (mut pace, start) = (Pace::new(512), Instant::now());
        for job in 0..jobs {
            // A second of waiting for Redis stands between two jobs.
            let started = start + (each + Duration::from_secs(1)) * job;
            pace.started(started);
            pace.finished(started + each, false);
        }
        pace
    }

    #[test]
    fn the_window_follows_the_handlers_speed() {
        assert_eq!(after(1000, Duration::from_micros(5)).window(), 512);
        assert_eq!(after(1000, Duration::from_millis(2)).window(), 12);
        assert_eq!(after(1000, Duration::from_millis(50)).window(), 0);
        assert_eq!(after(3, Duration::ZERO).window(), 3);
    }
}
