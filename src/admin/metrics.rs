//! The metrics: the adapter's own counters, and the gauges that Redis is asked for.

use std::collections::{BTreeSet, HashSet};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::task::yield_now;
use tokio::time::timeout;

use super::define::{Json, to_json};
use super::health::{PROBE_TIMEOUT, health};
use super::schedules::all_by_id;
use super::stats::gather;
use crate::context::Context;
use crate::context::metrics::{Gauges, ScheduleGauges, Schedules, Snapshot};
use crate::error::Result;
use crate::runtime::compute;
use crate::session::Session;
use crate::store::{Channel, Store, budget};

/// A channel with more schedules has one series, under "". A choice of them would change as schedules come and go.
const MAX_LABELLED: usize = 100;

/// For Prometheus.
pub async fn text(session: &Session, channels: Option<Vec<String>>) -> Result<Json> {
    let snapshot = snapshot(session, channels).await?;
    compute(move || to_json(snapshot.prometheus_text())).await
}

/// For OpenTelemetry.
pub async fn sample(session: &Session) -> Result<Json> {
    let snapshot = snapshot(session, None).await?;
    compute(move || to_json(snapshot.sample())).await
}

/// The gauges are for `names`, or else for the channels that the adapter has used.
async fn snapshot(session: &Session, names: Option<Vec<String>>) -> Result<Snapshot> {
    let context = &session.context;
    let channels = context.metrics.channels();
    let measured: Vec<_> = match names {
        Some(names) => {
            BTreeSet::from_iter(names).iter().map(|name| context.channel(name)).collect::<Result<_>>()?
        }
        None => channels.iter().filter_map(|(name, _)| context.channel(name).ok()).collect(),
    };
    let (gauges, health) = tokio::join!(gauges(context, &measured), health(session));
    let health = health?;
    Ok(Snapshot { is_up: health.has_every_shard, reconnects: health.reconnects, channels, gauges })
}

/// A server that has not answered in time is not asked about its other channels.
async fn gauges(context: &Context, channels: &[Channel]) -> Vec<(String, Gauges)> {
    let silent = Mutex::new(HashSet::new());
    let mut gauges = Vec::with_capacity(channels.len());
    let read = async |channel: &Channel| {
        let primary =
            context.server.primary(channel.keys.slot).ok().filter(|at| !silent.lock().contains(at))?;
        let reading = async {
            let stats = gather(context, context.store(channel)).await?;
            let schedules = match stats.first_scheduled {
                Some(first_at) => schedule_gauges(context.store(channel), first_at).await.ok(),
                None => None,
            };
            Result::Ok((stats, schedules))
        };
        let answer = timeout(PROBE_TIMEOUT, reading).await;
        let (stats, schedules) = answer.inspect_err(|_| _ = silent.lock().insert(primary)).ok()?.ok()?;
        let gauges = Gauges {
            waiting: stats.waiting,
            active: stats.active,
            delayed: stats.delayed,
            parked: stats.parked,
            dead: stats.dead,
            held_groups: stats.held_groups,
            is_paused: stats.paused,
            runnable: stats.demand.runnable,
            limited_by: stats.demand.limited_by,
            oldest_waiting_ms: stats.oldest_waiting_ms,
            oldest_active_ms: stats.oldest_active_ms,
            schedules,
        };
        Some((channel.name.clone(), gauges))
    };
    for some in channels.chunks(budget::MAX_CHANNELS) {
        gauges.extend(join_all(some.iter().map(&read)).await.into_iter().flatten());
        yield_now().await;
    }
    gauges
}

/// `first_at` is the channel's earliest next run.
async fn schedule_gauges(store: Store<'_>, first_at: u64) -> Result<Schedules> {
    let count = store.count_schedules().await?;
    if count > MAX_LABELLED as u64 {
        let all = ScheduleGauges { id: String::new(), next_at: Some(first_at), last_at: None, skipped: None };
        return Ok(Schedules { count, labelled: vec![all] });
    }
    let labelled = all_by_id(store).await?.into_iter().take(MAX_LABELLED).map(|schedule| ScheduleGauges {
        id: schedule.id,
        next_at: schedule.next_at,
        last_at: schedule.last_at,
        skipped: Some(schedule.skipped),
    });
    Ok(Schedules { count, labelled: labelled.collect() })
}
