//! Who consumes a channel, who is alive, and whose lease is how long. No I/O and no clock.

use crate::store::{GroupConsumer, StoredRecord, Survey};

/// A record speaks for entries touched up to this long after its last sign of life. Later ones are a foreign
/// consumer's that has the same name.
const RECORD_REACH_MS: u64 = 120_000;
/// A sign of life may be late by one round of upkeep.
const LATENESS_MS: u64 = 500;

pub struct Roster<'a> {
    pub survey: &'a Survey,
    /// By Redis's clock.
    pub now_ms: u64,
}

pub struct Departed<'a> {
    pub name: &'a [u8],
    pub record: Option<&'a StoredRecord>,
    pub has_twin: bool,
}

impl<'a> Roster<'a> {
    pub fn records_of(&self, name: &[u8]) -> impl Iterator<Item = &'a StoredRecord> {
        self.survey.records.iter().filter(move |stored| stored.record.name.as_bytes() == name)
    }

    pub fn silence_ms(&self, stored: &StoredRecord) -> u64 {
        self.now_ms.saturating_sub(stored.record.seen)
    }

    pub fn is_live(&self, stored: &StoredRecord) -> bool {
        self.silence_ms(stored) <= stored.record.lease.saturating_add(LATENESS_MS)
    }

    /// The lease of an entry, or None when its owner is foreign. Of twins, the longer lease counts.
    pub fn lease_ms(&self, owner: &[u8], idle_ms: u64) -> Option<u64> {
        let reaches =
            |stored: &&StoredRecord| self.silence_ms(stored).saturating_sub(idle_ms) <= RECORD_REACH_MS;
        self.records_of(owner).filter(reaches).map(|stored| stored.record.lease).max()
    }

    pub fn shortest_lease_ms(&self) -> Option<u64> {
        self.survey.records.iter().map(|stored| stored.record.lease).min()
    }

    pub fn foreign(&self) -> impl Iterator<Item = &'a GroupConsumer> {
        self.survey.consumers.iter().filter(|consumer| self.records_of(&consumer.name).next().is_none())
    }

    /// A foreign consumer gives no sign of life but its reads, so it counts while one is within `recent_ms`.
    pub fn has_other_live(&self, own_token: &str, own_name: &str, recent_ms: u64) -> bool {
        self.survey.records.iter().any(|stored| stored.token != own_token && self.is_live(stored))
            || self
                .foreign()
                .any(|consumer| consumer.name != own_name.as_bytes() && consumer.idle_ms < recent_ms)
    }

    /// Those that look dead and empty. The script that removes them checks again.
    pub fn departed(&self, foreign_lease_ms: u64) -> Vec<Departed<'a>> {
        let in_group = |name: &[u8]| self.survey.consumers.iter().find(|consumer| consumer.name == name);
        let ours = self.survey.records.iter().filter(|stored| !self.is_live(stored)).filter_map(|stored| {
            let name = stored.record.name.as_bytes();
            let has_twin = self.records_of(name).any(|twin| self.is_live(twin));
            let is_unused = in_group(name).is_none_or(|consumer| consumer.held == 0);
            // Twice the lease, so that it has had its chance to register again before it reads.
            let is_gone = self.silence_ms(stored) > stored.record.lease.saturating_mul(2);
            (is_gone && (has_twin || is_unused)).then_some(Departed { name, record: Some(stored), has_twin })
        });
        let foreign =
            self.foreign().filter(|consumer| consumer.held == 0 && consumer.idle_ms > foreign_lease_ms);
        ours.chain(foreign.map(|consumer| Departed { name: &consumer.name, record: None, has_twin: false }))
            .collect()
    }
}
