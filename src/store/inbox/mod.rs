//! The stream to which any Redis client may add. Its entries are read here, checked in Rust, and then moved in.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::call::{optional_text, unpack};
use super::publish::Answer;
use super::{Cutoff, Flushed, Key, Store, scripts};
use crate::error::Result;
use crate::model::{EntryId, Outgoing, PublishExtras};
use crate::redis::{Reply, command, reply};

#[derive(Deserialize)]
pub struct InboxEntry {
    pub id: EntryId,
    pub content_size: usize,
    pub options: Option<ByteBuf>,
    /// The name of a field that is neither `content` nor `options`.
    #[serde(default, deserialize_with = "optional_text")]
    pub other_field: Option<String>,
}

#[derive(Deserialize)]
pub struct Admitted {
    pub flushed: Flushed,
    /// Dead letters that were deleted to make room.
    pub evicted: u64,
}

/// `admit.lua` describes the fields.
#[derive(Serialize)]
struct AdmitRequest<'a> {
    entries: Vec<Checked<'a>>,
    is_lenient: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Checked<'a> {
    Accepted { id: EntryId, options: &'a str, extras: Option<&'a PublishExtras>, fields: Vec<&'a str> },
    Refused { id: EntryId, refusal: &'a str },
}

impl Store<'_> {
    pub async fn read_inbox(self) -> Reply<Vec<InboxEntry>> {
        unpack(self.run(&scripts::READ_INBOX, &()).await?)
    }

    /// Takes entries from the inbox's start. Each message is without its content, which stays in Redis.
    pub async fn admit(self, entries: &[(EntryId, Result<Outgoing>)]) -> Reply<Admitted> {
        let entries = entries.iter().map(|&(id, ref message)| match message {
            Ok(message) => Checked::Accepted {
                id,
                options: &message.options,
                extras: message.extras.as_deref(),
                fields: message.further_fields().collect(),
            },
            Err(error) => Checked::Refused { id, refusal: &error.message },
        });
        let request = AdmitRequest { entries: entries.collect(), is_lenient: true };
        unpack(self.run(&scripts::ADMIT, &request).await?)
    }

    /// Deletes the entries that were there at the cutoff, and gives their number.
    pub async fn clear_inbox(self, cutoff: Cutoff) -> Reply<u64> {
        let mut count = 0;
        loop {
            let ids = self.read_inbox().await?.into_iter().map(|entry| entry.id);
            let ids = Vec::from_iter(ids.filter(|id| !cutoff.ends_before(*id)).map(|id| id.to_string()));
            if ids.is_empty() {
                return Ok(count);
            }
            count +=
                reply::number(self.send(&command!("XDEL", self.channel.keys.get(Key::Inbox), &ids)).await?)?;
        }
    }
}

impl Admitted {
    /// How many entries have left the inbox, by this request or an earlier one.
    pub fn passed(&self) -> usize {
        self.flushed.answers.len()
    }

    pub fn stored(&self) -> u64 {
        self.count(|answer| matches!(answer, Answer::Stored(_)))
    }

    pub fn refused(&self) -> u64 {
        self.count(|answer| matches!(answer, Answer::LeftOut(true)))
    }

    pub fn was_overtaken(&self) -> bool {
        self.count(|answer| matches!(answer, Answer::LeftOut(false))) > 0
    }

    fn count(&self, counts: impl Fn(&&Answer) -> bool) -> u64 {
        self.flushed.answers.iter().filter(counts).count() as u64
    }
}
