//! What a queue asks of Redis. Each change of a message's state has a folder, with its commands beside its
//! scripts. Every script is listed in `scripts`, and moves messages through `library/moves.lua`.

mod admin;
mod follow;
mod history;
mod inspect;
mod lease;
mod migration;
mod publish;
mod restore;
mod schedule;
mod settle;
mod take;

pub mod budget;
mod call;
mod channel;
mod clock;
mod keys;
mod linking;
mod notices;
mod scripts;

use ::redis::Value;
use serde::{Deserialize, Serialize};

pub use self::admin::{Action, Cutoff, LoggedChange};
pub use self::call::Receipt;
pub use self::channel::Channel;
pub use self::clock::RedisClock;
pub use self::follow::{Attempt, CancelAnswer, Cancelling, MessageState, Standing, Whole};
pub use self::history::Minute;
pub use self::inspect::{
    Depth, Discovery, GroupConsumer, GroupRow, Registry, Rest, Row, StoredHeartbeat, Survey,
};
pub use self::keys::{Key, Keys};
pub use self::lease::{ActiveNote, ActiveStage, Delivery, Heartbeat, Renewed};
pub use self::migration::{FORMAT, older_release};
pub use self::notices::{Heard, Notice, listen, send_echo};
pub use self::publish::{Bound, Flush, Flushed, Outlook, Published};
pub use self::restore::{Looked, Restorer, SettingsView, era_in};
pub use self::schedule::{DueSchedule, Fired, Firing, ScheduleRow};
pub use self::settle::{Confirmation, Holder, Moved};
pub use self::take::{
    Admission, Claim, Claimed, PendingEntry, Queued, Recovered, Start, Sweep, Turn, TurnRequest,
    await_entries,
};
use crate::redis::{FaultKind, Link, Reply, Request, command, reply};

pub const GROUP: &str = "DIGIFORCE_APP";

/// A channel, and the link on which its commands go.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub channel: &'a Channel,
    pub link: &'a Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Waiting,
    Active,
    Delayed,
    Dead,
}

/// How far a change got with the messages that it was given.
#[derive(Default, Deserialize)]
pub struct Progress {
    pub seen: usize,
    pub moved: u64,
    /// After a replay: how many stayed, because another message has their caller's id.
    pub id_in_use: u64,
}

impl Store<'_> {
    /// Redis's clock, rounded down. A script that writes has it from `now` in `library/state.lua`.
    pub async fn now_ms(self) -> Reply<u64> {
        reply::time_ms(self.send(&command!("TIME")).await?)
    }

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

    /// None when the consumer group is gone, and with it everything that anybody held.
    async fn send_to_group(self, request: &Request) -> Reply<Option<Value>> {
        match self.send(request).await {
            Err(fault) if fault.kind == FaultKind::NoGroup => Ok(None),
            reply => reply.map(Some),
        }
    }
}
