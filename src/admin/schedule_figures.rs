//! What the metrics and the command say of schedules, at a cost that does not grow with their number.

use super::{about, schedules};
use crate::context::metrics::{ScheduleGauges, Schedules};
use crate::error::Result;
use crate::model::schedule::Schedule;
use crate::store::Store;

/// A channel with more has one series, under "". A choice of them would change as schedules come and go.
const MAX_LABELLED: usize = 100;

/// `first_at` is the channel's earliest next run.
pub async fn schedule_gauges(store: Store<'_>, first_at: u64) -> Result<Schedules> {
    let count = store.count_schedules().await.map_err(about(store))?;
    if count > MAX_LABELLED as u64 {
        let all = ScheduleGauges { id: String::new(), next_at: Some(first_at), last_at: None, skipped: None };
        return Ok(Schedules { count, labelled: vec![all] });
    }
    let labelled = schedules(store).await?.into_iter().take(MAX_LABELLED).map(|schedule| ScheduleGauges {
        id: schedule.id,
        next_at: schedule.next_at,
        last_at: schedule.last_at,
        skipped: Some(schedule.skipped),
    });
    Ok(Schedules { count, labelled: labelled.collect() })
}

/// None when it has ended, or is not there.
pub async fn next_run(store: Store<'_>, id: &str) -> Result<Option<u64>> {
    let (definition, time) =
        tokio::try_join!(store.schedule_definition(id), store.schedule_time(id)).map_err(about(store))?;
    Ok(definition.and_then(|text| Schedule::from_stored(&text).ok()?.unless_ended(time)))
}
