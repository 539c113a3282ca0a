//! Moves a test's clock, from each time at which something falls due to the next. In between, the work runs as ever.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Session;
use super::settled::{Cause, Look, Patience, Scope, first_of, marks_of};
use crate::error::{Error, Result};
use crate::model::MAX_WAIT_MS;

/// A century. Ids have 13 digits for their time.
const MAX_OFFSET_MS: u64 = 10 * MAX_WAIT_MS;
/// A wait may be this much longer than was asked, so that it is never too short.
const ROUNDING_MS: u64 = 2;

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

impl Session {
    /// Returns the time by the queue's clock.
    pub async fn advance(&self, ms: u64, limit: Option<Duration>) -> Result<u64> {
        if self.context.config.clock_offset.load(Relaxed).saturating_add(ms) > MAX_OFFSET_MS {
            return Err(Error::argument("a queue's clock can move by 100 years in all"));
        }
        let (scope, patience) = (Scope::Adapter(Vec::new()), Patience { limit, start: Instant::now() });
        let run_what_is_due = || self.until_still(&scope, patience, |look| self.work_for_now(look));
        self.move_clock(0);
        let mut looks = run_what_is_due().await?;
        let mut now_ms = self.time_of(&looks).await?;
        // Handlers take real time, so each link of a chain of waits begins a little late. Three retries an hour apart
        // are to fit into three hours all the same.
        let (end, mut lateness) = (now_ms + ms, ROUNDING_MS);
        let mut marks_at_offer = None;
        loop {
            let times = Vec::from_iter(looks.iter().map(|look| self.times_of(look)));
            let first = |of: fn(&Times) -> Option<u64>, last| {
                times.iter().filter_map(of).min().filter(|at| *at <= last)
            };
            let (wait, beat) = (first(|times| times.wait, end + lateness), first(|times| times.beat, end));
            // A full channel stays full until something happens.
            let marks = Some(marks_of(&looks));
            let offer = first(|times| times.offer, end).filter(|_| marks != marks_at_offer);
            let Some(next) = [wait, beat, offer, (now_ms < end).then_some(end)].into_iter().flatten().min()
            else {
                return Ok(now_ms);
            };
            if offer == Some(next) {
                marks_at_offer = marks;
            }
            self.move_clock(next.saturating_sub(now_ms));
            looks = run_what_is_due().await?;
            now_ms = self.time_of(&looks).await?;
            if wait == Some(next) {
                lateness += now_ms.saturating_sub(next) + ROUNDING_MS;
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
