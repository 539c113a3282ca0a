//! The one request by which a consumer writes and reads the steps of its running messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_bytes::ByteBuf;

use crate::model::{EntryId, Message};
use crate::redis::{Fault, Reply};
use crate::store::call::{optional_text, unpack};
use crate::store::{Receipt, Store, scripts};

/// With fewer messages of the stream, each is looked up in the pending list by itself.
const MIN_IN_SPAN: usize = 4;

/// What the fields of a message's steps begin with. `Steps.stem` is the other side.
pub fn stem_of(key: &str, restarts: u64) -> String {
    [key, "/", itoa::Buffer::new().format(restarts), " "].concat()
}

/// A kind of numbered fields behind a message's stem.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Area {
    Steps,
    News,
    Families,
    /// Of a family: the children that are yet to succeed, and how each has ended.
    Children(u32),
    Ends(u32),
}

impl Area {
    pub fn field(self, stem: &str, number: u64) -> String {
        match self {
            Self::Steps => [stem, "s", itoa::Buffer::new().format(number)].concat(),
            Self::Families => format!("{stem}f{number:06}"),
            _ => format!("{stem}{}{number}", String::from(self)),
        }
    }
}

impl From<Area> for String {
    fn from(area: Area) -> Self {
        match area {
            Area::Steps => "s".to_owned(),
            Area::News => "n".to_owned(),
            Area::Families => "f".to_owned(),
            Area::Children(family) => format!("f{family:06}c"),
            Area::Ends(family) => format!("f{family:06}r"),
        }
    }
}

/// Only for those that are read.
impl TryFrom<String> for Area {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let family = || text.strip_prefix('f')?.strip_suffix('r')?.parse().ok();
        match text.as_str() {
            "s" => Ok(Self::Steps),
            "n" => Ok(Self::News),
            _ => family().map(Self::Ends).ok_or("not a kind of field"),
        }
    }
}

/// The fields from one number to another.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Range(pub Area, pub u64, pub u64);

/// One message's part of the request.
pub struct StepSync {
    pub message: Arc<Message>,
    /// As Redis has given it, once the steps are open.
    pub key: Arc<str>,
    /// From the latest answer. If the record has fewer, Redis has lost writes.
    pub syncs: u64,
    pub fields: Vec<(String, String)>,
    /// A later request may change one of those fields.
    pub may_change: bool,
    /// Without them, the script does not write the record, which makes a plain `run` much cheaper.
    pub details: Option<SyncDetails>,
}

impl StepSync {
    /// About how many commands it takes.
    pub fn work(&self) -> usize {
        let of_details = self.details.as_ref().map_or(0, |it| 2 + it.taken.len() + 8 * it.orders.len());
        1 + self.fields.len() + of_details
    }

    pub fn size(&self) -> usize {
        self.fields.iter().map(|(_, value)| value.len()).sum()
    }
}

#[derive(Default, Serialize)]
pub struct SyncDetails {
    /// It is the attempt's first request, which reads all steps and news.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub opens: bool,
    /// The message's record can be made without reading its entry.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_plain: bool,
    /// No step has a higher number.
    pub count: u64,
    /// The news after this number is read.
    pub seen: u64,
    /// Of the news that is left after `taken`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taken: Vec<Taken>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub orders: Vec<FamilyOrder>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<Range>,
}

/// News that has been acted on. Only a notification has `bytes`.
#[derive(Serialize)]
pub struct Taken {
    pub number: u64,
    pub bytes: Option<usize>,
}

/// A change to a family. One with only its `total` makes room for children that are yet to be written.
#[derive(Default, Serialize)]
pub struct FamilyOrder {
    pub family: u32,
    pub total: Option<usize>,
    pub start: Option<Box<NewFamily>>,
    /// Runs the children again that have failed.
    pub round: Option<u64>,
    pub cancels: bool,
}

