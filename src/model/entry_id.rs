//! The id of a stream entry. A message's key, and its id in any place, have that form too.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

// The sequence number tells the kind of an id. Entries start at 0, and each other kind has a range of its own.
const FIRST_DEAD: u64 = 1_000_000_000;
const FIRST_PLACE: u64 = 100_000_000_000;
const FIRST_IN_TURN: u64 = 1_000_000_000_000;
const PER_LEASE: u64 = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryId {
    pub ms: u64,
    pub sequence: u64,
}

impl EntryId {
    /// Whether the text is an id as Redis writes it.
    pub fn is_exactly(text: &str) -> bool {
        text.parse().is_ok_and(|id: Self| id.to_string() == text)
    }

    /// Whether the text can be a message's key. `Ids.is_key` in `store/library/ids.lua` is the other side, as it is
    /// for the forms below.
    pub fn is_key(text: &str) -> bool {
        text.find('-') == Some(13) && text.len() < 30 && Self::is_exactly(text)
    }

    /// The id that lists show for a dead letter with this entry. It can not be mistaken for a `messageId`.
    pub fn as_dead_letter(self) -> Self {
        Self { sequence: self.sequence + if self.sequence < FIRST_DEAD { FIRST_DEAD } else { 0 }, ..self }
    }

    /// Whether it is a place in a line or among the delayed. Its sequence then tells the order in which it was stored.
    pub fn is_place(self) -> bool {
        (FIRST_PLACE..FIRST_IN_TURN).contains(&self.sequence)
    }

    /// Whether it is the id of a message in a turn.
    pub fn is_in_turn(self) -> bool {
        (FIRST_IN_TURN..10 * FIRST_IN_TURN).contains(&self.sequence)
    }

    /// An entry of the stream of turns is the lease of several messages. This gives the id of the one at `index`.
    /// The id at index 0 is also used for the lease as a whole.
    pub fn in_turn(self, index: usize) -> Self {
        let offset = self.sequence.saturating_mul(PER_LEASE).saturating_add(index as u64);
        Self { sequence: FIRST_IN_TURN.saturating_add(offset), ..self }
    }

    /// The entry that leases this message. It is the inverse of `in_turn`.
    pub fn lease(self) -> Self {
        Self { sequence: self.sequence.saturating_sub(FIRST_IN_TURN) / PER_LEASE, ..self }
    }

    /// The first lease whose id at index 0 is this id or a later one.
    pub fn first_lease_from(self) -> Self {
        Self { sequence: self.sequence.saturating_sub(FIRST_IN_TURN).div_ceil(PER_LEASE), ..self }
    }

    /// Redis 5.0 has no exclusive ranges, so paging starts from the next possible id.
    pub fn next(self) -> Option<Self> {
        match self.sequence.checked_add(1) {
            Some(sequence) => Some(Self { sequence, ..self }),
            None => Some(Self { ms: self.ms.checked_add(1)?, sequence: 0 }),
        }
    }

    /// Appends the id without `fmt`, which is too slow to run twice for every message.
    pub fn write(self, text: &mut String) {
        let mut digits = itoa::Buffer::new();
        text.push_str(digits.format(self.ms));
        text.push('-');
        text.push_str(digits.format(self.sequence));
    }
}

impl FromStr for EntryId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (ms, sequence) = text.split_once('-').ok_or(())?;
        Ok(Self { ms: ms.parse().map_err(drop)?, sequence: sequence.parse().map_err(drop)? })
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{}", self.ms, self.sequence)
    }
}

impl Serialize for EntryId {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut text = String::with_capacity(24);
        self.write(&mut text);
        to.serialize_str(&text)
    }
}

impl<'de> Deserialize<'de> for EntryId {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(|()| de::Error::custom("not an entry id"))
    }
}
