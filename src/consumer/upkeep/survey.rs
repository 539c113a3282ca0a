//! Surveys the channel twice a second for all that no message tells us: a pause, settings, cancelled and delayed
//! messages, other consumers, orphans and alerts. While there is nothing to do, `quiet` takes over.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::timeout_at;

use super::alerts::Alerts;
use super::quiet::Quiet;
use super::recovery::Recovery;
use super::restoring;
use super::rounds::next_round;
use crate::consumer::lease::{HeartbeatWriter, Roster};
use crate::consumer::ledger::{Chore, Ledger, Need, Peers};
use crate::consumer::state::State;
use crate::consumer::timers::{UPKEEP_INTERVAL, in_ms};
use crate::redis::{FaultKind, Reply};
use crate::store::{Depth, older_release};

pub async fn run(state: Arc<State>, heartbeat: Arc<HeartbeatWriter>) {
    let mut faults = state.context.fault_tracker(&state.channel);
    let (mut recovery, mut alerts) = (Recovery::new(&state, &heartbeat), Alerts::default());
    let mut quiet = Quiet::new(&state, &heartbeat);
    loop {
        state.change(|ledger| ledger.begin(Chore::Survey));
        let (next, was_answered) =
            match round(&state, &heartbeat, &mut recovery, &mut alerts, &mut quiet).await {
                Ok(()) => {
                    faults.succeeded();
                    (recovery.next_due().into_iter().fold(next_round(&state), Instant::min), true)
                }
                Err(fault) if matches!(fault.kind, FaultKind::OlderRelease | FaultKind::NewerFormat) => {
                    state.change(Ledger::survey_refused);
                    (Instant::now() + faults.failed(&fault, true).max(UPKEEP_INTERVAL), true)
                }
                Err(fault) => (
                    Instant::now() + faults.failed(&fault, fault.is_outage()),
                    // Reads may work although the survey fails, as in a slot migration, so they must not wait for it.
                    !matches!(fault.kind, FaultKind::Disconnected | FaultKind::Silent),
                ),
            };
        if was_answered {
            state.change(Ledger::survey_answered);
        }
        let next = quiet.wait(&mut recovery, &mut faults).await.unwrap_or(next);
        let _ = timeout_at(next.into(), state.until(Need::Chore(Chore::Survey))).await;
    }
}

async fn round(
    state: &State,
    heartbeat: &HeartbeatWriter,
    recovery: &mut Recovery<'_>,
    alerts: &mut Alerts,
    quiet: &mut Quiet<'_>,
) -> Reply<()> {
    let started = Instant::now();
    let beat = heartbeat.beat(state).await;
    let knows_peers = state.read(Ledger::served_since).is_some() && !quiet.wants_roster();
    let depth = if knows_peers && matches!(beat, Ok(false)) { Depth::Brief } else { Depth::Roster };
    let survey = match &beat {
        Err(fault) if fault.kind == FaultKind::Silent => Err(fault.clone()),
        _ => restoring::survey(state, depth).await,
    };
    let survey = survey.inspect_err(|_| recovery.failed(started))?;
    recovery.answered(started);

    let roster = Roster { survey: &survey, now_ms: state.redis_clock.ms_at(Instant::now()) };
    let signalled = state.change(|ledger| ledger.cancel(&survey.cancelled, Instant::now()));
    // If this write fails, the caller of `cancel` assumes the same.
    let _ = state.store().answer_signalled(&signalled).await;
    if roster.has_older_release() {
        return Err(older_release());
    }
    let lists_peers = survey.active > 0 || depth == Depth::Roster;
    let peers = Peers {
        has_live: lists_peers
            .then(|| roster.has_other_live(&heartbeat.token, state.name(), in_ms(state.timers.lease))),
        served_since: roster.served_since(),
    };
    let is_stopped = state.change(|ledger| {
        ledger.surveyed(&survey, peers, roster.now_ms, Instant::now());
        ledger.has(Need::Stop)
    });
    if !is_stopped {
        alerts.check(state, &roster);
        recovery.run(&roster).await?;
        restoring::follow(state, &survey).await?;
        quiet.surveyed(&roster, (depth == Depth::Roster).then(|| recovery.shortest_lease(&roster)));
    }
    beat.map(drop)
}
