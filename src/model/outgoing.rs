//! A message on its way to Redis.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::fields::Fields;
use super::publish_options::{OptionsOf, PublishExtras, is_extra, is_stored};
use super::timeout::NO_TIMEOUT_MS;
use crate::error::{Code, Error, Result};

/// The spool's files hold this struct as JSON, so its fields must not be renamed, and a new one needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outgoing {
    pub content: String,
    pub options: String,
    /// Boxed, since most messages have none.
    pub extras: Option<Box<PublishExtras>>,
}

impl Outgoing {
    /// Checks the publish options and splits off those that are not stored. `data` is stored beside the others.
    /// JavaScript splits its options itself, so that Rust need not parse them.
    pub fn with_options(
        content: String,
        mut options: Map<String, Value>,
        data: Map<String, Value>,
    ) -> Result<Self> {
        options.retain(|_, value| !value.is_null());
        let extras = PublishExtras::parse(&Value::from(options.clone()).to_string())?;
        let extras = options.keys().any(|name| is_extra(name)).then(|| Box::new(extras));
        options.retain(|name, _| !is_extra(name));
        if let Some(timeout) = options.get_mut("timeout").filter(|timeout| **timeout == 0) {
            *timeout = NO_TIMEOUT_MS.into();
        }
        options.extend(data);
        Ok(Self { content, options: Value::from(options).to_string(), extras })
    }

    /// A message without content, from the options of a typed `publish` as JSON text.
    pub fn with_typed_options(json: &str) -> Result<Self> {
        let known = Vec::from_iter(OptionsOf::Publish.list().map(|option| option.name).chain(["data"]));
        let mut options = Fields::parse(json, &known, None)?.into_given();
        let data = match options.remove("data") {
            Some(Value::Object(data)) => data,
            None | Some(Value::Null) => Map::new(),
            Some(_) => return Err(Error::option("data must be an object")),
        };
        if let Some(taken) = data.keys().find(|name| is_stored(name)) {
            return Err(Error::option(format!(
                "data can not have the key {taken}, which the queue itself stores"
            )));
        }
        Self::with_options(String::new(), options, data)
    }

    pub fn check_size(&self, limit: usize) -> Result<()> {
        check_size((self.content.len(), self.options.len()), limit)
    }

    pub fn size(&self) -> usize {
        self.content.len() + self.options.len()
    }

    /// The fields of its entry, as names and values that alternate.
    pub fn fields(&self) -> Vec<&str> {
        ["content", &self.content, "options", &self.options]
            .into_iter()
            .chain(self.further_fields())
            .collect()
    }

    /// Those behind `content` and `options`.
    pub fn further_fields(&self) -> impl Iterator<Item = &str> {
        self.extras.iter().flat_map(|extras| extras.entry_fields()).flatten()
    }
}

pub fn check_size((content, options): (usize, usize), limit: usize) -> Result<()> {
    /// So that a small limit, which is meant for content, leaves room for ordinary options.
    const OPTIONS_ALLOWANCE: usize = 64 << 10;
    let (part, size) = match (content, options) {
        (size, _) if size > limit => ("message is", size),
        (_, size) if size > limit.max(OPTIONS_ALLOWANCE) => ("message's options are", size),
        _ => return Ok(()),
    };
    Err(Error::new(
        Code::MessageTooLarge,
        format!("the {part} {size} bytes of JSON, and maxMessageSize is {limit}"),
    ))
}
