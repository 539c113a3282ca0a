//! A flush as a file of the spool holds it. It carries its token and sequence number, so Redis stores it once,
//! whoever sends it and however often.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::model::Outgoing;
use crate::store::{Flushed, Published};

#[derive(Serialize, Deserialize)]
pub struct SpooledFlush {
    pub channel: String,
    pub token: String,
    pub sequence: u64,
    /// None stands for a publish that has timed out.
    pub publishes: Vec<Option<SpooledPublish>>,
}

#[derive(Serialize, Deserialize)]
pub struct SpooledPublish {
    published_at_ms: u64,
    message: Arc<Outgoing>,
}

impl SpooledFlush {
    pub fn count(&self) -> usize {
        self.publishes.iter().flatten().count()
    }

    pub fn bytes(&self) -> usize {
        self.publishes.iter().flatten().map(|publish| publish.message.size()).sum()
    }

    pub fn messages(&self) -> Vec<Option<Arc<Outgoing>>> {
        self.publishes.iter().map(|publish| Some(publish.as_ref()?.message.clone())).collect()
    }

    pub fn published_at(&self) -> Vec<SystemTime> {
        let time = |it: &SpooledPublish| UNIX_EPOCH.checked_add(Duration::from_millis(it.published_at_ms));
        self.publishes
            .iter()
            .map(|publish| publish.as_ref().and_then(time).unwrap_or_else(SystemTime::now))
            .collect()
    }

    pub fn unstored(mut self, flushed: &Flushed) -> Self {
        reduce_to_unstored(&mut self.token, &mut self.publishes, flushed);
        self
    }
}

/// Leaves only the publishes that the script refused or did not get to, as a new flush. Its token is derived from the
/// last one, so that every process that sees the receipt makes the same flush.
pub fn reduce_to_unstored<T>(token: &mut String, publishes: &mut Vec<Option<T>>, flushed: &Flushed) {
    let mut results = flushed.results();
    publishes.retain(|publish| results.next().is_none_or(|result| is_refused(&result)) && publish.is_some());
    *token = fingerprint(token);
}

impl SpooledPublish {
    /// `age` is the time since the caller published it.
    pub fn new(message: Arc<Outgoing>, age: Duration) -> Self {
        // Rounded up, so that a delayed message is never early.
        Self { published_at_ms: (now_ms() + 1).saturating_sub(age.as_millis() as u64), message }
    }
}

pub fn is_refused(result: &Published) -> bool {
    !matches!(result, Published::Stored(_) | Published::Duplicate(_))
}

/// Sixteen hexadecimal digits, the same in every process.
pub fn fingerprint(text: &str) -> String {
    sha1_smol::Sha1::from(text).digest().to_string().chars().take(16).collect()
}

/// This machine's clock, since Redis's is out of reach.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
