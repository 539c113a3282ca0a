//! The attempts that have called a step, and which of them have something for Redis.

use std::collections::VecDeque;
use std::time::Instant;

use rustc_hash::FxHashMap;

use crate::consumer::steps::Run;
use crate::context::mailbox::AttemptId;
use crate::store::{StepSync, budget};

#[derive(Default)]
pub struct Runs {
    /// Each with whether it stands in `to_sync`.
    all: FxHashMap<AttemptId, (Box<Run>, bool)>,
    to_sync: VecDeque<AttemptId>,
    /// No run's timer is earlier.
    timer: Option<Instant>,
}

impl Runs {
    pub fn has(&self, attempt: AttemptId) -> bool {
        self.all.contains_key(&attempt)
    }

    pub fn add(&mut self, attempt: AttemptId, run: Run) {
        self.all.insert(attempt, (Box::new(run), false));
    }

    pub fn remove(&mut self, attempt: AttemptId) -> Option<Box<Run>> {
        if self.all.is_empty() { None } else { self.all.remove(&attempt).map(|(run, _)| run) }
    }

    /// Every change to a run goes through here, which notes what it then needs.
    pub fn change<T>(&mut self, attempt: AttemptId, act: impl FnOnce(&mut Run) -> T) -> Option<T> {
        let (run, is_listed) = self.all.get_mut(&attempt)?;
        let result = act(run);
        if run.wants_sync() && !std::mem::replace(is_listed, true) {
            self.to_sync.push_back(attempt);
        }
        self.timer = self.timer.into_iter().chain(run.timer()).min();
        Some(result)
    }

    pub fn wants_sync(&self) -> bool {
        !self.to_sync.is_empty()
    }

    /// As many as fit in one script.
    pub fn begin_sync(&mut self) -> (Vec<AttemptId>, Vec<StepSync>) {
        let (mut attempts, mut syncs, mut work, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
        while work < 2 * budget::MAX_ENTRIES
            && bytes < budget::MAX_BYTES
            && let Some(attempt) = self.to_sync.pop_front()
        {
            let Some((run, is_listed)) = self.all.get_mut(&attempt) else { continue };
            *is_listed = false;
            let sync = run.begin_sync();
            (work, bytes) = (work + sync.work(), bytes + sync.size());
            attempts.push(attempt);
            syncs.push(sync);
        }
        (attempts, syncs)
    }

    pub fn timer(&self) -> Option<Instant> {
        self.timer
    }

    pub fn tick(&mut self, now: Instant) {
        if self.timer.take_if(|at| *at <= now).is_some() {
            for attempt in Vec::from_iter(self.all.keys().copied()) {
                self.change(attempt, |run| run.tick(now));
            }
        }
    }
}
