//! Which messages an operation is about. A caller may name each by its `messageId` or by its `id`.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::scan::{Scan, Step};
use super::{Narrowed, Page, about, follow};
use crate::error::{Error, Result};
use crate::message::{EntryId, is_generated_id};
use crate::redis::Reply;
use crate::store::{Place, Store, Target, budget};
use crate::text::shorten;

pub enum Selection {
    All,
    Named(Vec<String>, Naming),
    Narrowed(Narrowed),
}

/// How a name is read. Only the dead letters of release 0.1.0 have ids that can be another message's `messageId`.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// A name that fits two messages is refused.
    Either,
    /// A name that is an id is taken as one, as programs written against that release expect.
    IdFirst,
    Id,
    MessageId,
}

#[derive(Default)]
struct Matches {
    /// The `messageId` of the message that has the name as its id.
    as_id: Option<String>,
    /// The ids of those that have it as their `messageId`.
    as_message_id: IndexSet<String>,
}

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
    /// None for all.
    pub async fn targets(&self, store: Store<'_>, place: Place) -> Result<Option<Vec<Target>>> {
        match self {
            Self::Narrowed(narrowed) => narrowed.targets(store, place).await.map(Some),
            _ => {
                Ok(self.named_ids(store, place).await?.map(|ids| ids.into_iter().map(Target::from).collect()))
            }
        }
    }

    pub async fn ids(&self, store: Store<'_>, place: Place) -> Result<Option<Vec<String>>> {
        Ok(self.targets(store, place).await?.map(|all| all.into_iter().map(|target| target.id).collect()))
    }

    /// One step through the contents of its messages. The first refuses whatever a change would refuse.
    pub async fn contents(
        &self,
        store: Store<'_>,
        place: Place,
        after: Option<String>,
    ) -> Result<Step<String>> {
        let narrowed = match self {
            Self::All => &Narrowed::default(),
            Self::Narrowed(narrowed) => narrowed,
            Self::Named(..) => {
                let mut items = Vec::new();
                for id in self.named_ids(store, place).await?.unwrap_or_default() {
                    items.extend(follow::message(store, &id, Some(place)).await?.and_then(|it| it.content));
                }
                return Ok(Step { scanned: items.len(), items, next: None });
            }
        };
        let page =
            Page { after, content_bytes: Page::WHOLE, filter: narrowed.filter.clone(), ..Page::default() };
        let mut scan = Scan::new(store, place, &page)?;
        let mut rows = scan.next(budget::MAX_ENTRIES).await?;
        if narrowed.mark.is_some() && place == Place::Dead {
            let last = narrowed.last_dead_letter(store).await?;
            rows.retain(|row| row.id.parse().is_ok_and(|id: EntryId| id <= last));
        } else if narrowed.mark.is_some() {
            let chosen = narrowed.targets(store, place).await?;
            let chosen = HashMap::<_, _>::from_iter(chosen.into_iter().map(|target| (target.id, target.due)));
            rows.retain(|row| chosen.get(&row.id) == Some(&Some(row.due)));
        }
        scan.end_step(rows.into_iter().filter_map(|row| row.content).collect()).await
    }

    /// For one that has every dead letter up to a mark: the last of them.
    pub async fn all_dead_up_to(&self, store: Store<'_>) -> Result<Option<EntryId>> {
        match self {
            Self::Narrowed(all) if all.filter.finds_all() => all.last_dead_letter(store).await.map(Some),
            _ => Ok(None),
        }
    }

    /// For when its question is answered, either way.
    pub async fn forget(&self, store: Store<'_>) {
        if let Self::Narrowed(narrowed) = self {
            narrowed.forget(store).await;
        }
    }

    /// The ids of the messages that were found, each once. Every name is checked before any is used.
    async fn named_ids(&self, store: Store<'_>, place: Place) -> Result<Option<Vec<String>>> {
        let Self::Named(names, naming) = self else { return Ok(None) };
        let names = Vec::from_iter(names.iter().cloned().collect::<IndexSet<_>>());
        let matches = find(store, place, &names, *naming).await.map_err(about(store))?;
        let mut ids = IndexSet::new();
        for (name, matches) in matches {
            let id = matches.only(&name, *naming)?;
            if id.is_none()
                && place != Place::Delayed
                && *naming != Naming::MessageId
                && !is_generated_id(&name)
            {
                entry_id("ids", &name)?;
            }
            ids.extend(id);
        }
        // Oldest first, whatever order they were given in.
        ids.sort_by_cached_key(|id| id.parse::<EntryId>().ok().filter(|_| place != Place::Delayed));
        Ok(Some(ids.into_iter().collect()))
    }
}

