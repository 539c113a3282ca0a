//! Keeps a view of the channel's settings, schedules and pause, and writes it back when Redis has lost them.

use std::time::{Duration, Instant};

use tokio::time::timeout;
use tracing::warn;

use crate::consumer::ledger::Ledger;
use crate::consumer::state::State;
use crate::model::Settings;
use crate::redis::Reply;
use crate::store::{Depth, Looked, Notice, SettingsView, Survey, era_in};

/// Reading many schedules gives way to the rest of upkeep after this long.
const TURN: Duration = Duration::from_millis(100);
/// A change is made by then, and its answer must not wait long for the view.
const OWN_CHANGE_TIMEOUT: Duration = Duration::from_secs(1);

/// Before reading on, whenever Redis may have been away.
pub async fn check(state: &State) -> Reply<()> {
    match state.restorer.era() {
        Some(era) if !state.store().is_in_era(&era).await? => catch_up(state).await,
        _ => Ok(()),
    }
}

/// Never one from between a loss and its repair, which would lift the pause and the settings.
pub async fn survey(state: &State, depth: Depth) -> Reply<Survey> {
    loop {
        let (era, survey) = (state.restorer.era(), state.store().survey(depth).await?);
        if era.is_none() || era.as_deref() == era_in(&survey.era) {
            return Ok(survey);
        }
        catch_up(state).await?;
    }
}

pub async fn follow(state: &State, survey: &Survey) -> Reply<()> {
    // Whoever has it may have looked before this survey, so there must be another.
    let Ok(kept) = state.restorer.kept.try_lock() else {
        state.change(Ledger::note_activity);
        return Ok(());
    };
    // An earlier release stored these with no era. Of groups' settings a survey does not tell.
    let may_lack_era = survey.paused
        || survey.settings != Settings::default()
        || survey.first_scheduled.is_some()
        || (survey.uses_turns && kept.looked_at.is_none());
    let is_due = kept.is_behind || kept.view.stamp != survey.era || (survey.era.is_empty() && may_lack_era);
    drop(kept);
    if is_due { catch_up(state).await } else { Ok(()) }
}

/// So that a change is safe from a loss as soon as its caller hears of it. Upkeep reports a fault.
pub async fn after_own_change(state: &State) {
    let made = Instant::now();
    let looking = async {
        let mut kept = state.restorer.kept.lock().await;
        // Changes that are made together share a look.
        if kept.looked_at.is_none_or(|at| at <= made) {
            let _ = take_turn(state, &mut kept).await;
        }
    };
    let _ = timeout(OWN_CHANGE_TIMEOUT, looking).await;
}

async fn catch_up(state: &State) -> Reply<()> {
    take_turn(state, &mut *state.restorer.kept.lock().await).await
}

async fn take_turn(state: &State, kept: &mut SettingsView) -> Reply<()> {
    let (view, started) = (&mut kept.view, Instant::now());
    kept.is_behind = true;
    let looked = loop {
        match view.look(state.store()).await? {
            Looked::Lost => {
                view.restore(state.store()).await?;
                if !view.is_empty() {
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
    (kept.is_behind, kept.looked_at) = (looked != Looked::Current, Some(started));
    let era = view.era().map(str::to_owned);
    let was_lost = state.restorer.era().is_some() && state.restorer.era() != era;
    state.change(|ledger| {
        // A plain read knows no limit, so a request for turns must say whether there is one.
        if was_lost {
            ledger.set_paused(view.is_paused);
            ledger.ask_for_turns();
        }
        if was_lost || looked == Looked::Partly {
            ledger.notice(Notice::Survey);
        } else if looked == Looked::Resting {
            ledger.note_activity();
        }
    });
    *state.restorer.era.lock() = era;
    Ok(())
}
