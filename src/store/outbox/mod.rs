//! An outbox's fence in a channel. Its rows go through `Store::publish`, which sends them to the `publish.lua` here.

use ::redis::Value;
use serde::Serialize;

use super::{Store, scripts};
use crate::config::Config;
use crate::redis::{Fault, FaultKind, Reply, reply};

/// `fence.lua` describes the fields.
#[derive(Serialize)]
pub struct Fence<'a> {
    pub token: &'a str,
    pub epoch: u64,
    pub round: u64,
    pub previous: Option<u64>,
}

/// `publish.lua` describes the fields.
#[derive(Serialize)]
pub struct OutboxRows<'a> {
    pub epoch: u64,
    pub previous: u64,
    pub rows: Vec<&'a str>,
    pub lanes: Vec<&'a str>,
}

impl OutboxRows<'_> {
    /// Whether a flush was turned away because its fence has moved.
    pub fn were_fenced(fault: &Fault) -> bool {
        fault.kind == FaultKind::Other && fault.text.starts_with("FENCED")
    }
}

impl Store<'_> {
    /// The rows that the fence has, or None if it could not be moved. They will be deleted, so the replicas need them.
    pub async fn move_fence(self, fence: &Fence<'_>, config: &Config) -> Reply<Option<Vec<String>>> {
        let request = self.call(&scripts::MOVE_FENCE, None).with(fence);
        Ok(match self.send_and_await_replicas(request, config).await? {
            Value::Nil => None,
            rows => Some(reply::text(rows)?.split_whitespace().map(str::to_owned).collect()),
        })
    }
}
