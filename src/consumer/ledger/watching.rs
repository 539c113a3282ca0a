//! What time passing does while JavaScript is not heard from: deadlines, messages that stay unstarted, and
//! asking `idle` again.

use std::time::{Duration, Instant};

use super::{Held, Ledger, Notification, Outcome, Run};
use crate::consumer::timers::{MAX_UNSTARTED, WATCH_INTERVAL};
use crate::context::mailbox::{AbortReason, AttemptId};

#[derive(Default)]
pub struct Watched {
    pub has_released: bool,
    pub past_deadline: Vec<Run>,
}

impl Ledger {
    pub fn next_watch(&self) -> Option<Instant> {
        let has_work = !self.unstarted.is_empty()
            || !self.overdue.is_empty()
            || (self.deadline().is_some() && !self.running.is_empty());
        [self.gate.next_ask(), has_work.then_some(self.next_watch), self.aborted.next_due()]
            .into_iter()
            .flatten()
            .min()
    }

    /// `blocked_for` is how long the event loop has not answered.
    pub fn watch(&mut self, now: Instant, blocked_for: Duration) -> Watched {
        let mut watched = Watched::default();
        if now >= self.next_watch {
            self.next_watch = now + WATCH_INTERVAL;
            watched.has_released = self.release_behind_slow_handler(now, blocked_for);
            watched.past_deadline = self.end_past_deadline(now);
        }
        let has_freed_slot = self.detach_hung(now) || !watched.past_deadline.is_empty();
        if self.gate.take_ask(now) || watched.has_released || has_freed_slot {
            self.request_fill();
        }
        watched
    }

    /// An instance that is alone keeps the plain ones, in order. The others keep their places anyway, and a pause
    /// or rest of their groups holds only for those that are not held. But one that has a slot, and waits
    /// only for the event loop, must not cost its group a turn.
    fn release_behind_slow_handler(&mut self, now: Instant, blocked_for: Duration) -> bool {
        let is_long_ago = |since: Instant| now.saturating_duration_since(since) >= MAX_UNSTARTED;
        // While `idle` is false they have a whole `interval`, as long as it is being answered.
        let could_start = blocked_for >= MAX_UNSTARTED || self.gate.idle_since().is_some_and(is_long_ago);
        // A start that a rate has granted is spent, so the message would only wait for the next.
        let may_go = |held: &Held| !held.start_by.is_some_and(|by| by.is_ahead(now));
        let leaving = || self.unstarted.iter().filter_map(|id| self.held.get(id)).filter(|held| may_go(held));
        let must_release = could_start
            && leaving().next().is_some_and(|held| is_long_ago(held.arrived))
            && (self.has_live_peer
                || (self.free_slots() == 0 && leaving().any(|held| held.message.id.is_in_turn())));
        if must_release {
            let has_live_peer = self.has_live_peer;
            self.pace.start_over();
            self.release_unstarted_if(|held| may_go(held) && (has_live_peer || held.message.id.is_in_turn()));
            self.gate.awaits_fill = true;
        }
        must_release
    }

    /// Ends the attempts that have run for at least `age`, whose handlers go on, and aborts their signals.
    pub fn end_attempts(
        &mut self,
        age: Duration,
        reason: AbortReason,
        outcome: &Outcome,
        now: Instant,
    ) -> Vec<Run> {
        let is_old = |run: &Run| now.saturating_duration_since(run.started) >= age;
        let mut attempts: Vec<_> =
            self.running.iter().filter(|(_, run)| is_old(run)).map(|(id, _)| *id).collect();
        attempts.sort_unstable();
        let end = |attempt: &AttemptId| {
            let run = self.end_attempt(*attempt, outcome.clone(), now)?;
            self.aborted.add(*attempt, run.entry, now);
            if let Some((will_retry, held)) = run.will_retry.zip(self.held.get(&run.entry)) {
                self.notifications
                    .push(Notification::PastDeadline { message: held.message.clone(), will_retry });
            }
            Some(run)
        };
        let ended = attempts.iter().filter_map(end).collect();
        self.abort(attempts, reason);
        ended
    }
}
