//! The names of a prefix's channels, each with the time when it was added. It is only a hint: discovery checks the
//! names, and makes it anew from a scan when it is missing.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use ::redis::Value;

use crate::model::Prefix;
use crate::redis::reply::{self, Items};
use crate::redis::{Link, Reply, Request, command, slot_of};
use crate::store::{Keys, budget};

/// No channel has this name. Its time is that of the last scan for all kinds of key.
const SCANNED: &str = "";
/// Such a scan finds the channels with no stream that nobody has registered, as when a user may not write here.
const SCAN_INTERVAL_MS: u64 = 3_600_000;
/// The registry expires unless such a scan prolongs it, so names do not pile up where nobody lists them.
const LIFE_MS: u64 = 24 * 3_600_000;
/// A subscriber adds its name just before the channel's first key.
const NEW_FOR_MS: u64 = 60_000;
const FEW: u64 = 1000;
const NAMES_PER_READ: usize = 2000;

pub struct Registry<'a> {
    link: &'a Link,
    key: String,
}

pub(super) struct Listed {
    added: HashMap<String, u64>,
    scanned: Option<u64>,
}

impl Listed {
    pub fn is_complete(&self) -> bool {
        self.scanned.is_some()
    }

    pub fn is_due_for_scan(&self) -> bool {
        self.scanned.is_none_or(|at| at.abs_diff(now_ms()) > SCAN_INTERVAL_MS)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.added.keys()
    }

    pub fn into_names(self) -> impl Iterator<Item = String> {
        self.added.into_keys()
    }
}

impl<'a> Registry<'a> {
    pub fn new(link: &'a Link, prefix: &Prefix) -> Self {
        Self { link, key: Keys::registry(prefix) }
    }

    pub(super) fn slot(&self) -> u16 {
        slot_of(&self.key)
    }

    pub async fn add(&self, names: &[impl AsRef<str>]) -> Reply<()> {
        for some in names.chunks(budget::MAX_ENTRIES) {
            let (mut request, now) = (command!("ZADD", &self.key, "NX"), now_ms());
            some.iter().for_each(|name| _ = request.arg(now).arg(name.as_ref()));
            let added = reply::number(self.send(&request).await?)?;
            // A large one is left to expire. A small one may be new, even if another sender came first.
            if added > 0 && reply::number(self.send(&command!("ZCARD", &self.key)).await?)? <= added + FEW {
                self.prolong().await?;
            }
        }
        Ok(())
    }

    pub(super) async fn read(&self) -> Reply<Listed> {
        let mut added = HashMap::new();
        for first in (0..).step_by(NAMES_PER_READ) {
            let mut count = 0;
            let request = command!("ZRANGE", &self.key, first, first + NAMES_PER_READ - 1, "WITHSCORES");
            for (name, time) in Items::of(self.send(&request).await?)?.pairs() {
                added.insert(reply::text(name)?, reply::text(time)?.parse::<f64>().unwrap_or(0.0) as u64);
                count += 1;
            }
            if count < NAMES_PER_READ {
                break;
            }
        }
        Ok(Listed { scanned: added.remove(SCANNED), added })
    }

    pub(super) async fn mend(
        &self,
        listed: &Listed,
        found: &BTreeSet<String>,
        gone: &[String],
        has_seen_all: bool,
    ) -> Reply<()> {
        self.add(&Vec::from_iter(found.iter().filter(|name| !listed.added.contains_key(*name)))).await?;
        let is_old = |name: &&String| listed.added.get(*name).is_some_and(|at| at + NEW_FOR_MS < now_ms());
        for some in Vec::from_iter(gone.iter().filter(is_old)).chunks(budget::MAX_ENTRIES) {
            self.send(&command!("ZREM", &self.key, some)).await?;
        }
        // Looking at an empty Redis leaves it empty.
        if has_seen_all && !found.is_empty() {
            self.send(&command!("ZADD", &self.key, now_ms(), SCANNED)).await?;
            self.prolong().await?;
        }
        Ok(())
    }

    async fn prolong(&self) -> Reply<()> {
        self.send(&command!("PEXPIRE", &self.key, LIFE_MS)).await.map(drop)
    }

    async fn send(&self, request: &Request) -> Reply<Value> {
        self.link.send(self.slot(), request).await
    }
}

/// By our own clock. A wrong one only brings a scan forward, or keeps a name longer.
fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
