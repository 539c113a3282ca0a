//! A step as it is stored, and what a parked message waits for.

use napi_derive::napi;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::text::first_line;

#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepKind {
    #[default]
    Run,
    Sleep,
    WaitFor,
    Call,
    Map,
    Publish,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepState {
    #[default]
    Running,
    /// For a time, a notification or children. A `run` waits for its retry.
    Waiting,
    Done,
    Failed,
    Cancelled,
    /// A later wait for the same event has taken its place.
    Replaced,
}

/// It is stored as one line of JSON, and then its `value`. Times are by Redis's clock.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub name: String,
    pub kind: StepKind,
    pub state: StepState,
    pub started: u64,
    /// Its place among the message's steps by when they ended, and that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<(u64, u64)>,
    /// The end of a sleep, a timeout or a backoff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retried: Option<u64>,
    /// Of its latest failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The message's round, for a failure that is not final. In a later round the step runs again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_in: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<Children>,
    /// JSON text: its result, or its `Failure`. The results of children stay with their family unless they are short.
    #[serde(skip)]
    pub value: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Children {
    /// Its number among the message's.
    pub family: u32,
    pub round: u64,
    pub channel: String,
    /// What their ids begin with; or the `messageId` that a `publish` has got, once it is done.
    pub id: String,
    pub total: usize,
    /// Once all have ended: how many failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<usize>,
}

/// What JavaScript makes a `StepError` of.
#[derive(Clone)]
pub struct Failure {
    pub json: String,
    pub summary: String,
}

impl Failure {
    pub fn new(code: &str, message: &str) -> Self {
        Self::named("QueueError", code, message)
    }

    /// One that no retry can mend.
    pub fn permanent(code: &str, message: &str) -> Self {
        Self::named("PermanentError", code, message)
    }

    fn named(name: &str, code: &str, message: &str) -> Self {
        let json = json!({ "name": name, "code": code, "message": message }).to_string();
        Self { json, summary: first_line(message) }
    }
}

impl Step {
    pub fn to_stored(&self) -> String {
        // Plain data into memory does not fail.
        let mut text = serde_json::to_string(self).unwrap_or_default();
        text.extend(self.value.iter().flat_map(|value| ["\n", value]));
        text
    }

    /// None if it is damaged.
    pub fn from_stored(text: &str) -> Option<Self> {
        let (line, value) = text.split_once('\n').map_or((text, None), |(line, value)| (line, Some(value)));
        Some(Self { value: value.map(str::to_owned), ..serde_json::from_str(line).ok()? })
    }
}

/// The same for each try of a step, and no other's. A message's key is unique only within its `stream`.
pub fn step_key(stream: &str, message_key: &str, restarts: u64, name: &str) -> String {
    let mut hash = sha1_smol::Sha1::new();
    for part in [stream, message_key, itoa::Buffer::new().format(restarts), name] {
        hash.update(&(part.len() as u32).to_le_bytes());
        hash.update(part.as_bytes());
    }
    let digits = hash.digest().bytes().into_iter().take(16).flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// A message's wish to be parked.
#[derive(Clone, Debug, PartialEq)]
pub struct Parking {
    pub waits: Waits,
    /// The number of the latest news that it knows. If there is more, it waits for a slot instead.
    pub seen: u64,
    /// The same if Redis has had fewer of its requests, since it may have lost what the message waits for.
    pub syncs: u64,
}

/// It stands in the record of a parked message. `library/parking.lua` wakes the message by it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waits {
    pub first: Vec<Wait>,
    /// There are more than `first` lists, so any notification may be meant.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_more: bool,
    /// It has a sleep or a backoff, which `wake` can end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sleeps: bool,
    /// Redis moves this into the message's id among the parked, and sets `since`.
    pub wake_at: Option<u64>,
    #[serde(skip_serializing)]
    pub since: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    pub name: String,
    pub kind: StepKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due_at: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_differs_with_each_of_its_parts_and_never_changes() {
        let keys = [("a", "1-0", 0, "x"), ("b", "1-0", 0, "x"), ("a", "1-1", 0, "x"), ("a", "1-0", 1, "x")]
            .into_iter()
            .chain([("a", "1-0", 0, "y"), ("a", "1-0", 1, "0x"), ("a", "1-0", 10, "x")])
            .map(|(stream, key, restarts, name)| step_key(stream, key, restarts, name));
        assert_eq!(std::collections::BTreeSet::from_iter(keys).len(), 7);
        // Payments are under way with it while a release is deployed.
        assert_eq!(step_key("a", "1-0", 0, "x"), "50621741dfddac9c6af78cfe4bd40608");
    }
}
