//! Every publish option. JavaScript and the command line both take their lists from the table here.
//!
//! `docs/architecture.md` lists what else a new option needs.

use napi_derive::napi;
use serde::{Deserialize, Serialize};

use self::OptionsOf::{Channel, HostPublish, Publish, Schedule};
use super::backoff::Backoff;
use super::fields::{Fields, MAX_WAIT_MS, NO_VARIABLE};
use super::group::{MAX_PRIORITY, check_group};
use super::message_id;
use crate::error::{Error, Result};

const MAX_KEY_BYTES: usize = 1024;
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

pub struct PublishOption {
    pub name: &'static str,
    pub kind: OptionKind,
    /// The calls that accept it.
    of: &'static [OptionsOf],
    /// Checks the option, and notes what the queue must act on. It is called only for an option that is given.
    read: fn(&Fields, &mut PublishExtras) -> Result<()>,
    /// The field that it adds to the message's entry. `Message` must read it, and list it in `further_fields`.
    field: Option<EntryField>,
}

/// A field's name, and its value for a message that has one.
type EntryField = (&'static str, fn(&PublishExtras) -> Option<&str>);

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, PartialEq)]
pub enum OptionKind {
    /// It is stored in the message's options, which the handler gets as `queueOptions`.
    InOptions,
    /// The same, and any whole number from 0 is valid. JavaScript checks that itself, to save the call to Rust.
    Count,
    /// It travels in `PublishExtras`, and is left out of `queueOptions`, because handlers often publish again with the
    /// options that they were given. A new option is usually of this kind, which takes no name away from `data`.
    Extra,
}

/// The calls that take publish options.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, PartialEq)]
pub enum OptionsOf {
    /// `queue.publish`. It gets no new options, because it stores every key that it does not know as data.
    HostPublish,
    /// A typed channel's `publish`.
    Publish,
    /// `queue.channel`, which takes defaults.
    Channel,
    /// A schedule's `options`.
    Schedule,
}

const OPTIONS: &[PublishOption] = &[
    PublishOption {
        name: "timeout",
        kind: OptionKind::Count,
        of: &[HostPublish, Publish, Channel, Schedule],
        read: |fields, _| fields.number("timeout", NO_VARIABLE, 0.0..=MAX_SAFE_INTEGER as f64).map(drop),
        field: None,
    },
    PublishOption {
        name: "maxRetries",
        kind: OptionKind::Count,
        of: &[HostPublish, Publish, Channel, Schedule],
        read: |fields, _| fields.whole("maxRetries", NO_VARIABLE, 0..=MAX_SAFE_INTEGER).map(drop),
        field: None,
    },
    PublishOption {
        name: "retried",
        kind: OptionKind::Count,
        of: &[HostPublish],
        read: |fields, _| fields.whole("retried", NO_VARIABLE, 0..=MAX_SAFE_INTEGER).map(drop),
        field: None,
    },
    PublishOption {
        name: "backoff",
        kind: OptionKind::InOptions,
        of: &[HostPublish, Publish, Channel, Schedule],
        read: |fields, _| Backoff::read(fields).map(drop),
        field: None,
    },
    PublishOption {
        name: "delay",
        kind: OptionKind::Extra,
        of: &[HostPublish, Publish],
        read: |fields, extras| {
            extras.delay_ms = milliseconds(fields, "delay", 0)?.unwrap_or(0);
            Ok(())
        },
        field: None,
    },
    PublishOption {
        name: "dedupe",
        kind: OptionKind::Extra,
        of: &[HostPublish, Publish],
        read: read_dedupe,
        field: None,
    },
    PublishOption {
        name: "debounce",
        kind: OptionKind::Extra,
        of: &[Publish],
        read: read_debounce,
        field: Some(("debounced", |extras| extras.debounce.as_ref().map(|_| "1"))),
    },
    // No caller gives this one. Telemetry adds it.
    PublishOption {
        name: "traceparent",
        kind: OptionKind::Extra,
        of: &[],
        read: |fields, extras| {
            extras.traceparent = fields.text("traceparent")?.map(str::to_owned);
            Ok(())
        },
        field: Some(("traceparent", |extras| extras.traceparent.as_deref())),
    },
    PublishOption {
        name: "id",
        kind: OptionKind::Extra,
        of: &[Publish],
        read: |fields, extras| {
            extras.id = fields.text("id")?.map(message_id::from_caller).transpose()?;
            Ok(())
        },
        field: Some(("messageId", |extras| extras.id.as_deref())),
    },
    PublishOption {
        name: "keep",
        kind: OptionKind::Extra,
        of: &[Publish, Channel, Schedule],
        read: |fields, extras| {
            extras.keep = milliseconds(fields, "keep", 0)?.filter(|ms| *ms > 0).map(|ms| ms.to_string());
            Ok(())
        },
        field: Some(("keep", |extras| extras.keep.as_deref())),
    },
    PublishOption {
        name: "group",
        kind: OptionKind::Extra,
        of: &[Publish, Schedule],
        read: |fields, extras| {
            extras.group = fields.text("group")?.map(check_group).transpose()?;
            Ok(())
        },
        field: Some(("queueGroup", |extras| extras.group.as_deref())),
    },
    PublishOption {
        name: "priority",
        kind: OptionKind::Extra,
        of: &[Publish, Channel, Schedule],
        read: |fields, extras| {
            let priority = fields.signed("priority", MAX_PRIORITY.into())?;
            extras.priority = priority.filter(|priority| *priority != 0).map(|priority| priority.to_string());
            Ok(())
        },
        field: Some(("queuePriority", |extras| extras.priority.as_deref())),
    },
];