impl Matches {
    fn only(self, name: &str, naming: Naming) -> Result<Option<String>> {
        let as_id = self.as_id.as_ref().map(|_| name.to_owned());
        let mut ids = match naming {
            Naming::Id => return Ok(as_id),
            Naming::IdFirst if as_id.is_some() => return Ok(as_id),
            Naming::MessageId => self.as_message_id,
            _ => as_id.into_iter().chain(self.as_message_id).collect(),
        };
        let (Some(first), Some(second)) = (ids.first(), ids.get_index(1)) else { return Ok(ids.pop()) };
        let describe = |id: &str| {
            let message_id = self.as_id.as_deref().filter(|_| id == name).unwrap_or(name);
            format!("message {} (id {})", shorten(message_id, 60), shorten(id, 60))
        };
        let remedy = if naming == Naming::Either && first == name {
            "add --by id for the first, or --by message-id for the second"
        } else {
            "give the id of the one that you mean"
        };
        Err(Error::argument(format!(
            "nothing was changed: {:?} fits both {} and {}; {remedy}",
            shorten(name, 60),
            describe(first),
            describe(second),
        )))
    }
}

async fn find(
    store: Store<'_>,
    place: Place,
    names: &[String],
    naming: Naming,
) -> Reply<IndexMap<String, Matches>> {
    let (mut matches, mut is_indexed) = (IndexMap::new(), true);
    while let Some(rest) = names.get(matches.len()..).filter(|rest| !rest.is_empty()) {
        let (found, has_all) = store.find(place, rest).await?;
        is_indexed &= has_all;
        matches.extend(rest.iter().zip(found).map(|(name, found)| {
            let as_id = found.message_id.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            (name.clone(), Matches { as_id, as_message_id: found.by_message_id.into_iter().collect() })
        }));
    }
    let is_open = |(name, matches): &(&String, &mut Matches)| {
        let is_found = matches.as_id.is_some() || !matches.as_message_id.is_empty();
        match (place, naming) {
            (_, Naming::Id) => false,
            (Place::Dead, _) if name.parse().is_ok_and(EntryId::is_of_dead_letter) => false,
            (Place::Dead, Naming::IdFirst) => matches.as_id.is_none(),
            (Place::Dead, _) => true,
            // Programs often name a delayed message that has run meanwhile, and there may be very many others.
            (Place::Delayed, Naming::IdFirst) => false,
            _ => !is_found,
        }
    };
    let open: HashMap<_, _> = matches.iter_mut().filter(is_open).collect();
    if !is_indexed && !open.is_empty() {
        search(store, place, open).await?;
    }
    Ok(matches)
}

/// For messages that an earlier release has stored, which are in no index.
async fn search(store: Store<'_>, place: Place, mut open: HashMap<&String, &mut Matches>) -> Reply<()> {
    let mut after = None::<String>;
    loop {
        let rows = store.list(place, after.as_deref(), budget::MAX_ENTRIES, 0).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = Some(last.id.clone());
        for row in rows {
            open.get_mut(&row.message_id).map(|matches| matches.as_message_id.insert(row.id));
        }
    }
}

/// A bare number would be a range of ids to Redis.
pub fn entry_id(argument: &str, text: &str) -> Result<EntryId> {
    text.parse().map_err(|()| {
        let text = shorten(text, 60);
        Error::argument(format!("{argument}: {text:?} is not an entry id, which looks like 1700000000000-0"))
    })
}
