//! The changes that can be made to a channel. Those of a person are logged, with who made them.

use std::time::Duration;

use serde_json::{Map, Value};
use tokio::time::timeout;
use tracing::info;

use super::manage::{self, Clearing, Replayed};
use super::{Filter, Selection, about, follow, schedules, settings};
use crate::context::registrar::register_now;
use crate::error::{Code, Result};
use crate::model::{Fields, Outgoing};
use crate::session::Session;
use crate::store::{CancelAnswer, Channel, LoggedChange, Store};
use crate::text::{counted, shorten};

/// The change is made by then, and its answer must not wait long for the log.
const LOG_TIMEOUT: Duration = Duration::from_secs(3);
const NAMES_SHOWN: usize = 3;

pub struct Operator<'a> {
    session: &'a Session,
    channel: Channel,
    /// None for a program.
    by: Option<String>,
    /// Hears the line of a change that Redis did not log.
    pub unlogged: fn(&str),
}

impl<'a> Operator<'a> {
    pub fn new(session: &'a Session, channel: &str, by: Option<String>) -> Result<Self> {
        Ok(Self { session, channel: session.context.channel(channel)?, by, unlogged: |_| {} })
    }

    pub fn store(&self) -> Store<'_> {
        self.session.context.store(&self.channel)
    }

    pub async fn requeue(&self, selection: &Selection) -> Result<u64> {
        let result = manage::requeue(self.store(), selection).await;
        self.logged(format!("requeue {}", described(selection, "held message")), result, moved).await
    }

    /// `watch` hears how many have moved so far, here and in `run_delayed`.
    pub async fn replay(&self, selection: &Selection, watch: impl Fn(u64)) -> Result<Replayed> {
        let result = manage::replay(self.store(), selection, watch).await;
        let what = format!("replay {}", described(selection, "dead letter"));
        self.logged(what, result, |result| moved(&result.replayed)).await
    }

    pub async fn purge(&self, selection: &Selection) -> Result<u64> {
        let result = manage::purge(self.store(), selection).await;
        self.logged(format!("purge {}", described(selection, "dead letter")), result, deleted).await
    }

    pub async fn run_delayed(&self, selection: &Selection, watch: impl Fn(u64)) -> Result<u64> {
        let result = manage::run_delayed(self.store(), selection, watch).await;
        let what = format!("run {}", described(selection, "delayed message"));
        self.logged(what, result, moved).await
    }

    pub async fn remove_delayed(&self, selection: &Selection) -> Result<u64> {
        let result = manage::remove_delayed(self.store(), selection).await;
        self.logged(format!("remove {}", described(selection, "delayed message")), result, deleted).await
    }

    pub async fn clear(&self, counted: Option<Clearing>) -> Result<u64> {
        self.logged("clear the channel".to_owned(), manage::clear(self.store(), counted).await, deleted).await
    }

    pub async fn cancel(&self, id: &str) -> Result<CancelAnswer> {
        let answer = |answer: &CancelAnswer| format!(": {answer:?}").to_lowercase();
        self.logged(format!("cancel message {}", quoted(id)), follow::cancel(self.store(), id).await, answer)
            .await
    }

    pub async fn set_paused(&self, group: Option<&str>, is_paused: bool) -> Result<()> {
        let result = self.store().change().set_paused(group, is_paused).await.map_err(about(self.store()));
        if result.is_ok() && group.is_none() {
            if is_paused {
                register_now(self.store()).await;
            }
            for consumer in self.session.consumers_of(&self.channel.keys.stream) {
                consumer.set_paused(is_paused);
            }
        }
        let verb = if is_paused { "pause" } else { "resume" };
        self.logged(format!("{verb} {}", scope(group)), self.remembered(result).await, done).await
    }

    pub async fn configure(&self, given: Value, group: Option<&str>) -> Result<Map<String, Value>> {
        let what = format!("configure {} with {}", scope(group), shorten(&given.to_string(), 500));
        let result = self.remembered(settings::configure(self.store(), given, group).await).await;
        self.logged(what, result, done).await
    }

    pub async fn set_schedule(&self, id: &str, timing: &Fields<'_>, message: &Outgoing) -> Result<()> {
        let result = self.remembered(schedules::set_schedule(self.store(), id, timing, message).await).await;
        self.logged(format!("set schedule {}", quoted(id)), result, done).await
    }

    pub async fn unschedule(&self, id: &str) -> Result<bool> {
        let result = self.remembered(schedules::unschedule(self.store(), id).await).await;
        self.logged(format!("remove schedule {}", quoted(id)), result, |was| deleted(&u64::from(*was))).await
    }

    pub async fn run_schedule(&self, id: &str) -> Result<String> {
        let result = schedules::run_schedule(self.store(), id).await;
        self.logged(format!("run schedule {}", quoted(id)), result, done).await
    }

    /// For messages that have gone through the publisher.
    pub async fn has_published(&self, count: u64) {
        self.log(format!("publish {}", counted(count, "message"))).await;
    }

    /// For a change that our own subscribers would restore after a loss.
    async fn remembered<T>(&self, result: Result<T>) -> Result<T> {
        for consumer in self.session.consumers_of(&self.channel.keys.stream) {
            if result.is_ok() {
                consumer.after_own_change().await;
            }
        }
        result
    }

    /// A change that fails may be made in part, unless it was refused.
    async fn logged<T>(&self, what: String, result: Result<T>, outcome: impl Fn(&T) -> String) -> Result<T> {
        let outcome = match &result {
            Ok(value) => outcome(value),
            Err(error)
                if matches!(error.code, Code::InvalidArgument | Code::InvalidOption | Code::NotFound) =>
            {
                return result;
            }
            Err(error) => format!(": not confirmed ({})", shorten(&error.message, 200)),
        };
        self.log(what + &outcome).await;
        result
    }

    async fn log(&self, change: String) {
        let Some(by) = self.by.as_deref().map(|by| shorten(by, 200)) else { return };
        let line = format!("redis queue channel ({}): {change}, by {by}", self.channel.name);
        info!(name: "change", "{line}");
        if !matches!(timeout(LOG_TIMEOUT, self.store().log_change(&by, &change)).await, Ok(Ok(()))) {
            (self.unlogged)(&line);
        }
    }
}

