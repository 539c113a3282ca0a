//! Which held messages need a renewal, and what its answer means for them.

use std::time::{Duration, Instant};

use super::{Held, Ledger, Ownership, Stage};
use crate::context::mailbox::AbortReason;
use crate::model::EntryId;
use crate::store::{Delivery, Renewed};

impl Ledger {
    /// A message from the end of a quiet channel's long read has little of its lease left in which to start.
    pub fn until_renewal(&self, now: Instant) -> Duration {
        let timers = self.rules.timers;
        let first = self.unstarted.front().and_then(|id| self.held.get(id));
        let is_urgent = first.is_some_and(|held| now > held.confirmed + timers.lease / 2);
        if is_urgent { timers.renewal_age / 2 } else { timers.renewal }
    }

    /// A process that is stalled gives up all but the attempts under a deadline, of which one may have stalled it.
    pub fn due_for_renewal(&self, now: Instant, is_stalled: bool) -> Vec<Delivery> {
        let is_under_deadline = |held: &Held| match held.stage {
            Stage::Running(_) => self.deadline().is_some(),
            _ => self.overdue.contains_key(&held.message.id),
        };
        let is_due = |held: &&Held| {
            matches!(held.ownership, Ownership::Kept | Ownership::Regained)
                && (!is_stalled || is_under_deadline(held))
                && now >= held.confirmed + self.rules.timers.renewal_age
        };
        self.held
            .values()
            .filter(is_due)
            .map(|Held { message, .. }| {
                let key = message.id.is_in_turn().then(|| message.key().into_owned());
                Delivery { id: message.id, count: message.count, key }
            })
            .collect()
    }

    /// Returns how many leases were lost.
    pub fn renewed(&mut self, results: impl Iterator<Item = (EntryId, Renewed)>, sent: Instant) -> usize {
        let (mut lost, mut attempts, held_before) = (0, Vec::new(), self.held.len());
        for (id, result) in results {
            // An answer about a delivery before the one that we hold now says nothing.
            let Some(held) = self.held.get_mut(&id).filter(|held| held.arrived <= sent) else { continue };
            match (result, held.stage) {
                (Renewed::Ours, _) => held.confirmed = sent,
                (Renewed::Trimmed, stage) => {
                    held.ownership = Ownership::Trimmed;
                    if stage == Stage::Settling {
                        self.outbox.mark_trimmed(id);
                    }
                }
                // Its outcome may have been written a moment ago; if not, the fence decides.
                (Renewed::Lost, Stage::Settling) => {}
                (Renewed::Lost, Stage::Running(attempt)) => {
                    (held.ownership, lost) = (Ownership::Lost, lost + 1);
                    self.aborted.add_lost(attempt, id, sent);
                    attempts.push(attempt);
                }
                (Renewed::Lost, Stage::Unstarted) => {
                    self.unstarted_bytes -= held.message.size();
                    // Unless a later publish has taken it back, which is no fault.
                    lost += usize::from(!held.message.is_debounced);
                    self.forget(id);
                }
            }
        }
        if self.held.len() < held_before {
            self.unstarted.retain(|id| self.held.contains_key(id));
        }
        self.abort(attempts, AbortReason::LeaseLost);
        // The first one may have been waiting for this answer.
        if !self.unstarted.is_empty() && self.free_slots() > 0 && self.gate.may_start() {
            self.request_fill();
        }
        lost
    }
}
