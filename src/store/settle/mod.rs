//! Settling held messages: a success is acknowledged, and any other outcome is a move.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::call::{Call, unpack};
use super::follow::ANSWER_LIFE_MS;
use super::{CancelAnswer, MessageState, Receipt, Standing, Store, scripts};
use crate::message::{Destination, EntryId, KeptOutcome, Message, Move, PutOff, Scope, Settlement, Success};
use crate::redis::{Fault, FaultKind, Reply, Request};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moved {
    Done,
    NotHeld,
    /// The entry is gone, so the move needs our copy of the message.
    Trimmed,
    /// It was cancelled meanwhile, and must end instead.
    Cancelled,
}

#[derive(Deserialize)]
pub struct Moves {
    /// For as many as the script got to.
    pub results: Vec<Moved>,
    /// Dead letters that made room.
    pub evicted: u64,
}

#[derive(Serialize)]
pub(super) struct AcknowledgeRequest<'a> {
    ids: Vec<EntryId>,
    message_ids: BTreeMap<usize, &'a str>,
    consumer: &'a str,
    ruled: Option<BTreeMap<usize, RuledSuccess<'a>>>,
    kept: Option<Vec<OutcomeToKeep>>,
}

#[derive(Serialize)]
struct RuledSuccess<'a> {
    count: u64,
    group: Option<&'a str>,
    priority: i16,
}

#[derive(Serialize)]
struct OutcomeToKeep {
    id: EntryId,
    message_id: String,
    key: String,
    life_ms: u64,
    outcome: usize,
}

#[derive(Serialize)]
struct MoveRequest<'a> {
    way: &'static str,
    consumer: &'a str,
    messages: Vec<MovedMessage<'a>>,
}

#[derive(Serialize)]
struct MovedMessage<'a> {
    id: EntryId,
    count: u64,
    message_id: String,
    crashes: u64,
    /// Text, as is `misfit_since`, since some servers write a large Lua number with an exponent.
    put_off: Option<String>,
    misfit_since: Option<String>,
    due: u64,
    options: Option<&'a str>,
    reason: Option<&'static str>,
    error: Option<&'a str>,
    content: Option<usize>,
    is_release: bool,
    rests: Option<Scope>,
    fields: Option<Vec<String>>,
    progress: Option<&'a str>,
    receipt: Option<String>,
}

impl<'a> AcknowledgeRequest<'a> {
    /// Without the outcomes to keep.
    pub(super) fn new(consumer: &'a str, successes: &'a [Success]) -> Self {
        let message_ids =
            (1..).zip(successes).filter_map(|(at, success)| Some((at, success.message_id.as_deref()?)));
        let ruled = BTreeMap::from_iter((1..).zip(successes).filter_map(|(at, success)| {
            let Message { count, group, priority, .. } = success.ruled.as_deref()?;
            Some((at, RuledSuccess { count: *count, group: group.as_deref(), priority: *priority }))
        }));
        Self {
            consumer,
            ruled: Some(ruled).filter(|ruled| !ruled.is_empty()),
            ids: successes.iter().map(|success| success.id).collect(),
            message_ids: message_ids.collect(),
            kept: None,
        }
    }
}

