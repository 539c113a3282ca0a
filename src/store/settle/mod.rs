//! Settling active messages: a success is acknowledged, and any other outcome is a move.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::{Call, delivery_of, unpack};
use super::message::ANSWER_LIFE_MS;
use super::{Attempt, CancelAnswer, MessageState, Receipt, RedisClock, Store, scripts};
use crate::model::{
    Destination, EntryId, KeptOutcome, Message, Move, Next, PutOff, Ran, Settlement, Success,
};
use crate::redis::{Fault, FaultKind, Reply};
use crate::text::gist;

/// Enough for the usual entry's id.
const ID_BYTES: usize = 20;

/// The consumer that settles.
#[derive(Clone, Copy)]
pub struct Holder<'a> {
    pub name: &'a str,
    pub clock: &'a RedisClock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moved {
    Done,
    NotOurs,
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

/// The answer to successes.
#[derive(Debug, Default, Deserialize)]
pub struct Confirmation {
    /// The indexes, from 1, of the successes whose turns go on.
    pub going_on: Vec<usize>,
    /// The current revision. Turns that were given under an earlier one must end.
    pub revision: u64,
    /// A line has become ready.
    pub has_freed: bool,
}

/// `succeed.lua` describes the fields.
#[derive(Serialize)]
struct Successes<'a> {
    ids: Vec<EntryId>,
    keys: Vec<Cow<'a, str>>,
    outcomes: BTreeMap<usize, Value>,
    next_ids: Vec<Option<EntryId>>,
    tickets: Vec<Option<&'a str>>,
    revisions: Vec<Option<u64>>,
    ended: &'a [EntryId],
    has_asked: bool,
}

impl<'a> Successes<'a> {
    fn new(holder: Holder, successes: &'a [Success], ended: &'a [EntryId], has_asked: bool) -> Self {
        let outcome = |(at, success): (_, &Success)| {
            let mut outcome = holder.outcome(success.kept.as_deref()?, MessageState::Done);
            // An entry that an older publisher has only just added has no record yet, which would have its name.
            let named = success.message.as_deref().filter(|message| message.key.is_some());
            if let (Some(fields), Some(named)) = (outcome.as_object_mut(), named) {
                fields.insert("name".into(), named.message_id().into());
            }
            Some((at, outcome))
        };
        // Lua pays for every nil in a list.
        let with_next = successes.iter().rposition(|success| success.next.is_some()).map_or(0, |at| at + 1);
        let nexts = || successes.iter().take(with_next).map(|success| success.next.as_ref());
        Self {
            ids: successes.iter().map(|success| success.id).collect(),
            keys: successes.iter().map(key_of).collect(),
            outcomes: (1..).zip(successes).filter_map(outcome).collect(),
            next_ids: nexts().map(|next| Some(next?.id)).collect(),
            tickets: nexts().map(|next| Some(&*next?.ticket)).collect(),
            revisions: nexts().map(|next| Some(next?.revision)).collect(),
            ended,
            has_asked,
        }
    }
}

fn key_of(success: &Success) -> Cow<'_, str> {
    success.message.as_deref().map_or_else(|| success.id.to_string().into(), Message::key)
}

impl Holder<'_> {
    fn attempt(self, Ran(started, ended): Ran, error: Option<String>, is_put_off: bool) -> Attempt {
        let (started, ended) = (self.clock.ms_at(started), self.clock.ms_at(ended));
        Attempt { started, ended, instance: self.name.to_owned(), error, is_put_off }
    }

    /// As `Moves.finish` takes it.
    fn outcome(self, kept: &KeptOutcome, state: MessageState) -> Value {
        if kept.life_ms.is_none() {
            return json!({ "state": state, "result": kept.result.as_ref().ok(), "error": kept.result.as_ref().err() });
        }
        let error = (state == MessageState::Cancelled).then(|| "it was cancelled".to_owned());
        json!({
            "state": state,
            "keep_ms": kept.life_ms,
            "attempt": kept.ran.map(|ran| self.attempt(ran, error, false)),
            "options": (kept.retried > 0).then(|| json!({ "retried": kept.retried }).to_string()),
            "group": kept.group,
            "priority": (kept.priority != 0).then(|| kept.priority.to_string()),
            "progress": kept.progress.as_deref(),
            "result": kept.result.as_ref().ok(),
            "error": kept.result.as_ref().err(),
        })
    }

    /// As `move.lua` takes it.
    fn describe(
        self,
        Settlement { message, to, trimmed, ran, progress }: &Settlement,
        call: &mut Call,
    ) -> Value {
        let failure = |error: String, is_put_off| ran.map(|ran| self.attempt(ran, Some(error), is_put_off));
        let particular = match to {
            Move::Release { .. } | Move::PassBy => json!({ "is_release": true }),
            Move::Later { wait_ms, schema_error, .. } => {
                let error =
                    schema_error.clone().unwrap_or_else(|| format!("RetryLater: put off for {wait_ms} ms"));
                json!({ "rests": to.rests(), "attempt": failure(error, true) })
            }
            Move::Park(parking) => {
                json!({ "waits": parking.waits, "seen": parking.seen, "syncs": parking.syncs })
            }
            Move::Retry(retry) => json!({ "is_retry": true, "attempt": failure(retry.error.clone(), false) }),
            Move::DeadLetter { reason, error } => {
                json!({ "reason": reason.name(), "error": error, "attempt": failure(gist(error), false) })
            }
            Move::Cancel { has_started } => json!({
                "answer": if *has_started { CancelAnswer::Signalled } else { CancelAnswer::Removed },
                "outcome": KeptOutcome::of(message, progress, Ok(None), *ran).map(|kept| self.outcome(&kept, MessageState::Cancelled)),
            }),
            Move::Clear => json!({}),
        };
        let common = json!({
            "changes": changes_for(message, to),
            "wait_ms": to.wait_ms(),
            "progress": progress.as_deref(),
            "is_trimmed": *trimmed && !message.content.is_empty(),
            "content": trimmed.then(|| call.attach(message.content.as_bytes())),
            "fields": trimmed.then(|| message.further_fields()),
        });
        delivery_of(message, [common, particular])
    }
}

