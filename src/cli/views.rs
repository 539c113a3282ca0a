//! The commands that only look.

use std::time::Duration;

use futures_util::future::try_join_all;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::arguments::Listing;
use super::output::{duration, note, table};
use super::times::iso;
use super::{Cli, Exit};
use crate::admin::{self, ActivePage, DeadLetterPage, Death, Line, Page, Rows, Stats};
use crate::error::{Code, Result};
use crate::model::Prefix;
use crate::store::Rest;
use crate::text::{counted, first_line, shorten};

const PREVIEW_BYTES: u64 = 60;
const GROUP_CHARACTERS: usize = 40;
const STORED_AS_JSON: [&str; 4] = ["content", "options", "progress", "result"];

/// As in the API, stored JSON stands as the value itself, and any other text as a string.
pub fn with_values(item: &impl Serialize) -> IndexMap<String, Box<RawValue>> {
    let Ok(Value::Object(fields)) = serde_json::to_value(item) else { return IndexMap::new() };
    let shown = |(name, value): (String, Value)| {
        let stored = value.as_str().filter(|_| STORED_AS_JSON.contains(&name.as_str()));
        Some((
            name,
            stored.and_then(|text| serde_json::from_str(text).ok()).or_else(|| to_raw_value(&value).ok())?,
        ))
    };
    fields.into_iter().filter_map(shown).collect()
}

impl Cli {
    pub(super) async fn stats_of(&self, channels: &[String]) -> Result<IndexMap<String, Stats>> {
        let channels = if channels.is_empty() {
            Vec::from_iter(admin::channels(&self.session).await?)
        } else {
            channels.to_vec()
        };
        let stats =
            try_join_all(channels.iter().map(async |name| self.operator(name)?.stats().await)).await?;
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
        let (operator, page) = (self.operator(&listing.channel)?, listing.page(self.content_bytes())?);
        let active = operator.active(ActivePage(page)).await?;
        let rows = active.items.iter().map(|item| {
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
            ">ACTIVE FOR",
            ">LAST RENEWED",
            "CONTENT",
        ];
        let lines = or_none(table(headings, rows), "No active messages.");
        self.show_page(active, lines)
    }

    pub(super) async fn list_dead(&self, listing: &Listing) -> Result<Exit> {
        let (operator, page) = (self.operator(&listing.channel)?, listing.page(self.content_bytes())?);
        let (letters, now) =
            (operator.dead_letters(DeadLetterPage(page)).await?, operator.store().now_ms().await?);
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
        self.show_page(letters, lines)
    }

    pub(super) async fn list_waiting(&self, listing: &Listing) -> Result<Exit> {
        let (operator, page) = (self.operator(&listing.channel)?, listing.page(self.content_bytes())?);
        let (messages, now) = (operator.waiting(page).await?, operator.store().now_ms().await?);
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
        self.show_page(messages, lines)
    }

    pub(super) async fn list_delayed(&self, listing: &Listing) -> Result<Exit> {
        let (operator, page) = (self.operator(&listing.channel)?, listing.page(self.content_bytes())?);
        let (messages, now) = (operator.delayed(page).await?, operator.store().now_ms().await?);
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
        self.show_page(messages, lines)
    }

    fn show_page(&self, page: Rows<impl Serialize>, lines: Vec<String>) -> Result<Exit> {
        self.output.show(&Vec::from_iter(page.items.iter().map(with_values)), || lines);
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
