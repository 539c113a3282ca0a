//! Answers the callers who want the id of a spooled message. Only Redis can give it, so they wait for the receipt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::{sleep, timeout, timeout_at};

use super::Spool;
use super::flush::reduce_to_unstored;
use crate::context::mailbox::{CallId, Event};
use crate::error::{Code, Error};
use crate::store::{Channel, Published, Store};

/// How often Redis is asked for the receipt.
const RECEIPT_POLL: Duration = Duration::from_secs(1);

pub struct AwaitedIds {
    pub channel: Arc<Channel>,
    pub token: String,
    pub sequence: u64,
    /// One for each publish of the flush. The outer None is a publish that has timed out, and the inner one is
    /// a publish whose caller needs no answer.
    pub calls: Vec<Option<Option<CallId>>>,
}

impl AwaitedIds {
    pub async fn answer(mut self, spool: Arc<Spool>, deadline: Instant) {
        _ = timeout_at(deadline.into(), self.follow_receipts(&spool)).await;
        let calls = Vec::from_iter(self.calls.into_iter().flatten().flatten());
        if !calls.is_empty() {
            let name = &self.channel.name;
            let text =
                format!("the message for {name:?} is kept until Redis takes it, so its id is not known");
            spool
                .context
                .mailbox
                .post(Event::Failed { calls, error: Error::new(Code::PublishTimeout, text) });
        }
    }

    /// Any process may send the flush, in any number of parts, and each part leaves a receipt.
    async fn follow_receipts(&mut self, spool: &Spool) {
        let (context, channel) = (&spool.context, &*self.channel);
        _ = timeout(RECEIPT_POLL, spool.all_sent(&channel.name)).await;
        while !self.calls.is_empty() {
            let store = Store { channel, link: &context.publishing };
            let Ok(Some(mut receipt)) = store.receipt(&self.token, self.sequence).await else {
                sleep(RECEIPT_POLL).await;
                continue;
            };
            receipt.find_too_large(&self.calls);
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
            reduce_to_unstored(&mut self.token, &mut self.calls, &receipt);
        }
    }
}
