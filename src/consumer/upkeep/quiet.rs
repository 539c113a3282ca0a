//! Replaces the survey on a quiet channel, where this consumer has no message and none can start, because hosted Redis
//! charges for each command. Notices tell of everything except that another consumer has taken a message, and may die
//! with it. So once within the shortest lease, this takes a cheap look for that and refreshes the heartbeat.

use std::future::pending;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::select_all;
use serde_bytes::ByteBuf;
use tokio::time::sleep_until;

use super::recovery::Recovery;
use super::rounds::{last_round_by, next_round};
use crate::consumer::lease::{HeartbeatWriter, Roster};
use crate::consumer::ledger::{Ledger, Need};
use crate::consumer::state::State;
use crate::consumer::timers::{LOOKS_PER_SURVEY, PROMOTION_HORIZON, Timers, UPKEEP_INTERVAL};
use crate::context::health::FaultTracker;
use crate::context::watcher::Watch;
use crate::model::EntryId;
use crate::redis::{FaultKind, Reply};
use crate::store::Key;

pub struct Quiet<'a> {
    state: &'a State,
    heartbeat: &'a HeartbeatWriter,
    had_nothing_to_do: bool,
    is_any_active: bool,
    plan: Option<Plan>,
    /// The share of an interval before the first look. It is random, to spread out channels that start together.
    first_share: f64,
    /// On a channel that uses turns no read is blocked on the stream, and the original adapter rings no bell when it
    /// publishes. So the stream watcher must notice its messages, and the first entry of an inbox.
    watches: Option<[Watch; 2]>,
}

struct Plan {
    interval: Duration,
    /// When the quiet must end, because a delayed message, a schedule or the like is nearly due.
    end: Option<Instant>,
    look: Look,
}

/// What shows that something has happened.
enum Look {
    /// The stream or the inbox has entries.
    Entries,
    /// The channel's stored state differs from this.
    State(Option<ByteBuf>),
}

impl<'a> Quiet<'a> {
    pub fn new(state: &'a State, heartbeat: &'a HeartbeatWriter) -> Self {
        Self {
            state,
            heartbeat,
            had_nothing_to_do: false,
            is_any_active: false,
            plan: None,
            first_share: fastrand::f64(),
            watches: None,
        }
    }

    /// A channel that may fall quiet must know its consumers' leases.
    pub fn wants_roster(&self) -> bool {
        self.had_nothing_to_do && self.state.context.hears_notices.load(Relaxed)
    }

    /// `shortest_lease` is known if the survey has the consumers.
    pub fn surveyed(&mut self, Roster { survey, now_ms }: &Roster, shortest_lease: Option<Duration>) {
        let state = self.state;
        let next_start = survey.next_start.filter(|_| !survey.paused);
        self.is_any_active = survey.active + survey.leases > 0;
        self.had_nothing_to_do = !survey.is_untidy
            && (survey.uses_turns || (!self.is_any_active && (survey.length == 0 || survey.paused)))
            && next_start.is_none_or(|at| at > *now_ms);
        self.plan = shortest_lease.filter(|_| self.wants_roster()).map(|lease| {
            let interval = Timers::new(lease).quiet.min(state.timers.quiet).max(UPKEEP_INTERVAL);
            let until = |time: u64| Duration::from_millis(time.saturating_sub(*now_ms));
            let max_wait_ms = Some(state.context.config.alerts.oldest_waiting_ms).filter(|ms| *ms > 0);
            let alert =
                survey.first_unread.zip(max_wait_ms).map(|(id, ms)| id.ms + ms).filter(|at| at >= now_ms);
            let times = [survey.first_due, survey.first_scheduled, survey.first_errand, next_start, alert]
                .into_iter()
                .flatten();
            let ends = times.map(|time| until(time).saturating_sub(PROMOTION_HORIZON));
            let end = ends.chain(survey.first_expiry.map(|time| until(time).max(interval))).min();
            let look = match survey.uses_turns || survey.length > 0 {
                true => Look::State(survey.state.clone()),
                false => Look::Entries,
            };
            Plan { interval, end: end.and_then(|end| Instant::now().checked_add(end)), look }
        });
        if !survey.uses_turns || survey.stream_length > 0 {
            self.watches = None;
        } else if self.plan.is_some() {
            let watch = |key| state.context.watcher.watch(&state.channel, key);
            self.watches.get_or_insert_with(|| [Key::Stream, Key::Inbox].map(watch));
        }
    }

