//! When a lane keeps its flush, because Redis does not answer or the channel is full, and what the callers then hear.

use std::io::ErrorKind;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::{sleep, timeout, timeout_at};
use tracing::{error, warn};

use super::Kept;
use super::flush::{SpooledFlush, SpooledPublish, fingerprint, now_ms, rest_of};
use crate::context::mailbox::{CallId, Event};
use crate::error::{Code, Error};
use crate::model::random_token;
use crate::publisher::Publish;
use crate::publisher::lane::{Lane, WhenFull};
use crate::store::{Channel, Published, Store};

/// What the first flush of an outage waits. Later ones do not wait.
const MAX_WAIT: Duration = Duration::from_secs(2);
/// While a channel's kept flushes are being sent, a new one waits this long for them, so that the sender gains.
const MAX_WAIT_BEHIND_SPOOL: Duration = Duration::from_millis(100);
/// Between two looks for the receipt of a kept flush.
const RECEIPT_POLL: Duration = Duration::from_secs(1);

impl Lane {
    /// Returns when the first publishes of the batch are settled, or all are kept.
    pub(in crate::publisher) async fn flush_or_keep(&mut self, kept: &Arc<Kept>) {
        let wait = MAX_WAIT.min(kept.context.config.publish_timeout / 2);
        let may_send = self.batch.is_empty()
            || !kept.is_in_outage()
                && timeout(MAX_WAIT_BEHIND_SPOOL, kept.all_sent(&self.channel.name)).await.is_ok();
        let mut is_unanswered = false;
        if may_send {
            match timeout(wait, self.flush(WhenFull::Stay)).await {
                Ok(false) => return,
                // What was refused is a new flush, or Redis would answer it from its receipt.
                Ok(true) => self.next_sequence(),
                Err(_) => is_unanswered = true,
            }
        }
        let flush = self.to_kept();
        if flush.count() == 0 {
            return self.batch.clear();
        }
        match kept.folder.add(flush).await {
            Ok(()) => {
                if may_send {
                    warn!(
                        "redis queue keeps publishes in {} until Redis takes them",
                        kept.folder.path.display()
                    );
                }
                self.hand_over(kept, is_unanswered);
            }
            Err(error) => {
                let is_full = error.kind() == ErrorKind::StorageFull;
                let code = if is_full { Code::PublishBufferFull } else { Code::Unavailable };
                let cause = format!("can not keep publishes in {}: {error}", kept.folder.path.display());
                self.go_on_without_keeping(kept, code, &cause).await;
            }
        }
    }

    /// The flush waits for Redis as it does without the plugin, unless it would overtake kept ones.
    async fn go_on_without_keeping(&mut self, kept: &Kept, code: Code, cause: &str) {
        if kept.has_any(&self.channel.name) {
            let batch = self.batch.drain(..).flatten().collect();
            return self.reject(batch, code, cause);
        }
        error!("redis queue channel ({}): publishes wait in memory: {cause}", self.channel.name);
        self.flush(WhenFull::Reject).await;
    }

    fn to_kept(&self) -> SpooledFlush {
        let timeout = self.publisher.context.config.publish_timeout;
        let keep = |publish: &Publish| {
            let age = (Instant::now() + timeout).saturating_duration_since(publish.deadline);
            // Rounded up: a delayed message is never early.
            let published_at_ms = (now_ms() + 1).saturating_sub(age.as_millis() as u64);
            SpooledPublish { published_at_ms, message: publish.message.clone() }
        };
        SpooledFlush {
            channel: self.channel.name.clone(),
            token: self.token.clone(),
            sequence: self.sequence,
            publishes: self.batch.iter().map(|publish| publish.as_ref().map(keep)).collect(),
        }
    }

    fn hand_over(&mut self, kept: &Arc<Kept>, is_unanswered: bool) {
        let (context, name) = (&kept.context, &self.channel.name);
        let faults = mem::replace(&mut self.faults, context.fault_tracker(&self.channel));
        kept.ensure_sender(fingerprint(name), is_unanswered.then_some(faults));
        // A later flush with the same token would replace the receipt of this one.
        *self.publisher.token.lock() = random_token();
        let (token, batch) = (mem::replace(&mut self.token, random_token()), mem::take(&mut self.batch));
        let publishes = || batch.iter().flatten();
        self.publisher.settled(name, publishes().count(), publishes().map(Publish::cost).sum());
        let calls = publishes().filter(|publish| !publish.wants_id).map(|publish| publish.call).collect();
        context.mailbox.post(Event::Stored { calls });

        let wanting_id = publishes().filter(|publish| publish.wants_id);
        if let Some(deadline) = wanting_id.map(|publish| publish.deadline).max() {
            let call_of = |publish: &Publish| publish.wants_id.then_some(publish.call);
            let calls = batch.iter().map(|publish| publish.as_ref().map(call_of)).collect();
            let enqueues = Enqueues { channel: self.channel.clone(), token, sequence: self.sequence, calls };
            context.tasks.spawn(enqueues.answer(kept.clone(), deadline));
        }
    }
}

/// The calls of a kept flush that want their message's id. Only Redis can give it.
struct Enqueues {
    channel: Arc<Channel>,
    token: String,
    sequence: u64,
    /// By the same places as the flush's publishes.
    calls: Vec<Option<Option<CallId>>>,
}

impl Enqueues {
    async fn answer(mut self, kept: Arc<Kept>, deadline: Instant) {
        _ = timeout_at(deadline.into(), self.follow_receipts(&kept)).await;
        let calls = Vec::from_iter(self.calls.into_iter().flatten().flatten());
        if !calls.is_empty() {
            let name = &self.channel.name;
            let text =
                format!("the message for {name:?} is kept until Redis takes it, so its id is not known");
            kept.context.mailbox.post(Event::Failed { calls, error: Error::new(Code::PublishTimeout, text) });
        }
    }

    /// Any process may send the flush, in any number of parts, and each part leaves a receipt.
    async fn follow_receipts(&mut self, kept: &Kept) {
        let (context, channel) = (&kept.context, &*self.channel);
        _ = timeout(RECEIPT_POLL, kept.all_sent(&channel.name)).await;
        while !self.calls.is_empty() {
            let store = Store { channel, link: &context.publishing };
            let Ok(Some(receipt)) = store.receipt(&self.token, self.sequence).await else {
                sleep(RECEIPT_POLL).await;
                continue;
            };
            for (call, result) in self.calls.iter_mut().zip(receipt.results()) {
                let Some(call) = call else { continue };
                let reply = match result {
                    Published::Stored(id) => json!({ "id": id, "duplicate": false }),
                    Published::Duplicate(id) => json!({ "id": id, "duplicate": true }),
                    Published::Full(_) | Published::TooLarge => continue,
                };
                if let Some(call) = call.take() {
                    context.mailbox.post(Event::reply(call, &reply));
                }
            }
            rest_of(&mut self.token, &mut self.calls, &receipt);
        }
    }
}