/// The checked options that are not stored in a message's `options`. The spool's files hold this struct as JSON,
/// so its fields must not be renamed, and a new one needs a default.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PublishExtras {
    #[serde(skip_serializing_if = "is_zero")]
    pub delay_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dedupe: Option<Dedupe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// The caller's id, in the form of a `messageId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Milliseconds, as the text of the entry's field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The text of the entry's field. None stands for 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<String>,
    /// The option's `wait` is in `delay_ms`.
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

impl OptionsOf {
    pub fn list(self) -> impl Iterator<Item = &'static PublishOption> {
        OPTIONS.iter().filter(move |option| option.of.contains(&self))
    }

    pub(super) fn has(self, name: &str) -> bool {
        self.list().any(|option| option.name == name)
    }
}

pub(super) fn is_extra(name: &str) -> bool {
    OPTIONS.iter().any(|option| option.name == name && option.kind == OptionKind::Extra)
}

pub(super) fn is_stored(name: &str) -> bool {
    OPTIONS.iter().any(|option| option.name == name && option.kind != OptionKind::Extra)
}

impl PublishExtras {
    /// Checks every option in a JSON object, the stored ones too.
    pub fn parse(json: &str) -> Result<Self> {
        let fields = Fields::parse(json, &Vec::from_iter(OPTIONS.iter().map(|option| option.name)), None)?;
        let mut extras = Self::default();
        for option in OPTIONS.iter().filter(|option| fields.given(option.name).is_some()) {
            (option.read)(&fields, &mut extras)?;
        }
        Ok(extras)
    }

    /// The name and value of each field that these options add to the message's entry.
    pub(super) fn entry_fields(&self) -> impl Iterator<Item = [&str; 2]> {
        OPTIONS
            .iter()
            .filter_map(|option| option.field)
            .filter_map(|(name, value)| Some([name, value(self)?]))
    }
}

fn read_dedupe(fields: &Fields, extras: &mut PublishExtras) -> Result<()> {
    let dedupe = fields.nested("dedupe", &["key", "ttl"])?;
    let key = key(&dedupe, "dedupe")?;
    let ttl_ms = milliseconds(&dedupe, "ttl", 1)?.ok_or_else(|| dedupe.missing("ttl", NO_VARIABLE))?;
    extras.dedupe = Some(Dedupe { key, ttl_ms });
    Ok(())
}

fn read_debounce(fields: &Fields, extras: &mut PublishExtras) -> Result<()> {
    if let Some(other) = ["id", "delay", "dedupe"].into_iter().find(|name| fields.given(name).is_some()) {
        return Err(Error::option(format!(
            "debounce can not be used with {other}: it decides which publishes are one message, and when that runs"
        )));
    }
    let debounce = fields.nested("debounce", &["key", "wait", "maxWait"])?;
    let key = key(&debounce, "debounce")?;
    extras.delay_ms =
        milliseconds(&debounce, "wait", 1)?.ok_or_else(|| debounce.missing("wait", NO_VARIABLE))?;
    extras.debounce = Some(Debounce { key, max_wait_ms: milliseconds(&debounce, "maxWait", 1)? });
    Ok(())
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
