//! An operator's changes. Each leaves a receipt, so none is made twice.

mod cutoff;
mod log;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::cutoff::Cutoff;
pub use self::log::LoggedChange;
use super::call::unpack;
use super::scripts::{self, Script};
use super::{Key, Place, Receipt, Row, Store, budget};
use crate::model::{Settings, random_token, without_retries};
use crate::redis::{Fault, Reply, command, reply};

/// One change, which may take many scripts.
pub struct Change<'a> {
    store: Store<'a>,
    receipt: Receipt,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Delete,
    /// Ends a delay.
    Run,
    /// The dead letters get their retries anew.
    Replay,
    /// The same, and their steps are forgotten.
    Restart,
    /// Ends the sleeps of parked messages.
    Wake,
    /// A cancelled message must not run again, so it ends.
    Requeue,
}

/// How far a change got with the messages that it was given.
#[derive(Default, Deserialize)]
pub struct Progress {
    pub seen: usize,
    pub moved: u64,
    /// After a replay: how many stayed, because another message has their caller's id.
    pub id_in_use: u64,
    pub has_errands: bool,
}

impl Action {
    /// It needs the options of its rows.
    pub fn is_replay(self) -> bool {
        matches!(self, Self::Replay | Self::Restart)
    }
}

impl<'a> Store<'a> {
    pub fn change(self) -> Change<'a> {
        Change { store: self, receipt: Receipt::new() }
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

    /// The name of the shared limit that the channel's settings have now.
    pub async fn named_limit(self) -> Reply<Option<Arc<str>>> {
        Ok(Settings::from_stored(&self.stored_settings(None).await?).limit)
    }

    /// Tells consumers to delete what they have read ahead, as far as the cutoff covers it.
    pub async fn announce_clear(self, cutoff: Cutoff) -> Reply<()> {
        self.run(&scripts::CLEARED, &json!({ "cutoff": cutoff })).await.map(drop)
    }
}

impl Change<'_> {
    pub async fn set_paused(&mut self, group: Option<&str>, is_paused: bool) -> Reply<()> {
        let request = json!({ "is_paused": is_paused, "group": group, "new_generation": random_token() });
        while reply::text(self.run(&scripts::PAUSE, request.clone()).await?)? == "more" {}
        Ok(())
    }

    /// Ends the channel's rest, and leaves a pause as it is.
    pub async fn end_rest(&mut self) -> Reply<()> {
        while reply::text(self.run(&scripts::PAUSE, json!({ "keeps_pause": true })).await?)? == "more" {}
        Ok(())
    }

    /// False when the settings are no longer `as_seen`. `names` are the settings that the caller has set or
    /// removed, which a restore then leaves alone.
    pub async fn configure(
        &mut self,
        group: Option<&str>,
        as_seen: &str,
        text: &str,
        names: &[&str],
    ) -> Reply<bool> {
        let request = json!({ "group": group, "as_seen": as_seen, "text": text, "names": names, "new_generation": random_token() });
        Ok(reply::text(self.run(&scripts::CONFIGURE, request).await?)? == "done")
    }

    /// Fixes which messages "all" means. Also gives how many dead letters or delayed messages there are.
    pub async fn cutoff(&mut self, place: Place) -> Reply<(Cutoff, u64)> {
        unpack(self.run(&scripts::CUTOFF, json!({ "state": place })).await?)
    }

    /// Adds to `total`. Only a replay needs more of the rows than their ids.
    pub async fn apply(
        &mut self,
        action: Action,
        place: Place,
        mut rows: &[Row],
        total: &mut Progress,
    ) -> Reply<()> {
        while let Some(batch) = rows.chunks(budget::MAX_ENTRIES).next() {
            let ids = Vec::from_iter(batch.iter().map(|row| row.id));
            let replayed = batch.iter().filter(|_| action.is_replay());
            let options = Vec::from_iter(replayed.map(|row| without_retries(row.options())));
            let request = json!({ "action": action, "state": place, "ids": ids, "options": options });
            let Progress { seen, moved, id_in_use, has_errands } =
                unpack(self.run(&scripts::CHANGE, request).await?)?;
            rows = rows.get(seen..).filter(|_| seen > 0).ok_or_else(Fault::unexpected_reply)?;
            *total = Progress {
                seen: total.seen + seen,
                moved: total.moved + moved,
                id_in_use: total.id_in_use + id_in_use,
                has_errands: total.has_errands || has_errands,
            };
        }
        Ok(())
    }

    async fn run(&mut self, script: &'static Script, request: Value) -> Reply<::redis::Value> {
        self.store.run_once(script, self.receipt.next(), &request).await
    }
}
