//! Joins an attempt to its steps. `consumer/steps` decides what they do; here they learn of leases and stops.

use std::time::Instant;

use super::parts::active::Ownership;
use super::parts::chores::Chore;
use super::{Ledger, Notification};
use crate::consumer::steps::{Instruction, Run, Standing, StepAction, StepEnd};
use crate::context::mailbox::{AbortReason, AttemptId};
use crate::model::steps::StepCall;
use crate::store::{StepSync, SyncAnswer};

impl Ledger {
    pub fn call_step(&mut self, attempt: AttemptId, call: StepCall, now: Instant) {
        if !self.runs.has(attempt) {
            let Some(active) = self.attempts.get(attempt).and_then(|run| self.active.get_mut(run.entry))
            else {
                return;
            };
            active.has_steps = true;
            self.runs.add(attempt, Run::new(active.message().clone(), now));
        }
        self.runs.change(attempt, |run| run.call(call, now));
    }

    /// It does nothing once the attempt has ended.
    pub fn change_run<T>(&mut self, attempt: AttemptId, act: impl FnOnce(&mut Run) -> T) -> Option<T> {
        self.runs.change(attempt, act)
    }

    pub fn end_step(&mut self, attempt: AttemptId, call: usize, end: StepEnd, now: Instant) {
        let end = if self.is_aborted(attempt) { StepEnd::Dropped } else { end };
        let (backoff, chance) = (self.settings().backoff(self.options.backoff), (self.options.random)());
        self.runs.change(attempt, |run| run.end_step(call, end, backoff, chance, now));
    }

    pub fn advance(&mut self, attempt: AttemptId, stream: &str, now: Instant) -> Option<Instruction> {
        let standing =
            Standing { stream, is_stopped: self.gate.is_stopped(), is_aborted: self.is_aborted(attempt) };
        let next = self.runs.change(attempt, |run| run.advance(standing, now));
        // It has been ended without its handler, as at a deadline.
        next.unwrap_or_else(|| Some(Instruction::to_leave(StepAction::Leave, None)))
    }

    fn is_aborted(&self, attempt: AttemptId) -> bool {
        let ownership =
            self.attempts.get(attempt).and_then(|run| self.active.get(run.entry)).map(|it| it.ownership);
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