impl Store<'_> {
    pub async fn acknowledge(self, consumer: &str, successes: &[Success]) -> Reply<()> {
        let mut request = AcknowledgeRequest::new(consumer, successes);
        let kept = Vec::from_iter(successes.iter().filter_map(|success| success.kept.as_deref()));
        if !kept.is_empty() || request.ruled.is_some() {
            let keys = kept.iter().map(|kept| self.channel.keys.kept_outcome(&kept.message_id));
            let mut call = self.call(&scripts::ACKNOWLEDGE_FULLY, None, keys);
            request.kept =
                Some(kept.iter().map(|kept| self.attach(&mut call, kept, MessageState::Done)).collect());
            request.kept.take_if(|kept| kept.is_empty());
            return self.send(&call.with(&request)).await.map(drop);
        }
        if successes.iter().any(|success| success.has_notes || success.message_id.is_some()) {
            match self.run(&scripts::ACKNOWLEDGE_FULLY, &request).await {
                // While the slot migrates, only a script on the stream alone gets through.
                Err(fault) if fault.kind == FaultKind::NotServing => {}
                result => return result.map(drop),
            }
        }
        self.run(&scripts::ACKNOWLEDGE, &request).await.map(drop)
    }

    fn attach(self, call: &mut Call, kept: &KeptOutcome, state: MessageState) -> OutcomeToKeep {
        let standing = Standing {
            state,
            options: (kept.retried > 0).then(|| json!({ "retried": kept.retried }).to_string()),
            group: kept.group.clone(),
            priority: (kept.priority != 0).then(|| kept.priority.to_string()),
            progress: kept.progress.as_deref().map(str::to_owned),
            result: kept.result.clone().ok().flatten(),
            error: kept.result.as_ref().err().cloned(),
            due: None,
            put_off: None,
            is_kept: true,
            whole: None,
        };
        OutcomeToKeep {
            id: kept.id,
            message_id: kept.message_id.clone(),
            key: self.channel.keys.kept_outcome(&kept.message_id),
            life_ms: kept.life_ms,
            // Plain data into memory does not fail.
            outcome: call.attach(&rmp_serde::to_vec_named(&standing).unwrap_or_default()),
        }
    }

    /// Takes ids, newest first. Returns how many of them, from the first on, are back at the head of the stream.
    pub async fn put_back(self, consumer: &str, ids: &[EntryId], receipt: Receipt) -> Reply<usize> {
        match self.run_once(&scripts::PUT_BACK, receipt, &json!({ "consumer": consumer, "ids": ids })).await {
            Err(fault) if !fault.is_outage() => Ok(0),
            reply => unpack(reply?),
        }
    }

    pub async fn move_held(
        self,
        consumer: &str,
        to: Destination,
        settlements: &[Settlement],
    ) -> Reply<Moves> {
        let (script, way, now) = match to {
            Destination::Tail => (&scripts::MOVE_TO_TAIL, "tail", 0),
            Destination::Delayed => (&scripts::MOVE_TO_DELAYED, "backoff", self.now_ms().await? + 1),
            Destination::DeadLetters => (&scripts::MOVE_TO_DEAD, "dead_letter", 0),
            Destination::Cancelled => return self.end_cancelled(consumer, settlements).await,
        };
        let receipt = |Settlement { message, trimmed, .. }: &Settlement| {
            (*trimmed && !message.content.is_empty()).then(|| self.channel.keys.move_receipt(message.id))
        };
        let mut call = self.call(script, None, settlements.iter().filter_map(receipt));
        let messages = settlements.iter().map(|settlement| {
            let (Settlement { message, to, trimmed, progress }, receipt) = (settlement, receipt(settlement));
            let (crashes, options) = match to {
                // An attempt that ended without a crash clears the message of suspicion.
                Move::Retry(retry) => (0, Some(retry.options.as_str())),
                _ => (message.deliveries().saturating_sub(1), trimmed.then_some(message.options.as_str())),
            };
            let put_off = match to {
                Move::Later { put_off, .. } => *put_off,
                Move::Release { .. } => message.put_off,
                _ => PutOff::default(),
            };
            let (reason, error) = match to {
                Move::DeadLetter { reason, error } => Some((reason.name(), error.as_str())),
                _ => None,
            }
            .unzip();
            MovedMessage {
                id: message.id,
                count: message.count,
                message_id: message.message_id(),
                crashes,
                put_off: (put_off.count > 0).then(|| put_off.count.to_string()),
                misfit_since: put_off.misfit_since.map(|ms| ms.to_string()),
                due: now + to.wait_ms(),
                options: options.filter(|options| !options.is_empty()),
                reason,
                error,
                content: receipt.as_ref().map(|_| call.attach(message.content.as_bytes())),
                is_release: matches!(to, Move::Release { .. }),
                rests: to.rests(),
                fields: trimmed.then(|| further_fields(message)),
                progress: progress.as_deref(),
                receipt,
            }
        });
        let request = MoveRequest { way, consumer, messages: messages.collect() };
        self.moves(&call.with(&request), settlements.len()).await
    }

    async fn end_cancelled(self, consumer: &str, settlements: &[Settlement]) -> Reply<Moves> {
        let keys = &self.channel.keys;
        let keys_of = |Settlement { message, .. }: &Settlement| {
            [keys.cancel_answer(message.id), keys.kept_outcome(&message.message_id())]
        };
        let mut call = self.call(&scripts::END_CANCELLED, None, settlements.iter().flat_map(keys_of));
        let messages =
            Vec::from_iter(settlements.iter().map(|Settlement { message, to, trimmed, progress }| {
                let kept = KeptOutcome::of(message, progress, Ok(None));
                let has_started = *to == Move::Cancel { has_started: true };
                json!({
                    "id": message.id,
                    "count": message.count,
                    "message_id": message.message_id(),
                    "is_trimmed": trimmed,
                    "answer": if has_started { CancelAnswer::Signalled } else { CancelAnswer::Removed },
                    "answer_key": keys.cancel_answer(message.id),
                    "kept": kept.map(|kept| self.attach(&mut call, &kept, MessageState::Cancelled)),
                })
            }));
        let request = json!({ "consumer": consumer, "answer_life_ms": ANSWER_LIFE_MS, "messages": messages });
        self.moves(&call.with(&request), settlements.len()).await
    }

    async fn moves(self, request: &Request, count: usize) -> Reply<Moves> {
        let Some(reply) = self.send_to_group(request).await? else {
            return Ok(Moves { results: vec![Moved::NotHeld; count], evicted: 0 });
        };
        Some(unpack::<Moves>(reply)?)
            .filter(|moves| !moves.results.is_empty())
            .ok_or_else(Fault::unexpected_reply)
    }
}

/// Those of an entry that must be made anew from our copy, beside its content and options.
fn further_fields(message: &Message) -> Vec<String> {
    let fields = [
        ("keep", message.keep_ms.map(|ms| ms.to_string())),
        ("scheduledAt", message.scheduled_at.map(|ms| ms.to_string())),
        ("queueGroup", message.group.clone()),
        ("queuePriority", (message.priority != 0).then(|| message.priority.to_string())),
    ];
    fields.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])).flatten().collect()
}
