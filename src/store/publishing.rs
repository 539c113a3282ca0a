//! The command that stores a batch of publishes.

use super::reply::{self, Items};
use super::script::{Request, script};
use super::{Channel, Fault, FaultKind, Reply};
use crate::config::{Config, Overflow};
use crate::message::Outgoing;

/// How long one `WAIT` may hold up the publishing connection before the flush is sent again.
const REPLICA_WAIT_MS: u64 = 1000;
/// A receipt outlives every resend of its flush by this much.
const RECEIPT_MARGIN_MS: u64 = 60_000;

pub struct Flush<'a> {
    pub token: &'a str,
    pub sequence: u64,
    /// None stands for a publish that has timed out, so that a resend keeps each message's place.
    pub messages: &'a [Option<std::sync::Arc<Outgoing>>],
}

/// What became of the messages of a flush.
pub struct Receipt(String);

pub enum Published<'a> {
    Stored(&'a str),
    Duplicate(&'a str),
    StreamFull,
    DelayedFull,
}

impl Receipt {
    pub fn overflowed(&self) -> u64 {
        self.0.split(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    pub fn results(&self) -> impl Iterator<Item = Published<'_>> {
        self.0.split(' ').skip(1).map(|word| match word {
            "!stream" => Published::StreamFull,
            "!delayed" => Published::DelayedFull,
            word => word.strip_prefix('=').map_or(Published::Stored(word), Published::Duplicate),
        })
    }
}

impl Channel<'_> {
    pub async fn publish(self, flush: &Flush<'_>) -> Reply<Receipt> {
        let config = &self.link.server().config;
        let has_delays = flush.messages.iter().flatten().any(|message| message.is_delayed());
        // Rounded up, and read after the publish was called: a message is never early.
        let now = if has_delays { self.now_ms().await? + 1 } else { 0 };
        let mut request = self.publish_request(config, flush, now);
        let reply = if config.wait_replicas == 0 {
            self.send(&request).await?
        } else {
            request.follow_up =
                Some(redis::cmd("WAIT").arg(config.wait_replicas).arg(REPLICA_WAIT_MS).clone());
            let mut replies = Items::of(self.send(&request).await?)?;
            let (reply, replicas) = (replies.value(), replies.number()?);
            if replicas < config.wait_replicas {
                let text =
                    format!("{replicas} of the {} replicas in waitReplicas answer", config.wait_replicas);
                return Err(Fault::new(FaultKind::NotServing, text));
            }
            reply
        };
        let receipt = Receipt(reply::text(reply)?);
        if receipt.results().count() == flush.messages.len() {
            Ok(receipt)
        } else {
            Err(Fault::unexpected_reply())
        }
    }

    fn publish_request(self, config: &Config, flush: &Flush, now: u64) -> Request {
        let keys = self.keys;
        let extras = || flush.messages.iter().flatten().filter_map(|message| message.extras.as_ref());
        let receipt = keys.receipt(flush.token);
        let dedupe_keys: Vec<_> =
            extras().filter_map(|extras| Some(keys.dedupe(&extras.dedupe.as_ref()?.key))).collect();
        let fixed_keys = [&keys.stream, &receipt, &keys.dead_letters, &keys.delayed, &keys.delayed_messages];
        let all_keys: Vec<_> = fixed_keys.into_iter().chain(&dedupe_keys).map(String::as_str).collect();
        let has_extras = extras().next().is_some();
        let policy = match config.overflow {
            Overflow::DeadLetter => "dead-letter",
            Overflow::Reject => "reject",
            Overflow::Drop => "drop",
        };

        let mut request = script!("common", "publish").call(&all_keys);
        request.arg(flush.sequence).arg(config.publish_timeout.as_millis() as u64 + RECEIPT_MARGIN_MS);
        request.arg(config.max_len).arg(policy).arg(config.dead_letter_max_len).arg(if has_extras {
            6
        } else {
            2
        });
        for (index, message) in flush.messages.iter().enumerate() {
            match message {
                Some(message) => request.arg(&message.content).arg(&message.options),
                None => request.arg("").arg(""),
            };
            if !has_extras {
                continue;
            }
            let extras = message.as_ref().and_then(|message| message.extras.as_ref());
            match extras.filter(|extras| extras.delay_ms > 0) {
                // Ids that sort in call order keep that order among messages due in the same millisecond.
                Some(extras) => request
                    .arg(now + extras.delay_ms)
                    .arg(format!("{}-{:012}{index:03}", flush.token, flush.sequence)),
                None => request.arg("").arg(""),
            };
            match extras.and_then(|extras| extras.dedupe.as_ref()) {
                Some(dedupe) => request.arg(dedupe.ttl_ms),
                None => request.arg(""),
            };
            request.arg(extras.and_then(|extras| extras.traceparent.as_deref()).unwrap_or(""));
        }
        request
    }
}
