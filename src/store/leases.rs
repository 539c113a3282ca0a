//! Lease records, and the survey that reads them with the rest of a channel's state.

use std::collections::HashMap;

use redis::Value;
use serde::{Deserialize, Serialize};

use super::reply::{self, Items};
use super::script::{command, script};
use super::{Channel, Reply};
use crate::message::EntryId;

/// What a consumer of this package says of itself. Stored as JSON under a token that is its own alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeaseRecord {
    pub name: String,
    pub lease: u64,
    /// Its last sign of life, by Redis's clock.
    pub seen: u64,
}

#[derive(Clone, Debug)]
pub struct StoredRecord {
    pub token: String,
    pub text: String,
    pub record: LeaseRecord,
}

#[derive(Clone, Debug, Default)]
pub struct GroupConsumer {
    pub name: Vec<u8>,
    pub held: u64,
    pub idle_ms: u64,
}

#[derive(Clone, Copy)]
pub enum Depth {
    /// The consumers only when entries are held.
    Brief,
    Roster,
    /// With what exact counts need.
    Full,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub paused: bool,
    pub length: u64,
    /// None when it was too much work to count.
    pub waiting: Option<u64>,
    pub held: u64,
    pub delayed: u64,
    pub dead: u64,
    pub first_due: Option<u64>,
    pub first_unread: Option<EntryId>,
    pub first_held: Option<EntryId>,
    pub first_entry: Option<EntryId>,
    pub records: Vec<StoredRecord>,
    pub consumers: Vec<GroupConsumer>,
}

impl Channel<'_> {
    /// Redis's clock, rounded down. Hosted Redis may forbid `TIME` in scripts, so they are handed the time.
    pub async fn now_ms(self) -> Reply<u64> {
        let mut time = Items::of(self.send(&command!("TIME")).await?)?;
        Ok(time.number()?.saturating_mul(1000).saturating_add(time.number()? / 1000))
    }

    pub async fn survey(self, depth: Depth) -> Reply<Survey> {
        let keys = self.keys;
        let mut request = script!("common", "survey").call(&[
            &keys.stream,
            &keys.dead_letters,
            &keys.delayed,
            &keys.paused,
            &keys.leases,
        ]);
        request.arg(match depth {
            Depth::Brief => "brief",
            Depth::Roster => "roster",
            Depth::Full => "full",
        });
        let mut items = Items::of(self.send(&request).await?)?;
        Ok(Survey {
            paused: items.number()? == 1,
            length: items.number()?,
            waiting: items.optional(reply::number)?,
            held: items.number()?,
            delayed: items.number()?,
            dead: items.number()?,
            first_due: items.optional(reply::number)?,
            first_unread: items.optional(reply::parsed)?,
            first_held: items.optional(reply::parsed)?,
            first_entry: items.optional(reply::parsed)?,
            records: items.items()?.pairs().filter_map(stored_record).collect(),
            consumers: items.items()?.map(group_consumer).collect::<Reply<_>>()?,
        })
    }

    /// Renewal resets an entry's idle time, so `held_since` is the only account of how long it has been held.
    pub async fn register(
        self,
        token: &str,
        record: &LeaseRecord,
        held_since: &[(EntryId, u64)],
    ) -> Reply<()> {
        let held_since: Vec<_> = held_since.iter().map(|(id, since)| format!("{id}={since}")).collect();
        let mut request = script!("register").call(&[&self.keys.leases, &self.keys.held_since]);
        request.arg(token).arg(serde_json::to_string(record).unwrap_or_default()).arg(held_since.join(" "));
        self.send(&request).await.map(drop)
    }

    pub async fn held_since(self) -> Reply<HashMap<EntryId, u64>> {
        let mut times = HashMap::new();
        for (_, list) in Items::of(self.send(&command!("HGETALL", &self.keys.held_since)).await?)?.pairs() {
            for (id, since) in reply::text(list)?.split(' ').filter_map(|pair| pair.split_once('=')) {
                if let (Ok(id), Ok(since)) = (id.parse(), since.parse::<u64>()) {
                    // A crashed holder's list may still be there; the later holder counts.
                    times.entry(id).and_modify(|known: &mut u64| *known = since.max(*known)).or_insert(since);
                }
            }
        }
        Ok(times)
    }

    /// `token` is empty for a foreign consumer, and `as_seen` is empty when the record may have changed.
    pub async fn forget(self, name: &[u8], token: &str, as_seen: &str, has_twin: bool) -> Reply<()> {
        let keys = self.keys;
        let mut request = script!("common", "forget").call(&[&keys.stream, &keys.leases, &keys.held_since]);
        request.arg(name).arg(token).arg(as_seen).arg(u8::from(has_twin));
        self.send(&request).await.map(drop)
    }
}

fn stored_record((token, text): (Value, Value)) -> Option<StoredRecord> {
    let text = reply::text(text).ok()?;
    Some(StoredRecord { token: reply::text(token).ok()?, record: serde_json::from_str(&text).ok()?, text })
}

fn group_consumer(info: Value) -> Reply<GroupConsumer> {
    let mut consumer = GroupConsumer::default();
    for (name, value) in Items::of(info)?.pairs() {
        match reply::text(name)?.as_str() {
            "name" => consumer.name = reply::bytes(value)?,
            "pending" => consumer.held = reply::number(value)?,
            "idle" => consumer.idle_ms = reply::number(value)?,
            _ => {}
        }
    }
    Ok(consumer)
}
