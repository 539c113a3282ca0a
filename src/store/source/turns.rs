//! Taking turns, and asking whether debounced messages may start.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use ::redis::Value;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};
use serde_json::json;

use crate::model::{EntryId, Message};
use crate::redis::reply::{self, Items};
use crate::redis::{Fault, Reply};
use crate::store::call::{delivery_of, number, optional_number, unpack};
use crate::store::{Store, scripts};

/// Of the place with which a ticket begins. `library/lines.lua` has a ticket's form.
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
    pub generation: Option<String>,
    pub batch: Option<BatchRequest>,
    pub permits: Option<Permits>,
    pub trial_count: Option<u64>,
}

/// What a shared limit has answered. The times are milliseconds from now.
#[derive(Debug, Serialize)]
pub struct Permits {
    pub limit: String,
    /// For each permit, the time within which its handler must start.
    pub within: Vec<f64>,
    /// When the channel is to ask again. 0 ends a wait, and none leaves it as it is.
    pub wait_ms: Option<u64>,
}

/// `library/batches.lua` describes the fields of this and the next.
#[derive(Debug, Serialize)]
pub struct BatchRequest {
    pub size: usize,
    pub most: Option<usize>,
    pub wait_ms: Option<u64>,
    pub suspects_from: u64,
    pub held: Vec<HeldGroup>,
}

#[derive(Debug, Serialize)]
pub struct HeldGroup {
    pub group: String,
    pub count: usize,
    pub id: EntryId,
    pub key: String,
}

/// The answer to a `TurnRequest`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Admission {
    pub uses_turns: bool,
    /// These turns go on only while the channel has this revision.
    pub revision: u64,
    /// A limit counts what is given, so nothing may be read ahead.
    pub is_limited: bool,
    /// The channel's concurrency allows no more.
    pub is_at_limit: bool,
    pub is_plains_turn: bool,
    /// Asking again at once may bring more.
    pub has_more: bool,
    /// The time at which this consumer is to ask again on behalf of all, and how long that is from now.
    #[serde(deserialize_with = "optional_number")]
    pub alarm: Option<u64>,
    #[serde(deserialize_with = "number")]
    pub wait_ms: u64,
    pub lease: EntryId,
    /// Of each turn; 0 for an entry of the stream.
    pub lengths: Vec<usize>,
    /// For each turn under a rate: its index, from 1, and the milliseconds within which it must start.
    pub start_within: Vec<(usize, f64)>,
    /// For batches: how many of the turns, from the first on, are further messages of held groups.
    pub added: usize,
    /// The indexes of the held groups that may not go on.
    pub refused: Vec<usize>,
    /// The groups that may have more to give than this answer had room for.
    pub unfinished: Vec<ByteBuf>,
    /// The channel's shared limit.
    pub limit: Option<String>,
    /// How many messages could start if there were permits for them.
    pub wanted: usize,
    /// Nothing waits for that limit any more, but the channel may still stand in its queue.
    pub leaves_queue: bool,
}

/// A turn's first message, which is active now, and those after it. An entry of the stream has a turn to itself.
#[derive(Debug, Default)]
pub struct Turn {
    pub message: Message,
    pub upcoming: VecDeque<Queued>,
    /// Under a rate it must start within this time, or it would be counted in the wrong window.
    pub start_within: Option<Duration>,
    /// How long ago that time ended, for a permit that has come late.
    pub overdue: Duration,
}

/// A later message of a turn. It still waits in its place.
#[derive(Debug)]
pub struct Queued {
    pub message: Message,
    pub ticket: Arc<str>,
}

pub enum Start {
    /// With its latest payload.
    As(Arc<Message>),
    TakenBack,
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
        let (tickets, bodies, mut entries) = (items.items()?, items.items()?, items.items()?);
        let read = |(index, (ticket, body))| queued_from(admission.lease.in_turn(index), ticket, body);
        let mut in_turns = tickets.zip(bodies).enumerate().map(read);
        let start_within = HashMap::<_, _>::from_iter(admission.start_within.iter().copied());
        let mut turns = Vec::with_capacity(admission.lengths.len());
        for (at, &length) in (1..).zip(&admission.lengths) {
            let mut upcoming: VecDeque<_> = in_turns.by_ref().take(length).collect::<Reply<_>>()?;
            let message = match upcoming.pop_front() {
                Some(first) => first.message,
                None => {
                    let mut entry = entries.items()?;
                    Message::from_fields(entry.parsed()?, 1, entry.items()?.fields())
                }
            };
            let (within_ms, time) =
                (start_within.get(&at), |ms: f64| Duration::from_micros((ms * 1000.0) as u64));
            let overdue = within_ms.map_or(Duration::ZERO, |ms| time(-ms));
            turns.push(Turn { message, upcoming, start_within: within_ms.copied().map(time), overdue });
        }
        Ok((admission, turns))
    }

    /// Asks whether debounced messages may start. Answers for as many as the script got to.
    pub async fn start(self, consumer: &str, messages: &[Arc<Message>]) -> Reply<Vec<Start>> {
        let entries = Vec::from_iter(messages.iter().map(|message| delivery_of(message, [])));
        let request = json!({ "consumer": consumer, "entries": entries });
        let answer = |(body, asked): (Value, &Arc<Message>)| match reply::bytes(body) {
            Err(_) => Start::TakenBack,
            Ok(body) if body.is_empty() => Start::As(asked.clone()),
            Ok(body) => Start::As(Arc::new(Message {
                message_id: asked.message_id.clone(),
                key: asked.key.clone(),
                place: asked.place,
                ..message_in_body(asked.id, &body)
            })),
        };
        Ok(Items::of(self.run(&scripts::START, &request).await?)?.zip(messages).map(answer).collect())
    }
}

/// A body that is missing or damaged gives a message with no content.
fn message_in_body(id: EntryId, body: &[u8]) -> Message {
    let fields: Vec<&Bytes> = rmp_serde::from_slice(body).unwrap_or_default();
    Message::from_fields(id, 1, fields.as_chunks().0.iter().map(|&[name, value]| (name, value)))
}

pub(super) fn queued_from(id: EntryId, ticket: Value, body: Value) -> Reply<Queued> {
    let (ticket, body) = (reply::text(ticket)?, reply::bytes(body).unwrap_or_default());
    let mut message = message_in_body(id, &body);
    let place = ticket.get(..ID_LENGTH).ok_or_else(Fault::unexpected_reply)?;
    let key = ticket.splitn(3, ' ').nth(2).filter(|key| !key.is_empty()).unwrap_or(place);
    message.place = place.parse().ok();
    match &message.message_id {
        Some(name) if name != key => message.key = Some(key.to_owned()),
        _ => (message.message_id, message.key) = (Some(key.to_owned()), None),
    }
    Ok(Queued { message, ticket: ticket.into() })
}
