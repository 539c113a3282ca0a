//! An operator's changes. Each leaves a receipt, so none is made twice.

mod chosen;
mod log;

use serde::Deserialize;
use serde_json::{Value, json};

pub use self::chosen::Target;
pub use self::log::LoggedChange;
use super::call::unpack;
use super::scripts::{self, Script};
use super::{Place, Progress, Receipt, Row, Store, budget};
use crate::channel::Key;
use crate::config::random_token;
use crate::message::{EntryId, without_retries};
use crate::redis::reply::{self, Items};
use crate::redis::{Reply, command};

/// Ids in one reply. Listing them reads no message.
const IDS_PER_PAGE: usize = 8 * budget::MAX_IDS;

/// One change, which may take many scripts.
pub struct Change<'a> {
    store: Store<'a>,
    receipt: Receipt,
}

#[derive(Deserialize)]
struct Mark {
    count: usize,
    ids: Vec<String>,
}

impl<'a> Store<'a> {
    pub fn change(self) -> Change<'a> {
        Change { store: self, receipt: Receipt::new(self.channel) }
    }

    /// What `configure` has stored for the channel, or for one group; empty for nothing.
    pub async fn stored_settings(self, group: Option<&str>) -> Reply<String> {
        let keys = &self.channel.keys;
        let request = match group {
            Some(group) => command!("HGET", keys.get(Key::GroupSettings), group),
            None => command!("GET", keys.get(Key::Settings)),
        };
        match self.send(&request).await? {
            ::redis::Value::Nil => Ok(String::new()),
            text => reply::text(text),
        }
    }

    pub async fn dead_letter_count(self) -> Reply<u64> {
        reply::number(self.send(&command!("XLEN", self.channel.keys.get(Key::DeadLetters))).await?)
    }
}

