//! Looks at the channel twice a second, for all that no message tells us: a pause, settings, cancelled and delayed
//! messages, peers, orphans and alerts. While the channel is empty, `quiet` takes over.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::timeout_at;

use super::alerts::Alerts;
use super::quiet::Quiet;
use super::recovery::Recovery;
use super::restoring;
use super::rounds::next_round;
use crate::consumer::lease::{HeartbeatWriter, Roster};
use crate::consumer::ledger::{Ledger, Need, Sweeping};
use crate::consumer::state::State;
use crate::consumer::timers::{PROMOTION_HORIZON, UPKEEP_INTERVAL, in_ms};
use crate::redis::{FaultKind, Reply};
use crate::store::{Depth, Notice, older_release};

pub async fn run(state: Arc<State>, record: Arc<HeartbeatWriter>) {
    let mut faults = state.context.fault_tracker(&state.channel);
    let (mut recovery, mut alerts) = (Recovery::new(&state, &record), Alerts::default());
    let mut quiet = Quiet::new(&state, &record);
    loop {
        state.change(Ledger::begin_survey);
        let (next, was_answered) = match round(&state, &record, &mut recovery, &mut alerts, &mut quiet).await
        {
            Ok(()) => {
                faults.succeeded();
                (recovery.next_due().into_iter().fold(next_round(&state), Instant::min), true)
            }
            Err(fault) if matches!(fault.kind, FaultKind::OlderRelease | FaultKind::NewerFormat) => {
                state.change(|ledger| {
                    ledger.set_paused(true);
                    // So that the next survey has the consumers.
                    ledger.served_since = None;
                });
                (Instant::now() + faults.failed(&fault, true).max(UPKEEP_INTERVAL), true)
            }
            Err(fault) => (
                Instant::now() + faults.failed(&fault, fault.is_outage()),
                // Reads may work where this does not, as in a slot migration.
                !matches!(fault.kind, FaultKind::Disconnected | FaultKind::Silent),
            ),
        };
        state.change(|ledger| ledger.orphans.is_surveyed |= was_answered);
        let next = quiet.wait(&mut recovery, &mut faults).await.unwrap_or(next);
        let _ = timeout_at(next.into(), state.until(Need::Survey)).await;
    }
}

async fn round(
    state: &State,
    record: &HeartbeatWriter,
    recovery: &mut Recovery<'_>,
    alerts: &mut Alerts,
    quiet: &mut Quiet<'_>,
) -> Reply<()> {
    let started = Instant::now();
    let heartbeat = record.heartbeat(state).await;
    let knows_peers = state.read(|ledger| ledger.served_since.is_some()) && !quiet.wants_roster();
    let depth = if knows_peers && matches!(heartbeat, Ok(false)) { Depth::Brief } else { Depth::Roster };
    let survey = match &heartbeat {
        Err(fault) if fault.kind == FaultKind::Silent => Err(fault.clone()),
        _ => restoring::survey(state, depth).await,
    };
    let survey = survey.inspect_err(|_| recovery.failed(started))?;
    recovery.answered(started);

    let roster = Roster { survey: &survey, now_ms: state.redis_clock.ms_at(Instant::now()) };
    let signalled = state.change(|ledger| ledger.cancel(&survey.cancelled, Instant::now()));
    // Without an answer, the caller takes the same for granted.
    let _ = state.store().answer_signalled(&signalled).await;
    if roster.has_older_release() {
        return Err(older_release());
    }
    let is_stopped = state.change(|ledger| {
        ledger.set_paused(survey.paused);
        ledger.settings = survey.settings;
        survey.cleared.inspect(|mark| ledger.clear(*mark, Instant::now()));
        // The bell or an alarm has called one consumer, which may have died.
        let may_start = survey.next_start.is_some_and(|at| at <= roster.now_ms) && !survey.paused;
        if survey.uses_turns != ledger.uses_turns() || (survey.uses_turns && may_start) {
            ledger.ask_for_turns();
        }
        let has_expired = survey.first_expiry.is_some_and(|at| at <= roster.now_ms);
        ledger
            .ask_for_sweep((survey.uses_turns || survey.is_untidy || has_expired).then_some(Sweeping::Some));
        if survey.active > 0 || depth == Depth::Roster {
            ledger.has_live_peer =
                roster.has_other_live(&record.token, state.name(), in_ms(state.timers.lease));
        }
        if survey.first_due.is_some_and(|due| due <= roster.now_ms + in_ms(PROMOTION_HORIZON)) {
            ledger.notice(Notice::Due);
        }
        // One that has left may have served it for longer, up to a moment at which we did too.
        ledger.served_since = ledger.served_since.into_iter().chain(roster.served_since()).min();
        if survey.first_scheduled.is_some_and(|due| due <= roster.now_ms + in_ms(PROMOTION_HORIZON)) {
            ledger.notice(Notice::Schedule);
        }
        ledger.has(Need::Stop)
    });
    if !is_stopped {
        alerts.check(state, &roster);
        recovery.run(&roster).await?;
        restoring::follow(state, &survey).await?;
        quiet.surveyed(&roster, (depth == Depth::Roster).then(|| recovery.shortest_lease(&roster)));
    }
    heartbeat.map(drop)
}
