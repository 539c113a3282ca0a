//! A later publish replaces a debounced message that has not started, wherever it is. So when one that was read ahead
//! has a slot, Redis is asked whether it may start, and with which payload.

use std::sync::Arc;

use super::{Held, Ledger, Ownership, Stage};
use crate::model::Message;
use crate::store::{Start, budget};

impl Held {
    pub(super) fn must_ask(&self) -> bool {
        // Nothing can find an entry that was deleted, to replace it.
        self.message.is_debounced && !self.is_allowed && self.ownership != Ownership::Trimmed
    }
}

impl Ledger {
    pub fn begin_asking_to_start(&mut self) -> Vec<Arc<Message>> {
        self.is_start_asked = false;
        let with_slots = self.unstarted.iter().take(self.free_slots()).filter_map(|id| self.held.get(id));
        let messages = with_slots.filter(|held| held.must_ask()).map(|held| held.message.clone());
        budget::within(messages, |message| message.size()).collect()
    }

    pub fn answered_to_start(&mut self, asked: &[Arc<Message>], answers: Vec<Start>) {
        for (message, answer) in asked.iter().zip(answers) {
            let is_same =
                |held: &&mut Held| held.stage == Stage::Unstarted && Arc::ptr_eq(&held.message, message);
            let Some(held) = self.held.get_mut(&message.id).filter(is_same) else { continue };
            match answer {
                Start::As(latest) => {
                    self.unstarted_bytes = self.unstarted_bytes + latest.size() - message.size();
                    (held.message, held.is_allowed) = (latest, true);
                }
                Start::TakenBack => {
                    self.unstarted_bytes -= message.size();
                    self.unstarted.retain(|id| *id != message.id);
                    self.forget(message.id);
                }
            }
        }
        self.request_fill();
    }
}
