//! The commands that move or delete messages, and the log of changes.

use std::collections::HashSet;

use serde_json::json;

use super::arguments::{Chosen, Deletion};
use super::output::{Progress, confirm, note, table};
use super::times::iso;
use super::views::or_none;
use super::{Cli, Exit};
use crate::admin::{self, Clearing, Filter, Naming, Narrowed, Selection};
use crate::error::Result;
use crate::store::{Place, Store};
use crate::text::counted;

impl Cli {
    pub(super) async fn requeue(&self, channel: &str, ids: &[String]) -> Result<Exit> {
        let selection = Selection::Named(ids.to_vec(), Naming::Either);
        let count = self.operator(channel)?.requeue(&selection).await?;
        Ok(self.report("requeued", count, "held message", &selection))
    }

    pub(super) async fn replay(&self, chosen: &Chosen) -> Result<Exit> {
        let (operator, selection) = (self.operator(&chosen.channel)?, chosen.selection()?);
        let store = operator.store();
        let progress = Progress::new("replayed", admin::stats(self.context(), store.channel).await?.dead);
        let result = operator.replay(&selection, |count| progress.reached(count)).await?;
        self.output.show(&result, || vec![format!("replayed {}", counted(result.replayed, "dead letter"))]);
        if result.id_in_use > 0 {
            note(&format!(
                "{} remain: the id is in use by a message that has not ended; replay again after that, or purge",
                result.id_in_use
            ));
        }
        let exit = all_found(&selection, result.replayed + result.remaining, "dead letter");
        Ok(if result.remaining > 0 { Exit::Incomplete } else { exit })
    }

    pub(super) async fn purge(&self, deletion: &Deletion) -> Result<Exit> {
        let operator = self.operator(&deletion.chosen.channel)?;
        let Some(selection) = self.agreed(operator.store(), Place::Dead, deletion, "dead letter").await?
        else {
            return Ok(Exit::Incomplete);
        };
        Ok(self.report("purged", operator.purge(&selection).await?, "dead letter", &selection))
    }

    pub(super) async fn run_delayed(&self, chosen: &Chosen) -> Result<Exit> {
        let (operator, selection) = (self.operator(&chosen.channel)?, chosen.selection()?);
        let store = operator.store();
        let progress = Progress::new("moved", admin::stats(self.context(), store.channel).await?.delayed);
        let count = operator.run_delayed(&selection, |count| progress.reached(count)).await?;
        Ok(self.report("moved", count, "delayed message", &selection))
    }

    pub(super) async fn remove_delayed(&self, deletion: &Deletion) -> Result<Exit> {
        let (operator, noun) = (self.operator(&deletion.chosen.channel)?, "delayed message");
        let Some(selection) = self.agreed(operator.store(), Place::Delayed, deletion, noun).await? else {
            return Ok(Exit::Incomplete);
        };
        Ok(self.report("removed", operator.remove_delayed(&selection).await?, noun, &selection))
    }

    pub(super) async fn clear(&self, name: &str, yes: bool) -> Result<Exit> {
        let (operator, mut clearing) = (self.operator(name)?, None);
        if !yes {
            let store = operator.store();
            let (count, delayed) = self.choose(store, Place::Delayed, Filter::default()).await?;
            let (mark, _) = store.change().cutoff(Place::Waiting).await?;
            let waiting = admin::stats(self.context(), store.channel).await?.waiting;
            let what = format!("{waiting} waiting and {}", counted(count, "delayed message"));
            let Some(delayed) = self.ask_about(store, &what, delayed)? else {
                return Ok(Exit::Incomplete);
            };
            clearing = Some(Clearing { waiting: mark, delayed });
        }
        self.show_count("cleared", operator.clear(clearing).await?, "message");
        Ok(Exit::Done)
    }

