//! What a consumer tells operators of the messages that it has held for a while.

use std::time::Instant;

use super::taking::MAX_ENTRIES_PER_READ;
use super::{Held, Ledger, Ownership, Stage};
use crate::consumer::timers::{HUNG_AFTER, LISTED_AFTER};
use crate::model::{EntryId, chosen_timeout};
use crate::store::{ActiveStage, Cutoff};

#[derive(Default, PartialEq)]
pub struct Account {
    /// The oldest, each with its arrival.
    pub long_held: Vec<(EntryId, Instant, Option<ActiveStage>)>,
    /// With those whose messages have gone on without them.
    pub hung: usize,
    pub cleared: Option<(Cutoff, u64)>,
}

impl Ledger {
    pub fn account(&self, now: Instant) -> Account {
        let age = self.rules.timers.renewal_age.min(LISTED_AFTER);
        let is_long_held = |held: &&Held| held.ownership != Ownership::Lost && now >= held.arrived + age;
        let mut oldest = Vec::from_iter(self.held.values().filter(is_long_held));
        oldest.sort_unstable_by_key(|held| held.message.id);
        oldest.truncate(MAX_ENTRIES_PER_READ);
        let is_past_timeout = |held: &Held, attempt| {
            let overrun = self
                .running
                .get(&attempt)
                .and_then(|run| now.checked_duration_since(run.started + HUNG_AFTER));
            overrun.is_some_and(|overrun| {
                chosen_timeout(&held.message.options).is_some_and(|timeout| overrun >= timeout)
            })
        };
        let mut hung = self.hung_handlers(now);
        let describe = |held: &Held| {
            let stage = match held.stage {
                Stage::Unstarted => Some(ActiveStage::ReadAhead),
                Stage::Running(attempt) if self.aborted.is_hung(attempt, now) => Some(ActiveStage::Hung),
                Stage::Running(attempt) if is_past_timeout(held, attempt) => {
                    hung += 1;
                    Some(ActiveStage::Hung)
                }
                Stage::Running(_) => Some(ActiveStage::Running),
                Stage::Settling => {
                    let overdue = self.overdue.get(&held.message.id);
                    overdue.map(|overdue| {
                        if now >= overdue.since + HUNG_AFTER {
                            ActiveStage::Hung
                        } else {
                            ActiveStage::Running
                        }
                    })
                }
            };
            (held.message.id, held.arrived, stage)
        };
        Account { long_held: oldest.into_iter().map(describe).collect(), hung, cleared: self.cleared() }
    }
}
