//! Keeping a copy of a channel's settings, schedules and pause. It follows single changes, and reads all anew only
//! when it has missed too many.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::era_in;
use crate::model::random_token;
use crate::redis::Reply;
use crate::store::budget::MAX_ENTRIES;
use crate::store::call::{number, optional_number, optional_text, text, unpack};
use crate::store::{Store, scripts};

/// After reading all, a view does not do so again for this many times as long.
const REST_PER_SCAN: u32 = 10;

#[derive(Default)]
pub struct View {
    /// The era's key, as last read.
    pub stamp: String,
    pub is_paused: bool,
    pub(super) past: String,
    pub(super) settings: String,
    /// Groups' settings and schedules, by their names in `library/era.lua`.
    pub(super) things: BTreeMap<String, Thing>,
    /// The latest that were removed, in case an older view brings them back.
    pub(super) removed: VecDeque<String>,
    /// How many of the era's changes it has. None until it has read all.
    pub(super) count: Option<u64>,
    /// Names that the last step had no room for.
    left: Vec<String>,
    scan: Option<Scan>,
    scans: u64,
    rests_until: Option<Instant>,
}

#[derive(Default, Deserialize)]
pub(super) struct Thing {
    #[serde(deserialize_with = "text")]
    pub name: String,
    /// Empty if it is not there.
    #[serde(deserialize_with = "text")]
    pub text: String,
    #[serde(with = "serde_bytes")]
    pub message: Vec<u8>,
    /// The last scan that it was there for.
    #[serde(skip)]
    pub scan: u64,
}

#[derive(Serialize)]
struct Scan {
    kind: &'static str,
    cursor: String,
    #[serde(skip)]
    count: u64,
    #[serde(skip)]
    started: Instant,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Look {
    is_gone: bool,
    #[serde(deserialize_with = "text")]
    stamp: String,
    #[serde(deserialize_with = "number")]
    count: u64,
    past: String,
    #[serde(deserialize_with = "text")]
    settings: String,
    is_paused: bool,
    rows: Vec<Thing>,
    left: Vec<serde_bytes::ByteBuf>,
    #[serde(deserialize_with = "optional_text")]
    cursor: Option<String>,
    is_behind: bool,
    #[serde(deserialize_with = "optional_number")]
    reached: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Looked {
    Current,
    /// Another step will bring more.
    Partly,
    /// It is behind, and must rest before it reads all again.
    Resting,
    Lost,
}

impl View {
    pub fn era(&self) -> Option<&str> {
        era_in(&self.stamp)
    }

    pub fn is_empty(&self) -> bool {
        self.settings.is_empty() && self.things.is_empty() && !self.is_paused
    }

    /// All is read anew, and kept until then.
    pub(super) fn move_to(&mut self, era: &str) {
        (self.stamp, self.count, self.scan, self.rests_until) = (format!("{era} "), None, None, None);
        self.left.clear();
    }

    pub async fn look(&mut self, store: Store<'_>) -> Reply<Looked> {
        let request = json!({
            "era": self.era(), "new_era": random_token(),
            "names": self.left, "scan": self.scan, "since": self.count,
        });
        let look: Look = unpack(store.run(&scripts::LOOK, &request).await?)?;
        if look.is_gone {
            return Ok(if self.era().is_some() { Looked::Lost } else { Looked::Current });
        }
        (self.stamp, self.past) = (look.stamp, look.past);
        (self.settings, self.is_paused) = (look.settings, look.is_paused);
        self.left = look.left.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        self.count = look.reached.or(self.count);
        look.rows.into_iter().for_each(|thing| self.note(thing));
        if look.is_behind {
            let started = Instant::now();
            if self.rests_until.is_some_and(|end| started < end) {
                return Ok(Looked::Resting);
            }
            self.scan = Some(Scan { kind: "g", cursor: "0".to_owned(), count: look.count, started });
            self.scans += 1;
            return Ok(Looked::Partly);
        }
        if let Some((scan, cursor)) = self.scan.as_mut().zip(look.cursor) {
            scan.cursor = cursor;
        }
        if !self.left.is_empty() {
            return Ok(Looked::Partly);
        }
        match self.scan.take_if(|scan| scan.cursor == "0") {
            Some(scan) if scan.kind == "g" => self.scan = Some(Scan { kind: "s", ..scan }),
            Some(scan) => self.end_scan(&scan),
            None => {}
        }
        Ok(if self.scan.is_none() && self.count == Some(look.count) {
            Looked::Current
        } else {
            Looked::Partly
        })
    }

    fn end_scan(&mut self, scan: &Scan) {
        let unseen = self.things.values().filter(|thing| thing.scan != self.scans);
        for name in Vec::from_iter(unseen.map(|thing| thing.name.clone())) {
            self.note(Thing { name, ..Thing::default() });
        }
        self.count = Some(scan.count);
        self.rests_until = Instant::now().checked_add(scan.started.elapsed() * REST_PER_SCAN);
    }

    fn note(&mut self, thing: Thing) {
        if thing.text.is_empty() {
            self.things.remove(&thing.name);
            self.removed.push_front(thing.name);
            self.removed.truncate(MAX_ENTRIES);
        } else {
            self.things.insert(thing.name.clone(), Thing { scan: self.scans, ..thing });
        }
    }
}
