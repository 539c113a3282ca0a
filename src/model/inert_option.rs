//! The host's `publish` stores every key that it does not know as data. This finds the keys that were probably meant
//! as options, so that their author gets a warning.

use super::publish_options::OptionsOf::{HostPublish, Publish};
use super::unknown_option::our_name_for;
use crate::text::shorten;

/// BullMQ's options that have no counterpart among ours.
const FOREIGN_ONLY: &[&str] =
    &["lifo", "repeat", "parent", "removeOnFail", "sizeLimit", "stackTraceLimit", "keepLogs"];

/// The warning for a key, if it needs one. Most keys really are data, so only a very near miss counts.
pub fn inert_option(name: &str) -> Option<String> {
    let is_near = |known: &&str| {
        let edits = strsim::damerau_levenshtein(&known.to_lowercase(), &shorten(name, 60).to_lowercase());
        edits <= known.len() / 5
    };
    let mut known = HostPublish.list().chain(Publish.list()).map(|option| option.name);
    let remedy = match our_name_for(name).or_else(|| known.find(is_near)) {
        Some("maxRetries") if name.ends_with("ttempts") => {
            "write maxRetries, which leaves out the first attempt".to_owned()
        }
        Some(meant) if HostPublish.has(meant) => format!("write {meant}"),
        Some(meant) if Publish.has(meant) => {
            format!("write queue.channel(name).publish(message, {{ {meant} }})")
        }
        _ if FOREIGN_ONLY.contains(&name) => "this queue has no such option".to_owned(),
        _ => return None,
    };
    Some(format!("the publish option {name} is stored as data, and has no effect: {remedy}"))
}

/// An option that only a publish can act on, if it is in a stored entry's `options`. Only the first that may have one
/// is parsed, since data may have such a word too.
pub fn misplaced_option<'a>(mut all_options: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    let options =
        all_options.find(|options| options.contains("\"group\"") || options.contains("\"priority\""))?;
    let options: serde_json::Value = serde_json::from_str(options).ok()?;
    ["group", "priority"].into_iter().find(|name| options.get(name).is_some_and(|value| !value.is_null()))
}
