//! Storing a flush of publishes.

mod flushed;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use ::redis::Value;
use serde::Serialize;

pub(super) use self::flushed::Answer;
pub use self::flushed::{Bound, Flushed, Published};
use super::call::unpack;
use super::{FORMAT, Key, OutboxRows, Receipt, Store, scripts};
use crate::config::Config;
use crate::model::{Outgoing, PublishExtras};
use crate::redis::reply::{self, Items};
use crate::redis::{Fault, FaultKind, Reply, Request, command};

/// How long one `WAIT` may hold up the publishing connection before the flush is sent again.
const REPLICA_WAIT_MS: u64 = 1000;
/// A receipt outlives every resend of its flush by this much.
const RECEIPT_MARGIN_MS: u64 = 60_000;
/// A spooled flush may be sent again after a long outage, or a restart.
const SPOOLED_RECEIPT_MARGIN_MS: u64 = 24 * 3_600_000;

pub struct Flush<'a> {
    pub token: &'a str,
    pub sequence: u64,
    /// None stands for a publish that has timed out, so that a resend keeps each message's index.
    pub messages: &'a [Option<Arc<Outgoing>>],
    /// By this machine's clock, for messages that were kept somewhere first. Empty for others.
    pub published_at: &'a [SystemTime],
    pub may_be_spooled: bool,
    pub was_spooled: bool,
    /// For rows of an outbox. `token` and `sequence` are then those of its fence.
    pub outbox: Option<&'a OutboxRows<'a>>,
}

/// `publish.lua` describes the fields. Indexes count from 1.
#[derive(Default, Serialize)]
pub(super) struct PublishRequest<'a> {
    pub options: Vec<&'a str>,
    pub extras: BTreeMap<usize, &'a PublishExtras>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    /// By index: the ids of the messages that some are known to duplicate.
    pub duplicates: BTreeMap<usize, String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub waited_ms: &'a [u64],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waited_until: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_late: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_lenient: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_until: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outbox: Option<&'a OutboxRows<'a>>,
}

impl Store<'_> {
    /// A flush that is too large for the server is sent with fewer messages, until its first stands alone. All
    /// tries share a receipt, so one that was stored after all is reported and not repeated.
    pub async fn publish(self, flush: &Flush<'_>, config: &Config) -> Reply<Flushed> {
        let mut messages = flush.messages;
        let mut flushed = loop {
            match self.send_flush(&Flush { messages, ..*flush }, config).await {
                Err(fault) if fault.kind == FaultKind::TooLarge && messages.iter().any(Option::is_some) => {
                    // Most likely it is the one that took the flush past its budget.
                    let count = messages.len();
                    let fewer = if count == flush.messages.len() { count - 1 } else { count / 2 };
                    messages = messages.get(..fewer).filter(|_| fewer > 0).unwrap_or(&[None]);
                }
                flushed => break flushed?,
            }
        };
        flushed.find_too_large(flush.messages);
        let counts = flush.messages.len().min(1)..=flush.messages.len();
        if counts.contains(&flushed.answers.len()) { Ok(flushed) } else { Err(Fault::unexpected_reply()) }
    }

    /// What became of a flush, if Redis has had it.
    pub async fn receipt(self, token: &str, sequence: u64) -> Reply<Option<Flushed>> {
        let stored = match self.send(&command!("HGET", self.channel.keys.get(Key::Receipts), token)).await? {
            Value::Nil => return self.older_receipt(token, sequence).await,
            stored => reply::bytes(stored)?,
        };
        // `library/receipts.lua` has its form.
        match Vec::from_iter(stored.splitn(3, |byte| *byte == b' '))[..] {
            [_, its_sequence, reply] if its_sequence == sequence.to_string().as_bytes() => {
                unpack(Value::BulkString(reply.to_vec())).map(Some)
            }
            _ => Ok(None),
        }
    }

    async fn send_flush(self, flush: &Flush<'_>, config: &Config) -> Reply<Flushed> {
        let short_cut = &self.channel.hints.plain_publish;
        let is_late = !flush.published_at.is_empty();
        let may_be_plain = !is_late && short_cut.may_try();
        if let Some(request) = may_be_plain.then(|| self.plain_request(config, flush)).flatten() {
            match self.send_and_await_replicas(request, config).await? {
                Value::Nil => short_cut.declined(),
                reply => return unpack(reply),
            }
        }
        if flush.was_spooled
            && let Some(flushed) = self.older_receipt(flush.token, flush.sequence).await?
        {
            return Ok(flushed);
        }
        let has_dedupe =
            |message: &Arc<Outgoing>| message.extras.as_ref().is_some_and(|it| it.dedupe.is_some());
        let needs_time = is_late && flush.messages.iter().flatten().any(has_dedupe);
        let waited_until = if needs_time { Some(self.now_ms().await?) } else { None };
        let waited = flush.published_at.iter().map(|at| at.elapsed().unwrap_or_default().as_millis() as u64);
        let waited_ms = &Vec::from_iter(waited);
        let duplicates = self.older_duplicates(flush.messages, waited_ms).await?;
        let request = PublishRequest {
            duplicates,
            waited_ms,
            waited_until,
            may_be_late: is_late || flush.may_be_spooled,
            is_lenient: flush.was_spooled,
            outbox: flush.outbox,
            ..PublishRequest::default()
        };
        let request = self.publish_request(self.receipt_of(flush, config), flush.messages, request);
        unpack(self.send_and_await_replicas(request, config).await?)
    }

    /// A publish does not wait for an older release to go.
    pub(super) async fn send_and_await_replicas(self, request: Request, config: &Config) -> Reply<Value> {
        self.send_replicated(request, config, true).await
    }

    /// Fails unless the replicas of `waitReplicas` have what the request has written.
    pub(super) async fn send_replicated(
        self,
        mut request: Request,
        config: &Config,
        may_not_wait: bool,
    ) -> Reply<Value> {
        if config.wait_replicas > 0 {
            request.follow_up =
                Some(redis::cmd("WAIT").arg(config.wait_replicas).arg(REPLICA_WAIT_MS).clone());
        }
        let reply = self.send_migrating(&request, may_not_wait).await?;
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
        // Its script knows only Redis's own clock.
        if self.channel.clock_offset_ms() > 0 {
            return None;
        }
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

    /// Adds the messages to `request`.
    pub(super) fn publish_request<'a>(
        self,
        receipt: Receipt,
        messages: &'a [Option<Arc<Outgoing>>],
        mut request: PublishRequest<'a>,
    ) -> Request {
        let script = if request.outbox.is_some() { &scripts::PUBLISH_ROWS } else { &scripts::PUBLISH };
        let mut call = self.call(script, Some(receipt));
        let mut body = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            let (attachment, options) = match message.as_deref() {
                None => (&[][..], ""),
                Some(Outgoing { content, options, extras: None }) => (content.as_bytes(), options.as_str()),
                Some(message @ Outgoing { extras: Some(extras), .. }) => {
                    request.extras.insert(index + 1, extras);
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
