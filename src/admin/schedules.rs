//! Declaring, listing, removing and running schedules.

use std::collections::BTreeMap;

use serde::Serialize;

use super::about;
use super::scan::Slice;
use crate::context::registrar::register_now;
use crate::error::{Code, Error, Result};
use crate::model::schedule::{Schedule, check_id};
use crate::model::{Fields, Outgoing, random_token, scheduled_id};
use crate::runtime::compute;
use crate::store::{Fired, Firing, Receipt, ScheduleRow, Store};
use crate::text::shorten;

/// What a schedule does not have is null.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedSchedule {
    pub id: String,
    pub cron: Option<String>,
    pub every: Option<u64>,
    pub time_zone: Option<String>,
    pub next_at: Option<u64>,
    pub last_at: Option<u64>,
    pub skipped: u64,
}

pub async fn set_schedule(store: Store<'_>, id: &str, fields: &Fields<'_>, message: &Outgoing) -> Result<()> {
    let (id, schedule) = (check_id(id)?, Schedule::check(fields)?);
    let now = store.now_ms().await.map_err(about(store))?;
    let (next_at, schedule) = compute(move || Ok((schedule.first_time(now)?, schedule))).await?;
    store.set_schedule(id, &schedule.definition, message, next_at).await.map_err(about(store))?;
    register_now(store).await;
    Ok(())
}

pub async fn unschedule(store: Store<'_>, id: &str) -> Result<bool> {
    store.remove_schedule(check_id(id)?).await.map_err(about(store))
}

/// By id.
pub async fn schedules(store: Store<'_>) -> Result<Vec<ListedSchedule>> {
    let (mut all, mut after) = (BTreeMap::new(), None);
    loop {
        let Slice { items, next, .. } = schedules_step(store, after.as_deref()).await?;
        all.extend(items.into_iter().map(|schedule| (schedule.id.clone(), schedule)));
        after = next;
        if after.is_none() {
            return Ok(all.into_values().collect());
        }
    }
}

/// By id within the step. While schedules are being added, one may come twice.
pub async fn schedules_step(store: Store<'_>, after: Option<&str>) -> Result<Slice<ListedSchedule>> {
    let cursor = after.unwrap_or("0");
    cursor.parse::<u64>().map_err(|_| Error::argument("after must be the next of the step before"))?;
    let (mut rows, next) = store.list_schedules(cursor).await.map_err(about(store))?;
    rows.sort_unstable_by(|one, other| one.id.cmp(&other.id));
    Ok(Slice { scanned: rows.len(), items: rows, next: Some(next).filter(|next| next != "0") }.map(listed))
}

fn listed(ScheduleRow { id, definition, next_at, last_at, skipped }: ScheduleRow) -> ListedSchedule {
    let unreadable =
        ListedSchedule { id, cron: None, every: None, time_zone: None, next_at, last_at, skipped };
    let Ok(schedule) = Schedule::from_stored(&definition) else { return unreadable };
    let (next_at, definition) = (schedule.unless_ended(next_at), schedule.definition);
    ListedSchedule {
        cron: definition.cron,
        every: definition.every,
        time_zone: Some(definition.time_zone),
        next_at,
        ..unreadable
    }
}

/// Publishes one message now, whether or not the last has ended. Returns its `messageId`.
pub async fn run_schedule(store: Store<'_>, id: &str) -> Result<String> {
    let fail = |code, text: &str| {
        Err(store.channel.error(Error::new(code, format!("schedule {:?} {text}", shorten(id, 100)))))
    };
    // A further try is for a schedule that was changed just then.
    for _ in 0..10 {
        let found = tokio::try_join!(store.schedule_definition(check_id(id)?), store.now_ms())
            .map_err(about(store))?;
        let (Some(definition), now) = found else { return fail(Code::NotFound, "is not known") };
        let message_id = scheduled_id(id, now, Some(&random_token()));
        let firing = Firing {
            id: id.to_owned(),
            definition,
            due: None,
            next_at: None,
            missed: 0,
            run_at: Some(now),
            message_id: Some(message_id.clone()),
            skips_overlap: false,
        };
        match store.fire(&[firing], Receipt::new().next()).await.map_err(about(store))?.first() {
            Some(Fired::Published) => return Ok(message_id),
            Some(Fired::Full) => {
                return fail(Code::QueueFull, "can not publish: the channel or its group has reached maxLen");
            }
            Some(Fired::Taken) => {}
            _ => break,
        }
    }
    fail(Code::RedisError, "can not be read; declare it again")
}
