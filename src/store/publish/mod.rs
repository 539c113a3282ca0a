//! Storing a flush of publishes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use ::redis::Value;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::Serialize;

use super::{FORMAT, Receipt, Store, scripts};
use crate::config::Config;
use crate::model::{Debounce, Dedupe, Outgoing, PublishExtras, Settings, stored_priority};
use crate::redis::reply::{self, Items};
use crate::redis::{Fault, FaultKind, Reply, Request, command};
use crate::store::Key;

/// How long one `WAIT` may hold up the publishing connection before the flush is sent again.
const REPLICA_WAIT_MS: u64 = 1000;
/// A receipt outlives every resend of its flush by this much.
const RECEIPT_MARGIN_MS: u64 = 60_000;
/// A kept flush may be sent again after a long outage, or a restart.
const SPOOLED_RECEIPT_MARGIN_MS: u64 = 24 * 3_600_000;
/// What a caller's id can not have as a word of the script's reply.
const NOT_IN_WORD: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'=').add(b'!');

pub struct Flush<'a> {
    pub token: &'a str,
    pub sequence: u64,
    /// None stands for a publish that has timed out, so that a resend keeps each message's place.
    pub messages: &'a [Option<Arc<Outgoing>>],
    pub may_be_spooled: bool,
    pub was_spooled: bool,
}

/// What a sender has learnt of its channel.
#[derive(Clone, Copy)]
pub struct Outlook {
    /// Before `plain.lua` is worth another try. One that it declines costs a round trip.
    flushes_to_skip: u32,
    /// The channel has never had another format.
    has_no_past: bool,
}

impl Outlook {
    const SKIPPED_AFTER_DECLINE: u32 = 100;

    /// A sender's first flush has no receipt before it.
    pub fn new() -> Self {
        Self { flushes_to_skip: 1, has_no_past: false }
    }

    fn may_be_plain(&mut self) -> bool {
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
    /// Of the waiting and the delayed messages together, once either have gone past their own.
    Both,
    /// The stream's, met by a message with a group or priority.
    Lines,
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
            "!ruled" => Published::Full(Bound::Lines),
            "!group" => Published::Full(Bound::Group),
            "!both" => Published::Full(Bound::Both),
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
    was_spooled: bool,
}

#[derive(Serialize)]
struct Extras<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<i16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delay_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id_word: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dedupe: Option<&'a Dedupe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    debounce: Option<&'a Debounce>,
    #[serde(skip_serializing_if = "Option::is_none")]
    duplicate_of: Option<String>,
}

impl<'a> Extras<'a> {
    fn of(given: &'a PublishExtras, duplicate_of: Option<String>) -> Self {
        Self {
            group: given.group.as_deref(),
            priority: given.priority.as_deref().map(stored_priority).filter(|priority| *priority != 0),
            delay_ms: Some(given.delay_ms).filter(|ms| *ms > 0),
            id: given.id.as_deref(),
            id_word: given.id.as_deref().map(word_of),
            dedupe: given.dedupe.as_ref(),
            debounce: given.debounce.as_ref(),
            duplicate_of,
        }
    }
}

impl Store<'_> {
    /// A flush that is too large for the server is sent with fewer messages, until its first stands alone. All
    /// tries share a receipt, so one that was stored after all is reported and not repeated.
    pub async fn publish(self, flush: &Flush<'_>, config: &Config, outlook: &mut Outlook) -> Reply<Flushed> {
        let mut messages = flush.messages;
        let words = loop {
            match self.send_flush(&Flush { messages, ..*flush }, config, outlook).await {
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
        let stored = match self.send(&command!("HGET", self.channel.keys.get(Key::Receipts), token)).await? {
            Value::Nil => return Ok(self.older_receipt(token, sequence).await?.map(Flushed)),
            stored => reply::text(stored)?,
        };
        let words = stored.split_once(' ').and_then(|(_, rest)| rest.strip_prefix(&format!("{sequence} ")));
        Ok(words.map(|words| Flushed(words.to_owned())))
    }

    async fn send_flush(self, flush: &Flush<'_>, config: &Config, outlook: &mut Outlook) -> Reply<String> {
        if let Some(request) = outlook.may_be_plain().then(|| self.plain_request(config, flush)).flatten() {
            match self.send_and_await_replicas(request, config).await? {
                Value::Nil => outlook.flushes_to_skip = Outlook::SKIPPED_AFTER_DECLINE,
                words => return reply::text(words),
            }
        }
        if flush.was_spooled
            && let Some(words) = self.older_receipt(flush.token, flush.sequence).await?
        {
            return Ok(words);
        }
        let duplicates = self.older_duplicates(flush.messages, &mut outlook.has_no_past).await?;
        reply::text(
            self.send_and_await_replicas(self.publish_request(config, flush, duplicates), config).await?,
        )
    }

    async fn send_and_await_replicas(self, mut request: Request, config: &Config) -> Reply<Value> {
        if config.wait_replicas > 0 {
            request.follow_up =
                Some(redis::cmd("WAIT").arg(config.wait_replicas).arg(REPLICA_WAIT_MS).clone());
        }
        // A publish does not wait for an older release to go.
        let reply = self.send_migrating(&request, true).await?;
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
        let margin_ms = if flush.may_be_spooled { SPOOLED_RECEIPT_MARGIN_MS } else { RECEIPT_MARGIN_MS };
        Receipt {
            token: flush.token.to_owned(),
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
        let arguments = 5 + 2 * flush.messages.len();
        let mut request = script.linked.lua.call_with_room(&self.keys_of(script), arguments, bytes);
        request.arg(receipt.token).arg(receipt.sequence).arg(receipt.life_ms);
        request.arg(self.channel.policy.max_len).arg(FORMAT);
        messages.flatten().for_each(|message| _ = request.arg(&message.content).arg(&message.options));
        Some(request)
    }

    /// `duplicates` has, by place, the ids of the messages that some are known to duplicate.
    fn publish_request(
        self,
        config: &Config,
        flush: &Flush,
        mut duplicates: BTreeMap<usize, String>,
    ) -> Request {
        let mut call = self.call(&scripts::PUBLISH, Some(self.receipt_of(flush, config)));
        let mut request =
            PublishRequest { options: Vec::new(), extras: BTreeMap::new(), was_spooled: flush.was_spooled };
        let mut body = Vec::new();
        for (index, message) in flush.messages.iter().enumerate() {
            let (attachment, options) = match message.as_deref() {
                None => (&[][..], ""),
                Some(Outgoing { content, options, extras: None }) => (content.as_bytes(), options.as_str()),
                Some(message @ Outgoing { extras: Some(given), .. }) => {
                    request.extras.insert(index + 1, Extras::of(given, duplicates.remove(&index)));
                    body.clear();
                    // Plain data into memory does not fail.
                    _ = rmp_serde::encode::write(&mut body, &message.fields());
                    (body.as_slice(), "")
                }
            };
            call.attach(attachment);
            request.options.push(options);
        }
        call.with(&request)
    }
}
