//! Storing a flush of publishes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use ::redis::Value;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::Serialize;

use super::{Receipt, Store, scripts};
use crate::channel::Settings;
use crate::config::Config;
use crate::message::{Outgoing, PublishExtras};
use crate::redis::reply::{self, Items};
use crate::redis::{Fault, FaultKind, Reply, Request, command};

/// How long one `WAIT` may hold up the publishing connection before the flush is sent again.
const REPLICA_WAIT_MS: u64 = 1000;
/// A receipt outlives every resend of its flush by this much.
const RECEIPT_MARGIN_MS: u64 = 60_000;
/// A kept flush may be sent again after a long outage, or a restart.
const KEPT_RECEIPT_MARGIN_MS: u64 = 24 * 3_600_000;
/// What a caller's id can not have as a word of the script's reply.
const NOT_IN_WORD: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'=').add(b'!');

pub struct Flush<'a> {
    pub token: &'a str,
    pub sequence: u64,
    /// None stands for a publish that has timed out, so that a resend keeps each message's place.
    pub messages: &'a [Option<Arc<Outgoing>>],
    pub may_be_kept: bool,
    pub was_kept: bool,
}

/// Tells a sender when `plain.lua` is worth a try. One that it declines costs a round trip.
#[derive(Clone, Copy)]
pub struct PlainOutlook {
    flushes_to_skip: u32,
}

impl PlainOutlook {
    const SKIPPED_AFTER_DECLINE: u32 = 100;

    /// A sender's first flush has no receipt before it.
    pub fn new() -> Self {
        Self { flushes_to_skip: 1 }
    }

    fn is_good(&mut self) -> bool {
        let skipped = self.flushes_to_skip.checked_sub(1);
        self.flushes_to_skip = skipped.unwrap_or(0);
        skipped.is_none()
    }
}

/// What became of the first messages of a flush: as many as the script got to.
pub struct Flushed(String);

#[derive(Clone)]
pub enum Published<'a> {
    Stored(Cow<'a, str>),
    Duplicate(Cow<'a, str>),
    Full(Bound),
    /// For the server's settings.
    TooLarge,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    Stream,
    Delayed,
    /// Of the stream and the delayed messages together, once retries have taken those past their own.
    Retries,
    /// The stream's, met by a message with a group or priority.
    Ruled,
    Group,
}

impl Flushed {
    fn lines(&self) -> (&str, &str) {
        self.0.split_once('\n').unwrap_or((&self.0, ""))
    }

    /// Known only where a bound was met.
    pub fn settings(&self) -> Settings {
        Settings::from_stored(self.lines().1)
    }

    pub fn overflowed(&self) -> u64 {
        self.lines().0.split(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    pub fn results(&self) -> impl Iterator<Item = Published<'_>> {
        fn id(word: &str) -> Cow<'_, str> {
            percent_decode_str(word).decode_utf8_lossy()
        }
        self.lines().0.split(' ').skip(1).map(|word| match word {
            "!stream" => Published::Full(Bound::Stream),
            "!delayed" => Published::Full(Bound::Delayed),
            "!ruled" => Published::Full(Bound::Ruled),
            "!group" => Published::Full(Bound::Group),
            "!retries" => Published::Full(Bound::Retries),
            "!size" => Published::TooLarge,
            word => match word.strip_prefix('=') {
                Some(word) => Published::Duplicate(id(word)),
                None => Published::Stored(id(word)),
            },
        })
    }
}

fn word_of(id: &str) -> String {
    // Alone, a dash stands for a message that was left out.
    if id == "-" { "%2D".to_owned() } else { utf8_percent_encode(id, NOT_IN_WORD).to_string() }
}

#[derive(Serialize)]
struct PublishRequest<'a> {
    options: Vec<&'a str>,
    extras: BTreeMap<usize, Extras<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    was_kept: bool,
}

#[derive(Serialize)]
struct Extras<'a> {
    #[serde(flatten)]
    given: &'a PublishExtras,
    #[serde(skip_serializing_if = "Option::is_none")]
    dedupe_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    due: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delayed_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id_word: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome_key: Option<String>,
}

