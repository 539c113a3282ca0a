//! What a queue asks of Redis. Each folder has the methods of `Store` for one job, beside the Lua scripts that they call.
//! A message goes through `publish`, `source` and `settle`, in that order.
//!
//! `scripts.rs` lists every script, and `keys.rs` every key. Scripts share the functions in `library`, whose
//! `prelude.lua` is the file to read first.

mod admin;
mod history;
mod inbox;
mod inspect;
mod lease;
mod limit;
mod message;
mod migration;
mod outbox;
mod publish;
mod relay;
mod restore;
mod schedules;
mod settle;
mod source;
mod steps;
mod upkeep;

pub mod budget;
mod call;
mod channel;
mod clock;
mod hints;
mod keys;
mod linking;
mod notices;
mod removal;
mod scripts;

use ::redis::Value;
use serde::{Deserialize, Serialize};

pub use self::admin::{Action, Cutoff, LoggedChange, Progress};
pub use self::call::Receipt;
pub use self::channel::Channel;
pub use self::clock::RedisClock;
pub use self::history::{Minute, Span};
pub use self::inbox::InboxEntry;
pub use self::inspect::{
    Depth, Discovery, GroupConsumer, GroupRow, RateRoom, Registry, Rest, Row, Startable, StoredHeartbeat,
    Survey,
};
pub use self::keys::{FORMAT, Key, Keys};
pub use self::lease::{ActiveNote, ActiveStage, Delivery, Heartbeat, Renewed};
pub use self::limit::{Grant, LimitCopy, LimitView, PermitRequest, Unused};
pub use self::message::{Attempt, CancelAnswer, Cancelling, MessageDetails, MessageState, MessageStatus};
pub use self::migration::older_release;
pub use self::notices::{Heard, Notice, listen, send_echo};
pub use self::outbox::{Fence, OutboxRows};
pub use self::publish::{Bound, Flush, Flushed, Published};
pub use self::relay::{ERRAND_LIFE_MS, EndedChild, Errands, Report, Unrelayed, Visit, Way};
pub use self::removal::remove_keys;
pub use self::restore::{Looked, Snapshot, generation_in};
pub use self::schedules::{DueSchedule, Fired, Firing, RunRow, ScheduleRow};
pub use self::settle::{Confirmation, Holder, Moved};
pub use self::source::{
    Admission, BatchRequest, Claim, Claimed, HeldGroup, PendingEntry, Permits, Queued, Recovered, Start,
    Turn, TurnRequest, await_entries,
};
pub use self::steps::{
    Area, FamilyOrder, NewFamily, Range, StepCounts, StepRow, StepSync, SyncAnswer, SyncDetails, Synced,
    Taken, Told, fence_of, stem_of,
};
pub use self::upkeep::Sweep;
use crate::redis::{FaultKind, Link, Reply, Request, command, reply};

pub const GROUP: &str = "DIGIFORCE_APP";

/// A channel, and the link on which its commands go.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub channel: &'a Channel,
    pub link: &'a Link,
}

/// The list of a channel's messages in one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Waiting,
    Active,
    Delayed,
    Parked,
    Dead,
}

impl Store<'_> {
    /// Redis's clock, rounded down. A script that writes has it from `library/clock.lua`.
    pub async fn now_ms(self) -> Reply<u64> {
        Ok(reply::time_ms(self.send(&command!("TIME")).await?)? + self.channel.clock_offset_ms())
    }

    /// Migrates the channel first, if the script's guard asks for that.
    async fn send(self, request: &Request) -> Reply<Value> {
        self.send_migrating(request, false).await
    }

    async fn send_as_it_is(self, request: &Request) -> Reply<Value> {
        match self.link.send(self.channel.keys.slot, request).await {
            Err(fault) if fault.is_about_key_rule() => {
                Err(Box::pin(self.name_missing_key_rules(fault)).await)
            }
            reply => reply,
        }
    }

    /// None when the consumer group is gone, and with it its pending list.
    async fn send_to_group(self, request: &Request) -> Reply<Option<Value>> {
        match self.send(request).await {
            Err(fault) if fault.kind == FaultKind::NoGroup => Ok(None),
            reply => reply.map(Some),
        }
    }
}
