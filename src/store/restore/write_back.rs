//! Writing a snapshot back, after Redis has lost what it has.

use serde::Deserialize;
use serde_json::{Value, json};

use super::snapshot::{Item, Snapshot};
use crate::model::schedule::Schedule;
use crate::model::{random_token, stored_object};
use crate::redis::{Fault, Reply};
use crate::runtime::compute;
use crate::store::call::unpack;
use crate::store::{Store, budget, scripts};

/// The answer to one slice.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    generation: String,
    /// It is restored already, or lost again.
    is_over: bool,
    /// An older snapshot has been written back, which this one corrects.
    may_replace: bool,
    /// From the first slice: the channel's settings in the newest snapshot, and those that were changed since the loss.
    settings: String,
    changed: Vec<String>,
}

impl Snapshot {
    /// Afterwards it is a snapshot of the new generation. If this fails or is dropped, it can start over.
    pub async fn restore(&mut self, store: Store<'_>) -> Reply<()> {
        loop {
            let first = self.restore_settings(store).await?;
            if first.is_over || self.restore_items(store, &first.generation).await? == first.generation {
                self.move_to(&first.generation);
                return Ok(());
            }
        }
    }

    async fn restore_settings(&self, store: Store<'_>) -> Reply<Written> {
        loop {
            let as_seen = store.stored_settings(None).await?;
            let first = self.write_slice(store, None, &[], false).await?;
            let (mut settings, mut lost) = (stored_object(&as_seen), stored_object(&first.settings));
            // What was set since the loss stays, unless it is only an older snapshot's. The lost settings fill the gaps.
            settings.retain(|name, _| !first.may_replace || first.changed.contains(name));
            lost.retain(|name, _| !settings.contains_key(name) && !first.changed.contains(name));
            settings.extend(lost);
            let text = if settings.is_empty() { String::new() } else { Value::Object(settings).to_string() };
            if first.is_over
                || text == as_seen
                || store.change().configure(None, &as_seen, &text, &[]).await?
            {
                return Ok(first);
            }
        }
    }

    /// Returns the generation that it ended in.
    async fn restore_items(&self, store: Store<'_>, into: &str) -> Reply<String> {
        let items = Vec::from_iter(self.items.values());
        let mut rest = items.as_slice();
        while !rest.is_empty() {
            let count = budget::within(rest, |item| item.message.len()).count();
            let (some, later) = rest.split_at_checked(count).unwrap_or_default();
            let written = self.write_slice(store, Some(into), some, false).await?;
            if written.is_over {
                return Ok(written.generation);
            }
            rest = later;
        }
        // Removals go with the last slice, after which an older snapshot writes nothing.
        let removed = self.removed.iter().filter(|name| !self.items.contains_key(*name));
        let removed = Vec::from_iter(removed.map(|name| Item { name: name.clone(), ..Item::default() }));
        Ok(self.write_slice(store, Some(into), &Vec::from_iter(&removed), true).await?.generation)
    }

    async fn write_slice(
        &self,
        store: Store<'_>,
        into: Option<&str>,
        items: &[&Item],
        is_last: bool,
    ) -> Reply<Written> {
        let (now, texts) =
            (store.now_ms().await?, Vec::from_iter(items.iter().map(|item| item.text.clone())));
        // A schedule goes on from now, since any earlier time may have had its run.
        let next_at = move |text: &String| Schedule::from_stored(text).ok()?.first_time(now).ok()?;
        let times = compute(move || Ok(Vec::from_iter(texts.iter().map(next_at)))).await;
        let mut call = store.call(&scripts::WRITE_BACK, None);
        let items = items.iter().zip(times.map_err(|_| Fault::unexpected_reply())?).map(|(item, next_at)| {
            let (message, next_at) = (call.attach(&item.message), next_at.map(|at| at.to_string()));
            json!({ "name": item.name, "text": item.text, "message": message, "next_at": next_at })
        });
        let request = json!({
            "lost": self.generation(), "count": self.count.unwrap_or(0), "past": self.past,
            "into": into, "new_generation": random_token(), "settings": self.settings, "is_paused": self.is_paused,
            "items": Vec::from_iter(items), "is_last": is_last,
        });
        unpack(store.send(&call.with(&request)).await?)
    }
}
