//! The latest `clear` of the channel. It deletes the messages that have not started, and only their consumer knows
//! which active ones those are. So each consumer deletes what it has read ahead, and reports the count in its
//! heartbeat.

use std::time::Instant;

use crate::model::Message;
use crate::store::Cutoff;

#[derive(Default)]
pub struct Clearing {
    /// Its cutoff, and when we heard of it. A read that was sent before then may still bring messages to delete.
    latest: Option<(Cutoff, Instant)>,
    count: u64,
}

impl Clearing {
    /// Returns whether this `clear` is new to us.
    pub fn begin(&mut self, cutoff: Cutoff, now: Instant) -> bool {
        let is_new = self.latest.is_none_or(|(known, _)| known != cutoff);
        if is_new {
            *self = Self { latest: Some((cutoff, now)), count: 0 };
        }
        is_new
    }

    /// Whether to delete a message that was asked for at `sent`. If so, it is counted.
    pub fn takes(&mut self, message: &Message, sent: Instant) -> bool {
        let place = message.place.unwrap_or(message.id);
        let is_taken = self.latest.is_some_and(|(cutoff, heard)| sent < heard && cutoff.covers(place));
        self.count += u64::from(is_taken);
        is_taken
    }

    pub fn result(&self) -> Option<(Cutoff, u64)> {
        self.latest.map(|(cutoff, _)| (cutoff, self.count))
    }
}
