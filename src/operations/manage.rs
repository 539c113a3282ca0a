//! Replaying, purging, requeueing and the like, a batch at a time so that Redis is never held for long.

use serde::Serialize;

use super::about;
use super::lists::entry_ids;
use crate::error::{Error, Result};
use crate::message::{EntryId, without_retries};
use crate::store::{Channel, Depth, List, Progress, Reply, Row};

const BATCH: usize = 128;

pub enum Selection {
    All,
    Ids(Vec<String>),
}

#[derive(Serialize)]
pub struct Replayed {
    pub replayed: u64,
    pub remaining: u64,
}

pub async fn requeue(channel: Channel<'_>, selection: &Selection) -> Result<u64> {
    let Selection::Ids(ids) = selection else {
        return Err(Error::argument("ids must be an array of strings"));
    };
    Ok(in_batches(&entry_ids(ids)?, |ids| channel.requeue(ids)).await.map_err(about(channel))?.moved)
}

pub async fn purge(channel: Channel<'_>, selection: &Selection) -> Result<u64> {
    let removed = match selection {
        Selection::All => channel.purge(&[]).await,
        Selection::Ids(ids) => removing(&entry_ids(ids)?, |ids| channel.purge(ids)).await,
    };
    removed.map_err(about(channel))
}

pub async fn remove_delayed(channel: Channel<'_>, selection: &Selection) -> Result<u64> {
    let removed = match selection {
        Selection::All => channel.remove_delayed(&[]).await,
        Selection::Ids(ids) => removing(ids, |ids| channel.remove_delayed(ids)).await,
    };
    removed.map_err(about(channel))
}

/// How many have moved, and how many found no room. `watch` hears how many have moved so far.
pub async fn run_delayed(
    channel: Channel<'_>,
    selection: &Selection,
    watch: impl Fn(u64),
) -> Result<(u64, usize)> {
    let promote = async |ids, limit| channel.promote(None, limit, ids).await;
    let run = async {
        if let Selection::Ids(ids) = selection {
            let total = in_batches(ids, async |ids| Ok(promote(ids, BATCH).await?.0)).await?;
            return Ok((total.moved, ids.len().saturating_sub(total.seen)));
        }
        // No more than there are now, or retries that keep failing would keep this going.
        let (mut left, mut moved) = (channel.survey(Depth::Brief).await?.delayed as usize, 0);
        while left > 0 {
            let (progress, next_due) = promote(&[], left.min(BATCH)).await?;
            if progress.seen == 0 {
                return Ok((moved, next_due.map_or(0, |_| left)));
            }
            (left, moved) = (left.saturating_sub(progress.seen), moved + progress.moved);
            watch(moved);
        }
        Ok((moved, 0))
    };
    run.await.map_err(about(channel))
}

/// `watch` hears how many have been replayed so far.
pub async fn replay(channel: Channel<'_>, selection: &Selection, watch: impl Fn(u64)) -> Result<Replayed> {
    let replayed = match selection {
        Selection::All => replay_all(channel, watch).await,
        Selection::Ids(ids) => replay_these(channel, &entry_ids(ids)?).await,
    };
    replayed.map_err(about(channel))
}

async fn replay_all(channel: Channel<'_>, watch: impl Fn(u64)) -> Reply<Replayed> {
    // A message that dies again meanwhile is not replayed a second time.
    let last = channel.last_dead_letter().await?;
    let (mut replayed, mut after) = (0, None::<String>);
    loop {
        let mut rows = channel.list(List::DeadLetters, after.as_deref(), BATCH, 0).await?;
        rows.retain(|row| row.id.parse::<EntryId>().ok() <= last);
        let Some(row) = rows.last() else { return Ok(Replayed { replayed, remaining: 0 }) };
        after = Some(row.id.clone());
        let progress = replay_rows(channel, &rows).await?;
        replayed += progress.moved;
        watch(replayed);
        if progress.seen < rows.len() {
            return Ok(Replayed { replayed, remaining: channel.dead_letter_count().await? });
        }
    }
}

async fn replay_these(channel: Channel<'_>, ids: &[String]) -> Reply<Replayed> {
    let mut total = Replayed { replayed: 0, remaining: 0 };
    for ids in ids.chunks(BATCH) {
        let rows = channel.dead_letters_by_id(ids, 0).await?;
        let progress = replay_rows(channel, &rows).await?;
        total.replayed += progress.moved;
        total.remaining += rows.len().saturating_sub(progress.seen) as u64;
    }
    Ok(total)
}

async fn replay_rows(channel: Channel<'_>, rows: &[Row]) -> Reply<Progress> {
    let letters: Vec<_> = rows.iter().map(|row| (row.id.clone(), without_retries(&row.options))).collect();
    in_batches(&letters, |letters| channel.replay(letters)).await
}

/// Goes on from where each call got to, until one gets nowhere.
async fn in_batches<'a, T, F: Future<Output = Reply<Progress>>>(
    items: &'a [T],
    call: impl Fn(&'a [T]) -> F,
) -> Reply<Progress> {
    let mut total = Progress { seen: 0, moved: 0 };
    while let Some(batch) = items.get(total.seen..).and_then(|rest| rest.chunks(BATCH).next()) {
        let progress = call(batch).await?;
        if progress.seen == 0 {
            break;
        }
        total = Progress { seen: total.seen + progress.seen, moved: total.moved + progress.moved };
    }
    Ok(total)
}

async fn removing<'a, F: Future<Output = Reply<u64>>>(
    ids: &'a [String],
    remove: impl Fn(&'a [String]) -> F,
) -> Reply<u64> {
    let mut removed = 0;
    for ids in ids.chunks(BATCH) {
        removed += remove(ids).await?;
    }
    Ok(removed)
}
