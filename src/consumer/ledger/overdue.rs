//! Attempts that run past the deadline. One that blocks the event loop would block the next process too, so its
//! retry is held back, under our lease, until JavaScript answers again.

use std::time::{Duration, Instant};

use super::{Ledger, Outcome, Run};
use crate::context::mailbox::AbortReason;
use crate::model::{EntryId, Move, Retry};

pub struct Overdue {
    pub since: Instant,
    pub retry: Retry,
}

impl Ledger {
    pub fn deadline(&self) -> Option<Duration> {
        self.settings.deadline(self.rules.deadline)
    }

    pub(super) fn end_past_deadline(&mut self, now: Instant) -> Vec<Run> {
        let Some(deadline) = self.deadline() else { return Vec::new() };
        let error = format!("TimeoutError: the attempt ran past its deadline ({} ms)", deadline.as_millis());
        self.end_attempts(deadline, AbortReason::Deadline, &Outcome::PastDeadline { error }, now)
    }

    /// `at` is when JavaScript last answered.
    pub fn answered(&mut self, at: Instant) {
        let heard = self.overdue.iter().filter(|(_, overdue)| overdue.since < at).map(|(id, _)| *id);
        Vec::from_iter(heard).into_iter().for_each(|id| self.settle_overdue(id));
    }

    pub(super) fn settle_overdue(&mut self, id: EntryId) {
        if let Some(Overdue { retry, .. }) = self.overdue.remove(&id) {
            self.settle(id, Move::Retry(retry));
        }
    }
}