    /// Returns when the channel is quiet no more, with the time for the next survey. None if it never was.
    pub async fn wait(&mut self, recovery: &mut Recovery<'_>, faults: &mut FaultTracker) -> Option<Instant> {
        let state = self.state;
        let mut plan = self.plan.take()?;
        // Other consumers' active messages must be scanned before their leases can have run out.
        let next_scan = recovery.last_scan().filter(|_| self.is_any_active).map(|at| at + plan.interval);
        plan.end = [plan.end, next_scan, recovery.next_due()].into_iter().flatten().min();
        if faults.is_failing() || plan.end.is_some_and(|end| end <= next_round(state)) {
            return None;
        }
        if !state.change(Ledger::fall_quiet) {
            return None;
        }
        let first_share = std::mem::replace(&mut self.first_share, 1.0);
        let next = tokio::select! {
            biased;
            () = state.until(Need::NotQuiet) => next_round(state),
            () = self.until_entry() => Instant::now(),
            looked = self.keep_looking(plan, first_share, recovery) => {
                // A silent Redis takes seconds to notice, and the survey would spend as many again, so that is reported
                // here. The survey reports other faults.
                let silence = looked.err().filter(|fault| fault.kind == FaultKind::Silent);
                Instant::now() + silence.map_or(Duration::ZERO, |fault| faults.failed(&fault, true))
            }
        };
        state.change(Ledger::note_activity);
        Some(next)
    }

    async fn until_entry(&self) {
        let Some(watches) = &self.watches else { return pending().await };
        let wait = |watch| Box::pin(Watch::until_entry(watch, EntryId::default(), UPKEEP_INTERVAL));
        while !select_all(watches.iter().map(wait)).await.0 {
            if !matches!(self.state.store().has_entries().await, Ok(false)) {
                return;
            }
        }
    }

    async fn keep_looking(
        &self,
        Plan { interval, end, look }: Plan,
        first_share: f64,
        recovery: &mut Recovery<'_>,
    ) -> Reply<()> {
        let (state, store) = (self.state, self.state.store());
        let mut answered = Instant::now();
        let mut next = answered + interval.mul_f64(first_share).max(UPKEEP_INTERVAL);
        for _ in 0..fastrand::u32(LOOKS_PER_SURVEY) {
            let next_beat = self.heartbeat.refreshable_since().map_or(answered, |at| at + state.timers.quiet);
            let at = last_round_by(state, next.min(next_beat)).max(next_round(state));
            if let Some(end) = end.filter(|end| *end <= at) {
                sleep_until(end.into()).await;
                return Ok(());
            }
            sleep_until(at.into()).await;
            let asked = Instant::now();
            let has_changed = async {
                match &look {
                    Look::Entries => store.has_entries().await,
                    Look::State(before) => {
                        store.has_changed(before.as_ref().map(|bytes| bytes.as_slice())).await
                    }
                }
            };
            let looked = tokio::try_join!(self.heartbeat.refresh(state), has_changed);
            // Whatever made the answer slow may have begun just after the last one.
            let since = if asked.elapsed() > state.timers.max_interruption { answered } else { asked };
            let ((), has_changed) = looked.inspect_err(|_| recovery.failed(since))?;
            recovery.answered(since);
            if has_changed || self.heartbeat.refreshable_since().is_none() {
                return Ok(());
            }
            (answered, next) = (Instant::now(), asked + interval);
        }
        state.redis_clock.set(store.now_ms().await?);
        Ok(())
    }
}
