//! A channel's counts, consumers and heartbeats at one instant.

use serde::{Deserialize, Deserializer, Serialize};
use serde_bytes::ByteBuf;
use serde_json::json;

use crate::model::{EntryId, Settings};
use crate::redis::Reply;
use crate::store::call::{number, optional_number, text, unpack};
use crate::store::{Cutoff, Heartbeat, Rest, Store, scripts};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Depth {
    /// The consumers only when entries are active.
    Brief,
    /// The consumers always.
    Roster,
    /// With what exact counts need.
    Full,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Survey {
    pub paused: bool,
    #[serde(deserialize_with = "stored_settings")]
    pub settings: Settings,
    /// The text of `Key::Generation`.
    #[serde(deserialize_with = "text")]
    pub generation: String,
    /// Entries that were cancelled while they were active.
    pub cancelled: Vec<EntryId>,
    /// Of the last `clear`.
    pub cleared: Option<Cutoff>,
    /// As it is stored. It changes with all that happens to a channel that uses turns.
    pub state: Option<ByteBuf>,
    /// It changes when a message is given out, or stored outside the stream. Not known at `Depth::Brief`.
    pub mark: String,
    /// See `Admission`.
    pub revision: u64,
    /// A handler has asked the channel to rest, and no request for turns has found that over.
    pub has_rest: bool,
    pub uses_turns: bool,
    /// A sweep has something to remove.
    pub is_untidy: bool,
    /// When a message can next start, unless a pause or the lack of a consumer hinders it. 0 for now.
    #[serde(deserialize_with = "optional_number")]
    pub next_start: Option<u64>,
    /// It may be over. Known at `Depth::Full`.
    pub rest: Option<Rest>,
    /// A group waits for a delayed retry.
    pub is_retry_awaited: bool,
    /// How many leases of turns there are.
    pub leases: u64,
    #[serde(deserialize_with = "optional_number")]
    pub first_expiry: Option<u64>,
    pub stream_length: u64,
    /// Dead letters that hold their groups.
    pub holds: u64,
    /// A message has a group or priority, or a group has settings of its own. Known at `Depth::Full`.
    pub has_lines: bool,
    /// Waiting and active messages, in the stream and in lines.
    pub length: u64,
    /// None when it was too much work to count.
    pub waiting: Option<u64>,
    /// Of the waiting ones, those with a group or priority.
    pub in_lines: u64,
    /// How many entries the inbox has, if there is one. They are no part of `length` and `waiting`.
    #[serde(deserialize_with = "optional_number")]
    pub inbox: Option<u64>,
    pub active: u64,
    pub delayed: u64,
    pub parked: u64,
    pub dead: u64,
    #[serde(deserialize_with = "optional_number")]
    pub first_errand: Option<u64>,
    /// Of a delayed message, or of a parked one.
    #[serde(deserialize_with = "optional_number")]
    pub first_due: Option<u64>,
    #[serde(deserialize_with = "optional_number")]
    pub first_scheduled: Option<u64>,
    /// The oldest waiting message, or entry of the inbox.
    pub first_unread: Option<EntryId>,
    pub first_active: Option<EntryId>,
    pub first_entry: Option<EntryId>,
    #[serde(deserialize_with = "readable_heartbeats")]
    pub heartbeats: Vec<StoredHeartbeat>,
    pub consumers: Vec<GroupConsumer>,
}

#[derive(Clone, Debug)]
pub struct StoredHeartbeat {
    pub token: String,
    pub text: String,
    pub heartbeat: Heartbeat,
}

#[derive(Clone, Debug, Deserialize)]
pub struct GroupConsumer {
    #[serde(with = "serde_bytes")]
    pub name: Vec<u8>,
    pub active: u64,
    #[serde(deserialize_with = "number")]
    pub idle_ms: u64,
}

impl Store<'_> {
    pub async fn survey(self, depth: Depth) -> Reply<Survey> {
        let mut survey: Survey = unpack(self.run(&scripts::SURVEY, &json!({ "depth": depth })).await?)?;
        for StoredHeartbeat { heartbeat, .. } in &mut survey.heartbeats {
            heartbeat.seen = heartbeat.seen.saturating_add(self.channel.clock_offset_ms());
        }
        Ok(survey)
    }
}

fn stored_settings<'de, D: Deserializer<'de>>(from: D) -> Result<Settings, D::Error> {
    Ok(Settings::from_stored(&text(from)?))
}

fn readable_heartbeats<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<StoredHeartbeat>, D::Error> {
    #[derive(Deserialize)]
    struct Unread {
        #[serde(deserialize_with = "text")]
        token: String,
        #[serde(deserialize_with = "text")]
        text: String,
    }
    let read = |Unread { token, text }| {
        Some(StoredHeartbeat { heartbeat: serde_json::from_str(&text).ok()?, token, text })
    };
    Ok(Vec::deserialize(from)?.into_iter().filter_map(read).collect())
}
