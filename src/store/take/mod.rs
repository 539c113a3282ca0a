//! Taking messages: reading new ones, claiming orphans, and ending delays.

mod new_entries;
mod turns;

use std::time::Duration;

use ::redis::Value;
use serde_json::json;

pub use self::new_entries::await_entries;
pub use self::turns::{Admission, Queued, Recovered, Start, Sweep, Turn, TurnRequest};
use super::call::Call;
use super::{GROUP, Store, scripts};
use crate::model::{EntryId, Message};
use crate::redis::reply::{self, Items};
use crate::redis::{Cursor, Reply, command};
use crate::store::Key;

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
    /// It was held, but its body had been deleted.
    Deleted,
}

impl Store<'_> {
    pub async fn create_group(self) -> Reply<()> {
        self.begin_format().await?;
        self.run(&scripts::CREATE_GROUP, &()).await.map(drop)
    }

    /// How many of the next `count` messages it takes to fill `bytes`. None if the whole backlog fits.
    pub async fn measure(self, count: usize, bytes: usize) -> Reply<Option<usize>> {
        match self.run(&scripts::MEASURE, &json!({ "count": count, "bytes": bytes })).await? {
            Value::Nil => Ok(None),
            fitting => Ok(Some((reply::number(fitting)? as usize).max(1))),
        }
    }

    /// This and `claim` are never sent again, so that the caller hears when a reply with messages was lost.
    /// `stream` is that of the messages, or the bell, whose entries nobody holds.
    pub async fn read(
        self,
        stream: Key,
        consumer: &str,
        count: usize,
        block: Option<Duration>,
    ) -> Reply<Vec<Message>> {
        let (keys, is_bell) = (&self.channel.keys, stream == Key::Bell);
        let consumer = if is_bell { "any" } else { consumer };
        let mut request = command!("XREADGROUP", "GROUP", GROUP, consumer, "COUNT", count);
        if let Some(time) = block {
            request.block(time);
        }
        request.arg(is_bell.then_some("NOACK")).arg("STREAMS").arg(keys.get(stream)).arg(">");
        request.may_resend = false;
        messages_in(self.link.send_for_frame(keys.slot, &request).await?.cursor())
    }

    /// Without a `consumer`, by anybody. The leases of turns go by the ids of their first messages.
    pub async fn pending_entries(
        self,
        consumer: Option<&str>,
        with_turns: bool,
        from: EntryId,
        count: usize,
    ) -> Reply<Vec<PendingEntry>> {
        let mut entries = self.held_in(Key::Stream, consumer, from, count).await?;
        if with_turns {
            let leases = self.held_in(Key::Turns, consumer, from.first_lease_from(), count).await?;
            entries.extend(leases.into_iter().map(|lease| PendingEntry { id: lease.id.in_turn(0), ..lease }));
            entries.sort_unstable_by_key(|entry| entry.id);
            entries.truncate(count);
        }
        Ok(entries)
    }

    async fn held_in(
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

    /// The results for as many as the script got to.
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

    /// Ends a batch of the delays that are over. Returns the time until the next one is.
    pub async fn promote(self) -> Reply<Option<Duration>> {
        match self.run(&scripts::PROMOTE, &()).await? {
            Value::Nil => Ok(None),
            wait => Ok(Some(Duration::from_millis(reply::number(wait)?))),
        }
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

/// The reply is nil, or `[[stream, [[id, [name, value, …]], …]]]`.
fn messages_in(mut reply: Cursor) -> Reply<Vec<Message>> {
    if reply.array()? == 0 {
        return Ok(Vec::new());
    }
    reply.array()?;
    reply.bulk()?;
    let count = reply.array()?;
    let (mut messages, mut fields) = (Vec::with_capacity(count), Vec::new());
    for _ in 0..count {
        reply.array()?;
        let id = reply::parse(reply.bulk()?)?;
        for _ in 0..reply.array()? / 2 {
            fields.push((reply.bulk()?, reply.bulk()?));
        }
        messages.push(Message::from_fields(id, 1, fields.drain(..)));
    }
    Ok(messages)
}
