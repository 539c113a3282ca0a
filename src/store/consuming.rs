//! The commands that take messages and settle them.

use std::time::Duration;

use redis::Value;

use super::net::Cursor;
use super::reply::{self, Items};
use super::script::{command, script};
use super::{Channel, Fault, FaultKind, GROUP, Reply};
use crate::message::{Departure, Destination, EntryId, Message, Move};

pub async fn create_group(channel: Channel<'_>) -> Reply<()> {
    match channel.send(&command!("XGROUP", "CREATE", &channel.keys.stream, GROUP, 0, "MKSTREAM")).await {
        Err(fault) if !fault.text.starts_with("BUSYGROUP") => Err(fault),
        _ => Ok(()),
    }
}

pub async fn read(
    channel: Channel<'_>,
    consumer: &str,
    count: usize,
    block: Duration,
) -> Reply<Vec<Message>> {
    let (stream, block) = (&channel.keys.stream, block.as_millis() as u64);
    let request = command!(
        "XREADGROUP",
        "GROUP",
        GROUP,
        consumer,
        "COUNT",
        count,
        "BLOCK",
        block,
        "STREAMS",
        stream,
        ">"
    );
    messages_in(channel.link.send_for_frame(channel.keys.slot, &request).await?.cursor())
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moved {
    Done,
    NotHeld,
    /// The entry is gone, so the move needs our copy of the message.
    Trimmed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renewed {
    Kept,
    Lost,
    Trimmed,
}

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
    pub least_idle_ms: u64,
}

pub enum Claimed {
    Taken(Message),
    NotExpired,
    /// It was pending, but its body had been deleted.
    Deleted,
}

impl Channel<'_> {
    pub(super) async fn send(self, request: &super::script::Request) -> Reply<Value> {
        self.link.send(self.keys.slot, request).await
    }

    /// None when the group is gone, and with it everything that anybody held.
    async fn send_to_group(self, request: &super::script::Request) -> Reply<Option<Items>> {
        match self.send(request).await {
            Err(fault) if fault.kind == FaultKind::NoGroup => Ok(None),
            reply => Items::of(reply?).map(Some),
        }
    }

    pub async fn acknowledge(self, ids: &[EntryId]) -> Reply<()> {
        let mut request = script!("acknowledge").call(&[&self.keys.stream]);
        let mut text = String::new();
        for id in ids {
            text.clear();
            id.write(&mut text);
            request.arg(&text);
        }
        self.send(&request).await.map(drop)
    }

    /// The results for as many as the script got to, and the number of dead letters evicted.
    pub async fn move_held(
        self,
        consumer: &str,
        to: Destination,
        departures: &[Departure],
    ) -> Reply<(Vec<Moved>, u64)> {
        let keys = self.keys;
        let (script, mut names, now): (_, Vec<&str>, _) = match to {
            Destination::Tail => (script!("common", "moves", "move_to_tail"), vec![&keys.stream], 0),
            Destination::Delayed => (
                script!("common", "moves", "move_to_delayed"),
                vec![&keys.stream, &keys.delayed, &keys.delayed_messages],
                self.now_ms().await? + 1,
            ),
            Destination::DeadLetters => (
                script!("common", "moves", "move_to_dead_letters"),
                vec![&keys.stream, &keys.dead_letters],
                0,
            ),
        };
        let with_content = departures.iter().filter(|each| each.trimmed && !each.message.content.is_empty());
        let receipts: Vec<_> = with_content.map(|each| keys.move_receipt(each.message.id)).collect();
        names.extend(receipts.iter().rev().map(String::as_str));
        let mut request = script.call(&names);
        request.arg(consumer).arg(self.link.server().config.dead_letter_max_len);
        for Departure { message, to, trimmed } in departures {
            let (options, content) = if *trimmed { (&*message.options, &*message.content) } else { ("", "") };
            // An attempt that ended without a crash clears the message of suspicion.
            let (crashes, options) = match to {
                Move::Retry(retry) => (0, retry.options.as_str()),
                _ => (message.deliveries().saturating_sub(1), options),
            };
            request.arg(message.id.to_string()).arg(message.count).arg(message.message_id());
            request.arg(crashes).arg(options).arg(content);
            match to {
                Move::Bury { reason, error } => request.arg(reason.name()).arg(error),
                _ => request.arg(now + to.wait_ms()).arg(""),
            };
        }
        let Some(results) = self.send_to_group(&request).await? else {
            return Ok((vec![Moved::NotHeld; departures.len()], 0));
        };
        let mut results = results.map(reply::number).collect::<Reply<Vec<_>>>()?;
        let evicted = if to == Destination::DeadLetters { results.pop().unwrap_or(0) } else { 0 };
        if results.is_empty() {
            return Err(Fault::unexpected_reply());
        }
        let moved = |result| match result {
            1 => Moved::Done,
            2 => Moved::Trimmed,
            _ => Moved::NotHeld,
        };
        Ok((results.into_iter().map(moved).collect(), evicted))
    }

    /// Takes ids with their delivery counts.
    pub async fn renew(self, consumer: &str, entries: &[(EntryId, u64)]) -> Reply<Vec<Renewed>> {
        let mut request = script!("common", "renew").call(&[&self.keys.stream]);
        request.arg(consumer);
        for (id, count) in entries {
            request.arg(id.to_string()).arg(count);
        }
        let Some(results) = self.send_to_group(&request).await? else {
            return Ok(vec![Renewed::Lost; entries.len()]);
        };
        let renewed = |result| match result {
            1 => Renewed::Kept,
            2 => Renewed::Trimmed,
            _ => Renewed::Lost,
        };
        results.map(|result| reply::number(result).map(renewed)).collect()
    }

    pub async fn pending_page(self, from: EntryId, count: usize) -> Reply<Vec<PendingEntry>> {
        let request = command!("XPENDING", &self.keys.stream, GROUP, from.to_string(), "+", count);
        let rows = self.send_to_group(&request).await?.into_iter().flatten();
        rows.map(|row| {
            let mut row = Items::of(row)?;
            let (id, owner) = (row.parsed()?, reply::bytes(row.value())?);
            Ok(PendingEntry { id, owner, idle_ms: row.number()?, count: row.number()? })
        })
        .collect()
    }

    /// The results for as many as the script got to.
    pub async fn claim(self, consumer: &str, claims: &[Claim]) -> Reply<Vec<Claimed>> {
        let mut request = script!("common", "claim").call(&[&self.keys.stream]);
        request.arg(consumer);
        for Claim { entry, least_idle_ms } in claims {
            request.arg(entry.id.to_string()).arg(entry.owner.as_slice()).arg(entry.count).arg(least_idle_ms);
        }
        let Some(results) = self.send_to_group(&request).await? else {
            return Ok(claims.iter().map(|_| Claimed::NotExpired).collect());
        };
        let claimed = |(result, Claim { entry, .. }): (Value, &Claim)| match result {
            Value::Int(0) => Ok(Claimed::NotExpired),
            Value::Int(_) => Ok(Claimed::Deleted),
            fields => Ok(Claimed::Taken(Message::from_fields(
                entry.id,
                entry.count + 1,
                Items::of(fields)?.fields(),
            ))),
        };
        results.zip(claims).map(claimed).collect()
    }
}
