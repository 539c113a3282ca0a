//! The checks of an operation's arguments.

use std::marker::PhantomData;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::admin::{Filter, Naming, Narrowed, Page, Selection};
use crate::error::{Code, Error, Result};
use crate::model::schedule::Schedule;
use crate::model::{Fields, MAX_WAIT_MS, NO_VARIABLE, check_group};
use crate::store::Place;

/// An argument as the caller gave it, so that a wrong one is refused by name. TypeScript sees `Expected`.
pub struct Unchecked<Expected> {
    /// Null is not absent: it must not mean "all".
    given: Option<Value>,
    expected: PhantomData<Expected>,
}

impl<'de, Expected> Deserialize<'de> for Unchecked<Expected> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        // Serde has read the whole operation by now, so only a field that is absent can fail.
        Ok(Self { given: Value::deserialize(deserializer).ok(), expected: PhantomData })
    }
}

impl<Expected> Unchecked<Expected> {
    fn fields(&self, known: &[&str]) -> Result<Fields<'static>> {
        Fields::parse(&self.given.as_ref().unwrap_or(&Value::Null).to_string(), known, None)
    }
}

impl Unchecked<String> {
    pub fn name(&self) -> Result<&str> {
        let name = self.given.as_ref().and_then(Value::as_str);
        name.ok_or_else(|| Error::argument("the channel must be a string"))
    }

    pub fn id(&self) -> Result<&str> {
        let id = self.given.as_ref().and_then(Value::as_str);
        id.ok_or_else(|| Error::argument("the id must be a string of whole characters"))
    }
}

impl Unchecked<Option<Vec<String>>> {
    pub fn strings(&self, name: &str) -> Result<Option<Vec<String>>> {
        let wrong = |_| Error::argument(format!("{name} must be an array of strings"));
        self.given.as_ref().map(|list| Vec::deserialize(list).map_err(wrong)).transpose()
    }

    pub fn selection(&self) -> Result<Selection> {
        Ok(self.strings("ids")?.map_or(Selection::All, |ids| Selection::Named(ids, Naming::Either)))
    }

    /// Without ids, the filter and the mark narrow "all".
    pub fn or_narrowed(
        &self,
        filter: Unchecked<Option<Narrowing>>,
        mark: Option<String>,
    ) -> Result<Selection> {
        match self.selection()? {
            Selection::All => Ok(Narrowed { filter: filter.check()?, mark }.into()),
            named => Ok(named),
        }
    }
}

impl Unchecked<Option<Narrowing>> {
    pub fn check(&self) -> Result<Filter> {
        let filter =
            self.fields(&["search", "error"]).and_then(|fields| filter_in(&fields)).map_err(as_argument)?;
        if self.given.is_some() && filter.finds_all() {
            return Err(Error::argument("search or error must be a string"));
        }
        Ok(filter)
    }
}

impl Unchecked<Option<Page>> {
    pub fn check(&self) -> Result<Page> {
        self.check_among(&["after", "limit", "maxContentBytes", "search"], Page::WHOLE)
    }

    pub fn check_for_groups(&self) -> Result<Page> {
        self.check_among(&["after", "limit", "search", "order"], 0)
    }

    pub fn check_for(&self, place: Place) -> Result<Page> {
        match place {
            Place::Dead => {
                self.check_among(&["after", "limit", "maxContentBytes", "search", "error"], Page::WHOLE)
            }
            Place::Active => self.check_among(&["after", "limit", "maxContentBytes", "search"], 0),
            _ => self.check(),
        }
    }

    fn check_among(&self, known: &[&str], content_bytes: u64) -> Result<Page> {
        let read = || {
            let fields = self.fields(known)?;
            Ok(Page {
                after: fields.text("after")?.map(str::to_owned),
                limit: fields.whole("limit", NO_VARIABLE, 1..=1000)?.unwrap_or(100) as usize,
                content_bytes: fields
                    .whole("maxContentBytes", NO_VARIABLE, 0..=Page::WHOLE)?
                    .unwrap_or(content_bytes),
                filter: filter_in(&fields)?,
                is_slice: false,
                wants_next: false,
                is_by_name: fields
                    .keyword("order", NO_VARIABLE, &[("backlog", false), ("name", true)])?
                    .unwrap_or(false),
            })
        };
        read().map_err(as_argument)
    }
}

fn filter_in(fields: &Fields) -> Result<Filter> {
    Filter::new(fields.text("search")?, fields.text("error")?)
}

fn as_argument(error: Error) -> Error {
    Error { code: Code::InvalidArgument, ..error }
}

/// Names for TypeScript.
pub struct ChannelSettings;
pub struct GroupOption;
pub struct Narrowing;
pub struct ScheduleTiming;

impl Unchecked<ScheduleTiming> {
    pub fn check(&self) -> Result<Fields<'static>> {
        self.fields(&Schedule::KEYS)
    }
}

impl Unchecked<ChannelSettings> {
    pub fn into_given(self) -> Value {
        self.given.unwrap_or_default()
    }
}

impl Unchecked<Option<GroupOption>> {
    pub fn group(&self) -> Result<Option<String>> {
        if self.given.as_ref().is_none_or(Value::is_null) {
            return Ok(None);
        }
        // A group that is missing by mistake must not mean the whole channel.
        check_group(self.fields(&["group"])?.text("group")?.unwrap_or_default()).map(Some)
    }
}

pub struct CloseOptions {
    pub timeout: Option<Duration>,
}

impl Unchecked<Option<CloseOptions>> {
    pub fn check(&self) -> Result<CloseOptions> {
        self.check_among(&["timeout"])
    }

    /// `known` has the keys that stay in JavaScript too.
    pub fn check_among(&self, known: &[&str]) -> Result<CloseOptions> {
        let timeout = self.fields(known)?.number("timeout", NO_VARIABLE, 0.0..=MAX_WAIT_MS as f64)?;
        Ok(CloseOptions { timeout: timeout.map(|ms| Duration::from_millis(ms as u64)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::operation::Operation;

    fn purged(ids: &str) -> Result<Option<Vec<String>>> {
        match Operation::parse(&format!(r#"{{"type":"purge","channel":"mail"{ids}}}"#))? {
            Operation::Purge { ids, .. } => ids.strings("ids"),
            _ => Err(Error::new(Code::Internal, "another operation")),
        }
    }

    #[test]
    fn only_absent_ids_mean_all() {
        assert!(matches!(purged(""), Ok(None)));
        assert!(matches!(purged(r#","ids":[]"#), Ok(Some(ids)) if ids.is_empty()));
        for wrong in ["null", r#""1-0""#, "[1]", "{}"] {
            let refused = purged(&format!(r#","ids":{wrong}"#)).map_err(|error| error.message);
            assert_eq!(refused, Err("ids must be an array of strings".to_owned()));
        }
    }
}
