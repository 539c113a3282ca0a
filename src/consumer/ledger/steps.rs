//! Joins an attempt to its steps. `consumer/steps` decides what they do; here they learn of leases and stops.

use std::time::Instant;

use super::parts::active::{Active, Ownership};
use super::parts::chores::Chore;
use super::{Ledger, Notification};
use crate::consumer::steps::{Instruction, Run, Standing, StepAction, StepEnd};
use crate::context::mailbox::{AbortReason, AttemptId};
use crate::model::steps::StepCall;
use crate::store::{StepSync, SyncAnswer};

impl Ledger {
    /// With the channel's `stream`, a step that needs nothing else starts at once. This then gives its key.
    pub fn call_step(
        &mut self,
        attempt: AttemptId,
        call: StepCall,
        stream: Option<&str>,
        now: Instant,
    ) -> Option<String> {
        if !self.runs.has(attempt) {
            let active = self.active.get_mut(self.attempts.get(attempt)?.entry)?;
            active.has_steps = true;
            self.runs.add(attempt, Run::new(active.message().clone(), now));
        }
        let standing = stream.map(|stream| self.standing(attempt, stream, now));
        self.runs.change(attempt, |run| {
            run.call(call, now);
            run.start_at_once(standing?, now)
        })?
    }

    /// It does nothing once the attempt has ended.
    pub fn change_run<T>(&mut self, attempt: AttemptId, act: impl FnOnce(&mut Run) -> T) -> Option<T> {
        self.runs.change(attempt, act)
    }

    pub fn end_step(&mut self, attempt: AttemptId, call: usize, end: StepEnd, now: Instant) -> bool {
        let end = if self.is_aborted(self.message_of(attempt)) { StepEnd::Dropped } else { end };
        let (backoff, chance) = (self.settings().backoff(self.options.backoff), (self.options.random)());
        let will_be_answered = self.runs.change(attempt, |run| {
            run.end_step(call, end, backoff, chance, now);
            run.awaits_redis()
        });
        will_be_answered == Some(true)
    }

    pub fn advance(&mut self, attempt: AttemptId, stream: &str, now: Instant) -> Option<Instruction> {
        let standing = self.standing(attempt, stream, now);
        let next = self.runs.change(attempt, |run| run.advance(standing, now));
        // It has been ended without its handler, as at a deadline.
        next.unwrap_or_else(|| Some(Instruction::to_leave(StepAction::Leave, None)))
    }

    fn standing<'a>(&self, attempt: AttemptId, stream: &'a str, now: Instant) -> Standing<'a> {
        let active = self.message_of(attempt);
        Standing {
            stream,
            is_stopped: self.gate.is_stopped(),
            is_aborted: self.is_aborted(active),
            is_surely_ours: active
                .is_some_and(|active| active.is_surely_ours(self.options.timers.lease, now)),
        }
    }

    fn message_of(&self, attempt: AttemptId) -> Option<&Active> {
        self.active.get(self.attempts.get(attempt)?.entry)
    }

    fn is_aborted(&self, active: Option<&Active>) -> bool {
        let ownership = active.map(|it| it.ownership);
        self.gate.is_stop_forced() || !matches!(ownership, Some(Ownership::Ours | Ownership::Trimmed))
    }

    pub fn begin_step_sync(&mut self) -> (Vec<AttemptId>, Vec<StepSync>) {
        self.runs.begin_sync()
    }

    /// `now_ms` is Redis's time in the answer to the request that was `sent`.
    pub fn steps_synced(
        &mut self,
        attempts: Vec<AttemptId>,
        answers: Vec<SyncAnswer>,
        has_orders: bool,
        now_ms: u64,
        sent: Instant,
    ) {
        let mut lost = Vec::new();
        for (&attempt, answer) in attempts.iter().zip(answers) {
            lost.extend(matches!(answer, SyncAnswer::NotOurs).then_some(attempt));
            self.runs.change(attempt, |run| run.synced(answer, now_ms, sent));
        }
        if has_orders {
            self.chores.ask(Chore::Relay);
        }
        self.abort_signals(lost, AbortReason::LeaseLost);
        self.notifications.push(Notification::Advance(attempts));
    }

    /// Redis can never take what this attempt has to store.
    pub fn refuse_steps(&mut self, attempt: AttemptId, error: String) {
        self.runs.change(attempt, |run| run.refuse(error));
        self.notifications.push(Notification::Advance(vec![attempt]));
    }
}