impl Store<'_> {
    pub async fn succeed(
        self,
        holder: Holder<'_>,
        successes: &[Success],
        ended: &[EntryId],
        has_asked: bool,
    ) -> Reply<Confirmation> {
        // A request for turns must not overtake the success, as it would if the first script declined.
        if let ([success @ Success { next: Some(next), kept: None, .. }], [], false) =
            (successes, ended, has_asked)
            && self.go_on(success, next).await?
        {
            return Ok(Confirmation { going_on: vec![1], revision: next.revision, has_freed: false });
        }
        unpack(self.run(&scripts::SUCCEED, &Successes::new(holder, successes, ended, has_asked)).await?)
    }

    /// Returns whether `go_on.lua` has written the success.
    async fn go_on(self, success: &Success, next: &Next) -> Reply<bool> {
        if !self.channel.hints.go_on.may_try() {
            return Ok(false);
        }
        let mut request = scripts::GO_ON.linked.lua.call(&self.keys_of(&scripts::GO_ON));
        request.arg(success.id.to_string()).arg(&*key_of(success));
        request.arg(next.id.to_string()).arg(&*next.ticket).arg(next.revision);
        let is_written = self.send(&request).await? != ::redis::Value::Nil;
        if !is_written {
            self.channel.hints.go_on.declined();
        }
        Ok(is_written)
    }

    /// For messages of the stream. Plain ones take the shorter script.
    pub async fn acknowledge(self, holder: Holder<'_>, successes: &[Success]) -> Reply<()> {
        if successes.iter().any(|success| success.message.is_some()) {
            match self.succeed(holder, successes, &[], false).await {
                // While the slot migrates, only a script on the stream alone gets through. A sweep ends the records.
                Err(fault)
                    if fault.kind == FaultKind::NotServing
                        && successes.iter().all(|each| each.kept.is_none()) => {}
                result => return result.map(drop),
            }
        }
        let (script, count) = (&scripts::ACKNOWLEDGE, successes.len());
        let mut request = script.linked.lua.call_with_room(&self.keys_of(script), count, count * ID_BYTES);
        let mut id = String::with_capacity(ID_BYTES);
        for success in successes {
            id.clear();
            success.id.write(&mut id);
            request.arg(&id);
        }
        self.send(&request).await.map(drop)
    }

    /// Takes ids, newest first. Returns how many of them, from the first on, are back at the head of the stream.
    pub async fn put_back(self, consumer: &str, ids: &[EntryId], receipt: Receipt) -> Reply<usize> {
        match self.run_once(&scripts::PUT_BACK, receipt, &json!({ "consumer": consumer, "ids": ids })).await {
            Err(fault) if !fault.is_outage() => Ok(0),
            reply => unpack(reply?),
        }
    }

    pub async fn move_active(
        self,
        holder: Holder<'_>,
        to: Destination,
        settlements: &[Settlement],
    ) -> Reply<Moves> {
        let way = match to {
            Destination::Tail => "tail",
            Destination::Delayed => "backoff",
            Destination::Parked => "park",
            Destination::DeadLetters => "dead_letter",
            Destination::Cancelled => "end",
        };
        let mut call = self.call(&scripts::MOVE, None);
        let messages =
            Vec::from_iter(settlements.iter().map(|settlement| holder.describe(settlement, &mut call)));
        let request = json!({ "way": way, "consumer": holder.name, "answer_life_ms": ANSWER_LIFE_MS, "messages": messages });
        let moves: Moves = unpack(self.send(&call.with(&request)).await?)?;
        if moves.results.is_empty() { Err(Fault::unexpected_reply()) } else { Ok(moves) }
    }
}

/// The changes to the message's fields, as `Fields.with_changes` takes them.
fn changes_for(message: &Message, to: &Move) -> Vec<Value> {
    let counted = |count: u64| (count > 0).then(|| count.to_string());
    let put_off = match to {
        Move::Later { put_off, .. } => *put_off,
        Move::Release { .. } | Move::PassBy => message.put_off,
        _ => PutOff::default(),
    };
    let mut changes =
        vec![("putOff", counted(put_off.count)), ("misfitSince", put_off.mismatch_since.and_then(counted))];
    match to {
        // An attempt that ended without a crash clears the message of suspicion.
        Move::Retry(retry) => changes.extend([("options", Some(retry.options.clone())), ("crashes", None)]),
        Move::Park(_) => changes.push(("crashes", None)),
        Move::DeadLetter { .. } => {}
        _ => changes.push(("crashes", counted(message.deliveries().saturating_sub(1)))),
    }
    let is_handed_back = matches!(to, Move::Release { .. }) && !message.id.is_in_turn();
    changes.push(("waitedAs", is_handed_back.then(|| message.place.unwrap_or(message.id).to_string())));
    if !matches!(to, Move::Release { .. }) {
        let left = message.avoids.as_ref().filter(|(times, _)| *to == Move::PassBy && *times > 1);
        changes.push(("queueAvoid", left.map(|(times, name)| format!("{} {name}", times - 1))));
    }
    changes
        .into_iter()
        .flat_map(|(name, value)| [name.into(), value.map_or(false.into(), Value::from)])
        .collect()
}
