//! A call from JavaScript, and the checks of its arguments.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{Page, Selection};
use crate::config::{Fields, LONGEST_WAIT_MS, NO_VARIABLE};
use crate::error::{Code, Error, Result};

#[derive(Deserialize)]
pub struct Request {
    pub operation: String,
    #[serde(default)]
    channel: Value,
    /// A page, a list or options, as the operation takes. Null is not absent: it must not mean "all".
    #[serde(default, deserialize_with = "present")]
    argument: Option<Value>,
}

fn present<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Request {
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json)
            .map_err(|error| Error::argument(format!("the arguments are not valid: {error}")))
    }

    pub fn channel(&self) -> Result<&str> {
        self.channel.as_str().ok_or_else(|| Error::argument("the channel must be a string"))
    }

    pub fn channels(&self) -> Result<Option<Vec<String>>> {
        self.strings("channels")
    }

    pub fn selection(&self) -> Result<Selection> {
        Ok(self.strings("ids")?.map_or(Selection::All, Selection::Ids))
    }

    pub fn page(&self) -> Result<Page> {
        let read = || {
            let fields = self.fields(&["after", "limit", "maxContentBytes"])?;
            Ok(Page {
                after: fields.text("after")?.map(str::to_owned),
                limit: fields.whole("limit", NO_VARIABLE, 1..=1000)?.unwrap_or(100) as usize,
                content_bytes: fields
                    .whole("maxContentBytes", NO_VARIABLE, 0..=Page::WHOLE)?
                    .unwrap_or(Page::WHOLE),
            })
        };
        read().map_err(|error: Error| Error { code: Code::InvalidArgument, ..error })
    }

    pub fn close_timeout(&self) -> Result<Option<Duration>> {
        let timeout =
            self.fields(&["timeout"])?.number("timeout", NO_VARIABLE, 0.0..=LONGEST_WAIT_MS as f64)?;
        Ok(timeout.map(|ms| Duration::from_millis(ms as u64)))
    }

    fn fields(&self, known: &[&str]) -> Result<Fields<'static>> {
        Fields::parse(&self.argument.clone().unwrap_or_default().to_string(), known, None)
    }

    fn strings(&self, name: &str) -> Result<Option<Vec<String>>> {
        let wrong = |_| Error::argument(format!("{name} must be an array of strings"));
        self.argument.as_ref().map(|list| Vec::deserialize(list).map_err(wrong)).transpose()
    }
}
