//! Figures: a channel's counts, the adapter's health, and metrics.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::task::yield_now;
use tokio::time::timeout;

use super::schedule_figures::schedule_gauges;
use super::{about, is_zero};
use crate::consumer::Roster;
use crate::context::Context;
use crate::context::metrics::{Gauges, Snapshot};
use crate::error::Result;
use crate::model::EntryId;
use crate::redis::{Address, Fault, Reply};
use crate::session::Session;
use crate::store::{Channel, Depth, Discovery, Rest, Store, Survey, budget};
use crate::text::counted;

/// A health check or a scrape must answer while Redis does not.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const PAGE: usize = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub waiting: u64,
    pub active: u64,
    pub delayed: u64,
    pub dead: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub held_groups: u64,
    pub paused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rest: Option<Rest>,
    pub oldest_waiting_ms: u64,
    pub oldest_active_ms: u64,
    pub consumers: Vec<ConsumerStats>,
    #[serde(skip)]
    first_scheduled: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerStats {
    pub name: String,
    pub active: u64,
    pub idle_ms: u64,
    pub live: bool,
    pub lease: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignores_limits: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
}

/// Without those of a shard that is down.
pub async fn channels(context: &Context) -> Result<BTreeSet<String>> {
    Ok(discovery(context, &answering_primaries(context).await?).all().await?)
}

/// Quick in a large database. It may lack the original adapter's newest, and have some that are gone.
pub async fn registered_channels(context: &Context) -> Result<BTreeSet<String>> {
    Ok(discovery(context, &answering_primaries(context).await?).registered().await?)
}

fn discovery<'a>(context: &'a Context, primaries: &'a [Address]) -> Discovery<'a> {
    let unregistered = context.registrar.unwritten();
    Discovery { link: &context.commands, config: &context.config, primaries, unregistered }
}

pub(super) async fn answering_primaries(context: &Context) -> Reply<Vec<Address>> {
    match context.server.primaries() {
        only if only.len() == 1 => Ok(only),
        _ => Ok(context.commands.shards(PROBE_TIMEOUT).await?.answering),
    }
}

/// Names the shards whose channels `channels` leaves out.
pub async fn missing_shards(context: &Context) -> Option<String> {
    context.commands.shards(PROBE_TIMEOUT).await.ok()?.missing
}

pub async fn stats(context: &Context, channel: &Channel) -> Result<Stats> {
    let store = context.store(channel);
    let gather = async {
        let (survey, now_ms) = tokio::try_join!(store.survey(Depth::Full), store.now_ms())?;
        stats_from(context, store, &Roster { survey: &survey, now_ms }).await
    };
    gather.await.map_err(about(store))
}

pub(super) async fn stats_from(context: &Context, store: Store<'_>, roster: &Roster<'_>) -> Reply<Stats> {
    let Roster { survey, now_ms } = roster;
    let waiting = match survey.waiting {
        Some(waiting) => waiting,
        None => (survey.length + count_trimmed(store, survey).await?).saturating_sub(survey.active),
    };
    let age = |id: Option<EntryId>| id.map_or(0, |id| now_ms.saturating_sub(id.ms));
    Ok(Stats {
        waiting,
        active: survey.active,
        delayed: survey.delayed,
        dead: survey.dead,
        held_groups: survey.holds,
        paused: survey.paused,
        rest: survey.rest.clone().filter(|rest| rest.until > *now_ms),
        oldest_waiting_ms: age(survey.first_unread),
        oldest_active_ms: age(survey.first_active),
        consumers: consumers(roster, context.config.foreign_lease),
        first_scheduled: survey.first_scheduled,
    })
}

/// Held entries that the original adapter's trimming has deleted. They stand before the stream's first.
async fn count_trimmed(store: Store<'_>, survey: &Survey) -> Reply<u64> {
    let (mut count, mut from) = (0, survey.first_active);
    while let Some(first) = from.filter(|first| Some(*first) < survey.first_entry) {
        let page = store.pending_entries(None, false, first, PAGE).await?;
        count += page.iter().filter(|entry| Some(entry.id) < survey.first_entry).count() as u64;
        from = page.last().and_then(|last| last.id.next());
    }
    Ok(count)
}

fn consumers(roster: &Roster, foreign_lease: Duration) -> Vec<ConsumerStats> {
    let survey = roster.survey;
    // Before Redis 7.2 the group does not know a consumer that has had no message yet.
    let recorded = survey.heartbeats.iter().map(|stored| stored.heartbeat.name.as_bytes());
    let names: BTreeSet<_> =
        survey.consumers.iter().map(|consumer| consumer.name.as_slice()).chain(recorded).collect();
    let has_rules = survey.settings.has_limits || survey.settings.has_group_settings || survey.has_lines;
    let describe = |name| {
        let in_group = survey.consumers.iter().find(|consumer| consumer.name == name);
        let record = roster.heartbeats_of(name).max_by_key(|stored| stored.heartbeat.seen);
        let idle_ms = record
            .map(|stored| roster.silence_ms(stored))
            .or(in_group.map(|consumer| consumer.idle_ms))
            .unwrap_or(0);
        let live =
            record.map_or(u128::from(idle_ms) < foreign_lease.as_millis(), |stored| roster.is_live(stored));
        ConsumerStats {
            name: String::from_utf8_lossy(name).into_owned(),
            active: in_group.map_or(0, |consumer| consumer.active),
            idle_ms,
            live,
            ignores_limits: has_rules && live && record.is_none(),
            blocked: roster
                .heartbeats_of(name)
                .any(|stored| stored.heartbeat.blocked && roster.is_live(stored)),
            lease: record.map(|stored| stored.heartbeat.lease),
        }
    };
    names.into_iter().map(describe).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    status: &'static str,
    latency_ms: Option<f64>,
    error: Option<String>,
    reconnects: u64,
    waiting_publishes: usize,
    hung_handlers: usize,
    #[serde(skip)]
    has_every_shard: bool,
}

