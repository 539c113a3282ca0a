//! Which messages an operation is about. A caller may name each by its `messageId` or by its `id`.

use std::collections::BTreeSet;

use super::scan::{Scan, Slice};
use super::{Filter, Narrowed, about, follow};
use crate::error::{Error, Result};
use crate::model::EntryId;
use crate::store::{Place, Store, budget};
use crate::text::shorten;

pub enum Selection {
    All,
    Named(Vec<String>, Naming),
    Narrowed(Narrowed),
}

/// How a name is read. No message's id is another's `messageId`.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Either,
    Id,
    MessageId,
}

static ALL: Narrowed = Narrowed { filter: Filter { search: None, error: None }, mark: None };

impl From<Narrowed> for Selection {
    fn from(narrowed: Narrowed) -> Self {
        if narrowed.filter.finds_all() && narrowed.mark.is_none() {
            Self::All
        } else {
            Self::Narrowed(narrowed)
        }
    }
}

impl Selection {
    /// None for one that names its messages.
    pub fn narrowed(&self) -> Option<&Narrowed> {
        match self {
            Self::All => Some(&ALL),
            Self::Narrowed(narrowed) => Some(narrowed),
            Self::Named(..) => None,
        }
    }

    /// One step through the contents of its messages. The first refuses whatever a change would refuse.
    pub async fn contents(
        &self,
        store: Store<'_>,
        place: Place,
        after: Option<String>,
    ) -> Result<Slice<String>> {
        let Some(narrowed) = self.narrowed() else {
            let mut items = Vec::new();
            for id in self.ids(store, place).await? {
                items.extend(
                    follow::message(store, &id.to_string(), Some(place)).await?.and_then(|it| it.content),
                );
            }
            return Ok(Slice { scanned: items.len(), items, next: None });
        };
        let mark = if narrowed.mark.is_some() { Some(narrowed.bound(store, place).await?.0) } else { None };
        let mut scan = Scan::for_ids(store, place, &narrowed.filter, after.as_deref(), mark)?.with_contents();
        let rows = scan.next(budget::MAX_ENTRIES).await?;
        scan.end_step(rows.into_iter().filter_map(|row| row.content).collect()).await
    }

    /// The ids of the named messages that were found, oldest first. Every name is checked before any is used.
    pub async fn ids(&self, store: Store<'_>, place: Place) -> Result<Vec<EntryId>> {
        let Self::Named(names, naming) = self else { return Ok(Vec::new()) };
        let names = BTreeSet::from_iter(names.iter().cloned());
        let (names, mut ids) = (Vec::from_iter(names), BTreeSet::new());
        let mut rest = names.as_slice();
        while !rest.is_empty() {
            let found = store.find(place, rest).await.map_err(about(store))?;
            for (name, found) in rest.iter().zip(&found) {
                ids.extend(
                    name.parse::<EntryId>().ok().filter(|_| found.is_id && *naming != Naming::MessageId),
                );
                match found.ids[..] {
                    _ if *naming == Naming::Id => {}
                    [one, other, ..] => return Err(ambiguous(name, one, other)),
                    _ => ids.extend(&found.ids),
                }
            }
            rest = rest.get(found.len()..).unwrap_or_default();
        }
        Ok(ids.into_iter().collect())
    }
}

fn ambiguous(name: &str, one: EntryId, other: EntryId) -> Error {
    let name = shorten(name, 60);
    Error::argument(format!(
        "nothing was changed: {name:?} fits both id {other} and id {one}; give the id of the one that you mean"
    ))
}

/// A bare number would be a range of ids to Redis.
pub fn entry_id(argument: &str, text: &str) -> Result<EntryId> {
    text.parse().map_err(|()| {
        let text = shorten(text, 60);
        Error::argument(format!("{argument}: {text:?} is not an entry id, which looks like 1700000000000-0"))
    })
}
