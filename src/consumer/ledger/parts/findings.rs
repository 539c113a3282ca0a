//! What the surveys have found out about the channel.

use rustc_hash::FxHashSet;

use crate::model::{EntryId, Settings};

#[derive(Default)]
pub struct Findings {
    settings: Settings,
    has_live_peer: bool,
    served_since: Option<u64>,
    /// The active entries that are cancelled, whichever consumer has them.
    cancelled: FxHashSet<EntryId>,
}

/// What a survey tells of the channel's consumers. A brief survey may leave either open.
pub struct Peers {
    pub has_live: Option<bool>,
    pub served_since: Option<u64>,
}

impl Findings {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.settings = settings;
    }

    /// Whether another consumer could take a message that this one releases.
    pub fn has_live_peer(&self) -> bool {
        self.has_live_peer
    }

    /// Since when the channel has had a subscriber without a break, by Redis's clock.
    pub fn served_since(&self) -> Option<u64> {
        self.served_since
    }

    pub fn note_peers(&mut self, peers: Peers) {
        self.has_live_peer = peers.has_live.unwrap_or(self.has_live_peer);
        // The earliest time stays: a consumer that has since left overlapped with this one, so there was no break.
        self.served_since = self.served_since.into_iter().chain(peers.served_since).min();
    }

    pub fn note_break_in_service(&mut self) {
        self.served_since = None;
    }

    pub fn is_cancelled(&self, id: EntryId) -> bool {
        !self.cancelled.is_empty() && self.cancelled.contains(&id)
    }

    pub fn set_cancelled(&mut self, ids: &[EntryId]) {
        self.cancelled = ids.iter().copied().collect();
    }
}