pub async fn health(session: &Session) -> Health {
    let context = &session.context;
    let shards = context.commands.shards(PROBE_TIMEOUT).await;
    let (latency, failure) = match &shards {
        Ok(shards) => (Some(shards.latency), shards.missing.clone()),
        Err(fault) => (None, Some(fault.text.clone())),
    };
    let (kept, kept_note) = session.publisher.spool_summary().unzip();
    let hung = session.hung_handlers();
    let problem = context.health.problem().or_else(|| {
        let (channel, count) = hung.first()?;
        Some(format!(
            "redis queue channel ({channel}): {} still running after an abort",
            counted(*count, "handler")
        ))
    });
    let has_every_shard = failure.is_none();
    let error =
        failure.or(problem).into_iter().chain(kept_note).reduce(|cause, note| format!("{cause}; {note}"));
    Health {
        status: match (&shards, &error) {
            (Err(_), _) => "down",
            (Ok(_), Some(_)) => "degraded",
            (Ok(_), None) => "ok",
        },
        latency_ms: latency.map(|time| time.as_micros() as f64 / 1000.0),
        error,
        has_every_shard,
        reconnects: context.server.reconnects.load(Relaxed),
        waiting_publishes: session.publisher.unsettled() + kept.unwrap_or(0),
        hung_handlers: hung.iter().map(|(_, count)| count).sum(),
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    /// By Redis's clock.
    now: u64,
    latency_ms: f64,
    warning: Option<String>,
}

/// Unlike `health` it fails, with the cause's own code, and also when Redis holds back writes.
pub async fn service(context: &Context) -> Result<Service> {
    // On another link, since a script that is held back holds up all that follows it.
    let shards = context.renewals.shards(PROBE_TIMEOUT).await?;
    let keys = Vec::from_iter(shards.answering.iter().filter_map(|primary| key_at(context, primary)));
    context
        .commands
        .runs_scripts(&keys, &context.config.prefix.topic(), PROBE_TIMEOUT.saturating_sub(shards.latency))
        .await?;
    let primary = shards.answering.first().ok_or_else(Fault::unexpected_reply)?;
    Ok(Service {
        now: context.commands.now_ms_at(primary).await?,
        latency_ms: shards.latency.as_micros() as f64 / 1000.0,
        warning: shards.missing.or_else(|| context.health.problem()),
    })
}

/// Any key of the prefix that this primary serves. Hosted servers run no script without one.
fn key_at(context: &Context, primary: &Address) -> Option<String> {
    let mut channels = (0..u16::MAX).flat_map(|number| context.channel(&format!("digiforce-queue-{number}")));
    let is_there =
        |channel: &Channel| context.server.primary(channel.keys.slot).is_ok_and(|at| at == *primary);
    channels.find(is_there).map(|channel| channel.keys.stream)
}

/// The gauges are for `names`, or else for the channels that the adapter has used.
pub async fn metrics(session: &Session, names: Option<Vec<String>>) -> Result<Snapshot> {
    let context = &session.context;
    let channels = context.metrics.channels();
    let measured: Vec<_> = match names {
        Some(names) => {
            BTreeSet::from_iter(names).iter().map(|name| context.channel(name)).collect::<Result<_>>()?
        }
        None => channels.iter().filter_map(|(name, _)| context.channel(name).ok()).collect(),
    };
    let (gauges, health) = tokio::join!(gauges(context, &measured), health(session));
    Ok(Snapshot { is_up: health.has_every_shard, reconnects: health.reconnects, channels, gauges })
}

/// A server that has not answered in time is not asked about its other channels.
async fn gauges(context: &Context, channels: &[Channel]) -> Vec<(String, Gauges)> {
    let silent = Mutex::new(HashSet::new());
    let mut gauges = Vec::with_capacity(channels.len());
    let read = async |channel: &Channel| {
        let primary =
            context.server.primary(channel.keys.slot).ok().filter(|at| !silent.lock().contains(at))?;
        let gather = async {
            let stats = stats(context, channel).await?;
            let schedules = match stats.first_scheduled {
                Some(first_at) => schedule_gauges(context.store(channel), first_at).await.ok(),
                None => None,
            };
            Result::Ok((stats, schedules))
        };
        let answer = timeout(PROBE_TIMEOUT, gather).await;
        let (stats, schedules) = answer.inspect_err(|_| _ = silent.lock().insert(primary)).ok()?.ok()?;
        let gauges = Gauges {
            waiting: stats.waiting,
            active: stats.active,
            delayed: stats.delayed,
            dead: stats.dead,
            held_groups: stats.held_groups,
            is_paused: stats.paused,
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
