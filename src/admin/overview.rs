//! Names what is wrong with each channel. The API, the command and the page all show these states.

use std::collections::{BTreeSet, HashMap};

use futures_util::future::{join_all, try_join_all};
use serde::Serialize;
use tokio::task::yield_now;

use super::channels::{answering_primaries, channels};
use super::history::Throughput;
use super::stats::stats_from;
use crate::consumer::Roster;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::redis::{Address, Fault, FaultKind, Reply};
use crate::session::Session;
use crate::store::{Depth, Store, budget};

/// Far more than a consumer takes to move what is due.
const OVERDUE_AFTER_MS: u64 = 3000;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ChannelState {
    Blocked,
    Hung,
    Unserved,
    Overdue,
    Full,
    HeldGroups,
    Behind,
    Dead,
    Paused,
    Busy,
    Idle,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub states: Vec<ChannelState>,
    pub waiting: u64,
    pub active: u64,
    pub delayed: u64,
    pub parked: u64,
    pub dead: u64,
    /// The live ones.
    pub consumers: usize,
    pub oldest_waiting_ms: u64,
    #[serde(flatten)]
    pub throughput: Throughput,
}

/// It has either a summary or an error.
#[derive(Serialize)]
pub struct OverviewRow {
    pub name: String,
    #[serde(flatten)]
    pub summary: Option<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl OverviewRow {
    /// None for a channel that can not be read, which is worse than any state.
    pub fn worst(&self) -> Option<ChannelState> {
        self.summary.as_ref()?.states.first().copied()
    }
}

/// Of `names`, or else of all channels. Trouble comes first, then by name.
pub async fn overview(session: &Session, names: Option<Vec<String>>) -> Result<Vec<OverviewRow>> {
    let context = &session.context;
    let names = match names {
        Some(names) => BTreeSet::from_iter(names),
        None => channels(session).await?,
    };
    let (names, primaries) = (Vec::from_iter(names), answering_primaries(context).await?);
    let mut rows = Vec::with_capacity(names.len());
    for some in names.chunks(budget::MAX_CHANNELS) {
        let times = try_join_all(primaries.iter().map(|address| context.commands.now_ms_at(address))).await?;
        let clocks = HashMap::from_iter(primaries.iter().zip(times));
        rows.extend(join_all(some.iter().map(|name| row(context, name, &clocks))).await);
        yield_now().await;
    }
    rows.sort_by_key(OverviewRow::worst);
    Ok(rows)
}

/// One channel that is unreadable, or on a shard that is down, must not hide the others.
async fn row(context: &Context, name: &str, clocks: &HashMap<&Address, u64>) -> OverviewRow {
    let read = async {
        let channel = context.channel(name)?;
        let primary = context.server.primary(channel.keys.slot)?;
        let is_down = || Fault::new(FaultKind::Disconnected, format!("its shard at {primary} is down"));
        let now_ms = clocks.get(&primary).ok_or_else(is_down)? + channel.clock_offset_ms();
        Ok::<_, Error>(summary(context, context.store(&channel), now_ms).await?)
    };
    let read = read.await;
    OverviewRow {
        name: name.to_owned(),
        error: read.as_ref().err().map(|error| error.message.clone()),
        summary: read.ok(),
    }
}

async fn summary(context: &Context, store: Store<'_>, now_ms: u64) -> Reply<Summary> {
    use ChannelState::*;
    let (survey, recent) = tokio::join!(store.survey(Depth::Full), store.recent_minutes(now_ms));
    let (survey, recent) = (survey?, recent.unwrap_or_default());
    let roster = Roster { survey: &survey, now_ms };
    let stats = stats_from(context, store, &roster).await?;
    let consumers = stats.consumers.iter().filter(|consumer| consumer.live).count();
    let has_work = stats.waiting + stats.active > 0;
    // A pause holds back schedules on purpose.
    let first_due = survey.first_due.into_iter().chain(survey.first_scheduled).min();
    let is_overdue =
        first_due.is_some_and(|due| due.saturating_add(OVERDUE_AFTER_MS) < now_ms) && !stats.paused;
    let max_wait_ms = context.config.alerts.oldest_waiting_ms;
    let troubles = [
        (Blocked, stats.consumers.iter().any(|consumer| consumer.blocked)),
        (Hung, survey.heartbeats.iter().any(|stored| stored.heartbeat.hung > 0 && roster.is_live(stored))),
        (Unserved, has_work && consumers == 0),
        (Overdue, is_overdue),
        (Full, survey.length.max(survey.delayed) >= survey.settings.policy(store.channel.policy).max_len),
        (HeldGroups, stats.held_groups > 0),
        (Behind, max_wait_ms > 0 && stats.oldest_waiting_ms > max_wait_ms),
        (Dead, stats.dead > 0),
        (Paused, stats.paused),
    ];
    let mut states = Vec::from_iter(troubles.into_iter().filter_map(|(state, holds)| holds.then_some(state)));
    // Dead letters are of the past, and say nothing of whether it works now.
    if states.iter().all(|state| *state == Dead) && consumers > 0 && (has_work || !recent.is_empty()) {
        states.push(Busy);
    } else if states.is_empty() {
        states.push(Idle);
    }
    Ok(Summary {
        states,
        waiting: stats.waiting,
        active: stats.active,
        delayed: stats.delayed,
        parked: stats.parked,
        dead: stats.dead,
        consumers,
        oldest_waiting_ms: stats.oldest_waiting_ms,
        throughput: Throughput::of(&recent, stats.waiting, stats.active, now_ms),
    })
}
