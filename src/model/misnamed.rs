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
/// BullMQ's options that have no counterpart among ours.
const FOREIGN_ONLY: &[&str] =
    &["lifo", "repeat", "parent", "removeOnFail", "sizeLimit", "stackTraceLimit", "keepLogs"];

pub fn unknown_option(prefix: &str, name: &str, known: &[&str]) -> Error {
    let name = shorten(name, 60);
    let meant =
        ours_for(&name).filter(|ours| known.contains(ours)).or_else(|| nearest(&name, known.iter().copied()));
    let hint = meant.map(|meant| format!("did you mean {prefix}{meant}? ")).unwrap_or_default();
    Error::option(format!(
        "unknown option {prefix}{}: {hint}accepted are {}",
        name.escape_debug(),
        known.join(", ")
    ))
}

/// `acting` are the options of the host's interface, and `typed` those that only a channel's `publish` has. Most
/// other keys are meant as data, so only a very near miss counts.
pub fn inert_option(name: &str, acting: &[String], typed: &[String]) -> Option<String> {
    let is_near = |known: &&String| {
        let edits = strsim::damerau_levenshtein(&known.to_lowercase(), &shorten(name, 60).to_lowercase());
        edits <= known.len() / 5
    };
    let meant = ours_for(name).or_else(|| acting.iter().chain(typed).find(is_near).map(String::as_str));
    let has = |list: &[String], option: &str| list.iter().any(|known| known == option);
    let remedy = match meant {
        Some("maxRetries") if name.ends_with("ttempts") => {
            "write maxRetries, which leaves out the first attempt".to_owned()
        }
        Some(meant) if has(acting, meant) => format!("write {meant}"),
        Some(meant) if has(typed, meant) => {
            format!("write queue.channel(name).publish(message, {{ {meant} }})")
        }
        _ if FOREIGN_ONLY.contains(&name) => "this queue has no such option".to_owned(),
        _ => return None,
    };
    Some(format!("the publish option {name} is stored as data, and has no effect: {remedy}"))
}

fn ours_for(name: &str) -> Option<&'static str> {
    FOREIGN_NAMES.iter().find(|(foreign, _)| *foreign == name).map(|(_, ours)| *ours)
}
