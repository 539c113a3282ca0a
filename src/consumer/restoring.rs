//! Keeps a snapshot of the channel's settings, schedules and pause, and writes it back when Redis has lost them.

use std::time::{Duration, Instant};

use tokio::time::timeout;
use tracing::warn;

use super::ledger::Ledger;
use super::state::State;
use crate::model::Settings;
use crate::redis::Reply;
use crate::store::{Depth, Looked, Notice, Survey, TrackedSnapshot, generation_in};

/// Reading many schedules gives way to the rest of upkeep after this long.
const TURN: Duration = Duration::from_millis(100);
/// A change is made by then, and its answer must not wait long for the snapshot.
const OWN_CHANGE_TIMEOUT: Duration = Duration::from_secs(1);

/// Before reading on, whenever Redis may have been away.
pub async fn check(state: &State) -> Reply<()> {
    match state.restorer.generation() {
        Some(generation) if !state.store().is_in_generation(&generation).await? => catch_up(state).await,
        _ => Ok(()),
    }
}

/// Never one from between a loss and its repair, which would lift the pause and the settings.
pub async fn survey(state: &State, depth: Depth) -> Reply<Survey> {
    loop {
        let (generation, survey) = (state.restorer.generation(), state.store().survey(depth).await?);
        if generation.is_none() || generation.as_deref() == generation_in(&survey.generation) {
            return Ok(survey);
        }
        catch_up(state).await?;
    }
}

pub async fn follow(state: &State, survey: &Survey) -> Reply<()> {
    // Whoever has it may have looked before this survey, so there must be another.
    let Ok(tracked) = state.restorer.tracked.try_lock() else {
        state.change(Ledger::wake);
        return Ok(());
    };
    // An earlier release stored these with no generation. Of groups' settings a survey does not tell.
    let may_lack_generation = survey.paused
        || survey.settings != Settings::default()
        || survey.first_scheduled.is_some()
        || (survey.uses_turns && tracked.looked_at.is_none());
    let is_due = tracked.is_behind
        || tracked.snapshot.stamp != survey.generation
        || (survey.generation.is_empty() && may_lack_generation);
    drop(tracked);
    if is_due { catch_up(state).await } else { Ok(()) }
}

/// So that a change is safe from a loss as soon as its caller hears of it. Upkeep reports a fault.
pub async fn after_own_change(state: &State) {
    let made = Instant::now();
    let looking = async {
        let mut tracked = state.restorer.tracked.lock().await;
        // Changes that are made together share a look.
        if tracked.looked_at.is_none_or(|at| at <= made) {
            let _ = take_turn(state, &mut tracked).await;
        }
    };
    let _ = timeout(OWN_CHANGE_TIMEOUT, looking).await;
}

async fn catch_up(state: &State) -> Reply<()> {
    take_turn(state, &mut *state.restorer.tracked.lock().await).await
}

async fn take_turn(state: &State, tracked: &mut TrackedSnapshot) -> Reply<()> {
    let (snapshot, started) = (&mut tracked.snapshot, Instant::now());
    tracked.is_behind = true;
    let looked = loop {
        match snapshot.look(state.store()).await? {
            Looked::Lost => {
                snapshot.restore(state.store()).await?;
                if !snapshot.is_empty() {
                    warn!(
                        "redis queue channel ({}): Redis has lost its data; the settings, schedules and pause \
                         are restored as they were last seen, but messages are not",
                        state.channel.name
                    );
                }
            }
            Looked::Partly if started.elapsed() < TURN => {}
            looked => break looked,
        }
    };
    (tracked.is_behind, tracked.looked_at) = (looked != Looked::Current, Some(started));
    let generation = snapshot.generation().map(str::to_owned);
    let was_lost = state.restorer.generation().is_some() && state.restorer.generation() != generation;
    state.change(|ledger| {
        // A plain read knows no limit, so a request for turns must say whether there is one.
        if was_lost {
            ledger.set_paused(snapshot.is_paused);
            ledger.ask_for_turns();
        }
        if was_lost || looked == Looked::Partly {
            ledger.notice(Notice::Survey);
        } else if looked == Looked::Resting {
            ledger.wake();
        }
    });
    *state.restorer.generation.lock() = generation;
    Ok(())
}
