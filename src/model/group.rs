//! The bounds of a message's group and priority.

use crate::error::{Error, Result};

pub const MAX_PRIORITY: i16 = 1000;
const MAX_GROUP_BYTES: usize = 1024;

pub fn check_group(name: &str) -> Result<String> {
    let wrong = || Error::option(format!("group must be a string of 1 to {MAX_GROUP_BYTES} bytes"));
    (1..=MAX_GROUP_BYTES).contains(&name.len()).then(|| name.to_owned()).ok_or_else(wrong)
}

/// A stored value that makes no sense counts as 0.
pub fn stored_priority(text: &str) -> i16 {
    text.parse().ok().filter(|priority| (-MAX_PRIORITY..=MAX_PRIORITY).contains(priority)).unwrap_or(0)
}
