//! Pages of waiting, held and delayed messages, and of dead letters.

use serde::Serialize;

use super::scan::{Scan, Slice};
use super::{Filter, Selection, about};
use crate::error::Result;
use crate::model::{EntryId, retried, stored_priority};
use crate::store::{ActiveStage, Place, Row, Store};

const MAX_BYTES_PER_PAGE: usize = 64 << 20;

#[derive(Default)]
pub struct Page {
    pub after: Option<String>,
    pub limit: usize,
    pub content_bytes: u64,
    pub filter: Filter,
    /// A search ends after bounded work, however few it has found.
    pub is_slice: bool,
    /// To tell whether another page follows takes a further read. A step always tells.
    pub wants_next: bool,
    /// For groups, which else come by backlog.
    pub is_by_name: bool,
}

impl Page {
    /// More than Redis lets a value have.
    pub const WHOLE: u64 = 1 << 40;
}

/// Each is left out for a message that has none.
#[derive(Serialize)]
pub struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i16>,
}

impl Line {
    pub(super) fn of(group: Option<String>, priority: Option<String>) -> Self {
        Self { group, priority: priority.as_deref().map(stored_priority) }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    pub id: EntryId,
    pub message_id: String,
    pub consumer: String,
    pub deliveries: u64,
    pub age_ms: u64,
    pub held_ms: u64,
    pub idle_ms: u64,
    /// Only for a page that wants any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    #[serde(flatten)]
    pub stage: Stage,
    #[serde(flatten)]
    pub line: Line,
}

/// Both are left out until the holder has said.
#[derive(Default, Serialize)]
pub struct Stage {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hung: bool,
}

impl From<Option<ActiveStage>> for Stage {
    fn from(stage: Option<ActiveStage>) -> Self {
        let name = |stage| if stage == ActiveStage::ReadAhead { "readAhead" } else { "running" };
        Self { stage: stage.map(name), hung: stage == Some(ActiveStage::Hung) }
    }
}

/// A message that is waiting, delayed or dead. `content` is its JSON text, which only JavaScript parses.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed<Details> {
    pub id: EntryId,
    pub message_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    pub retried: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    #[serde(flatten)]
    pub line: Line,
    #[serde(flatten)]
    pub details: Details,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Death {
    pub reason: String,
    pub error: String,
    pub dead_at: u64,
    #[serde(skip)]
    pub options: String,
    /// Its stored content is not UTF-8.
    #[serde(skip)]
    pub is_mended: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Due {
    pub due_at: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Since {
    pub waiting_since: u64,
}

pub async fn waiting(store: Store<'_>, page: &Page) -> Result<Slice<Listed<Since>>> {
    let describe = |row: Row| listed(Since { waiting_since: row.since }, row);
    Ok(rows(store, Place::Waiting, page).await?.map(describe))
}

pub async fn pending(store: Store<'_>, page: &Page) -> Result<Slice<Pending>> {
    let (rows, has_content) = (rows(store, Place::Active, page).await?, page.content_bytes > 0);
    let (notes, now) = tokio::try_join!(store.active_notes(), store.now_ms()).map_err(about(store))?;
    let describe = |Row {
                        id,
                        message_id,
                        consumer,
                        idle_ms,
                        deliveries,
                        group,
                        priority,
                        content,
                        is_cut,
                        since,
                        ..
                    }| {
        let note = notes.get(&id);
        let held_ms = note.map_or(0, |note| now.saturating_sub(note.since)).max(idle_ms);
        Pending {
            id,
            message_id,
            consumer,
            deliveries,
            age_ms: now.saturating_sub(since),
            held_ms,
            idle_ms,
            content: content.filter(|_| has_content),
            truncated: is_cut && has_content,
            stage: note.and_then(|note| note.stage).into(),
            line: Line::of(group, priority),
        }
    };
    Ok(rows.map(describe))
}

pub async fn dead_letters(store: Store<'_>, page: &Page) -> Result<Slice<Listed<Death>>> {
    Ok(rows(store, Place::Dead, page).await?.map(dead_letter))
}

pub async fn chosen_dead_letters(store: Store<'_>, selection: &Selection) -> Result<Vec<Listed<Death>>> {
    let ids = selection.ids(store, Place::Dead).await?;
    Ok(store
        .list_dead_letters(&ids, Page::WHOLE)
        .await
        .map_err(about(store))?
        .into_iter()
        .map(dead_letter)
        .collect())
}

fn dead_letter(row: Row) -> Listed<Death> {
    let (reason, error, options) = (row.reason.clone(), row.error.clone(), row.options().to_owned());
    listed(Death { reason, error, dead_at: row.since, options, is_mended: row.is_mended }, row)
}

pub async fn delayed(store: Store<'_>, page: &Page) -> Result<Slice<Listed<Due>>> {
    Ok(rows(store, Place::Delayed, page).await?.map(|row| listed(Due { due_at: row.since }, row)))
}

fn listed<Details>(details: Details, row: Row) -> Listed<Details> {
    let retried = retried(row.options());
    Listed {
        details,
        id: row.id,
        message_id: row.message_id,
        content: row.content,
        retried,
        truncated: row.is_cut,
        line: Line::of(row.group, row.priority),
    }
}

async fn rows(store: Store<'_>, place: Place, page: &Page) -> Result<Slice<Row>> {
    let (mut scan, mut rows, mut bytes) = (Scan::new(store, place, page)?, Vec::new(), 0);
    let is_search_step = page.is_slice && !page.filter.finds_all();
    let has_more = if is_search_step { Scan::has_more_in_step } else { Scan::has_more };
    while rows.len() < page.limit && bytes < MAX_BYTES_PER_PAGE && has_more(&scan) {
        let more = scan.next(page.limit - rows.len()).await?;
        bytes += more.iter().filter_map(|row| row.content.as_ref()).map(String::len).sum::<usize>();
        rows.extend(more);
    }
    if page.is_slice || page.wants_next { scan.end_step(rows).await } else { Ok(scan.end(rows)) }
}
