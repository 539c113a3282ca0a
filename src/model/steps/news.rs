//! What happens to a message from outside, until its consumer has acted on it. `library/parking.lua` is the other side.

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct News {
    /// By Redis's clock, which sets it.
    #[serde(skip_serializing)]
    pub at: u64,
    /// A notification, and its value as JSON text.
    pub event: Option<String>,
    pub value: Option<String>,
    /// The children of this family have all ended, in this round.
    #[serde(skip_serializing)]
    pub family: Option<u32>,
    #[serde(skip_serializing)]
    pub round: u64,
    #[serde(skip_serializing)]
    pub is_cancel: bool,
    #[serde(skip_serializing)]
    pub ends_sleeps: bool,
    pub late: Option<Late>,
}

/// What a handler did after its message had been parked: it returned, or else there is an `error`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Late {
    pub result: Option<String>,
    /// Why the result can not be stored.
    pub problem: Option<String>,
    pub error: Option<String>,
    pub may_retry: bool,
}
