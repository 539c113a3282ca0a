//! A message on its way to Redis.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::publish_options::{PublishExtras, is_extra};
use super::timeout::NO_TIMEOUT_MS;
use crate::error::Result;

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
    /// This is for the command line. JavaScript splits its options itself, so that Rust need not parse them.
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

    pub fn size(&self) -> usize {
        self.content.len() + self.options.len()
    }

    /// The fields of its entry, as names and values that alternate.
    pub fn fields(&self) -> Vec<&str> {
        let mut fields = vec!["content", &self.content, "options", &self.options];
        fields.extend(self.extras.iter().flat_map(|extras| extras.entry_fields()).flatten());
        fields
    }
}
