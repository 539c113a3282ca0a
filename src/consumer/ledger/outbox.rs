//! Outcomes, until Redis has them. Each destination has its own queue, so one that Redis refuses, as in a slot
//! migration, holds up no other.

use std::collections::{BTreeSet, VecDeque};

use crate::model::{Destination, EntryId, Settlement, Success};
use crate::store::budget;

#[derive(Default)]
pub struct Outbox {
    pub successes: Vec<Success>,
    /// Released to the head of the stream.
    pub(super) put_backs: BTreeSet<EntryId>,
    tail: VecDeque<Settlement>,
    delayed: VecDeque<Settlement>,
    dead_letters: VecDeque<Settlement>,
    cancelled: VecDeque<Settlement>,
}

impl Outbox {
    pub fn next_successes(&self) -> Vec<Success> {
        let plain =
            self.successes.iter().take(budget::MAX_IDS).take_while(|each| each.message.is_none()).count();
        let count = plain.max(budget::within(&self.successes, |each| each.size()).count());
        self.successes.iter().take(count).cloned().collect()
    }

    pub fn moves(&self, to: Destination) -> &VecDeque<Settlement> {
        match to {
            Destination::Tail => &self.tail,
            Destination::Delayed => &self.delayed,
            Destination::DeadLetters => &self.dead_letters,
            Destination::Cancelled => &self.cancelled,
        }
    }

    pub(super) fn push(&mut self, settlement: Settlement) {
        self.moves_mut(settlement.to.destination()).push_back(settlement);
    }

    pub(super) fn pop(&mut self, to: Destination) -> Option<Settlement> {
        self.moves_mut(to).pop_front()
    }

    pub(super) fn mark_trimmed(&mut self, id: EntryId) {
        let all = self
            .tail
            .iter_mut()
            .chain(&mut self.delayed)
            .chain(&mut self.dead_letters)
            .chain(&mut self.cancelled);
        all.filter(|settlement| settlement.message.id == id).for_each(|settlement| settlement.trimmed = true);
    }

    fn moves_mut(&mut self, to: Destination) -> &mut VecDeque<Settlement> {
        match to {
            Destination::Tail => &mut self.tail,
            Destination::Delayed => &mut self.delayed,
            Destination::DeadLetters => &mut self.dead_letters,
            Destination::Cancelled => &mut self.cancelled,
        }
    }
}
