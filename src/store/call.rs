//! Calls a script with named fields, and reads a reply that has them. Both cross as MessagePack, which Redis's
//! Lua has built in. `library/prelude.lua` is the other side.

use ::redis::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_bytes::ByteBuf;
use serde_json::json;

use super::Store;
use super::scripts::{Resend, Script};
use crate::model::{Message, Policy, Prefix, random_token};
use crate::redis::{Fault, Reply, Request, reply};

/// Outlasts a resend, and a first send that the network delivers late.
const RECEIPT_LIFE_MS: u64 = 60_000;

pub(super) struct Call {
    request: Request,
    policy: Policy,
    prefix: Prefix,
    clock_offset_ms: u64,
    receipt: Option<Receipt>,
    attachments: usize,
}

/// Identifies a request that must not run twice. A sender's requests go one at a time, with one token and a rising
/// sequence. `library/receipts.lua` is the other side.
#[derive(Clone, Serialize)]
pub struct Receipt {
    pub(super) token: String,
    pub(super) life_ms: u64,
    pub(super) sequence: u64,
    /// Whether a Redis that is out of memory should refuse it.
    pub(super) adds_data: bool,
}

impl Receipt {
    pub fn new() -> Self {
        Self { token: random_token(), life_ms: RECEIPT_LIFE_MS, sequence: 0, adds_data: false }
    }

    /// For the sender's next request.
    pub fn next(&mut self) -> Self {
        self.sequence += 1;
        self.clone()
    }
}

impl Store<'_> {
    pub(super) fn call(self, script: &'static Script, receipt: Option<Receipt>) -> Call {
        let mut request = script.linked.lua.call(&self.keys_of(script));
        request.may_resend = match script.resend {
            Resend::Never => false,
            Resend::Receipt => receipt.is_some(),
            _ => true,
        };
        let prefix = self.channel.keys.prefix.clone();
        let clock_offset_ms = self.channel.clock_offset_ms();
        Call { request, policy: self.channel.policy, prefix, clock_offset_ms, receipt, attachments: 0 }
    }

    pub(super) fn keys_of(self, script: &'static Script) -> Vec<String> {
        script.linked.keys.iter().map(|key| self.channel.keys.get(*key)).collect()
    }

    pub(super) async fn run(self, script: &'static Script, request: &impl Serialize) -> Reply<Value> {
        self.send(&self.call(script, None).with(request)).await
    }

    pub(super) async fn run_once(
        self,
        script: &'static Script,
        receipt: Receipt,
        request: &impl Serialize,
    ) -> Reply<Value> {
        self.send(&self.call(script, Some(receipt)).with(request)).await
    }
}

impl Call {
    /// Returns its index in `attachments`.
    pub fn attach(&mut self, value: &[u8]) -> usize {
        self.request.arg(value);
        self.attachments += 1;
        self.attachments
    }

    /// Finishes the call with the script's `request`.
    pub fn with(mut self, fields: &impl Serialize) -> Request {
        let mut packed = Vec::new();
        let mut packer = rmp_serde::Serializer::new(&mut packed).with_struct_map();
        // Plain data into memory does not fail.
        let _ = match (self.prefix.as_str(), self.clock_offset_ms) {
            ("", 0) => (self.policy, &self.receipt, fields).serialize(&mut packer),
            (prefix, 0) => (self.policy, &self.receipt, fields, prefix).serialize(&mut packer),
            (prefix, offset) => (self.policy, &self.receipt, fields, prefix, offset).serialize(&mut packer),
        };
        self.request.arg(packed);
        self.request
    }
}

/// An active message as `Find.delivered_to` takes it, with the fields of the `further` objects.
pub(super) fn delivery_of<const N: usize>(
    message: &Message,
    further: [serde_json::Value; N],
) -> serde_json::Value {
    let delivery = json!({ "id": message.id, "key": message.key(), "count": message.count });
    let fields = [delivery].into_iter().chain(further).filter_map(|each| match each {
        serde_json::Value::Object(fields) => Some(fields),
        _ => None,
    });
    serde_json::Value::Object(fields.flatten().collect())
}

pub(super) fn unpack<T: DeserializeOwned>(value: Value) -> Reply<T> {
    rmp_serde::from_slice(&reply::bytes(value)?).map_err(|_| Fault::unexpected_reply())
}

/// Others may have stored any bytes.
pub(super) fn text<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(String::from_utf8_lossy(&ByteBuf::deserialize(from)?).into_owned())
}

pub(super) fn optional_text<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<ByteBuf>::deserialize(from)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// Negative numbers count as 0: an idle time is negative after the server's clock was set back.
pub(super) fn number<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    f64::deserialize(from).map(|number| number as u64)
}

pub(super) fn optional_number<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    number(from).map(Some)
}
