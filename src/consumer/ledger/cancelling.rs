//! Cancelled messages. One that has not started ends at once; a running one ends when its handler has failed.

use std::time::Instant;

use super::{Ledger, Stage};
use crate::context::mailbox::AbortReason;
use crate::model::{EntryId, Move};

impl Ledger {
    /// Takes all that Redis has as cancelled. Returns the entries whose signals it aborts.
    pub fn cancel(&mut self, ids: &[EntryId], now: Instant) -> Vec<EntryId> {
        self.cancelled = ids.iter().copied().collect();
        let (mut attempts, mut signalled) = (Vec::new(), Vec::new());
        for &id in ids {
            let Some(held) = self.held.get_mut(&id).filter(|held| !held.is_cancelled) else { continue };
            held.is_cancelled = true;
            match held.stage {
                Stage::Running(attempt) => {
                    self.aborted.add(attempt, id, now);
                    attempts.push(attempt);
                    signalled.push(id);
                }
                Stage::Unstarted => {
                    self.unstarted_bytes -= held.message.size();
                    self.unstarted.retain(|other| *other != id);
                    self.settle(id, Move::Cancel { has_started: false });
                }
                // Its script finds the note, or it has succeeded.
                Stage::Settling => self.settle_overdue(id),
            }
        }
        self.abort(attempts, AbortReason::Cancelled);
        signalled
    }
}
