//! What `configure` stores for a channel or for one of its groups: how it is checked, merged and read.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::{Backoff, Fields, MAX_COUNT, MAX_WAIT_MS, NO_VARIABLE, Overflow, Policy};
use crate::error::{Error, Result};

const OF_CHANNEL: &[&str] = &[
    "concurrency",
    "rate",
    "limit",
    "groups",
    "maxLen",
    "overflow",
    "deadLetterMaxLen",
    "deadline",
    "backoff",
];
const OF_ALL_GROUPS: &[&str] = &["concurrency", "rate", "maxLen", "onDead"];
const OF_ONE_GROUP: &[&str] = &["concurrency", "rate", "maxLen"];
const OF_LIMIT: &[&str] = &["rate"];
const MAX_LIMIT_NAME_BYTES: usize = 1024;

/// The stored settings that override an adapter's options. `library/prelude.lua` reads the same text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    max_len: Option<u64>,
    overflow: Option<Overflow>,
    dead_letter_max_len: Option<u64>,
    /// 0 is none.
    deadline_ms: Option<u64>,
    backoff: Option<Backoff>,
    /// The name of the shared limit.
    pub limit: Option<Arc<str>>,
    /// The channel has a `concurrency`, `rate` or `limit`.
    pub has_limits: bool,
    /// Its own, or a shared one.
    pub has_rate: bool,
    pub has_group_settings: bool,
}

/// A checked argument of `configure`.
pub struct SettingsChange(Map<String, Value>);

impl Settings {
    /// A later release may have stored more, so what makes no sense here counts as absent.
    pub fn from_stored(text: &str) -> Self {
        let mut settings = Self::default();
        if text.is_empty() {
            return settings;
        }
        for (name, value) in stored_object(text) {
            let alone = Value::from_iter([(name, value)]);
            let read = Fields::of(alone, OF_CHANNEL).and_then(|fields| settings.with(&fields));
            settings = read.unwrap_or(settings);
        }
        settings
    }

    pub fn policy(&self, of_adapter: Policy) -> Policy {
        Policy {
            max_len: self.max_len.unwrap_or(of_adapter.max_len),
            overflow: self.overflow.unwrap_or(of_adapter.overflow),
            dead_letter_max_len: self.dead_letter_max_len.unwrap_or(of_adapter.dead_letter_max_len),
        }
    }

    pub fn deadline(&self, of_adapter: Option<Duration>) -> Option<Duration> {
        self.deadline_ms.map_or(of_adapter, |ms| (ms > 0).then(|| Duration::from_millis(ms)))
    }

    pub fn backoff(&self, of_adapter: Option<Backoff>) -> Option<Backoff> {
        self.backoff.or(of_adapter)
    }

    fn with(&self, fields: &Fields) -> Result<Self> {
        let limit = fields.text("limit")?.map(check_limit_name).transpose()?;
        let has_rate = self.has_rate || fields.given("rate").is_some() || limit.is_some();
        let count = |name| fields.whole(name, NO_VARIABLE, 1..=MAX_COUNT);
        Ok(Self {
            max_len: count("maxLen")?.or(self.max_len),
            overflow: fields.keyword("overflow", NO_VARIABLE, &Overflow::NAMES)?.or(self.overflow),
            dead_letter_max_len: count("deadLetterMaxLen")?.or(self.dead_letter_max_len),
            deadline_ms: fields.whole("deadline", NO_VARIABLE, 0..=MAX_WAIT_MS)?.or(self.deadline_ms),
            backoff: Backoff::read(fields)?.or(self.backoff),
            has_limits: self.has_limits || has_rate || fields.given("concurrency").is_some(),
            has_rate,
            limit: limit.map(Arc::from).or_else(|| self.limit.clone()),
            has_group_settings: self.has_group_settings || fields.given("groups").is_some(),
        })
    }
}

impl SettingsChange {
    pub fn check(given: Value, is_for_group: bool) -> Result<Self> {
        Self::of(given, if is_for_group { OF_ONE_GROUP } else { OF_CHANNEL })
    }

    /// For a shared limit.
    pub fn check_for_limit(given: Value) -> Result<Self> {
        Self::of(given, OF_LIMIT)
    }

    fn of(given: Value, known: &[&str]) -> Result<Self> {
        let Value::Object(mut change) = given.clone() else {
            return Err(Error::option(format!(
                "the settings must be an object with the keys {}",
                known.join(", ")
            )));
        };
        let fields = Fields::of(given, known)?;
        check_limits(&fields)?;
        let groups = fields.nested("groups", OF_ALL_GROUPS)?;
        check_limits(&groups)?;
        groups.keyword("onDead", NO_VARIABLE, &[("continue", ()), ("hold", ())])?;
        Settings::default().with(&fields)?;
        change
            .iter_mut()
            .filter(|(name, _)| *name != "limit")
            .for_each(|(_, value)| normalize_keywords(value));
        Ok(Self(change))
    }

