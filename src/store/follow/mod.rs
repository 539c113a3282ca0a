//! Following one message by its `messageId`: where it stands, its progress, and cancelling it.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::call::{optional_number, optional_text, unpack};
use super::{Place, Receipt, Store, budget, scripts};
use crate::message::{EntryId, NewProgress};
use crate::redis::reply::{self, Items};
use crate::redis::{Fault, Reply, command};

/// Longer than a caller waits for it.
pub(super) const ANSWER_LIFE_MS: u64 = 3000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MessageState {
    Waiting,
    Delayed,
    Active,
    Dead,
    Done,
    Cancelled,
}

/// Where a message stands. A kept outcome is stored in this form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    pub state: MessageState,
    #[serde(default, deserialize_with = "optional_text")]
    pub options: Option<String>,
    #[serde(default, deserialize_with = "optional_text")]
    pub group: Option<String>,
    #[serde(default, deserialize_with = "optional_text")]
    pub priority: Option<String>,
    /// JSON text, as is `result`.
    #[serde(default, deserialize_with = "optional_text")]
    pub progress: Option<String>,
    #[serde(default, deserialize_with = "optional_text")]
    pub result: Option<String>,
    /// Why it is dead, or why its result is not there.
    #[serde(default, deserialize_with = "optional_text")]
    pub error: Option<String>,
    #[serde(default, deserialize_with = "optional_number", skip_serializing)]
    pub due: Option<u64>,
    #[serde(default, deserialize_with = "optional_text", skip_serializing)]
    pub put_off: Option<String>,
    /// For one that has not ended: whether its outcome will be kept.
    #[serde(default, skip_serializing)]
    pub is_kept: bool,
    #[serde(default, skip_serializing)]
    pub whole: Option<Box<Whole>>,
}

/// The rest of a message that is still stored. `content` is its JSON text.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Whole {
    #[serde(deserialize_with = "optional_text")]
    pub id: Option<String>,
    #[serde(deserialize_with = "optional_text")]
    pub message_id: Option<String>,
    #[serde(deserialize_with = "optional_text")]
    pub content: Option<String>,
    #[serde(deserialize_with = "optional_text")]
    pub reason: Option<String>,
    #[serde(deserialize_with = "optional_text")]
    pub consumer: Option<String>,
    #[serde(deserialize_with = "optional_number")]
    pub deliveries: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CancelAnswer {
    Removed,
    Signalled,
    Finished,
    Unknown,
}

pub enum Cancelling {
    Answered(CancelAnswer),
    /// The holder of this entry has been asked.
    Asked(EntryId),
}

#[derive(Serialize)]
struct Name<'a> {
    text: &'a str,
    is_entry_id: bool,
    outcome_key: String,
}

impl Store<'_> {
    /// For the first of `message_ids`, and at least one.
    pub async fn standings(self, message_ids: &[String]) -> Reply<Vec<Option<Standing>>> {
        self.read_standings(message_ids, None, false).await
    }

    /// `name` is a `messageId`, or else an id in `place`.
    pub async fn standing(self, name: &str, place: Option<Place>, is_whole: bool) -> Reply<Option<Standing>> {
        Ok(self.read_standings(&[name.to_owned()], place, is_whole).await?.pop().flatten())
    }

    async fn read_standings(
        self,
        message_ids: &[String],
        place: Option<Place>,
        is_whole: bool,
    ) -> Reply<Vec<Option<Standing>>> {
        let names = Vec::from_iter(message_ids.iter().take(budget::MAX_ENTRIES).map(|id| self.name_of(id)));
        let call = self.call(&scripts::STATUS, None, names.iter().map(|name| name.outcome_key.clone()));
        let request = json!({ "names": names, "place": place, "is_whole": is_whole });
        let standings = Items::of(self.send(&call.with(&request)).await?)?;
        let read = |value| (value != ::redis::Value::Nil).then(|| unpack(value)).transpose();
        let standings: Vec<_> = standings.map(read).collect::<Reply<_>>()?;
        if standings.is_empty() { Err(Fault::unexpected_reply()) } else { Ok(standings) }
    }

    /// `asked` is from the call before. With `takes_held`, a held message is removed as a waiting one is.
    pub async fn cancel(
        self,
        message_id: &str,
        asked: Option<EntryId>,
        takes_held: bool,
        receipt: Receipt,
    ) -> Reply<Cancelling> {
        let (name, answer_key) =
            (self.name_of(message_id), asked.map(|id| self.channel.keys.cancel_answer(id)));
        let further_keys = answer_key.iter().chain([&name.outcome_key]).cloned();
        let call = self.call(&scripts::CANCEL, Some(receipt), further_keys);
        let asked = asked.map(|id| json!({ "id": id, "answer_key": answer_key }));
        let request = json!({ "name": name, "asked": asked, "takes_held": takes_held });
        let word = reply::text(self.send(&call.with(&request)).await?)?;
        (word.parse().map(Cancelling::Asked))
            .or_else(|()| serde_json::from_value(word.into()).map(Cancelling::Answered))
            .map_err(|_| Fault::unexpected_reply())
    }

    /// Tells whoever cancelled this entry that it was running, and that its signal is aborted.
    pub async fn answer_signalled(self, id: EntryId) -> Reply<()> {
        let key = self.channel.keys.cancel_answer(id);
        self.send(&command!("SET", key, "signalled", "PX", ANSWER_LIFE_MS)).await.map(drop)
    }

    pub async fn note_progress(self, consumer: &str, all: &[NewProgress]) -> Reply<()> {
        let entries = Vec::from_iter(all.iter().map(|NewProgress { message, text }| {
            let message_id = message.keep_ms.map(|_| message.message_id());
            json!({ "id": message.id, "count": message.count, "progress": &**text, "message_id": message_id })
        }));
        let call = self.call(&scripts::NOTE_PROGRESS, None, []);
        self.send_to_group(&call.with(&json!({ "consumer": consumer, "entries": entries }))).await.map(drop)
    }

    fn name_of(self, text: &str) -> Name<'_> {
        Name {
            text,
            is_entry_id: EntryId::is_exactly(text),
            outcome_key: self.channel.keys.kept_outcome(text),
        }
    }
}
