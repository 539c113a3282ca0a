//! Replaying, purging, requeueing and the like. "All" means those that were there when it was asked.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::scan::Scan;
use super::{Filter, Selection, about, is_zero};
use crate::consumer::Roster;
use crate::error::Result;
use crate::redis::Reply;
use crate::store::{Action, Cutoff, Depth, Place, Progress, Row, Store};

/// Three surveys, so a holder that hears no notices answers in time too.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_millis(1500);
/// Polls begin at once, and slow down to this.
pub(super) const MAX_PAUSE: Duration = Duration::from_millis(50);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replayed {
    pub replayed: u64,
    pub remaining: u64,
    /// Why they remain: another message has their caller's id now.
    #[serde(skip_serializing_if = "is_zero")]
    pub id_in_use: u64,
}

/// What a question before `clear` has counted.
pub struct Clearing {
    pub waiting: Cutoff,
    pub delayed: Selection,
}

pub async fn requeue(store: Store<'_>, selection: &Selection) -> Result<u64> {
    let rows = match selection {
        Selection::Named(..) => selection.ids(store, Place::Active).await?.into_iter().map(Row::of).collect(),
        _ => held_now(store).await.map_err(about(store))?,
    };
    let mut total = Progress::default();
    store.change().apply(Action::Requeue, Place::Active, &rows, &mut total).await.map_err(about(store))?;
    Ok(total.moved)
}

async fn held_now(store: Store<'_>) -> Reply<Vec<Row>> {
    let (count, mut all) = (store.survey(Depth::Brief).await?.active as usize, Vec::<Row>::new());
    while all.len() < count {
        let rows = store.list(Place::Active, all.last().map(|row| row.id), count - all.len(), None).await?;
        if rows.is_empty() {
            break;
        }
        all.extend(rows);
    }
    Ok(all)
}

pub async fn clear(store: Store<'_>, counted: Option<Clearing>) -> Result<u64> {
    let all = Filter::default();
    let mark = match &counted {
        Some(counted) => counted.waiting,
        None => store.change().cutoff(Place::Waiting).await.map_err(about(store))?.0,
    };
    let delete_all = async |place, mark| {
        let scan = Scan::for_ids(store, place, &all, None, Some(mark))?;
        Result::Ok(apply_to_scan(store, Action::Delete, place, scan, |_| {}).await?.moved)
    };
    // The waiting ones first, or those behind a delayed retry would start.
    let waiting = delete_all(Place::Waiting, mark).await?;
    let delayed = match &counted {
        Some(counted) => remove_delayed(store, &counted.delayed).await?,
        None => delete_all(Place::Delayed, mark).await?,
    };
    let read_ahead = clear_read_ahead(store, mark).await.map_err(about(store))?;
    // Some may have fallen due meanwhile, or been handed back before their holder heard.
    let mark = mark.reaching(store.now_ms().await.map_err(about(store))?);
    Ok(waiting + delayed + read_ahead + delete_all(Place::Waiting, mark).await?)
}

/// A holder that does not answer in time deletes them when it hears, uncounted.
async fn clear_read_ahead(store: Store<'_>, mark: Cutoff) -> Reply<u64> {
    let (survey, now_ms) = tokio::try_join!(store.survey(Depth::Brief), store.now_ms())?;
    let roster = Roster { survey: &survey, now_ms };
    let holders = survey.consumers.iter().filter(|consumer| consumer.active > 0);
    let records =
        holders.flat_map(|holder| roster.heartbeats_of(&holder.name)).filter(|stored| roster.is_live(stored));
    let tokens = Vec::from_iter(records.map(|stored| &stored.token));
    if tokens.is_empty() {
        return Ok(0);
    }
    store.announce_clear(mark).await?;
    let start = Instant::now();
    loop {
        tokio::time::sleep(start.elapsed().min(MAX_PAUSE)).await;
        let records = store.survey(Depth::Roster).await?.heartbeats;
        let asked = records.iter().filter(|stored| tokens.contains(&&stored.token));
        let answers =
            Vec::from_iter(asked.map(|stored| stored.heartbeat.cleared.filter(|(of, _)| *of == mark)));
        if answers.iter().all(Option::is_some) || start.elapsed() > ANSWER_TIMEOUT {
            return Ok(answers.into_iter().flatten().map(|(_, count)| count).sum());
        }
    }
}

pub async fn purge(store: Store<'_>, selection: &Selection) -> Result<u64> {
    Ok(apply(store, Action::Delete, Place::Dead, selection, |_| {}).await?.moved)
}

pub async fn remove_delayed(store: Store<'_>, selection: &Selection) -> Result<u64> {
    Ok(apply(store, Action::Delete, Place::Delayed, selection, |_| {}).await?.moved)
}

pub async fn run_delayed(store: Store<'_>, selection: &Selection, watch: impl Fn(u64)) -> Result<u64> {
    Ok(apply(store, Action::Run, Place::Delayed, selection, watch).await?.moved)
}

pub async fn replay(store: Store<'_>, selection: &Selection, watch: impl Fn(u64)) -> Result<Replayed> {
    let Progress { moved, id_in_use, .. } =
        apply(store, Action::Replay, Place::Dead, selection, watch).await?;
    Ok(Replayed { replayed: moved, remaining: id_in_use, id_in_use })
}

async fn apply(
    store: Store<'_>,
    action: Action,
    place: Place,
    selection: &Selection,
    watch: impl Fn(u64),
) -> Result<Progress> {
    if let Some(narrowed) = selection.narrowed() {
        let mark = narrowed.bound(store, place).await?.0;
        let scan = Scan::for_ids(store, place, &narrowed.filter, None, Some(mark))?;
        return apply_to_scan(store, action, place, scan, watch).await;
    }
    let (ids, mut total) = (selection.ids(store, place).await?, Progress::default());
    let rows = match action {
        Action::Replay => store.list_dead_letters(&ids, 0).await.map_err(about(store))?,
        _ => ids.into_iter().map(Row::of).collect(),
    };
    store.change().apply(action, place, &rows, &mut total).await.map_err(about(store))?;
    Ok(total)
}

async fn apply_to_scan(
    store: Store<'_>,
    action: Action,
    place: Place,
    mut scan: Scan<'_>,
    watch: impl Fn(u64),
) -> Result<Progress> {
    let (mut change, mut total) = (store.change(), Progress::default());
    while scan.has_more() {
        let rows = scan.next(usize::MAX).await?;
        change.apply(action, place, &rows, &mut total).await.map_err(about(store))?;
        watch(total.moved);
    }
    Ok(total)
}