#[derive(Serialize)]
pub struct NewFamily {
    /// The children's.
    pub channel: String,
    pub id: String,
    /// Their `Link`, as JSON.
    pub link: String,
    pub concurrency: u64,
    pub is_publish: bool,
    pub is_settled: bool,
    /// How many bytes their results may have.
    pub room: usize,
}

pub enum SyncAnswer {
    NotOurs,
    Stored,
    /// For a request with details.
    Synced(Box<Synced>),
}

/// The fields up to `count` come only in the answer to an opening.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Synced {
    /// It was cancelled before its first step, so it is not opened.
    pub is_cancelled: bool,
    #[serde(deserialize_with = "optional_text")]
    pub key: Option<String>,
    #[serde(deserialize_with = "optional_text")]
    pub link: Option<String>,
    pub restarts: u64,
    pub round: u64,
    pub parks: u64,
    pub families: u32,
    pub count: u64,
    /// The number of the latest news.
    pub news: u64,
    /// How many requests have changed the record.
    pub syncs: u64,
    pub found: Vec<(Area, u64, ByteBuf)>,
    /// What the script did not get to read.
    pub left: Vec<Range>,
}

/// `sync.lua` describes the fields.
#[derive(Serialize)]
struct Request<'a> {
    consumer: &'a str,
    ids: Vec<EntryId>,
    keys: Vec<&'a str>,
    counts: Vec<u64>,
    syncs: Vec<u64>,
    span: Option<(EntryId, EntryId, String)>,
    fields: Vec<usize>,
    details: BTreeMap<usize, &'a SyncDetails>,
}

impl Store<'_> {
    /// Returns an answer for each, and Redis's time if any has details.
    pub async fn sync_steps(
        self,
        consumer: &str,
        all: &[StepSync],
        receipt: Receipt,
    ) -> Reply<(u64, Vec<SyncAnswer>)> {
        let mut call =
            self.call(&scripts::SYNC_STEPS, all.iter().any(|sync| sync.may_change).then_some(receipt));
        for (field, value) in all.iter().flat_map(|sync| &sync.fields) {
            call.attach(field.as_bytes());
            call.attach(value.as_bytes());
        }
        let ids = Vec::from_iter(all.iter().map(|sync| sync.message.id));
        let in_stream = || ids.iter().copied().filter(|id| !id.is_in_turn());
        let count = in_stream().count();
        let span = in_stream().min().zip(in_stream().max()).filter(|_| count >= MIN_IN_SPAN);
        let request = Request {
            consumer,
            keys: all.iter().map(|sync| &*sync.key).collect(),
            counts: all.iter().map(|sync| sync.message.count).collect(),
            syncs: all.iter().map(|sync| sync.syncs).collect(),
            span: span.map(|(first, last)| (first, last, (2 * count).to_string())),
            fields: all.iter().map(|sync| sync.fields.len()).collect(),
            details: (1..).zip(all).filter_map(|(at, sync)| Some((at, sync.details.as_ref()?))).collect(),
            ids,
        };
        let (now_ms, answers): (u64, Vec<SyncAnswer>) = unpack(self.send(&call.with(&request)).await?)?;
        if answers.len() == all.len() { Ok((now_ms, answers)) } else { Err(Fault::unexpected_reply()) }
    }
}

impl<'de> Deserialize<'de> for SyncAnswer {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct BoolOrMap;

        impl<'de> Visitor<'de> for BoolOrMap {
            type Value = SyncAnswer;

            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str("a boolean or a map")
            }

            fn visit_bool<E>(self, is_ours: bool) -> Result<SyncAnswer, E> {
                Ok(if is_ours { SyncAnswer::Stored } else { SyncAnswer::NotOurs })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<SyncAnswer, A::Error> {
                Box::deserialize(de::value::MapAccessDeserializer::new(map)).map(SyncAnswer::Synced)
            }
        }
        from.deserialize_any(BoolOrMap)
    }
}
