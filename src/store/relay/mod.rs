//! The scripts by which a relay carries errands from one channel to another. `library/errands.lua` says what they are.

mod unrelayed;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::json;

pub use self::unrelayed::Unrelayed;
use super::call::{optional_number, text, unpack};
use super::publish::PublishRequest;
use super::{Flushed, Receipt, Store, scripts};
use crate::config::Config;
use crate::model::steps::child_id;
use crate::model::{MAX_WAIT_MS, Outgoing};
use crate::redis::{Reply, reply};

/// A relay may publish a child for this long after it has read the errand.
pub const ERRAND_LIFE_MS: u64 = 30_000;
/// So a closed family's receipt outlasts every relay that still takes the family for open.
const CLOSED_LIFE_MS: u64 = 2 * ERRAND_LIFE_MS;

#[derive(Deserialize)]
pub struct Errands {
    /// Each errand's name, and a packed `EndedChild`.
    ends: Vec<(ByteBuf, ByteBuf)>,
    pub visits: Vec<Visit>,
    /// Until the next is due.
    #[serde(default, deserialize_with = "optional_number")]
    pub wait_ms: Option<u64>,
}

/// A child's end, on its way to its parent.
#[derive(Default, Deserialize)]
pub struct EndedChild {
    /// Its `Link`, as JSON.
    #[serde(deserialize_with = "text")]
    pub link: String,
    pub number: usize,
    /// As `ChildEnd` stores it.
    #[serde(deserialize_with = "text")]
    pub end: String,
}

impl Errands {
    /// Each with the errand's name. One that is damaged has no link.
    pub fn ended_children(&self) -> impl Iterator<Item = (String, EndedChild)> {
        self.ends.iter().map(|(name, packed)| {
            (String::from_utf8_lossy(name).into_owned(), rmp_serde::from_slice(packed).unwrap_or_default())
        })
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    Offer,
    Check,
    Close,
}

/// What a family needs done in its children's channel.
#[derive(Deserialize)]
pub struct Visit {
    pub family: String,
    pub way: Way,
    pub channel: String,
    pub id: String,
    pub round: u64,
    pub is_publish: bool,
    /// The family of an earlier visit, whose message must be stored first.
    #[serde(default)]
    pub after: Option<String>,
    /// The children that it is about: those after `from`, and up to `to`, that have not ended.
    pub numbers: Vec<usize>,
    pub from: usize,
    pub to: usize,
    pub is_last: bool,
    /// For an offer: each child's `Outgoing` as JSON, and their `Link`.
    #[serde(default)]
    pub children: Vec<ByteBuf>,
    #[serde(default)]
    pub link: String,
}

impl Visit {
    /// For `Report`, when `count` of its children have been seen to.
    pub fn reached(&self, count: usize) -> Reached {
        let next = self.numbers.get(count);
        let (to, is_last) = next.map_or((self.to, self.is_last), |next| (next.saturating_sub(1), false));
        Reached { way: self.way, round: self.round, from: self.from, to, count, is_last }
    }

    /// For `Report`, when no script has got to it.
    pub fn missed(&self) -> Reached {
        Reached { to: self.from, is_last: false, ..self.reached(0) }
    }
}

#[derive(Serialize)]
pub struct Reached {
    way: Way,
    round: u64,
    from: usize,
    to: usize,
    #[serde(skip)]
    pub count: usize,
    is_last: bool,
}

/// What a relay has to say of one family.
#[derive(Default)]
pub struct Report {
    pub visit: Option<Reached>,
    /// By the child's number, as `ChildEnd` stores them.
    pub ends: BTreeMap<usize, String>,
}

#[derive(Deserialize)]
pub struct Looked {
    /// For as many families as the script got to.
    pub families: Vec<LookedAt>,
    #[serde(default)]
    pub has_errands: bool,
}

#[derive(Deserialize)]
pub struct LookedAt {
    pub count: usize,
    /// The children that a check has found to have failed.
    pub ends: Vec<(usize, ByteBuf)>,
}

/// `offer.lua` describes the fields.
#[derive(Serialize)]
struct Offered<'a> {
    number: usize,
    body: usize,
    options: Option<&'a str>,
    group: Option<&'a str>,
    priority: Option<&'a str>,
    delay_ms: Option<u64>,
}

