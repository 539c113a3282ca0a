//! The lease row, which says who relays. It only spares work: the fences in Redis keep two relays apart.

use std::time::{Duration, Instant};

use super::database::{End, number};
use super::table::{Claim, MAX_LEASE_MS};
use super::{Database, Table};
use crate::model::random_token;
use crate::publisher::fingerprint;

pub struct Lease {
    pub claim: Claim,
    pub length: Duration,
    renewed_at: Instant,
}

/// What the last relay has left in the lease row.
pub struct Inheritance {
    /// Names this table's fences.
    pub feed: String,
    pub channels: Vec<String>,
}

impl Lease {
    pub fn new(adapters_lease: Duration) -> Self {
        let length = adapters_lease.min(Duration::from_millis(MAX_LEASE_MS));
        Self { claim: Claim { holder: random_token(), epoch: 0 }, length, renewed_at: Instant::now() }
    }

    /// The time between two renewals, and between two looks of an instance that waits.
    pub fn interval(&self) -> Duration {
        self.length / 5
    }

    pub async fn take(&mut self, database: &Database, table: &Table) -> Result<Inheritance, End> {
        match database.read(table.lease()).await?.pop() {
            None => database.write(table.add_lease(random_token())).await?,
            Some([holder, _, free]) if holder != self.claim.holder && free != "1" => {
                return Err(End::Replaced);
            }
            Some(_) => {}
        }
        self.renewed_at = Instant::now();
        database.write(table.take_lease(&self.claim.holder, self.length.as_millis() as u64)).await?;
        let [_, epoch, _] = database.read(table.lease()).await?.pop().ok_or(End::Replaced)?;
        self.claim.epoch = number(&epoch)?;
        let [token, name, place, channels] =
            database.read(table.lease_details(&self.claim)).await?.pop().ok_or(End::Replaced)?;
        Ok(Inheritance {
            feed: format!("outbox-{}", fingerprint(&format!("{token} {name} {place}"))),
            channels: channels.split_whitespace().map(str::to_owned).collect(),
        })
    }

    pub async fn keep(&mut self, database: &Database, table: &Table) -> Result<(), End> {
        if self.renewed_at.elapsed() < self.interval() {
            return Ok(());
        }
        self.renewed_at = Instant::now();
        database.write(table.renew_lease(&self.claim, self.length.as_millis() as u64)).await?;
        match database.read(table.lease()).await?.pop() {
            Some([holder, epoch, _])
                if holder == self.claim.holder && number(&epoch)? == self.claim.epoch =>
            {
                Ok(())
            }
            _ => Err(End::Replaced),
        }
    }

    pub async fn release(&self, database: &Database, table: &Table) -> Result<(), End> {
        database.write(table.renew_lease(&self.claim, 0)).await
    }
}
