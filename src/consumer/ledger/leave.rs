//! The ways in which a message leaves without a success: it is moved somewhere, released, or forgotten. Each works on a
//! message at any stage.

use super::Ledger;
use super::parts::active::{Active, Ownership};
use crate::model::{Destination, EntryId, Move, Scope, Settlement};

pub const TO_TAIL: Move = Move::Release { wait_ms: 0 };

impl Ledger {
    /// Queues a move. The message stays active until Redis has made it.
    pub(super) fn settle(&mut self, id: EntryId, to: Move) {
        let Some(active) = self.active.begin_settling(id) else { return };
        let may_return = to.destination() != Destination::Cancelled;
        self.unwritten.push_move(Settlement {
            message: active.message().clone(),
            to,
            trimmed: active.ownership == Ownership::Trimmed,
            ran: active.ran,
            progress: active.progress.clone(),
        });
        if may_return {
            self.end_group_at(id);
        }
    }

    /// Queues the retry of an attempt that ran past the deadline, if the message has one waiting.
    pub(super) fn settle_overdue(&mut self, id: EntryId) {
        if let Some(retry) = self.attempts.take_overdue(id) {
            self.settle(id, Move::Retry(retry));
        }
    }

    /// Gives a message back, with no attempt or delivery spent. On a pause, a rest or a stop, and under a rate, it goes
    /// to the head of the stream, so that order holds. From a consumer that is only busy or slow, it goes to the tail.
    pub(super) fn release(&mut self, id: EntryId) {
        let Some(active) = self.active.begin_settling(id) else { return };
        let is_rated = active.start_by.is_some() || self.findings.settings().limit.is_some();
        let needs_order = self.gate.is_halted() || self.unwritten.has_any_to_head() || is_rated;
        // A message in a turn never left its place in its line. A recovered one would lose its count of deliveries.
        // One with steps never returns to the stream.
        let can_go_to_head = !id.is_in_turn()
            && !active.has_steps
            && active.message().count == 1
            && active.ownership == Ownership::Ours;
        if needs_order && can_go_to_head { self.unwritten.push_to_head(id) } else { self.settle(id, TO_TAIL) }
    }

    pub(super) fn release_read_ahead(&mut self, is_chosen: impl Fn(&Active) -> bool) {
        self.release_all(self.active.read_ahead_where(is_chosen));
    }

    /// For messages that are read ahead.
    pub(super) fn release_all(&mut self, ids: Vec<EntryId>) {
        // All leave the queue first, so that none searches it for the rest of its group.
        ids.iter().for_each(|id| _ = self.active.begin_settling(*id));
        ids.into_iter().for_each(|id| self.release(id));
    }

    pub(super) fn release_if_gate_is_closed(&mut self) {
        if self.gate.must_release() {
            self.pace.start_over();
            self.release_read_ahead(|_| true);
        }
    }

    /// When a handler asks the channel to rest, the gate is closed until Redis has that move. From then on Redis itself
    /// gives no turn during the rest.
    pub(super) fn update_rest(&mut self) {
        let is_resting = self.unwritten.has_move(Destination::Delayed, |each| {
            matches!(each.to.rests(), Some(Scope::Channel | Scope::Limit))
        });
        self.gate.set_resting(is_resting);
        self.release_if_gate_is_closed();
        if !is_resting {
            self.turn_requests.ask();
            self.request_fill();
        }
    }

    /// The message is no longer ours, and nothing is written.
    pub(super) fn lose(&mut self, id: EntryId) {
        self.end_group_at(id);
        self.forget(id);
    }

    /// The message is active no more, and its turn is over.
    pub(super) fn forget(&mut self, id: EntryId) -> Option<Active> {
        let mut active = self.active.remove(id)?;
        self.turns.leave(id, &mut active.turn);
        Some(active)
    }
}
