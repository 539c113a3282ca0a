//! The progress that handlers report. Only the latest of each attempt counts.

use super::{Ledger, Stage};
use crate::context::mailbox::AttemptId;
use crate::model::{EntryId, NewProgress};

impl Ledger {
    /// An attempt that has ended has none.
    pub fn set_progress(&mut self, attempt: AttemptId, text: &str) {
        if let Some(held) = self.running.get(&attempt).and_then(|run| self.held.get_mut(&run.entry)) {
            held.progress = Some(text.into());
            self.unwritten_progress.insert(held.message.id);
        }
    }

    /// That of messages which have ended meanwhile goes with their outcome.
    pub fn take_progress(&mut self) -> Vec<NewProgress> {
        let of_running = |id| {
            let held = self.held.get(&id).filter(|held| matches!(held.stage, Stage::Running(_)))?;
            Some(NewProgress { message: held.message.clone(), text: held.progress.clone()? })
        };
        self.unwritten_progress.drain().filter_map(of_running).collect()
    }

    pub fn progress_not_written(&mut self, ids: impl Iterator<Item = EntryId>) {
        self.unwritten_progress.extend(ids);
    }
}