impl Store<'_> {
    /// A flush that is too large for the server is sent with fewer messages, until its first stands alone. All
    /// tries share a receipt, so one that was stored after all is reported and not repeated.
    pub async fn publish(
        self,
        flush: &Flush<'_>,
        config: &Config,
        plain: &mut PlainOutlook,
    ) -> Reply<Flushed> {
        let mut messages = flush.messages;
        let words = loop {
            match self.send_flush(&Flush { messages, ..*flush }, config, plain).await {
                Err(fault) if fault.kind == FaultKind::TooLarge && messages.iter().any(Option::is_some) => {
                    // Most likely it is the one that took the flush past its budget.
                    let count = messages.len();
                    let fewer = if count == flush.messages.len() { count - 1 } else { count / 2 };
                    messages = messages.get(..fewer).filter(|_| fewer > 0).unwrap_or(&[None]);
                }
                words => break words?,
            }
        };
        let has_left_out_first = words == "0 -" && matches!(flush.messages, [Some(_), ..]);
        let flushed = Flushed(if has_left_out_first { "0 !size".to_owned() } else { words });
        let counts = flush.messages.len().min(1)..=flush.messages.len();
        if counts.contains(&flushed.results().count()) { Ok(flushed) } else { Err(Fault::unexpected_reply()) }
    }

    /// What became of a flush, if Redis has had it.
    pub async fn receipt(self, token: &str, sequence: u64) -> Reply<Option<Flushed>> {
        let stored = match self.send(&command!("GET", self.channel.keys.receipt(token))).await? {
            Value::Nil => return Ok(None),
            stored => reply::text(stored)?,
        };
        Ok(stored.strip_prefix(&format!("{sequence} ")).map(|words| Flushed(words.to_owned())))
    }

    async fn send_flush(self, flush: &Flush<'_>, config: &Config, plain: &mut PlainOutlook) -> Reply<String> {
        if let Some(request) = plain.is_good().then(|| self.plain_request(config, flush)).flatten() {
            match self.send_and_await_replicas(request, config).await? {
                Value::Nil => plain.flushes_to_skip = PlainOutlook::SKIPPED_AFTER_DECLINE,
                words => return reply::text(words),
            }
        }
        let has_delays = flush.messages.iter().flatten().any(|message| message.is_delayed());
        // Rounded up, and read after the publish was called: a message is never early.
        let now = if has_delays { self.now_ms().await? + 1 } else { 0 };
        reply::text(self.send_and_await_replicas(self.publish_request(config, flush, now), config).await?)
    }

    async fn send_and_await_replicas(self, mut request: Request, config: &Config) -> Reply<Value> {
        if config.wait_replicas > 0 {
            request.follow_up =
                Some(redis::cmd("WAIT").arg(config.wait_replicas).arg(REPLICA_WAIT_MS).clone());
        }
        let reply = self.send(&request).await?;
        if config.wait_replicas == 0 {
            return Ok(reply);
        }
        let mut replies = Items::of(reply)?;
        let (reply, replicas) = (replies.value(), replies.number()?);
        if replicas < config.wait_replicas {
            let text = format!("{replicas} of the {} replicas in waitReplicas answer", config.wait_replicas);
            return Err(Fault::new(FaultKind::NotServing, text));
        }
        Ok(reply)
    }

    fn receipt_of(self, flush: &Flush, config: &Config) -> Receipt {
        let margin_ms = if flush.may_be_kept { KEPT_RECEIPT_MARGIN_MS } else { RECEIPT_MARGIN_MS };
        Receipt {
            key: self.channel.keys.receipt(flush.token),
            life_ms: config.publish_timeout.as_millis() as u64 + margin_ms,
            sequence: flush.sequence,
            adds_data: true,
        }
    }

    /// None unless the flush has messages, and all are plain.
    fn plain_request(self, config: &Config, flush: &Flush) -> Option<Request> {
        let messages =
            flush.messages.iter().map(|message| message.as_ref().filter(|message| message.extras.is_none()));
        let bytes = messages
            .clone()
            .map(|message| Some(message?.size()))
            .sum::<Option<usize>>()
            .filter(|bytes| *bytes > 0)?;
        let (script, receipt) = (&scripts::PUBLISH_PLAIN, self.receipt_of(flush, config));
        let keys = Vec::from_iter(self.keys_of(script).chain([receipt.key]));
        let mut request = script.lua.call_with_room(&keys, 3 + 2 * flush.messages.len(), bytes);
        request.arg(receipt.sequence).arg(receipt.life_ms).arg(self.channel.policy.max_len);
        messages.flatten().for_each(|message| _ = request.arg(&message.content).arg(&message.options));
        Some(request)
    }

    fn publish_request(self, config: &Config, flush: &Flush, now: u64) -> Request {
        let (keys, receipt) = (&self.channel.keys, self.receipt_of(flush, config));
        let extras = flush.messages.iter().enumerate().filter_map(|(index, message)| {
            let given = message.as_ref()?.extras.as_deref()?;
            let due = (given.delay_ms > 0).then_some(now + given.delay_ms);
            // Ids that sort in call order keep that order among messages due in the same millisecond.
            let delayed_id = due.map(|_| format!("{}-{:012}{index:03}", flush.token, flush.sequence));
            let dedupe_key = given.dedupe.as_ref().map(|dedupe| keys.dedupe(&dedupe.key));
            let id_word = given.id.as_deref().map(word_of);
            let outcome_key = given.id.as_ref().map(|id| keys.kept_outcome(id));
            Some((index + 1, Extras { given, dedupe_key, due, delayed_id, id_word, outcome_key }))
        });
        let extras: BTreeMap<_, _> = extras.collect();
        let further_keys =
            extras.values().flat_map(|extras| extras.dedupe_key.iter().chain(&extras.outcome_key)).cloned();
        let mut call = self.call(&scripts::PUBLISH, Some(receipt), further_keys);
        let options = flush.messages.iter().map(|message| {
            call.attach(message.as_ref().map_or(b"", |message| message.content.as_bytes()));
            message.as_ref().map_or("", |message| &message.options)
        });
        let request = PublishRequest { options: options.collect(), extras, was_kept: flush.was_kept };
        call.with(&request)
    }
}
