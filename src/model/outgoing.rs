//! A message on its way to Redis, and the options that steer its publish.

use serde::{Deserialize, Serialize};

use super::group::MAX_PRIORITY;
use super::{check_group, message_id};
use crate::error::{Error, Result};
use crate::model::{Backoff, Fields, MAX_WAIT_MS, NO_VARIABLE};

const MAX_KEY_BYTES: usize = 1024;
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// Kept publishes are stored in this form, so a new field needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outgoing {
    pub content: String,
    pub options: String,
    /// Boxed, since most messages have none.
    pub extras: Option<Box<PublishExtras>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PublishExtras {
    #[serde(skip_serializing_if = "is_zero")]
    pub delay_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dedupe: Option<Dedupe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// The caller's own, as a `messageId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Milliseconds, as the entry's field has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// As the entry's field has it; none for 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<String>,
    /// Its `wait` is `delay_ms`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debounce: Option<Debounce>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Debounce {
    pub key: String,
    pub max_wait_ms: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dedupe {
    pub key: String,
    pub ttl_ms: u64,
}

impl Outgoing {
    pub fn size(&self) -> usize {
        self.content.len() + self.options.len()
    }

    /// Those of its entry, as names and values.
    pub fn fields(&self) -> Vec<&str> {
        let mut fields = vec!["content", &self.content, "options", &self.options];
        if let Some(PublishExtras { traceparent, id, keep, group, priority, debounce, .. }) =
            self.extras.as_deref()
        {
            fields.extend(debounce.iter().flat_map(|_| ["debounced", "1"]));
            let names = ["traceparent", "messageId", "keep", "queueGroup", "queuePriority"];
            for (name, value) in names.into_iter().zip([traceparent, id, keep, group, priority]) {
                fields.extend(value.as_deref().map(|value| [name, value]).into_iter().flatten());
            }
        }
        fields
    }
}

impl PublishExtras {
    /// Checks every publish option that the queue acts on, and keeps those that are not stored in `options`.
    pub fn parse(json: &str) -> Result<Self> {
        let known = [
            "timeout",
            "maxRetries",
            "retried",
            "backoff",
            "delay",
            "dedupe",
            "traceparent",
            "id",
            "keep",
            "debounce",
            "group",
            "priority",
        ];
        let fields = Fields::parse(json, &known, None)?;
        fields.number("timeout", NO_VARIABLE, 0.0..=MAX_SAFE_INTEGER as f64)?;
        fields.whole("maxRetries", NO_VARIABLE, 0..=MAX_SAFE_INTEGER)?;
        fields.whole("retried", NO_VARIABLE, 0..=MAX_SAFE_INTEGER)?;
        Backoff::read(&fields)?;
        let dedupe = fields.given("dedupe").map(|_| Dedupe::read(&fields.nested("dedupe", &["key", "ttl"])?));
        let (debounce, wait_ms) =
            fields.given("debounce").map(|_| Debounce::read(&fields)).transpose()?.unzip();
        Ok(Self {
            delay_ms: wait_ms.or(milliseconds(&fields, "delay", 0)?).unwrap_or(0),
            dedupe: dedupe.transpose()?,
            traceparent: fields.text("traceparent")?.map(str::to_owned),
            id: fields.text("id")?.map(message_id::from_caller).transpose()?,
            keep: milliseconds(&fields, "keep", 0)?.filter(|ms| *ms > 0).map(|ms| ms.to_string()),
            group: fields.text("group")?.map(check_group).transpose()?,
            priority: fields
                .signed("priority", MAX_PRIORITY.into())?
                .filter(|priority| *priority != 0)
                .map(|priority| priority.to_string()),
            debounce,
        })
    }
}

impl Dedupe {
    fn read(fields: &Fields) -> Result<Self> {
        let (key, ttl) = (key(fields, "dedupe")?, milliseconds(fields, "ttl", 1)?);
        Ok(Self { key, ttl_ms: ttl.ok_or_else(|| fields.missing("ttl", NO_VARIABLE))? })
    }
}

impl Debounce {
    /// With its wait.
    fn read(options: &Fields) -> Result<(Self, u64)> {
        if let Some(other) = ["id", "delay", "dedupe"].into_iter().find(|name| options.given(name).is_some())
        {
            return Err(Error::option(format!(
                "debounce can not be used with {other}: it decides which publishes are one message, and when that runs"
            )));
        }
        let fields = options.nested("debounce", &["key", "wait", "maxWait"])?;
        let key = key(&fields, "debounce")?;
        let wait = milliseconds(&fields, "wait", 1)?.ok_or_else(|| fields.missing("wait", NO_VARIABLE))?;
        Ok((Self { key, max_wait_ms: milliseconds(&fields, "maxWait", 1)? }, wait))
    }
}

fn key(fields: &Fields, option: &str) -> Result<String> {
    let key = fields.text("key")?.filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len()));
    let wrong = || Error::option(format!("{option}.key must be a string of 1 to {MAX_KEY_BYTES} bytes"));
    key.map(str::to_owned).ok_or_else(wrong)
}

fn is_zero(ms: &u64) -> bool {
    *ms == 0
}

fn milliseconds(fields: &Fields, name: &str, least: u64) -> Result<Option<u64>> {
    Ok(fields.number(name, NO_VARIABLE, least as f64..=MAX_WAIT_MS as f64)?.map(|ms| ms.ceil() as u64))
}
