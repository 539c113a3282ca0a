//! The prefix, which keeps apart the queues that share a Redis.

use std::sync::Arc;

use super::Fields;
use crate::error::Result;

const MAX_BYTES: usize = 128;
/// `library/notify.lua` is the other side.
const TOPIC: &str = "digiforce-queue";

/// Empty by default. It has no brace, so a key's first one shows where its prefix ends.
#[derive(Clone, Debug, Default)]
pub struct Prefix(Arc<str>);

impl Prefix {
    pub fn read(fields: &Fields) -> Result<Self> {
        let accepted =
            || format!("up to {MAX_BYTES} bytes of letters, digits and punctuation, without braces");
        // An ACL rule can not contain a space, and invisible characters would let two prefixes look alike.
        let is_allowed =
            |each: char| (each.is_alphanumeric() || each.is_ascii_graphic()) && !"{}".contains(each);
        // A URL is refused because it may hold a password, and error messages show the prefix.
        let fits =
            |text: &str| text.len() <= MAX_BYTES && text.chars().all(is_allowed) && !text.contains("://");
        Ok(Self(fields.text_that("prefix", "QUEUE_PREFIX", accepted, fits)?.unwrap_or_default().into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn topic(&self) -> String {
        [&self.0, TOPIC].concat()
    }

    /// A glob for all its keys. Without a prefix, that is any key.
    pub fn key_pattern(&self) -> String {
        if self.is_empty() { "*".to_owned() } else { format!("{}{{*", glob_for(&self.0)) }
    }

    /// The words that follow a channel's name in an error or a log line.
    pub fn mention(&self) -> String {
        if self.is_empty() { String::new() } else { format!(" under the prefix {:?}", self.0) }
    }
}

#[cfg(test)]
impl From<&str> for Prefix {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

/// A glob that matches `text`. It has no space, so it can stand in an ACL rule.
pub fn glob_for(text: &str) -> String {
    let escape = |letter: char| match letter {
        '*' | '?' | '[' | ']' | '\\' => format!("\\{letter}"),
        _ if letter.is_ascii_whitespace() || letter.is_ascii_control() => "?".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}
