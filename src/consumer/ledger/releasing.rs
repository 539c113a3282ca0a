//! Giving messages back. On a pause or a stop, or under a rate, they go to the head of the stream, so that their order holds. Those
//! of a consumer that is only busy or slow go to the tail, as do any that Redis can not put back.

use super::{Held, Ledger, Ownership, Stage};
use crate::model::{EntryId, Move};
use crate::store::budget;

const TO_TAIL: Move = Move::Release { wait_ms: 0 };

impl Ledger {
    pub(super) fn release_unstarted(&mut self) {
        self.pace.start_over();
        self.release_unstarted_if(|_| true);
    }

    pub(super) fn release_unstarted_if(&mut self, is_chosen: impl Fn(&Held) -> bool) {
        self.unstarted_bytes = 0;
        for id in std::mem::take(&mut self.unstarted) {
            match self.held.get(&id).filter(|held| !is_chosen(held)) {
                Some(held) => {
                    self.unstarted_bytes += held.message.size();
                    self.unstarted.push_back(id);
                }
                None => self.release(id),
            }
        }
    }

    /// A read can outlast a short pause. What it brings must then follow the earlier messages back to the head.
    pub(super) fn is_putting_back(&self) -> bool {
        !self.outbox.put_backs.is_empty()
    }

    /// Those under a rate, once the first has missed its time.
    pub(super) fn release_late(&mut self) {
        self.release_unstarted_if(|held| held.start_by.is_some());
        self.request_fill();
    }

    pub(super) fn release(&mut self, id: EntryId) {
        let keeps_order = self.gate.is_halted() || self.is_putting_back();
        // One in a turn keeps its place in its line anyway.
        match self
            .held
            .get_mut(&id)
            .filter(|held| !id.is_in_turn() && (keeps_order || held.start_by.is_some()))
        {
            // Put back, a recovered entry would lose its count of deliveries.
            Some(held) if held.message.count == 1 && held.ownership == Ownership::Kept => {
                held.stage = Stage::Settling;
                self.outbox.put_backs.insert(id);
            }
            _ => self.settle(id, TO_TAIL),
        }
    }

    /// Newest first.
    pub fn next_to_put_back(&self) -> Vec<EntryId> {
        let size = |id: &EntryId| self.held.get(id).map_or(0, |held| held.message.size());
        budget::within(self.outbox.put_backs.iter().rev().copied(), size).collect()
    }

    /// Redis has put the first `count` of `ids` back. If that is not all, it can put no older one back either.
    pub fn were_put_back(&mut self, ids: &[EntryId], count: usize) {
        for id in ids.iter().take(count) {
            self.outbox.put_backs.remove(id);
            self.held.remove(id);
        }
        self.may_have_freed();
        if count < ids.len() {
            std::mem::take(&mut self.outbox.put_backs).into_iter().for_each(|id| self.settle(id, TO_TAIL));
        }
    }
}
