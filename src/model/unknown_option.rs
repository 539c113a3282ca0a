//! What to tell someone who has given an option that does not exist.

use crate::error::Error;
use crate::text::{nearest, shorten};

/// Other queues' names for our options.
const FOREIGN_NAMES: &[(&str, &str)] = &[
    ("attempts", "maxRetries"),
    ("retries", "maxRetries"),
    ("retry", "maxRetries"),
    ("retryLimit", "maxRetries"),
    ("maxAttempts", "maxRetries"),
    ("retryDelay", "backoff"),
    ("startAfter", "delay"),
    ("deduplication", "dedupe"),
    ("jobId", "id"),
    ("removeOnComplete", "keep"),
    ("groupId", "group"),
    ("limiter", "rate"),
];

pub fn unknown_option(prefix: &str, name: &str, known: &[&str]) -> Error {
    let name = shorten(name, 60);
    let meant = our_name_for(&name)
        .filter(|ours| known.contains(ours))
        .or_else(|| nearest(&name, known.iter().copied()));
    let hint = meant.map(|meant| format!("did you mean {prefix}{meant}? ")).unwrap_or_default();
    Error::option(format!(
        "unknown option {prefix}{}: {hint}accepted are {}",
        name.escape_debug(),
        known.join(", ")
    ))
}

pub(super) fn our_name_for(name: &str) -> Option<&'static str> {
    FOREIGN_NAMES.iter().find(|(foreign, _)| *foreign == name).map(|(_, ours)| *ours)
}