    /// The text to store; empty when no setting is left.
    pub fn applied_to(&self, stored: &str) -> Result<String> {
        let mut settings = stored_object(stored);
        merge(&mut settings, &self.0);
        let is_empty = settings.is_empty();
        let settings = Value::Object(settings);
        for name in ["concurrency", "maxLen"] {
            let number = |path: String| settings.pointer(&path).and_then(Value::as_u64);
            if let Some((of_group, of_channel)) =
                number(format!("/groups/{name}")).zip(number(format!("/{name}")))
                && of_group > of_channel
            {
                return Err(Error::option(format!(
                    "groups.{name} ({of_group}) can not be above the channel's {name} ({of_channel})"
                )));
            }
        }
        Ok(if is_empty { String::new() } else { settings.to_string() })
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    /// The shared limit that a channel is to have.
    pub fn limit(&self) -> Option<&str> {
        self.0.get("limit")?.as_str()
    }

    pub fn concerns_all_groups(&self) -> bool {
        self.0.contains_key("groups")
    }
}

pub fn stored_object(text: &str) -> Map<String, Value> {
    serde_json::from_str(text).unwrap_or_default()
}

pub fn check_limit_name(name: &str) -> Result<&str> {
    match name.len() {
        // Its keys would have no hash tag.
        _ if name.starts_with('}') => Err(Error::option("a limit's name can not start with }")),
        1..=MAX_LIMIT_NAME_BYTES => Ok(name),
        _ => Err(Error::option(format!("a limit's name must have 1 to {MAX_LIMIT_NAME_BYTES} bytes"))),
    }
}

fn check_limits(fields: &Fields) -> Result<()> {
    fields.whole("concurrency", NO_VARIABLE, 1..=MAX_COUNT)?;
    fields.whole("maxLen", NO_VARIABLE, 1..=MAX_COUNT)?;
    if fields.given("rate").is_some() {
        let rate = fields.nested("rate", &["max", "per", "burst"])?;
        for (name, most) in [("max", MAX_COUNT), ("per", MAX_WAIT_MS)] {
            rate.whole(name, NO_VARIABLE, 1..=most)?.ok_or_else(|| rate.missing(name, NO_VARIABLE))?;
        }
        rate.whole("burst", NO_VARIABLE, 1..=MAX_COUNT)?;
    }
    Ok(())
}

/// Every other string among the settings is a keyword, which is accepted in any case but which scripts compare exactly.
fn normalize_keywords(value: &mut Value) {
    match value {
        Value::String(word) => *word = word.trim().to_ascii_lowercase(),
        Value::Object(inner) => inner.values_mut().for_each(normalize_keywords),
        _ => {}
    }
}

/// `groups` is merged key by key. `rate` and `backoff` are replaced whole.
fn merge(settings: &mut Map<String, Value>, change: &Map<String, Value>) {
    for (name, value) in change {
        let value = match value {
            Value::Object(change) if name == "groups" => {
                let mut groups = settings.get(name).and_then(Value::as_object).cloned().unwrap_or_default();
                merge(&mut groups, change);
                if groups.is_empty() { Value::Null } else { Value::Object(groups) }
            }
            value => value.clone(),
        };
        if value.is_null() {
            settings.shift_remove(name)
        } else {
            settings.insert(name.clone(), value)
        };
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn applied(stored: &Value, change: Value) -> String {
        SettingsChange::check(change, false).unwrap().applied_to(&stored.to_string()).unwrap()
    }

    #[test]
    fn a_change_touches_only_its_own_keys() {
        let stored = json!({ "later": 1, "maxLen": 5, "groups": { "concurrency": 2, "maxLen": 3 } });
        let change =
            json!({ "maxLen": null, "overflow": " Reject", "groups": { "maxLen": null, "onDead": "hold" } });
        let expected =
            json!({ "later": 1, "groups": { "concurrency": 2, "onDead": "hold" }, "overflow": "reject" });
        assert_eq!(applied(&stored, change), expected.to_string());
        assert_eq!(
            applied(&json!({ "groups": { "maxLen": 3 } }), json!({ "groups": { "maxLen": null } })),
            ""
        );
    }

    #[test]
    fn a_setting_that_makes_no_sense_does_not_hide_the_others() {
        let settings = Settings::from_stored(r#"{"later":1,"overflow":"spill","maxLen":7,"deadline":0}"#);
        assert_eq!(settings, Settings { max_len: Some(7), deadline_ms: Some(0), ..Settings::default() });
        assert_eq!(settings.deadline(Some(Duration::from_secs(1))), None);
        assert_eq!(Settings::from_stored("[oops"), Settings::default());
    }
}
