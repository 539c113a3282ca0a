//! Restores the settings, schedules and pause that Redis has lost.
//!
//! Each consumer has a `Snapshot` of them, which `snapshot.rs` and `read.lua` keep up to date. When Redis no longer has
//! the snapshot's generation (see `library/generation.lua`), `write_back.rs` and `write_back.lua` store it again.

mod snapshot;
mod write_back;

use std::time::Instant;

use parking_lot::Mutex;

use self::snapshot::Snapshot;
pub use self::snapshot::{Looked, generation_in};

/// What the tasks of a consumer share.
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
