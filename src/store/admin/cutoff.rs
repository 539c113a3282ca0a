//! Which messages there were at some moment, so that a change of "all" touches no later one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::EntryId;
use crate::redis::reply::Items;
use crate::redis::{Reply, command};
use crate::store::{Key, Store};

/// The last entry of the stream or the dead letters, the count in the last id that `library/ids.lua` has made, and a
/// time past both.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cutoff(EntryId, u64, u64);

impl Cutoff {
    /// `id` is a message's in a list of waiting, delayed or dead ones.
    pub fn covers(self, id: EntryId) -> bool {
        if id.is_place() { id.sequence <= self.1 } else { id <= self.0 }
    }

    /// For a search that must also find those that fell due or were handed back up to this time, and so have later ids.
    pub fn reaching(self, ms: u64) -> Self {
        Self(self.0, self.1, self.2.max(ms))
    }

    /// Whether it covers no waiting message or dead letter from this one on.
    pub fn ends_before(self, id: EntryId) -> bool {
        id.ms > self.2
    }
}

impl Store<'_> {
    /// The cutoff for the dead letters, found without writing anything.
    pub async fn dead_letters_so_far(self) -> Reply<Cutoff> {
        let request = command!("XREVRANGE", self.channel.keys.get(Key::DeadLetters), "+", "-", "COUNT", 1);
        let last = Items::of(self.send(&request).await?)?.next();
        let last = last.map_or(Ok(EntryId::default()), |entry| Items::of(entry)?.parsed())?;
        Ok(Cutoff(last.as_dead_letter(), 0, last.ms))
    }
}

impl fmt::Display for Cutoff {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.0, self.1, self.2)
    }
}

impl FromStr for Cutoff {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [last, count, time] = Vec::from_iter(text.split('.'))[..] else { return Err(()) };
        Ok(Self(last.parse()?, count.parse().map_err(drop)?, time.parse().map_err(drop)?))
    }
}
