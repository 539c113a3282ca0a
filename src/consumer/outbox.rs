//! Outcomes that wait to be written. Each destination has its own queue, so one that Redis refuses, as in a
//! slot migration, holds up no other.

use std::collections::VecDeque;

use crate::message::{Departure, Destination, EntryId};

#[derive(Default)]
pub struct Outbox {
    acknowledgements: Vec<EntryId>,
    tail: VecDeque<Departure>,
    delayed: VecDeque<Departure>,
    dead_letters: VecDeque<Departure>,
}

impl Outbox {
    pub fn acknowledge(&mut self, id: EntryId) {
        self.acknowledgements.push(id);
    }

    pub fn has_acknowledgements(&self) -> bool {
        !self.acknowledgements.is_empty()
    }

    pub fn take_acknowledgements(&mut self, limit: usize) -> Vec<EntryId> {
        self.acknowledgements.drain(..limit.min(self.acknowledgements.len())).collect()
    }

    pub fn push(&mut self, departure: Departure) {
        self.queue(departure.to.destination()).push_back(departure);
    }

    /// A departure stays here until it is written.
    pub fn queue(&mut self, to: Destination) -> &mut VecDeque<Departure> {
        match to {
            Destination::Tail => &mut self.tail,
            Destination::Delayed => &mut self.delayed,
            Destination::DeadLetters => &mut self.dead_letters,
        }
    }

    pub fn mark_trimmed(&mut self, id: EntryId) {
        let departures = self.tail.iter_mut().chain(&mut self.delayed).chain(&mut self.dead_letters);
        departures
            .filter(|departure| departure.message.id == id)
            .for_each(|departure| departure.trimmed = true);
    }
}
