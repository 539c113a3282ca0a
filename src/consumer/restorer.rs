//! What a consumer remembers in order to restore its channel. `upkeep/restoring.rs` does the work.

use std::time::Instant;

use parking_lot::Mutex;

use crate::store::Snapshot;

#[derive(Default)]
pub struct Restorer {
    /// The generation in which messages may start. After a loss it changes only once all is restored.
    pub generation: Mutex<Option<String>>,
    pub tracked: tokio::sync::Mutex<TrackedSnapshot>,
}

#[derive(Default)]
pub struct TrackedSnapshot {
    pub snapshot: Snapshot,
    pub is_behind: bool,
    pub looked_at: Option<Instant>,
}

impl Restorer {
    pub fn generation(&self) -> Option<String> {
        self.generation.lock().clone()
    }
}
