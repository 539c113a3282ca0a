//! What waits to be written to Redis: outcomes and progress. Each destination has its own queue, so one that Redis
//! refuses, as in a slot migration, delays no other. The successes of turns wait in `turns.rs`.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashSet;

use crate::model::{Destination, EntryId, Settlement, Success};
use crate::store::budget;

#[derive(Default)]
pub struct Unwritten {
    successes: Vec<Success>,
    /// Messages to release to the head of the stream.
    head: BTreeSet<EntryId>,
    tail: VecDeque<Settlement>,
    delayed: VecDeque<Settlement>,
    parked: VecDeque<Settlement>,
    dead_letters: VecDeque<Settlement>,
    cancelled: VecDeque<Settlement>,
    /// Messages whose latest progress is not written.
    progress: FxHashSet<EntryId>,
}

// Successes.
impl Unwritten {
    pub fn push_success(&mut self, success: Success) {
        self.successes.push(success);
    }

    pub fn successes(&self) -> &[Success] {
        &self.successes
    }

    /// As many as fit in one script. Those without a record are only ids, so more of them fit.
    pub fn next_successes(&self) -> Vec<Success> {
        let plain =
            self.successes.iter().take(budget::MAX_IDS).take_while(|each| each.message.is_none()).count();
        let count = plain.max(budget::successes(&self.successes).count());
        self.successes.iter().take(count).cloned().collect()
    }

    pub fn take_successes(&mut self, count: usize) -> impl Iterator<Item = Success> {
        self.successes.drain(..count)
    }
}

// Releases to the head of the stream.
impl Unwritten {
    pub fn push_to_head(&mut self, id: EntryId) {
        self.head.insert(id);
    }

    pub fn has_any_to_head(&self) -> bool {
        !self.head.is_empty()
    }

    /// Newest first, since Redis releases them by moving the consumer group backwards.
    pub fn to_head(&self) -> impl Iterator<Item = EntryId> {
        self.head.iter().rev().copied()
    }

    pub fn remove_to_head(&mut self, id: EntryId) {
        self.head.remove(&id);
    }

    pub fn take_all_to_head(&mut self) -> BTreeSet<EntryId> {
        std::mem::take(&mut self.head)
    }
}

// All other outcomes, which move a message somewhere.
impl Unwritten {
    pub fn push_move(&mut self, settlement: Settlement) {
        self.moves_mut(settlement.to.destination()).push_back(settlement);
    }

    pub fn moves(&self, to: Destination) -> &VecDeque<Settlement> {
        match to {
            Destination::Tail => &self.tail,
            Destination::Delayed => &self.delayed,
            Destination::Parked => &self.parked,
            Destination::DeadLetters => &self.dead_letters,
            Destination::Cancelled => &self.cancelled,
        }
    }

    pub fn has_move(&self, to: Destination, is_meant: impl Fn(&Settlement) -> bool) -> bool {
        self.moves(to).iter().any(is_meant)
    }

    pub fn pop_move(&mut self, to: Destination) -> Option<Settlement> {
        self.moves_mut(to).pop_front()
    }

    pub fn note_trimmed(&mut self, id: EntryId) {
        for to in Destination::ALL {
            let of_message = self.moves_mut(to).iter_mut().filter(|each| each.message.id == id);
            of_message.for_each(|each| each.trimmed = true);
        }
    }

    fn moves_mut(&mut self, to: Destination) -> &mut VecDeque<Settlement> {
        match to {
            Destination::Tail => &mut self.tail,
            Destination::Delayed => &mut self.delayed,
            Destination::Parked => &mut self.parked,
            Destination::DeadLetters => &mut self.dead_letters,
            Destination::Cancelled => &mut self.cancelled,
        }
    }
}

// Progress.
impl Unwritten {
    pub fn push_progress(&mut self, id: EntryId) {
        self.progress.insert(id);
    }

    pub fn has_progress(&self) -> bool {
        !self.progress.is_empty()
    }

    pub fn take_progress(&mut self) -> impl Iterator<Item = EntryId> {
        self.progress.drain()
    }
}
