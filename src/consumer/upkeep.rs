//! Looks at the channel twice a second, for all that no message tells us: a pause, delayed messages, peers,
//! expired entries and alerts.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::time::timeout_at;

use super::alerts::Alerts;
use super::recovery::Recovery;
use super::{Consumer, Roster, promotion};
use crate::store::{Depth, FaultKind, Reply};

const TICK_MS: u64 = 500;

pub async fn run(consumer: Arc<Consumer>) {
    let mut trouble = consumer.context.trouble(&consumer.keys);
    let (mut recovery, mut alerts) = (Recovery::new(&consumer), Alerts::default());
    loop {
        let next = match round(&consumer, &mut recovery, &mut alerts).await {
            Ok(()) => {
                trouble.succeeded();
                consumer.surveyed.cancel();
                recovery.next_due().into_iter().fold(next_tick(&consumer), Instant::min)
            }
            Err(fault) => {
                // Reads may work where this does not, as in a slot migration.
                if !matches!(fault.kind, FaultKind::Disconnected | FaultKind::Silent) {
                    consumer.surveyed.cancel();
                }
                Instant::now() + trouble.failed(&fault, fault.is_outage())
            }
        };
        consumer.change_and_fetch(|_| ());
        let _ = timeout_at(next.into(), consumer.wake.upkeep.notified()).await;
    }
}

async fn round(consumer: &Consumer, recovery: &mut Recovery<'_>, alerts: &mut Alerts) -> Reply<()> {
    let started = Instant::now();
    let heartbeat = consumer.heartbeat().await;
    let depth = if matches!(heartbeat, Ok(false)) { Depth::Brief } else { Depth::Roster };
    let survey = match &heartbeat {
        Err(fault) if fault.kind == FaultKind::Silent => Err(fault.clone()),
        _ => consumer.channel().survey(depth).await,
    };
    let survey = survey.inspect_err(|_| recovery.after_outage())?;
    recovery.check_for_outage(started);

    let roster = Roster { survey: &survey, now_ms: consumer.presence.redis_ms(Instant::now()) };
    consumer.set_paused(survey.paused);
    let has_roster = survey.held > 0 || matches!(depth, Depth::Roster);
    if has_roster {
        let lease_ms = consumer.context.config.lease.as_millis() as u64;
        consumer
            .has_live_peer
            .store(roster.has_other_live(&consumer.presence.token, consumer.name(), lease_ms), Relaxed);
    }
    if !consumer.stopping.is_cancelled() {
        if survey.first_due.is_some_and(|due| due <= roster.now_ms + promotion::LOOK_AHEAD_MS) {
            consumer.wake.promotion.notify_one();
        }
        alerts.check(consumer, &roster);
        recovery.run(&roster).await?;
    }
    heartbeat.map(drop)
}

/// All channels of an adapter share their ticks, so that their commands go out in one write.
fn next_tick(consumer: &Consumer) -> Instant {
    let started = consumer.context.started;
    started + Duration::from_millis((started.elapsed().as_millis() as u64 / TICK_MS + 1) * TICK_MS)
}
