//! Decides when a flush goes to the spool: when Redis does not answer, when the channel is full, or when earlier
//! publishes of the channel are still there.

use std::io::ErrorKind;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::timeout;
use tracing::{error, warn};

use super::{Sender, WhenFull};
use crate::context::mailbox::Event;
use crate::error::Code;
use crate::model::random_token;
use crate::publisher::Publish;
use crate::publisher::spool::{AwaitedIds, Spool, SpooledFlush, SpooledPublish};

/// How long the first flush of an outage waits for Redis. Later ones go to the spool at once.
const MAX_WAIT: Duration = Duration::from_secs(2);
/// How long a new flush waits for the channel's spooled ones to be sent. Without this wait, a busy publisher could
/// fill the spool as fast as it is emptied.
const MAX_WAIT_BEHIND_SPOOL: Duration = Duration::from_millis(100);

impl Sender {
    /// Returns when the first publishes of the batch are settled, or all are in the spool.
    pub(super) async fn flush_or_spool(&mut self, spool: &Arc<Spool>) {
        let wait = MAX_WAIT.min(self.publisher.context.config.publish_timeout / 2);
        let may_send = self.batch.is_empty()
            || !spool.is_in_outage()
                && timeout(MAX_WAIT_BEHIND_SPOOL, spool.all_sent(&self.channel.name)).await.is_ok();
        let mut is_unanswered = false;
        if may_send {
            match timeout(wait, self.flush(WhenFull::Stay)).await {
                Ok(false) => return,
                // The refused publishes need a new number, or Redis would repeat its refusal from the receipt.
                Ok(true) => self.next_sequence(),
                Err(_) => is_unanswered = true,
            }
        }
        let flush = self.to_spooled();
        if flush.count() == 0 {
            return self.batch.clear();
        }
        match spool.add(flush).await {
            Ok(()) => {
                if may_send {
                    warn!("redis queue keeps publishes in {} until Redis takes them", spool.path());
                }
                self.leave_to_spool(spool, is_unanswered);
            }
            Err(error) => {
                let is_full = error.kind() == ErrorKind::StorageFull;
                let code = if is_full { Code::PublishBufferFull } else { Code::Unavailable };
                let cause = format!("can not keep publishes in {}: {error}", spool.path());
                self.go_on_without_spool(spool, code, &cause).await;
            }
        }
    }

    /// The flush waits for Redis as it does without the plugin, unless it would overtake spooled ones.
    async fn go_on_without_spool(&mut self, spool: &Spool, code: Code, cause: &str) {
        if spool.has_any(&self.channel.name) {
            let batch = self.batch.drain(..).flatten().collect();
            return self.reject(batch, code, cause);
        }
        error!("redis queue channel ({}): publishes wait in memory: {cause}", self.channel.name);
        self.flush(WhenFull::Reject).await;
    }

    fn to_spooled(&self) -> SpooledFlush {
        let timeout = self.publisher.context.config.publish_timeout;
        let spooled = |publish: &Publish| {
            let age = (Instant::now() + timeout).saturating_duration_since(publish.deadline);
            SpooledPublish::new(publish.message.clone(), age)
        };
        SpooledFlush {
            channel: self.channel.name.clone(),
            token: self.token.clone(),
            sequence: self.sequence,
            publishes: self.batch.iter().map(|publish| publish.as_ref().map(spooled)).collect(),
        }
    }

    /// The batch is in a file now, so its publishes resolve. Those that want their id go on waiting for it.
    fn leave_to_spool(&mut self, spool: &Arc<Spool>, is_unanswered: bool) {
        let (context, name) = (&self.publisher.context, &self.channel.name);
        let faults = mem::replace(&mut self.faults, context.fault_tracker(&self.channel));
        spool.resend(name, is_unanswered.then_some(faults));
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
            let ids = AwaitedIds { channel: self.channel.clone(), token, sequence: self.sequence, calls };
            context.tasks.spawn(ids.answer(spool.clone(), deadline));
        }
    }
}
