//! How a delivery ends, from the decision until Redis has it.

use std::sync::Arc;
use std::time::Instant;

use napi_derive::napi;
use serde::Serialize;

use super::steps::{Parking, oversize};
use super::{DeadReason, EntryId, Message, PutOff, Retry, retried};

/// How long a requeued message is delayed, so that another consumer can begin its read.
const PASS_BY_MS: u64 = 100;

/// Where an active message goes when it has not succeeded.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// Back to the tail of the stream, with no attempt or delivery spent.
    Release {
        wait_ms: u64,
    },
    /// The same for a message that `RetryLater` or a schema has put off.
    Later {
        wait_ms: u64,
        scope: Scope,
        put_off: PutOff,
        /// Why it does not fit the schema. None after a `RetryLater`.
        schema_error: Option<String>,
    },
    Retry(Retry),
    Park(Parking),
    DeadLetter {
        reason: DeadReason,
        error: String,
    },
    Cancel {
        has_started: bool,
    },
    /// It was read ahead, and the channel has been cleared.
    Clear,
    /// It was requeued from this consumer, and is left to another.
    PassBy,
}

/// What must wait after a `RetryLater`: the message alone, its group, the whole channel, or that and all
/// others under its shared limit.
#[napi(string_enum = "lowercase")]
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Message,
    Group,
    Channel,
    Limit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Tail,
    Delayed,
    Parked,
    DeadLetters,
    Cancelled,
}

impl Destination {
    pub const ALL: [Self; 5] = [Self::Tail, Self::Delayed, Self::Parked, Self::DeadLetters, Self::Cancelled];
}

impl Move {
    pub fn wait_ms(&self) -> u64 {
        match self {
            Self::Release { wait_ms } | Self::Later { wait_ms, .. } | Self::Retry(Retry { wait_ms, .. }) => {
                *wait_ms
            }
            Self::PassBy => PASS_BY_MS,
            Self::Park(_) | Self::DeadLetter { .. } | Self::Cancel { .. } | Self::Clear => 0,
        }
    }

    /// What else must wait with the message.
    pub fn rests(&self) -> Option<Scope> {
        match *self {
            Self::Later { wait_ms, scope, .. } if wait_ms > 0 && scope != Scope::Message => Some(scope),
            _ => None,
        }
    }

    pub fn destination(&self) -> Destination {
        match self {
            Self::Park(_) => Destination::Parked,
            Self::DeadLetter { .. } => Destination::DeadLetters,
            Self::Cancel { .. } | Self::Clear => Destination::Cancelled,
            _ if self.wait_ms() > 0 => Destination::Delayed,
            _ => Destination::Tail,
        }
    }
}

/// A success that is not yet written to Redis.
#[derive(Clone, Debug)]
pub struct Success {
    pub id: EntryId,
    /// None for a message that is known to have no record.
    pub message: Option<Arc<Message>>,
    pub kept: Option<Arc<KeptOutcome>>,
    pub next: Option<Next>,
}

/// The message with which a turn is to go on.
#[derive(Clone, Debug)]
pub struct Next {
    pub id: EntryId,
    /// Its position in its line, as Redis has reported it.
    pub ticket: Arc<str>,
    /// The channel's revision when the turn was given. Redis ends all turns by changing the revision.
    pub revision: u64,
}

/// When an attempt started and ended.
#[derive(Clone, Copy, Debug)]
pub struct Ran(pub Instant, pub Instant);

impl Success {
    /// The bytes that count towards a script's budget.
    pub fn size(&self) -> usize {
        let result = self.kept.as_ref().and_then(|kept| kept.result.as_ref().ok()?.as_ref());
        result.map_or(0, String::len)
            + self.kept.as_ref().and_then(|kept| kept.progress.as_deref()).map_or(0, str::len)
    }
}

/// What a handler returned, as JSON text and None for `undefined`; or why that can not be stored.
pub type Returned = Result<Option<String>, String>;

/// The outcome of a message that was published with `keep`, or whose parent waits for it.
#[derive(Debug)]
pub struct KeptOutcome {
    pub life_ms: Option<u64>,
    pub retried: u64,
    pub group: Option<String>,
    pub priority: i16,
    pub progress: Option<Arc<str>>,
    pub result: Returned,
    pub ran: Option<Ran>,
}

impl KeptOutcome {
    pub fn of(
        message: &Message,
        progress: &Option<Arc<str>>,
        result: Returned,
        ran: Option<Ran>,
    ) -> Option<Self> {
        if !message.wants_result() {
            return None;
        }
        let problem = result.as_ref().ok().and_then(|json| oversize("the result", json.as_deref()?));
        let result = problem.map_or(result, Err);
        Some(Self {
            life_ms: message.keep_ms,
            ran,
            retried: retried(&message.options),
            group: message.group.clone(),
            priority: message.priority,
            progress: progress.clone(),
            result,
        })
    }
}

/// Progress that is not yet written to Redis.
pub struct NewProgress {
    pub message: Arc<Message>,
    pub text: Arc<str>,
}

/// A move that is decided, and not yet written to Redis.
#[derive(Clone, Debug)]
pub struct Settlement {
    pub message: Arc<Message>,
    pub to: Move,
    /// The entry was deleted while it was active, as the original adapter's trimming does. Ours is the only copy.
    pub trimmed: bool,
    pub ran: Option<Ran>,
    pub progress: Option<Arc<str>>,
}

impl Settlement {
    /// The bytes that count towards a script's budget.
    pub fn size(&self) -> usize {
        self.message.size() + if let Move::DeadLetter { error, .. } = &self.to { error.len() } else { 0 }
    }
}