#[derive(Serialize)]
struct OfferedFamily<'a> {
    id: &'a str,
    round: u64,
    link: &'a str,
    children: Vec<Offered<'a>>,
}

impl Store<'_> {
    pub async fn take_errands(self) -> Reply<Errands> {
        unpack(self.run(&scripts::TAKE_ERRANDS, &()).await?)
    }

    /// Returns, for each family that the script got to, how many of these children the channel has now.
    pub async fn offer(self, families: &[(&Visit, Vec<Outgoing>)], valid_until: u64) -> Reply<Vec<usize>> {
        #[derive(Serialize)]
        struct Request<'a> {
            valid_until: u64,
            life_ms: u64,
            families: Vec<OfferedFamily<'a>>,
        }
        let mut call = self.call(&scripts::OFFER, Some(Receipt { adds_data: true, ..Receipt::new() }));
        let (mut request, mut body) =
            (Request { valid_until, life_ms: MAX_WAIT_MS, families: Vec::new() }, Vec::new());
        for (Visit { id, round, link, numbers, .. }, messages) in families {
            let mut children = Vec::new();
            for (&number, message) in numbers.iter().zip(messages) {
                let (message_id, mut fields) = (child_id(id, number), message.fields());
                fields.extend(["messageId", &message_id, "queueChild", "1"]);
                body.clear();
                // Plain data into memory does not fail.
                _ = rmp_serde::encode::write(&mut body, &fields);
                let extras = message.extras.as_deref();
                children.push(Offered {
                    number,
                    body: call.attach(&body),
                    options: (*round > 0).then_some(&message.options),
                    group: extras.and_then(|extras| extras.group.as_deref()),
                    priority: extras.and_then(|extras| extras.priority.as_deref()),
                    delay_ms: extras.map(|extras| extras.delay_ms).filter(|ms| *ms > 0),
                });
            }
            request.families.push(OfferedFamily { id, round: *round, link, children });
        }
        unpack(self.send(&call.with(&request)).await?)
    }

    /// The message of a step's `publish`. There is no answer if the time is past.
    pub async fn publish_for_step(
        self,
        id: &str,
        message: Outgoing,
        valid_until: u64,
        config: &Config,
    ) -> Reply<Flushed> {
        let messages = [Some(Arc::new(message))];
        let duplicates = self.older_duplicates(&messages, &[]).await?;
        let receipt = Receipt { token: id.to_owned(), life_ms: MAX_WAIT_MS, sequence: 1, adds_data: true };
        let request =
            PublishRequest { duplicates, valid_until: Some(valid_until), ..PublishRequest::default() };
        unpack(self.send_replicated(self.publish_request(receipt, &messages, request), config, false).await?)
    }

    /// For visits that check or close.
    pub async fn look(self, visits: &[&Visit]) -> Reply<Looked> {
        let describe = |Visit { way, id, round, is_publish, numbers, .. }: &Visit| json!({ "way": way, "id": id, "round": round, "is_publish": is_publish, "numbers": numbers });
        let families = Vec::from_iter(visits.iter().copied().map(describe));
        unpack(self.run(&scripts::LOOK, &json!({ "life_ms": CLOSED_LIFE_MS, "families": families })).await?)
    }

    /// `reports` are by family, and `told` names errands that are done. Returns whether an errand is due now.
    pub async fn report(self, reports: &BTreeMap<String, Report>, told: &[String]) -> Reply<bool> {
        #[derive(Serialize)]
        struct Family<'a> {
            name: &'a str,
            visit: Option<&'a Reached>,
            ends: Vec<(usize, usize)>,
        }
        #[derive(Serialize)]
        struct Request<'a> {
            families: Vec<Family<'a>>,
            told: &'a [String],
        }
        let mut call = self.call(&scripts::REPORT, None);
        let families = Vec::from_iter(reports.iter().map(|(name, Report { visit, ends })| {
            let ends = ends.iter().map(|(number, end)| (*number, call.attach(end.as_bytes()))).collect();
            Family { name, visit: visit.as_ref(), ends }
        }));
        Ok(reply::number(self.send(&call.with(&Request { families, told })).await?)? > 0)
    }
}
