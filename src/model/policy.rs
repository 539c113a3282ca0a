//! How much a channel may hold, and what happens beyond that.

use serde::Serialize;

/// A channel's bounds. Scripts see it as `policy`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Policy {
    pub max_len: u64,
    pub overflow: Overflow,
    pub dead_letter_max_len: u64,
}

/// What a publish to a full stream does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Overflow {
    DeadLetter,
    Reject,
    Drop,
}

impl Overflow {
    pub const NAMES: [(&str, Self); 3] =
        [("dead-letter", Self::DeadLetter), ("reject", Self::Reject), ("drop", Self::Drop)];
}
