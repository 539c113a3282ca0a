//! `clear` deletes what has not started. Only a message's holder knows that, so it deletes what it has read ahead, and
//! says in its record how many that were.

use std::time::Instant;

use super::Ledger;
use crate::model::{Destination, Message, Move};
use crate::store::Cutoff;

pub struct Clearing {
    mark: Cutoff,
    /// A read that was sent before this may still bring some.
    heard: Instant,
    count: u64,
}

impl Clearing {
    pub(super) fn takes(&mut self, message: &Message, sent: Instant) -> bool {
        let is_taken = sent < self.heard && self.mark.covers(message.place.unwrap_or(message.id));
        self.count += u64::from(is_taken);
        is_taken
    }
}

impl Ledger {
    pub fn clear(&mut self, mark: Cutoff, now: Instant) {
        if self.clearing.as_ref().is_some_and(|known| known.mark == mark) {
            return;
        }
        let mut clearing = Clearing { mark, heard: now, count: 0 };
        for id in std::mem::take(&mut self.unstarted) {
            match self
                .held
                .get(&id)
                .filter(|held| clearing.takes(&held.message, held.confirmed.min(held.arrived)))
            {
                Some(held) => {
                    self.unstarted_bytes -= held.message.size();
                    self.settle(id, Move::Clear);
                }
                None => self.unstarted.push_back(id),
            }
        }
        (self.clearing, self.is_survey_due) = (Some(clearing), true);
    }

    /// Once Redis has the deletions, and what was handed back before them.
    pub fn cleared(&self) -> Option<(Cutoff, u64)> {
        let clearing = self.clearing.as_ref().filter(|_| {
            self.outbox.moves(Destination::Cancelled).is_empty()
                && !self
                    .outbox
                    .moves(Destination::Tail)
                    .iter()
                    .any(|each| matches!(each.to, Move::Release { .. }))
        })?;
        Some((clearing.mark, clearing.count))
    }
}
