//! Taking messages from a ruled channel, recovering them, and keeping the channel tidy.

use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use ::redis::Value;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use serde_json::json;

use super::{Claim, described};
use crate::model::{EntryId, Message};
use crate::redis::reply::{self, Items};
use crate::redis::{Fault, Reply};
use crate::store::call::{number, optional_number, unpack};
use crate::store::{Store, scripts};

/// Of a place, with which a spot begins.
const ID_LENGTH: usize = 26;

/// `turns.lua` describes the fields.
#[derive(Debug, Default, Serialize)]
pub struct TurnRequest {
    pub free: usize,
    pub count: usize,
    pub turn_length: usize,
    pub max_bytes: usize,
    pub lateness_ms: u64,
    pub alarm: Option<u64>,
    pub is_plains_turn: bool,
    pub is_unsure: bool,
    pub era: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Admission {
    pub uses_turns: bool,
    pub epoch: u64,
    /// A limit counts what is given, so nothing may be read ahead.
    pub is_limited: bool,
    pub is_plains_turn: bool,
    /// Asking again at once may bring more.
    pub has_more: bool,
    /// The time at which this consumer is to ask again, for all, and how long that is from now.
    #[serde(deserialize_with = "optional_number")]
    pub alarm: Option<u64>,
    #[serde(deserialize_with = "number")]
    pub wait_ms: u64,
    pub lease: EntryId,
    pub lengths: Vec<usize>,
    pub start_within: Vec<(usize, f64)>,
}

/// A message that is held now. One of the stream has a turn to itself.
#[derive(Debug, Default)]
pub struct Turn {
    pub message: Message,
    pub followers: VecDeque<Queued>,
    /// Under a rate: a later start would count for another time.
    pub start_within: Option<Duration>,
}

/// A later message of a turn. It still waits in its place.
#[derive(Debug)]
pub struct Queued {
    pub message: Message,
    pub spot: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Recovered {
    /// It was not to be had.
    Kept,
    Ended,
    /// Its entry had been deleted, so nothing tells which messages it had.
    Deleted,
    /// It stays for them.
    Suspects,
}

pub enum Start {
    /// With its latest payload.
    As(Arc<Message>),
    TakenBack,
}

/// Where a sweep goes on.
#[derive(Default)]
pub struct Sweep {
    line: Option<Vec<u8>>,
    cursor: Option<String>,
}

#[derive(Serialize)]
struct Request<'a> {
    consumer: &'a str,
    #[serde(flatten)]
    rest: &'a TurnRequest,
}

impl Store<'_> {
    pub async fn take_turns(self, consumer: &str, request: &TurnRequest) -> Reply<(Admission, Vec<Turn>)> {
        let mut items = Items::of(self.run(&scripts::TURNS, &Request { consumer, rest: request }).await?)?;
        let admission: Admission = unpack(items.value())?;
        let (spots, bodies, mut entries) = (items.items()?, items.items()?, items.items()?);
        let read = |(index, (spot, body))| follower_from(admission.lease.in_turn(index), spot, body);
        let mut in_turns = spots.zip(bodies).enumerate().map(read);
        let start_within = HashMap::<_, _>::from_iter(admission.start_within.iter().copied());
        let mut turns = Vec::with_capacity(admission.lengths.len());
        for (at, &length) in (1..).zip(&admission.lengths) {
            let mut followers: VecDeque<_> = in_turns.by_ref().take(length).collect::<Reply<_>>()?;
            let message = match followers.pop_front() {
                Some(first) => first.message,
                None => {
                    let mut entry = entries.items()?;
                    Message::from_fields(entry.parsed()?, 1, entry.items()?.fields())
                }
            };
            let start_within = start_within.get(&at).map(|ms| Duration::from_micros((ms * 1000.0) as u64));
            turns.push(Turn { message, followers, start_within });
        }
        Ok((admission, turns))
    }

    /// Asks whether debounced messages may start. Answers for as many as the script got to.
    pub async fn start(self, consumer: &str, messages: &[Arc<Message>]) -> Reply<Vec<Start>> {
        let describe = |it: &Arc<Message>| json!({ "id": it.id, "key": it.key(), "count": it.count });
        let request =
            json!({ "consumer": consumer, "entries": Vec::from_iter(messages.iter().map(describe)) });
        let answer = |(body, held): (Value, &Arc<Message>)| match reply::bytes(body) {
            Err(_) => Start::TakenBack,
            Ok(body) if body.is_empty() => Start::As(held.clone()),
            Ok(body) => Start::As(Arc::new(Message {
                message_id: held.message_id.clone(),
                key: held.key.clone(),
                place: held.place,
                ..message_in_body(held.id, &body)
            })),
        };
        Ok(Items::of(self.run(&scripts::START, &request).await?)?.zip(messages).map(answer).collect())
    }

    /// Takes leases of turns. Gives the results for as many as the script got to, how many messages went back to their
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
            lease.map(|lease| follower_from(lease.in_turn(0), items.value(), items.value())).transpose()?;
        Ok((results, count, suspect.map(|suspect| suspect.message)))
    }

    /// One step, which starts over at the end. Returns whether there is more to do at once.
    pub async fn sweep(self, sweep: &mut Sweep) -> Reply<bool> {
        self.sweep_some(sweep, (true, true), false).await
    }

    /// Checks every line, and unless the groups' limits are all that has changed, every record.
    pub async fn sweep_all(self, has_new_limits: bool) -> Reply<()> {
        let (mut sweep, mut left) = (Sweep::default(), (true, !has_new_limits));
        while left != (false, false) {
            // A line may be free only once its record is mended.
            let now = (left.0 && !left.1, left.1);
            self.sweep_some(&mut sweep, now, has_new_limits).await?;
            left = (!now.0 || sweep.line.is_some(), sweep.cursor.is_some());
        }
        Ok(())
    }

    async fn sweep_some(
        self,
        sweep: &mut Sweep,
        (lines, records): (bool, bool),
        wakes_all: bool,
    ) -> Reply<bool> {
        let mut call = self.call(&scripts::SWEEP, None);
        let request = json!({
            "line": if lines { json!(sweep.line.as_deref().map(|line| call.attach(line))) } else { json!(false) },
            "cursor": records.then(|| sweep.cursor.as_deref().unwrap_or("0")),
            "wakes_all": wakes_all,
        });
        let mut items = Items::of(self.send(&call.with(&request)).await?)?;
        *sweep = Sweep { line: items.optional(reply::bytes)?, cursor: items.optional(reply::text)? };
        Ok(items.number()? > 0)
    }
}

/// A body that is missing or damaged gives a message with no content.
fn message_in_body(id: EntryId, body: &[u8]) -> Message {
    let fields: Vec<&Bytes> = rmp_serde::from_slice(body).unwrap_or_default();
    Message::from_fields(id, 1, fields.as_chunks().0.iter().map(|&[name, value]| (name, value)))
}

fn follower_from(id: EntryId, spot: Value, body: Value) -> Reply<Queued> {
    let (spot, body) = (reply::text(spot)?, reply::bytes(body).unwrap_or_default());
    let mut message = message_in_body(id, &body);
    let place = spot.get(..ID_LENGTH).ok_or_else(Fault::unexpected_reply)?;
    let key = spot.splitn(3, ' ').nth(2).filter(|key| !key.is_empty()).unwrap_or(place);
    message.place = place.parse().ok();
    match &message.message_id {
        Some(name) if name != key => message.key = Some(key.to_owned()),
        _ => (message.message_id, message.key) = (Some(key.to_owned()), None),
    }
    Ok(Queued { message, spot: spot.into() })
}
