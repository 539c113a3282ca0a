//! Keeps a copy of the channel's settings, schedules and pause, called the view, and writes it back when Redis has lost
//! them. A loss shows by the era: a token in Redis that nothing but a loss of data takes away.

use std::time::{Duration, Instant};

use tokio::time::timeout;
use tracing::warn;

use crate::consumer::ledger::Ledger;
use crate::consumer::state::State;
use crate::model::Settings;
use crate::redis::Reply;
use crate::store::{Depth, Looked, Notice, SettingsView, Survey, era_in};

/// Reading many schedules gives way to the rest of upkeep after this long.
const SLICE: Duration = Duration::from_millis(100);
/// The change itself is stored by then, so its caller must not wait long for the view.
const OWN_CHANGE_TIMEOUT: Duration = Duration::from_secs(1);

/// Restores what was lost. Call it before fetching whenever Redis may have been away.
pub async fn check(state: &State) -> Reply<()> {
    match state.restorer.era() {
        Some(era) if !state.store().is_in_era(&era).await? => catch_up(state).await,
        _ => Ok(()),
    }
}

/// Takes a survey, but never returns one from between a loss and its repair, which would lift the pause and the
/// settings.
pub async fn survey(state: &State, depth: Depth) -> Reply<Survey> {
    loop {
        let (era, survey) = (state.restorer.era(), state.store().survey(depth).await?);
        if era.is_none() || era.as_deref() == era_in(&survey.era) {
            return Ok(survey);
        }
        catch_up(state).await?;
    }
}

/// Updates the view if the survey shows that it is out of date.
pub async fn follow(state: &State, survey: &Survey) -> Reply<()> {
    // Another task is updating the view. It may have looked before this survey, so there must be another survey.
    let Ok(known) = state.restorer.kept.try_lock() else {
        state.change(Ledger::note_activity);
        return Ok(());
    };
    // Format 2 stored settings, schedules and a pause without an era. So if there is no era, but there may be any of
    // those, they must be read all the same. A survey does not show groups' settings, so a channel that uses turns is
    // read once.
    let may_lack_era = survey.paused
        || survey.settings != Settings::default()
        || survey.first_scheduled.is_some()
        || (survey.uses_turns && known.looked_at.is_none());
    let is_due = known.is_behind || known.view.stamp != survey.era || (survey.era.is_empty() && may_lack_era);
    drop(known);
    if is_due { catch_up(state).await } else { Ok(()) }
}

/// Updates the view at once, so that a change is safe from a loss as soon as its caller hears of it. A fault is left
/// for the survey to report.
pub async fn after_own_change(state: &State) {
    let made = Instant::now();
    let looking = async {
        let mut known = state.restorer.kept.lock().await;
        // Changes that are made together share a look.
        if known.looked_at.is_none_or(|at| at <= made) {
            let _ = update_view(state, &mut known).await;
        }
    };
    let _ = timeout(OWN_CHANGE_TIMEOUT, looking).await;
}

async fn catch_up(state: &State) -> Reply<()> {
    update_view(state, &mut *state.restorer.kept.lock().await).await
}

async fn update_view(state: &State, known: &mut SettingsView) -> Reply<()> {
    let (view, started) = (&mut known.view, Instant::now());
    known.is_behind = true;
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
            Looked::Partly if started.elapsed() < SLICE => {}
            looked => break looked,
        }
    };
    (known.is_behind, known.looked_at) = (looked != Looked::Current, Some(started));
    let era = view.era().map(str::to_owned);
    let was_lost = state.restorer.era().is_some() && state.restorer.era() != era;
    state.change(|ledger| {
        // A plain read obeys no limit, so a request for turns must find out whether one was restored.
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