impl Change<'_> {
    pub async fn set_paused(&mut self, group: Option<&str>, is_paused: bool) -> Reply<()> {
        let now = if is_paused || group.is_some() { None } else { Some(self.store.now_ms().await?) };
        let request =
            json!({ "is_paused": is_paused, "group": group, "now": now, "new_era": random_token() });
        self.run(&scripts::PAUSE, request).await.map(drop)
    }

    /// False when the settings are no longer `as_seen`. No restore touches those that `names` has.
    pub async fn configure(
        &mut self,
        group: Option<&str>,
        as_seen: &str,
        text: &str,
        names: &[&str],
    ) -> Reply<bool> {
        let request = json!({ "group": group, "as_seen": as_seen, "text": text, "names": names, "new_era": random_token() });
        Ok(reply::text(self.run(&scripts::CONFIGURE, request).await?)? == "done")
    }

    /// Deletes the messages that are waiting or delayed now; or with `lasts`, the waiting ones up to those.
    pub async fn clear(&mut self, lasts: Option<[EntryId; 2]>) -> Reply<u64> {
        #[derive(Deserialize)]
        struct Cleared {
            count: u64,
            lasts: Option<[String; 2]>,
        }
        let mut total = Cleared { count: 0, lasts: lasts.map(|ids| ids.map(|id| id.to_string())) };
        loop {
            let Cleared { count, lasts } =
                unpack(self.run(&scripts::CLEAR, json!({ "lasts": total.lasts })).await?)?;
            total = Cleared { count: total.count + count, lasts };
            if total.lasts.is_none() {
                return Ok(total.count);
            }
        }
    }

    /// For dead letters or delayed messages, as is `delete_all`.
    pub async fn delete(&mut self, place: Place, targets: &[Target]) -> Reply<u64> {
        Ok(self.in_batches(&scripts::DELETE, targets, |some| request_for(place, some), |_| {}).await?.moved)
    }

    /// No dead letter after `last` is deleted.
    pub async fn delete_all(&mut self, place: Place, last: Option<EntryId>) -> Reply<u64> {
        let mut count = 0;
        loop {
            let progress: Progress =
                unpack(self.run(&scripts::DELETE, json!({ "place": place, "last": last })).await?)?;
            count += progress.moved;
            if progress.seen == 0 {
                return Ok(count);
            }
        }
    }

    /// A cancelled message must not run again, so it ends.
    pub async fn requeue(&mut self, ids: &[String]) -> Reply<u64> {
        let progress = self.in_batches(&scripts::REQUEUE, ids, |ids| json!({ "ids": ids }), |_| {}).await?;
        for message_id in &progress.cancelled {
            self.store.cancel(message_id, None, true, self.receipt.next()).await?;
        }
        Ok(progress.moved + progress.cancelled.len() as u64)
    }

    /// `watch` hears how many have moved so far.
    pub async fn run_delayed(&mut self, targets: &[Target], watch: impl Fn(u64)) -> Reply<Progress> {
        self.in_batches(&scripts::RUN_DELAYED, targets, |some| request_for(Place::Delayed, some), watch).await
    }

    /// The dead letters get their retries anew.
    pub async fn replay(&mut self, letters: &[Row]) -> Reply<Progress> {
        let keys = &self.store.channel.keys;
        let outcome_key = |letter: &Row| Some(keys.kept_outcome(&letter.message_id));
        let request = |letters: &[Row]| {
            json!({
                "ids": Vec::from_iter(letters.iter().map(|letter| &letter.id)),
                "options": Vec::from_iter(letters.iter().map(|letter| without_retries(letter.options()))),
                "outcome_keys": Vec::from_iter(letters.iter().map(outcome_key)),
            })
        };
        self.in_batches_with_keys(&scripts::REPLAY, letters, outcome_key, request, |_| {}).await
    }

    /// How many dead letters there are now, and the id of the last.
    pub async fn mark_dead_letters(&mut self) -> Reply<(usize, EntryId)> {
        let Mark { count, ids } = unpack(self.run(&scripts::MARK, json!({ "place": Place::Dead })).await?)?;
        Ok((count, ids.first().and_then(|id| id.parse().ok()).unwrap_or_default()))
    }

    /// The ids of the delayed messages that are there now, in due order.
    pub async fn mark_delayed(&mut self) -> Reply<Vec<String>> {
        let request = json!({ "place": Place::Delayed, "limit": IDS_PER_PAGE });
        let Mark { count, mut ids } = unpack(self.run(&scripts::MARK, request).await?)?;
        let key = self.store.channel.keys.get(Key::Delayed);
        for start in (ids.len()..count).step_by(IDS_PER_PAGE) {
            let page = self
                .store
                .send(&command!("ZRANGE", &key, start, count.min(start + IDS_PER_PAGE) - 1))
                .await?;
            ids.extend(Items::of(page)?.map(reply::text).collect::<Reply<Vec<_>>>()?);
        }
        Ok(ids)
    }

    async fn run(&mut self, script: &'static Script, request: Value) -> Reply<::redis::Value> {
        self.store.run_once(script, self.receipt.next(), &request).await
    }

    async fn in_batches<T>(
        &mut self,
        script: &'static Script,
        items: &[T],
        request: impl Fn(&[T]) -> Value,
        watch: impl Fn(u64),
    ) -> Reply<Progress> {
        self.in_batches_with_keys(script, items, |_| None, request, watch).await
    }

    /// Goes on from where each script got to, until one gets nowhere.
    async fn in_batches_with_keys<T>(
        &mut self,
        script: &'static Script,
        items: &[T],
        key_of: impl Fn(&T) -> Option<String>,
        request: impl Fn(&[T]) -> Value,
        watch: impl Fn(u64),
    ) -> Reply<Progress> {
        let mut total = Progress::default();
        while let Some(batch) =
            items.get(total.seen..).and_then(|rest| rest.chunks(budget::MAX_ENTRIES).next())
        {
            let call = self.store.call(script, Some(self.receipt.next()), batch.iter().filter_map(&key_of));
            let progress: Progress = unpack(self.store.send(&call.with(&request(batch))).await?)?;
            if progress.seen == 0 {
                break;
            }
            (total.seen, total.moved) = (total.seen + progress.seen, total.moved + progress.moved);
            total.id_in_use += progress.id_in_use;
            total.cancelled.extend(progress.cancelled);
            watch(total.moved);
        }
        Ok(total)
    }
}

fn request_for(place: Place, targets: &[Target]) -> Value {
    let (ids, dues): (Vec<_>, Vec<_>) = targets.iter().map(|target| (&target.id, target.due)).unzip();
    json!({ "place": place, "ids": ids, "dues": dues })
}
