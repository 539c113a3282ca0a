//! What the ledger's state asks of the consumer's tasks, and of JavaScript.

use std::sync::Arc;
use std::time::Instant;

use super::{Activity, Ledger};
use crate::context::mailbox::{AbortReason, AttemptId};
use crate::model::{Destination, Message};
use crate::store::{Key, Notice};

/// What a task sleeps for.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// Messages are wanted.
    Take,
    /// A blocked read must end.
    EndRead,
    /// So must one that waits for the bell.
    EndListening,
    /// A request for turns is called for.
    Ask,
    /// Successes of turns are to be written with no such request.
    WriteApart,
    AskToStart,
    Acknowledge,
    PutBack,
    Move(Destination),
    WriteProgress,
    Renew,
    /// Something is due sooner than the watch has planned for.
    WatchBefore(Option<Instant>),
    Survey,
    /// The channel is not quiet.
    Upkeep,
    Sweep,
    Promote,
    Schedule,
    /// It is known whether the channel is paused, and whether our name has orphans.
    Surveyed,
    Stop,
    HandlersDone,
    AllSettled,
}

impl Need {
    /// What ends a wait for entries of this stream.
    pub fn to_end_read(stream: Key) -> Self {
        if stream == Key::Bell { Self::EndListening } else { Self::EndRead }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Sweeping {
    /// The next few lines and records.
    Some,
    /// A lease was found deleted, and nothing tells whose lines it blocks.
    All,
}

/// What JavaScript must hear.
#[derive(Debug)]
pub enum Notification {
    /// Ask `idle`, and fill the free slots.
    Fill,
    Abort {
        attempts: Vec<AttemptId>,
        reason: AbortReason,
    },
    PastDeadline {
        message: Arc<Message>,
        will_retry: bool,
    },
}

impl Ledger {
    #[inline]
    pub fn has(&self, need: Need) -> bool {
        match need {
            Need::Take => self.has_step(),
            Need::EndRead => {
                self.gate.turns_away()
                    || self.is_putting_back()
                    || self.uses_turns()
                    || self.has_orphan_to_claim()
            }
            Need::EndListening => self.gate.is_stopped || !self.uses_turns() || self.has_orphan_to_claim(),
            Need::Ask => self.has_request(),
            Need::WriteApart => self.has_write_apart(),
            Need::AskToStart => self.is_start_asked,
            Need::Acknowledge => !self.outbox.successes.is_empty(),
            // A read that is under way may bring later entries, which must go back first.
            Need::PutBack => self.is_putting_back() && !self.is_reading && !self.turns.is_asking,
            Need::Move(to) => !self.outbox.moves(to).is_empty(),
            Need::WriteProgress => !self.unwritten_progress.is_empty(),
            Need::Renew => !self.held.is_empty(),
            Need::WatchBefore(planned) => {
                self.next_watch().is_some_and(|at| planned.is_none_or(|planned| at < planned))
            }
            Need::Survey => self.is_survey_due,
            Need::Upkeep => !self.is_quiet(),
            Need::Sweep => self.sweep.is_some(),
            Need::Schedule => self.is_scheduling_due && self.orphans.is_surveyed,
            Need::Promote => self.is_promotion_due,
            Need::Surveyed => self.orphans.is_surveyed,
            Need::Stop => self.gate.is_stopped,
            Need::HandlersDone => self.gate.is_stopped && self.running.is_empty(),
            Need::AllSettled => {
                self.gate.is_stopped
                    && self.held.is_empty()
                    && !self.turns.is_asking
                    && !self.turns.has_unwritten()
            }
        }
    }

    pub fn notice(&mut self, notice: Notice) {
        self.wake();
        match notice {
            Notice::Schedule => self.is_scheduling_due = true,
            Notice::Due => self.is_promotion_due = true,
            Notice::Ready => self.ask_for_turns(),
            Notice::Survey => self.is_survey_due = true,
            Notice::Era => {}
        }
    }

    /// A notice that comes after this calls for another survey.
    pub fn begin_survey(&mut self) {
        (self.is_survey_due, self.activity) = (false, Activity::NoneSinceSurvey);
    }

    pub fn ask_for_sweep(&mut self, sweep: Option<Sweeping>) {
        self.sweep = self.sweep.max(sweep);
    }

    pub fn take_sweep(&mut self) -> Option<Sweeping> {
        self.sweep.take()
    }

    pub fn begin_scheduling(&mut self) {
        self.is_scheduling_due = false;
    }

    pub fn begin_promotion(&mut self) {
        self.is_promotion_due = false;
    }

    pub fn request_fill(&mut self) {
        self.notifications.push(Notification::Fill);
    }

    pub(super) fn abort(&mut self, attempts: Vec<AttemptId>, reason: AbortReason) {
        if !attempts.is_empty() {
            self.notifications.push(Notification::Abort { attempts, reason });
        }
    }

    pub fn take_notifications(&mut self) -> Vec<Notification> {
        std::mem::take(&mut self.notifications)
    }
}