/// Newest first.
pub async fn changes(store: Store<'_>) -> Result<Vec<LoggedChange>> {
    store.logged_changes().await.map_err(about(store))
}

fn described(selection: &Selection, noun: &str) -> String {
    match selection {
        Selection::All => format!("all {noun}s"),
        Selection::Named(names, _) => {
            let shown = Vec::from_iter(names.iter().take(NAMES_SHOWN).map(|name| quoted(name))).join(", ");
            let more = if names.len() > NAMES_SHOWN { ", …" } else { "" };
            format!("{} ({shown}{more})", counted(names.len(), noun))
        }
        Selection::Narrowed(narrowed) => {
            let Filter { search, error } = &narrowed.filter;
            let part =
                |words, text: &Option<String>| text.as_ref().map(|text| format!(" {words} {}", quoted(text)));
            let parts = [part("with the error", error), part("that have", search)];
            format!("all {noun}s{}", String::from_iter(parts.into_iter().flatten()))
        }
    }
}

/// Somebody may have searched for a URL, password and all.
fn quoted(text: &str) -> String {
    if text.contains("://") && text.contains('@') {
        "a URL".to_owned()
    } else {
        format!("{:?}", shorten(text, 100))
    }
}

fn scope(group: Option<&str>) -> String {
    group.map_or("the channel".to_owned(), |group| format!("group {}", quoted(group)))
}

fn moved(count: &u64) -> String {
    format!(": {count} moved")
}

fn deleted(count: &u64) -> String {
    format!(": {count} deleted")
}

fn done<T>(_: &T) -> String {
    String::new()
}
