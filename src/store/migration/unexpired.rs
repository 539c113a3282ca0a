//! Formats 1 and 2 had dedupe keys, outcomes and receipts in keys with a time to live. Those are not migrated. They are
//! read where they are until they expire.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ::redis::Value;
use futures_util::future::try_join_all;
use percent_encoding::percent_decode_str;

use crate::model::{Outgoing, PublishExtras};
use crate::redis::{FaultKind, Reply, command, reply};
use crate::store::call::unpack;
use crate::store::publish::Answer;
use crate::store::{Bound, FORMAT, Flushed, Key, MessageStatus, Store};

impl Store<'_> {
    async fn older_value(self, start: &str, name: &str) -> Reply<Option<Value>> {
        let key = self.channel.keys.ending_in(&[start, name].concat());
        match self.send(&command!("GET", key)).await {
            Err(fault) if fault.kind == FaultKind::WrongType => Ok(None),
            value => Ok(Some(value?).filter(|value| *value != Value::Nil)),
        }
    }

    pub(in crate::store) async fn older_outcome(self, message_id: &str) -> Reply<Option<MessageStatus>> {
        self.older_value("kept-outcome:", message_id).await?.map(unpack).transpose()
    }

    /// The reply to a flush, if an older release has sent it.
    pub(in crate::store) async fn older_receipt(self, token: &str, sequence: u64) -> Reply<Option<Flushed>> {
        let stored = self.older_value("publisher:", token).await?.map(reply::text).transpose()?;
        let words = stored.as_deref().and_then(|stored| stored.strip_prefix(&format!("{sequence} ")));
        Ok(words.map(flushed_from))
    }

    /// By their indexes from 1, the messages whose dedupe keys an older release has used, with the first message's id. It also
    /// deletes the older outcomes of their ids, since an id names its latest message.
    pub(in crate::store) async fn older_duplicates(
        self,
        messages: &[Option<Arc<Outgoing>>],
        waited_ms: &[u64],
    ) -> Reply<BTreeMap<usize, String>> {
        let was_never_migrated = &self.channel.hints.was_never_migrated;
        let extras = messages
            .iter()
            .enumerate()
            .filter_map(|(at, message)| Some((at, message.as_ref()?.extras.as_deref()?)));
        let named =
            Vec::from_iter(extras.filter(|(_, it)| {
                !was_never_migrated.load(Relaxed) && (it.dedupe.is_some() || it.id.is_some())
            }));
        if named.is_empty() {
            return Ok(BTreeMap::new());
        }
        let format = self.send(&command!("GET", self.channel.keys.get(Key::Format))).await?;
        was_never_migrated
            .store(reply::text(format).is_ok_and(|format| format == FORMAT.to_string()), Relaxed);
        let look = async |(at, extras): (usize, &PublishExtras)| {
            // Once its own `ttl` has run out, a key that is still there may be that of a much later message.
            let waited_ms = waited_ms.get(at).copied().unwrap_or(0);
            let first = match extras.dedupe.as_ref().filter(|dedupe| waited_ms < dedupe.ttl_ms) {
                Some(dedupe) => {
                    self.older_value("dedupe:", &dedupe.key).await?.map(reply::text).transpose()?
                }
                None => None,
            };
            if let Some(id) = extras.id.as_ref().filter(|_| first.is_none()) {
                self.send(&command!("UNLINK", self.channel.keys.ending_in(&format!("kept-outcome:{id}"))))
                    .await?;
            }
            Reply::Ok(first.map(|first| (at + 1, id_from(&first))))
        };
        Ok(try_join_all(named.into_iter().filter(|_| !was_never_migrated.load(Relaxed)).map(look))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }
}

/// An older reply is words: how many messages overflowed, and then one for each message. A second line has the settings.
fn flushed_from(reply: &str) -> Flushed {
    let (words, settings) = reply.split_once('\n').unwrap_or((reply, ""));
    let mut words = words.split(' ');
    let overflowed = words.next().and_then(|count| count.parse().ok()).unwrap_or(0);
    let answer = |word| match word {
        "-" => Answer::LeftOut(false),
        "!stream" => Answer::Full { full: Bound::Stream },
        "!delayed" => Answer::Full { full: Bound::Delayed },
        "!retries" => Answer::Full { full: Bound::Both },
        "!ruled" => Answer::Full { full: Bound::Lines },
        "!group" => Answer::Full { full: Bound::Group },
        word => match word.strip_prefix('=') {
            Some(word) => Answer::Duplicate { duplicate: id_from(word) },
            None => Answer::Stored(id_from(word)),
        },
    };
    Flushed { answers: words.map(answer).collect(), overflowed, settings: settings.to_owned() }
}

fn id_from(word: &str) -> String {
    percent_decode_str(word).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_reply_is_understood() {
        let flushed = flushed_from("2 1-0 =a%20b - %2D !retries\n{\"maxLen\": 3}");
        assert_eq!((flushed.overflowed, flushed.settings.as_str()), (2, "{\"maxLen\": 3}"));
        assert!(matches!(
            &flushed.answers[..],
            [Answer::Stored(first), Answer::Duplicate { duplicate }, Answer::LeftOut(_), Answer::Stored(dash), Answer::Full { full: Bound::Both }]
                if first == "1-0" && duplicate == "a b" && dash == "-"
        ));
    }
}
