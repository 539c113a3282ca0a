//! Moves a test's clock, from each time at which something falls due to the next. In between, the work runs as ever.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Session;
use super::settled::{Cause, Look, Patience, Scope, first_of, marks_of};
use crate::error::{Error, Result};
use crate::model::MAX_WAIT_MS;

/// A century. Ids have 13 digits for their time.
const MAX_OFFSET_MS: u64 = 10 * MAX_WAIT_MS;
/// A wait is rounded up by this much, so that it is never too short.
const ROUNDING_MS: u64 = 2;
/// A step's wait is also longer by as much as a request has taken. This allows for one that was sent before `advance`.
const REQUEST_MS: u64 = 20;
/// Nothing tells which waits form a chain, so a span is prolonged by a tenth at most, and within these bounds.
const MOST_LATENESS_MS: (u64, u64) = (100, 2000);

/// What a channel with a subscriber waits for.
#[derive(Default)]
struct Times {
    /// The first end of a wait that counts from when a handler or a publish began it.
    wait: Option<u64>,
    /// The next tick of a schedule, or start under a rate or after a rest.
    beat: Option<u64>,
    /// When children are next offered to a channel that was full.
    offer: Option<u64>,
}

impl Times {
    fn earlier(self, other: Self) -> Self {
        let min = |one: Option<u64>, other| one.into_iter().chain(other).min();
        Self {
            wait: min(self.wait, other.wait),
            beat: min(self.beat, other.beat),
            offer: min(self.offer, other.offer),
        }
    }
}

/// How far to go. Handlers take real time, so each link of a chain of waits begins a little late. Three retries an hour
/// apart are to fit into three hours all the same, while a schedule is to get no tick too many.
struct Span {
    end: u64,
    /// The real time of the work at the ends of waits: in all, and the longest.
    lateness: u64,
    slowest: u64,
    most_lateness: u64,
}

impl Span {
    fn new(start: u64, ms: u64, slowest: u64) -> Self {
        let most_lateness = (ms / 10).clamp(MOST_LATENESS_MS.0, MOST_LATENESS_MS.1);
        Self { end: start + ms, lateness: 0, slowest, most_lateness }
    }

    fn note_work(&mut self, ms: u64) {
        (self.lateness, self.slowest) = (self.lateness + ms + ROUNDING_MS, self.slowest.max(ms));
    }

    fn next_stop(&self, first: &Times, now_ms: u64) -> Option<u64> {
        let late_by = |ms: u64| self.end + ms.min(self.most_lateness);
        let late_end = late_by(self.lateness);
        let by = |time: Option<u64>, last| time.filter(|at| *at <= last);
        // The lateness is made up for, since a chain may go on in the next span.
        let last = if by(first.beat, late_end).is_some() { self.end } else { late_end };
        let wait = by(first.wait, late_by(self.lateness + self.slowest + REQUEST_MS));
        let stops =
            [wait, by(first.beat, self.end), by(first.offer, self.end), (now_ms < last).then_some(last)];
        stops.into_iter().flatten().min()
    }
}

impl Session {
    /// Returns the time by the queue's clock.
    pub async fn advance(&self, ms: u64, limit: Option<Duration>) -> Result<u64> {
        if self.context.config.clock_offset.load(Relaxed).saturating_add(ms) > MAX_OFFSET_MS {
            return Err(Error::argument("a queue's clock can move by 100 years in all"));
        }
        let (scope, patience) = (Scope::Adapter(Vec::new()), Patience { limit, start: Instant::now() });
        let run_what_is_due = || self.until_still(&scope, patience, false, |look| self.work_for_now(look));
        self.move_clock(0);
        let mut looks = run_what_is_due().await?;
        let mut now_ms = self.time_of(&looks).await?;
        let mut span = Span::new(now_ms, ms, patience.start.elapsed().as_millis() as u64);
        let mut marks_at_offer = None;
        loop {
            let mut first =
                looks.iter().map(|look| self.times_of(look)).fold(Times::default(), Times::earlier);
            // A full channel stays full until something happens.
            let marks = Some(marks_of(&looks));
            first.offer = first.offer.filter(|_| marks != marks_at_offer);
            let Some(next) = span.next_stop(&first, now_ms) else { return Ok(now_ms) };
            if first.offer == Some(next) {
                marks_at_offer = marks;
            }
            self.move_clock(next.saturating_sub(now_ms));
            looks = run_what_is_due().await?;
            now_ms = self.time_of(&looks).await?;
            if first.wait == Some(next) {
                span.note_work(now_ms.saturating_sub(next));
            }
        }
    }

    fn move_clock(&self, ms: u64) {
        self.context.config.clock_offset.fetch_add(ms, Relaxed);
        self.consumers.lock().clone().iter().for_each(|consumer| consumer.clock_moved());
    }

    /// The shards of a Cluster may differ a little, and the slowest must get there too.
    async fn time_of(&self, looks: &[Look]) -> Result<u64> {
        match looks.iter().map(|look| look.now_ms).min() {
            Some(now_ms) => Ok(now_ms),
            None => Ok(self.context.store(&self.context.channel("any")?).now_ms().await?),
        }
    }

    /// Unlike `settled`, it passes over what only a later time, a subscriber or a `resume` would let go on.
    fn work_for_now(&self, look: &Look) -> Option<Cause> {
        let consumers = self.consumers_of(&look.channel.keys.stream);
        let gathering: u64 =
            consumers.iter().filter_map(|each| each.gathering()).map(|(count, _)| count).sum();
        let Times { wait, beat, offer } = self.times_of(look);
        let has_room = look.survey.length < look.survey.settings.policy(look.channel.policy).max_len;
        let is_read = consumers.iter().any(|each| !each.is_stopped());
        first_of([
            (is_read && has_room && look.survey.inbox > Some(0), "entries wait in its inbox"),
            (look.survey.active > gathering, "a message is active"),
            // It would take the times that it skips for missed ones.
            (consumers.iter().any(|each| each.is_starting()), "its subscriber is starting"),
            ([wait, beat, offer].into_iter().any(|time| look.is_past(time)), "messages wait"),
        ])
    }

    fn times_of(&self, Look { channel, survey, unrelayed, .. }: &Look) -> Times {
        let consumers = self.consumers_of(&channel.keys.stream);
        let Some(consumer) = consumers.iter().find(|each| !each.is_stopped()) else {
            return Times::default();
        };
        Times {
            wait: survey.first_due.into_iter().chain(consumer.gathering().map(|(_, until)| until)).min(),
            beat: survey
                .first_scheduled
                .into_iter()
                .chain(survey.next_start)
                .min()
                .filter(|_| !survey.paused),
            offer: unrelayed.retry_at,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn late_by_a_second() -> Span {
        let mut span = Span::new(0, 10_000, 0);
        (0..10).for_each(|_| span.note_work(98));
        span
    }

    #[test]
    fn a_wait_that_began_late_still_ends_in_the_span() {
        let stop_for =
            |wait| late_by_a_second().next_stop(&Times { wait: Some(wait), ..Times::default() }, 11_000);
        assert_eq!([stop_for(11_000), stop_for(11_100)], [Some(11_000), None]);
    }

    #[test]
    fn lateness_is_made_up_for_unless_that_would_bring_a_tick() {
        let stop_for =
            |beat| late_by_a_second().next_stop(&Times { beat: Some(beat), ..Times::default() }, 9_000);
        assert_eq!([9_500, 10_500, 20_000].map(stop_for), [9_500, 10_000, 11_000].map(Some));
    }
}
