//! Fixes which messages a question is about, so that the change after it touches no others.

use serde::Serialize;

use super::scan::{Scan, Slice};
use super::{Filter, about};
use crate::error::{Error, Result};
use crate::store::{Cutoff, Place, Store};

/// One step of the count. The next takes `mark`, and `next` as its `after`.
#[derive(Serialize)]
pub struct Choice {
    pub mark: String,
    pub count: u64,
    pub scanned: usize,
    pub next: Option<String>,
}

/// The messages that a filter finds: with a mark, only those that were counted.
#[derive(Default)]
pub struct Narrowed {
    pub filter: Filter,
    pub mark: Option<String>,
}

impl Narrowed {
    pub async fn choose(&self, store: Store<'_>, place: Place, after: Option<&str>) -> Result<Choice> {
        if after.is_some() != self.mark.is_some() {
            return Err(Error::argument("after and mark go together"));
        }
        if !matches!(place, Place::Dead | Place::Delayed) {
            return Err(Error::argument("place must be dead or delayed"));
        }
        let (bound, count) = self.bound(store, place).await?;
        let mark = format!("{bound}{}", self.seal(store, place));
        if let Some(count) = count.filter(|_| self.filter.finds_all()) {
            return Ok(Choice { mark, count, scanned: count as usize, next: None });
        }
        let (mut scan, mut found) =
            (Scan::for_ids(store, place, &self.filter, after, Some(bound))?, Vec::new());
        while scan.has_more_in_step() {
            found.extend(scan.next(usize::MAX).await?);
        }
        let Slice { items, next, scanned } = scan.end_step(found).await?;
        Ok(Choice { mark, count: items.len() as u64, scanned, next })
    }

    /// Its own mark; or else a new one, with the number of all that this covers.
    pub async fn bound(&self, store: Store<'_>, place: Place) -> Result<(Cutoff, Option<u64>)> {
        let Some(mark) = &self.mark else {
            let (mark, count) = store.change().cutoff(place).await.map_err(about(store))?;
            return Ok((mark, Some(count)));
        };
        let unsealed = mark.strip_suffix(&self.seal(store, place)).and_then(|mark| mark.parse().ok());
        Ok((unsealed.ok_or_else(wrong_mark)?, None))
    }

    /// A request that has lost its search must not take the mark for all.
    fn seal(&self, store: Store<'_>, place: Place) -> String {
        let question = serde_json::json!([store.channel.name, place, self.filter.search, self.filter.error]);
        format!("/{:.8}", sha1_smol::Sha1::from(question.to_string()).digest().to_string())
    }
}

fn wrong_mark() -> Error {
    Error::argument("nothing was changed: the mark is not that of this channel, list, search and error")
}
