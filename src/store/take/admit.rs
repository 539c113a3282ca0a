//! Taking messages from a ruled channel, and keeping its lines true.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::message::{Message, Success};
use crate::redis::Reply;
use crate::redis::reply::{self, Items};
use crate::store::call::{optional_number, unpack};
use crate::store::settle::AcknowledgeRequest;
use crate::store::{Store, scripts};

/// `admit.lua` describes the fields.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct AdmitRequest {
    pub free: usize,
    pub count: usize,
    pub max_bytes: usize,
    pub is_plains_turn: bool,
    pub may_end: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Admission {
    pub is_ruled: bool,
    /// A limit counts what is admitted, so nothing may be read ahead.
    pub is_limited: bool,
    pub is_plains_turn: bool,
    /// Some of the messages have a group or priority.
    pub has_ruled: bool,
    /// Asking again at once may bring more.
    pub has_more: bool,
    /// Until a rate or a rest lets more through.
    #[serde(deserialize_with = "optional_number")]
    pub wait_ms: Option<u64>,
}

#[derive(Serialize)]
struct Request<'a> {
    consumer: &'a str,
    era: Option<String>,
    successes: Option<AcknowledgeRequest<'a>>,
    #[serde(flatten)]
    rest: AdmitRequest,
}

impl Store<'_> {
    /// `successes` are written first. None of them may have an outcome to keep.
    pub async fn admit(
        self,
        consumer: &str,
        era: Option<String>,
        request: AdmitRequest,
        successes: &[Success],
    ) -> Reply<(Admission, Vec<Message>)> {
        let successes = (!successes.is_empty()).then(|| AcknowledgeRequest::new(consumer, successes));
        let mut items = Items::of(
            self.run(&scripts::ADMIT, &Request { consumer, era, successes, rest: request }).await?,
        )?;
        let admission = unpack(items.value())?;
        let messages = items.map(|entry| {
            let mut entry = Items::of(entry)?;
            Ok(Message::from_fields(entry.parsed()?, 1, Items::of(entry.value())?.fields()))
        });
        Ok((admission, messages.collect::<Reply<_>>()?))
    }

    /// Checks some of the lines after one. Returns the line to go on after; none at the end.
    pub async fn sweep(self, after: Option<&[u8]>) -> Reply<Option<Vec<u8>>> {
        let mut call = self.call(&scripts::SWEEP, None, []);
        let request = json!({ "after": after.map(|line| call.attach(line)) });
        match self.send(&call.with(&request)).await? {
            ::redis::Value::Nil => Ok(None),
            line => reply::bytes(line).map(Some),
        }
    }

    pub async fn sweep_all(self) -> Reply<()> {
        let mut after = self.sweep(None).await?;
        while let Some(line) = after {
            after = self.sweep(Some(&line)).await?;
        }
        Ok(())
    }
}
