//! Writing back the settings, schedules and pause that Redis has lost. `library/era.lua` tells a loss from a removal.

mod view;

use std::time::Instant;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use self::view::Thing;
pub use self::view::{Looked, View};
use super::call::unpack;
use super::{Store, budget, scripts};
use crate::model::schedule::Schedule;
use crate::model::{random_token, stored_object};
use crate::redis::reply::{self, Items};
use crate::redis::{Fault, Reply, command};
use crate::runtime::compute;
use crate::store::Key;

/// What the tasks of a consumer share.
#[derive(Default)]
pub struct Restorer {
    /// The era in which messages may start. After a loss it changes only once all is restored.
    pub era: Mutex<Option<String>>,
    pub kept: tokio::sync::Mutex<SettingsView>,
}

#[derive(Default)]
pub struct SettingsView {
    pub view: View,
    pub is_behind: bool,
    pub looked_at: Option<Instant>,
}

impl Restorer {
    pub fn era(&self) -> Option<String> {
        self.era.lock().clone()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Restoring {
    era: String,
    /// It is restored already, or lost again.
    is_over: bool,
    /// An older view has been written back, which this one corrects.
    may_replace: bool,
    /// From the first step: the channel's settings in the newest view, and those that were changed since the loss.
    settings: String,
    changed: Vec<String>,
}

/// The token in the text of an era's key.
pub fn era_in(stamp: &str) -> Option<&str> {
    stamp.split_once(' ').map(|(token, _)| token)
}

impl Store<'_> {
    /// No script, so that it works while a slot migrates.
    pub async fn is_in_era(self, era: &str) -> Reply<bool> {
        let stored = self.send(&command!("MGET", self.channel.keys.get(Key::Era))).await?;
        Ok(Items::of(stored)?.optional(reply::text)?.as_deref().and_then(era_in) == Some(era))
    }
}

impl View {
    /// Afterwards it is a view of the new era. If this fails or is dropped, it can start over.
    pub async fn restore(&mut self, store: Store<'_>) -> Reply<()> {
        loop {
            let first = self.restore_settings(store).await?;
            if first.is_over || self.restore_things(store, &first.era).await? == first.era {
                self.move_to(&first.era);
                return Ok(());
            }
        }
    }

    async fn restore_settings(&self, store: Store<'_>) -> Reply<Restoring> {
        loop {
            let as_seen = store.stored_settings(None).await?;
            let first = self.step(store, None, &[], false).await?;
            let (mut settings, mut lost) = (stored_object(&as_seen), stored_object(&first.settings));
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

    /// Returns the era that it ended in.
    async fn restore_things(&self, store: Store<'_>, into: &str) -> Reply<String> {
        let things = Vec::from_iter(self.things.values());
        let mut rest = things.as_slice();
        while !rest.is_empty() {
            let count = budget::within(rest, |thing| thing.message.len()).count();
            let (some, later) = rest.split_at_checked(count).unwrap_or_default();
            let step = self.step(store, Some(into), some, false).await?;
            if step.is_over {
                return Ok(step.era);
            }
            rest = later;
        }
        // These go with the last step, after which an older view writes nothing.
        let removed = self.removed.iter().filter(|name| !self.things.contains_key(*name));
        let removed = Vec::from_iter(removed.map(|name| Thing { name: name.clone(), ..Thing::default() }));
        Ok(self.step(store, Some(into), &Vec::from_iter(&removed), true).await?.era)
    }

    async fn step(
        &self,
        store: Store<'_>,
        into: Option<&str>,
        things: &[&Thing],
        is_last: bool,
    ) -> Reply<Restoring> {
        let (now, texts) =
            (store.now_ms().await?, Vec::from_iter(things.iter().map(|thing| thing.text.clone())));
        // From now, since any earlier time may have had its run.
        let next_at = move |text: &String| Schedule::from_stored(text).ok()?.first_time(now).ok()?;
        let times = compute(move || Ok(Vec::from_iter(texts.iter().map(next_at)))).await;
        let mut call = store.call(&scripts::RESTORE, None);
        let things =
            things.iter().zip(times.map_err(|_| Fault::unexpected_reply())?).map(|(thing, next_at)| {
                let (message, next_at) = (call.attach(&thing.message), next_at.map(|at| at.to_string()));
                json!({ "name": thing.name, "text": thing.text, "message": message, "next_at": next_at })
            });
        let request = json!({
            "lost": self.era(), "count": self.count.unwrap_or(0), "past": self.past,
            "into": into, "new_era": random_token(), "settings": self.settings, "is_paused": self.is_paused,
            "things": Vec::from_iter(things), "is_last": is_last,
        });
        unpack(store.send(&call.with(&request)).await?)
    }
}
