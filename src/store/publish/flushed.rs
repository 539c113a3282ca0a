//! The reply to a flush, which its receipt stores too.

use std::borrow::Cow;

use serde::Deserialize;

use crate::model::Settings;
use crate::store::call::text;

/// What became of the first messages of a flush: as many as the script got to.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Flushed {
    pub(in crate::store) answers: Vec<Answer>,
    /// How many older messages were pushed out to make room.
    pub(in crate::store) overflowed: u64,
    #[serde(deserialize_with = "text")]
    pub(in crate::store) settings: String,
}

/// As `publish.lua` gives it for one message.
#[derive(Deserialize)]
#[serde(untagged)]
pub(in crate::store) enum Answer {
    Stored(String),
    Duplicate {
        #[serde(deserialize_with = "text")]
        duplicate: String,
    },
    Full {
        full: Bound,
    },
    /// The flush had no message at this index. `inbox/admit.lua` gives true for one that it has refused.
    LeftOut(bool),
    #[serde(skip)]
    TooLarge,
}

#[derive(Clone)]
pub enum Published<'a> {
    Stored(Cow<'a, str>),
    Duplicate(Cow<'a, str>),
    Full(Bound),
    /// The server takes no request of its size.
    TooLarge,
}

/// The bound that a message has met.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Stream,
    Delayed,
    /// Of the waiting and the delayed messages together, once either have gone past their own.
    Both,
    /// The stream's, met by a message with a group or priority.
    Lines,
    Group,
}

impl Flushed {
    /// Known only where a bound was met.
    pub fn settings(&self) -> Settings {
        Settings::from_stored(&self.settings)
    }

    pub fn overflowed(&self) -> u64 {
        self.overflowed
    }

    /// A first message that was too large is sent as none. So only `messages`, the flush as it was meant, can tell that
    /// from a publish that has timed out.
    pub fn find_too_large<T>(&mut self, messages: &[Option<T>]) {
        if let ([answer @ Answer::LeftOut(_)], [Some(_), ..]) = (&mut self.answers[..], messages) {
            *answer = Answer::TooLarge;
        }
    }

    pub fn results(&self) -> impl Iterator<Item = Published<'_>> {
        self.answers.iter().map(|answer| match answer {
            Answer::Stored(id) => Published::Stored(id.into()),
            Answer::Duplicate { duplicate } => Published::Duplicate(duplicate.into()),
            Answer::Full { full } => Published::Full(*full),
            // Nobody waits for it, and it must not be sent again.
            Answer::LeftOut(_) => Published::Stored("".into()),
            Answer::TooLarge => Published::TooLarge,
        })
    }
}
