//! Taking over the messages of consumers whose leases have run out.

use std::ops::RangeInclusive;

use ::redis::Value;
use serde::Deserialize;
use serde_json::json;

use super::turns::queued_from;
use crate::model::{EntryId, Message};
use crate::redis::reply::{self, Items};
use crate::redis::{Reply, command};
use crate::store::call::{Call, unpack};
use crate::store::{GROUP, Key, Store, scripts};

/// A row of a stream's pending list.
#[derive(Clone, Debug)]
pub struct PendingEntry {
    pub id: EntryId,
    /// Exact bytes, since the fence compares them.
    pub owner: Vec<u8>,
    pub idle_ms: u64,
    pub count: u64,
}

pub struct Claim {
    pub entry: PendingEntry,
    /// Less than this means that its owner has renewed it since it was seen.
    pub min_idle_ms: u64,
    /// The entry's delivery count once it is taken.
    pub new_count: u64,
}

#[allow(clippy::large_enum_variant, reason = "most are taken, so a box would save nothing")]
pub enum Claimed {
    Taken(Message),
    NotExpired,
    /// It was active, but its body had been deleted.
    Deleted,
}

/// What became of a lease of turns.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recovered {
    NotExpired,
    Ended,
    /// Its entry had been deleted, so nothing tells which messages it had.
    Deleted,
    /// The lease stays, for the suspects that are left under it.
    Suspects,
}

impl Store<'_> {
    /// Those of one consumer, or of all. A lease of turns is listed under the id of its first message.
    pub async fn pending_entries(
        self,
        consumer: Option<&str>,
        with_turns: bool,
        from: EntryId,
        count: usize,
    ) -> Reply<Vec<PendingEntry>> {
        let mut entries = self.pending_in(Key::Stream, consumer, from, count).await?;
        if with_turns {
            let leases = self.pending_in(Key::Turns, consumer, from.first_lease_from(), count).await?;
            entries.extend(leases.into_iter().map(|lease| PendingEntry { id: lease.id.in_turn(0), ..lease }));
            entries.sort_unstable_by_key(|entry| entry.id);
            entries.truncate(count);
        }
        Ok(entries)
    }

    async fn pending_in(
        self,
        stream: Key,
        consumer: Option<&str>,
        from: EntryId,
        count: usize,
    ) -> Reply<Vec<PendingEntry>> {
        let request = command!(
            "XPENDING",
            self.channel.keys.get(stream),
            GROUP,
            from.to_string(),
            "+",
            count,
            consumer
        );
        let rows = Items::of(self.send_to_group(&request).await?.unwrap_or_default())?;
        rows.map(|row| {
            let mut row = Items::of(row)?;
            let (id, owner) = (row.parsed()?, reply::bytes(row.value())?);
            Ok(PendingEntry { id, owner, idle_ms: row.number()?, count: row.number()? })
        })
        .collect()
    }

    /// Takes entries of the stream. Gives the results for as many as the script got to.
    pub async fn claim(self, consumer: &str, claims: &[Claim], max_bytes: usize) -> Reply<Vec<Claimed>> {
        let mut call = self.call(&scripts::CLAIM, None);
        let entries = described(claims, &mut call);
        let request = call.with(&json!({ "consumer": consumer, "entries": entries, "max_bytes": max_bytes }));
        let results = self.send(&request).await?;
        let claimed = |(result, Claim { entry, new_count, .. }): (Value, &Claim)| match result {
            Value::BulkString(word) if word == b"deleted" => Ok(Claimed::Deleted),
            Value::BulkString(_) => Ok(Claimed::NotExpired),
            fields => {
                Ok(Claimed::Taken(Message::from_fields(entry.id, *new_count, Items::of(fields)?.fields())))
            }
        };
        Items::of(results)?.zip(claims).map(claimed).collect()
    }

    /// Ends leases of turns. Gives the results for as many as the script got to, how many messages went back to their
    /// lines, and the suspect that was taken.
    pub async fn recover(
        self,
        consumer: &str,
        claims: &[Claim],
        suspects: RangeInclusive<u64>,
        takes_suspect: bool,
    ) -> Reply<(Vec<Recovered>, u64, Option<Message>)> {
        #[derive(Deserialize)]
        struct Recovery {
            results: Vec<Recovered>,
            count: u64,
            lease: Option<EntryId>,
        }
        let mut call = self.call(&scripts::RECOVER, None);
        let request = json!({
            "consumer": consumer, "entries": described(claims, &mut call),
            "suspects": suspects.into_inner(), "takes_suspect": takes_suspect,
        });
        let mut items = Items::of(self.send(&call.with(&request)).await?)?;
        let Recovery { results, count, lease } = unpack(items.value())?;
        let suspect =
            lease.map(|lease| queued_from(lease.in_turn(0), items.value(), items.value())).transpose()?;
        Ok((results, count, suspect.map(|suspect| suspect.message)))
    }
}

fn described(claims: &[Claim], call: &mut Call) -> Vec<serde_json::Value> {
    let describe = |Claim { entry, min_idle_ms, new_count }: &Claim| {
        json!({
            "id": if entry.id.is_in_turn() { entry.id.lease() } else { entry.id },
            "owner": call.attach(&entry.owner), "count": entry.count,
            "new_count": new_count, "min_idle_ms": min_idle_ms,
        })
    };
    claims.iter().map(describe).collect()
}