    pub(super) async fn changes(&self, name: &str) -> Result<Exit> {
        let changes = admin::changes(self.context().store(&self.context().channel(name)?)).await?;
        let rows = changes.iter().map(|each| [iso(each.at), each.by.clone(), each.change.clone()]);
        self.output.show(&changes, || or_none(table(["TIME", "BY", "CHANGE"], rows), "No changes."));
        Ok(Exit::Done)
    }

    pub(super) async fn set_paused(&self, name: &str, is_paused: bool) -> Result<Exit> {
        let channel = self.context().channel(name)?;
        self.operator(name)?.set_paused(None, is_paused).await?;
        let verb = if is_paused { "paused" } else { "resumed" };
        self.output.show(&json!({ "channel": name, "paused": is_paused }), || vec![format!("{verb} {name}")]);
        let stats = admin::stats(self.context(), &channel).await?;
        if is_paused && stats.consumers.is_empty() && stats.waiting + stats.delayed + stats.dead == 0 {
            note("warning: that channel has no consumers and no messages; `stats` lists the channels");
        }
        Ok(Exit::Done)
    }

    /// The messages that the user agrees to delete, which are no more than the question has counted.
    async fn agreed(
        &self,
        store: Store<'_>,
        place: Place,
        deletion: &Deletion,
        noun: &str,
    ) -> Result<Option<Selection>> {
        let (count, selection) = match deletion.chosen.selection()? {
            selection if deletion.yes => return Ok(Some(selection)),
            Selection::Named(ids, naming) => (ids.len() as u64, Selection::Named(ids, naming)),
            Selection::All => self.choose(store, place, Filter::default()).await?,
            Selection::Narrowed(narrowed) => self.choose(store, place, narrowed.filter).await?,
        };
        self.ask_about(store, &counted(count, noun), selection)
    }

    async fn choose(&self, store: Store<'_>, place: Place, filter: Filter) -> Result<(u64, Selection)> {
        let stats = admin::stats(self.context(), store.channel).await?;
        let progress =
            Progress::new("looked at", if place == Place::Dead { stats.dead } else { stats.delayed });
        let (mut narrowed, mut after, mut count, mut scanned) = (Narrowed { filter, mark: None }, None, 0, 0);
        loop {
            let choice = narrowed.choose(store, place, after.as_deref()).await?;
            (narrowed.mark, after) = (Some(choice.mark), choice.next);
            (count, scanned) = (count + choice.count, scanned + choice.scanned as u64);
            if after.is_none() {
                return Ok((count, narrowed.into()));
            }
            progress.reached(scanned);
        }
    }

    fn ask_about(&self, store: Store<'_>, what: &str, selection: Selection) -> Result<Option<Selection>> {
        Ok(self.agrees_to_delete(what, &store.channel.name, false)?.then_some(selection))
    }

    pub(super) fn agrees_to_delete(&self, what: &str, channel: &str, yes: bool) -> Result<bool> {
        let place = self.context().config.prefix.mention();
        let agrees = yes || confirm(&format!("Delete {what} of {channel}{place} for good?"))?;
        if !agrees {
            note("Nothing was deleted.");
        }
        Ok(agrees)
    }

    fn report(&self, verb: &str, count: u64, noun: &str, selection: &Selection) -> Exit {
        self.show_count(verb, count, noun);
        all_found(selection, count, noun)
    }

    fn show_count(&self, verb: &str, count: u64, noun: &str) {
        self.output.show(&json!({ verb: count }), || vec![format!("{verb} {}", counted(count, noun))]);
    }
}

pub fn all_found(selection: &Selection, found: u64, noun: &str) -> Exit {
    if found == 0 && matches!(selection, Selection::Narrowed(narrowed) if narrowed.filter.error.is_some()) {
        note("--error takes a whole error, as `dead errors` shows it; --search takes a part of one");
    }
    let Selection::Named(ids, _) = selection else { return Exit::Done };
    match (ids.iter().collect::<HashSet<_>>().len() as u64).saturating_sub(found) {
        0 => Exit::Done,
        missing => {
            note(&format!("no {noun} was found for {} given", counted(missing, "id")));
            Exit::Incomplete
        }
    }
}
