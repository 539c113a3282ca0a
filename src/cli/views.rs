//! The commands that only look.

use std::time::Duration;

use futures_util::future::try_join_all;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::arguments::Listing;
use super::output::{duration, note, table};
use super::times::iso;
use super::{Cli, Exit};
use crate::admin::{self, Death, Line, Page, Slice, Stats};
use crate::error::{Code, Result};
use crate::model::Prefix;
use crate::store::Rest;
use crate::text::{counted, first_line, shorten};

const PREVIEW_BYTES: u64 = 60;
const GROUP_CHARACTERS: usize = 40;

/// As in the API, stored JSON stands as the value itself, and any other text as a string.
#[derive(Serialize)]
pub struct WithValues<Item> {
    #[serde(flatten)]
    item: Item,
    #[serde(flatten)]
    values: IndexMap<&'static str, Box<RawValue>>,
}

impl<Item> WithValues<Item> {
    /// The texts have been taken out of the item.
    pub fn new<const N: usize>(item: Item, texts: [(&'static str, Option<String>); N]) -> Self {
        let value = |text: String| serde_json::from_str(&text).or_else(|_| to_raw_value(&text)).ok();
        Self {
            item,
            values: texts.into_iter().filter_map(|(name, text)| Some((name, value(text?)?))).collect(),
        }
    }
}

/// An entry may have no content.
pub fn content_of(content: &mut Option<String>) -> (&'static str, Option<String>) {
    ("content", content.take().or_else(|| Some("null".to_owned())))
}

impl Cli {
    pub(super) async fn stats_of(&self, channels: &[String]) -> Result<IndexMap<String, Stats>> {
        let context = self.context();
        let channels = if channels.is_empty() {
            Vec::from_iter(admin::channels(context).await?)
        } else {
            channels.to_vec()
        };
        let stats = try_join_all(
            channels.iter().map(async |name| admin::stats(context, &context.channel(name)?).await),
        )
        .await?;
        Ok(channels.into_iter().zip(stats).collect())
    }

    pub(super) async fn stats(&self, channels: &[String]) -> Result<Exit> {
        let stats = self.stats_of(channels).await?;
        self.output.show(&stats, || stats_lines(&stats, &self.context().config.prefix));
        Ok(if channels.is_empty() && self.note_missing_shards().await {
            Exit::Incomplete
        } else {
            Exit::Done
        })
    }

    pub(super) async fn note_missing_shards(&self) -> bool {
        let missing = admin::missing_shards(self.context()).await;
        missing
            .inspect(|missing| note(&format!("warning: channels may be missing, since {missing}")))
            .is_some()
    }

    pub(super) async fn watch_stats(&self, channels: &[String]) -> Result<Exit> {
        loop {
            match self.stats_of(channels).await {
                Ok(stats) => {
                    self.output.clear_screen();
                    if !self.output.show(&stats, || stats_lines(&stats, &self.context().config.prefix)) {
                        return Ok(Exit::Done);
                    }
                    if channels.is_empty() {
                        self.note_missing_shards().await;
                    }
                }
                Err(error) if error.code == Code::Unavailable => note(&error.message),
                Err(error) => return Err(error),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub(super) async fn pending(&self, listing: &Listing) -> Result<Exit> {
        let (channel, page) =
            (self.context().channel(&listing.channel)?, listing.page(self.content_bytes())?);
        let held = admin::pending(self.context().store(&channel), &page).await?;
        let rows = held.items.iter().map(|item| {
            [
                item.message_id.clone(),
                item.id.to_string(),
                group_cell(&item.line),
                priority_cell(&item.line),
                item.consumer.clone(),
                item.deliveries.to_string(),
                duration(item.held_ms),
                duration(item.idle_ms),
                preview(item.content.as_deref(), item.truncated),
            ]
        });
        let headings = [
            "MESSAGE ID",
            "ID",
            "GROUP?",
            ">PRIORITY?",
            "CONSUMER",
            ">DELIVERY",
            ">HELD FOR",
            ">LAST RENEWED",
            "CONTENT",
        ];
        let lines = or_none(table(headings, rows), "No held messages.");
        self.show_page(held, |item| &mut item.content, lines)
    }

    pub(super) async fn list_dead(&self, listing: &Listing) -> Result<Exit> {
        let (channel, page) =
            (self.context().channel(&listing.channel)?, listing.page(self.content_bytes())?);
        let store = self.context().store(&channel);
        let (letters, now) = (admin::dead_letters(store, &page).await?, store.now_ms().await?);
        let rows = letters.items.iter().map(|item| {
            let Death { reason, error, dead_at, .. } = &item.details;
            [
                item.message_id.clone(),
                item.id.to_string(),
                group_cell(&item.line),
                priority_cell(&item.line),
                duration(now.saturating_sub(*dead_at)),
                reason.clone(),
                item.retried.to_string(),
                first_line(error),
            ]
        });
        let headings =
            ["MESSAGE ID", "ID", "GROUP?", ">PRIORITY?", ">DEAD FOR", "REASON", ">RETRIED", "ERROR"];
        let lines = or_none(table(headings, rows), "No dead letters.");
        self.show_page(letters, |item| &mut item.content, lines)
    }

    pub(super) async fn list_waiting(&self, listing: &Listing) -> Result<Exit> {
        let (channel, page) =
            (self.context().channel(&listing.channel)?, listing.page(self.content_bytes())?);
        let store = self.context().store(&channel);
        let (messages, now) = (admin::waiting(store, &page).await?, store.now_ms().await?);
        let rows = messages.items.iter().map(|item| {
            let age = duration(now.saturating_sub(item.details.waiting_since));
            [
                item.message_id.clone(),
                item.id.to_string(),
                group_cell(&item.line),
                priority_cell(&item.line),
                age,
                item.retried.to_string(),
                preview(item.content.as_deref(), item.truncated),
            ]
        });
        let headings = ["MESSAGE ID", "ID", "GROUP?", ">PRIORITY?", ">WAITING FOR", ">RETRIED", "CONTENT"];
        let lines = or_none(table(headings, rows), "No waiting messages.");
        self.show_page(messages, |item| &mut item.content, lines)
    }

    pub(super) async fn list_delayed(&self, listing: &Listing) -> Result<Exit> {
        let (channel, page) =
            (self.context().channel(&listing.channel)?, listing.page(self.content_bytes())?);
        let store = self.context().store(&channel);
        let (messages, now) = (admin::delayed(store, &page).await?, store.now_ms().await?);
        let rows = messages.items.iter().map(|item| {
            let due = item.details.due_at.checked_sub(now).map_or("now".to_owned(), duration);
            [
                item.message_id.clone(),
                item.id.to_string(),
                group_cell(&item.line),
                priority_cell(&item.line),
                due,
                item.retried.to_string(),
                preview(item.content.as_deref(), item.truncated),
            ]
        });
        let headings = ["MESSAGE ID", "ID", "GROUP?", ">PRIORITY?", ">DUE IN", ">RETRIED", "CONTENT"];
        let lines = or_none(table(headings, rows), "No delayed messages.");
        self.show_page(messages, |item| &mut item.content, lines)
    }

    fn show_page<Item: Serialize>(
        &self,
        page: Slice<Item>,
        content: fn(&mut Item) -> &mut Option<String>,
        lines: Vec<String>,
    ) -> Result<Exit> {
        let page = page.map(|mut item| {
            let content = content_of(content(&mut item));
            WithValues::new(item, [content])
        });
        self.output.show(&page.items, || lines);
        if let Some(id) = page.next {
            note(&format!("There may be more: add --after {id}"));
        }
        Ok(Exit::Done)
    }

    fn content_bytes(&self) -> u64 {
        if self.output.is_json { Page::WHOLE } else { PREVIEW_BYTES }
    }
}

fn stats_lines(stats: &IndexMap<String, Stats>, prefix: &Prefix) -> Vec<String> {
    let channels = stats.iter().map(|(name, stats)| {
        let [waiting, active, delayed, dead] =
            [stats.waiting, stats.active, stats.delayed, stats.dead].map(|count| count.to_string());
        let oldest = if stats.waiting == 0 { "-".to_owned() } else { duration(stats.oldest_waiting_ms) };
        let live = stats.consumers.iter().filter(|consumer| consumer.live).count();
        let states = [stats.paused.then(|| "paused".to_owned()), stats.rest.as_ref().map(resting)];
        let state = Vec::from_iter(states.into_iter().flatten()).join(", ");
        [name.clone(), waiting, active, delayed, dead, oldest, live.to_string(), state]
    });
    let headings = ["CHANNEL", ">WAITING", ">ACTIVE", ">DELAYED", ">DEAD", ">OLDEST", ">CONSUMERS", ""];
    let mut lines = or_none(table(headings, channels), &format!("No channels{}.", prefix.mention()));
    if let Some((_, only)) = stats.first().filter(|(_, only)| stats.len() == 1 && !only.consumers.is_empty())
    {
        let consumers = only.consumers.iter().map(|consumer| {
            let lease = consumer.lease.map_or("none".to_owned(), duration);
            let state = if consumer.blocked {
                "blocked"
            } else if consumer.live {
                "live"
            } else {
                "gone"
            };
            [
                consumer.name.clone(),
                consumer.active.to_string(),
                duration(consumer.idle_ms),
                lease,
                state.to_owned(),
            ]
        });
        lines.push(String::new());
        lines.extend(table(["CONSUMER", ">ACTIVE", ">SILENT FOR", ">LEASE", "STATE"], consumers));
    }
    lines
}

pub fn resting(Rest { until, cause }: &Rest) -> String {
    format!("resting until {} ({cause})", iso(*until))
}

fn group_cell(line: &Line) -> String {
    shorten(line.group.as_deref().unwrap_or_default(), GROUP_CHARACTERS)
}

fn priority_cell(line: &Line) -> String {
    line.priority.map(|priority| priority.to_string()).unwrap_or_default()
}

fn preview(content: Option<&str>, is_cut: bool) -> String {
    [content.unwrap_or_default(), if is_cut { "…" } else { "" }].concat()
}

pub fn screenful(content: &str) -> String {
    const MAX_CHARACTERS: usize = 10_000;
    if content.chars().nth(MAX_CHARACTERS).is_none() {
        return content.to_owned();
    }
    format!("{} ({}; --json shows all)", shorten(content, MAX_CHARACTERS), counted(content.len(), "byte"))
}

pub fn error_lines(error: &str) -> impl Iterator<Item = String> {
    let labels = ["error"].into_iter().chain(std::iter::repeat(""));
    labels.zip(error.lines()).map(|(label, line)| format!("{label:<12}{line}"))
}

/// A line for each text that is there.
pub fn labelled<const N: usize>(rows: [(&str, Option<String>); N]) -> impl Iterator<Item = String> {
    rows.into_iter().filter_map(|(label, text)| Some(format!("{label:<12}{}", text?)))
}

pub fn or_none(table: Vec<String>, none: &str) -> Vec<String> {
    if table.len() > 1 { table } else { vec![none.to_owned()] }
}
