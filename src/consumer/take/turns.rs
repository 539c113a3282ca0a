//! Asks a ruled channel for turns, and writes their successes beside that.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::{sleep, timeout_at};

use super::cut;
use crate::consumer::lease::Record;
use crate::consumer::ledger::{Cut, Ledger, Need, Request};
use crate::consumer::restoring;
use crate::consumer::state::State;
use crate::context::health::FaultTracker;
use crate::redis::{FaultKind, Reply};
use crate::store::Store;

/// It goes on after a stop, for as long as there are successes to write.
pub async fn keep_asking(state: Arc<State>, record: Arc<Record>) {
    let link = state.context.shared_link(&state.channel);
    let store = Store { channel: &state.channel, link: &link };
    state.change(Ledger::start_asking_over);
    tokio::join!(ask(&state, &record, store), write_apart(&state));
}

/// On another connection, since Redis answers the requests of one together.
async fn write_apart(state: &State) {
    let mut faults = state.context.fault_tracker(&state.channel);
    loop {
        end_fault_unless(state, Need::WriteApart, &mut faults);
        state.until(Need::WriteApart).await;
        let request = state.change(Ledger::begin_writing);
        match write(state, state.store(), &request).await {
            Ok(_) => faults.succeeded(),
            Err(fault) => sleep(faults.failed(&fault, fault.is_outage())).await,
        }
    }
}

async fn ask(state: &State, record: &Record, store: Store<'_>) {
    let (mut faults, mut was_cut) = (state.context.fault_tracker(&state.channel), false);
    loop {
        end_fault_unless(state, Need::Ask, &mut faults);
        until_needed(state).await;
        let (sent, mut request) = (Instant::now(), state.change(Ledger::begin_request));
        if let Some(turns) = &mut request.turns {
            turns.generation = state.restorer.generation();
            record.write_before_reading(state, store).await;
        }
        let Err(fault) = exchange(state, store, &request, sent).await else {
            state.change(Ledger::request_ended);
            faults.succeeded();
            was_cut = false;
            continue;
        };
        if matches!(fault.kind, FaultKind::Disconnected | FaultKind::Silent) && request.turns.is_some() {
            record.outlast_unanswered_read(state);
        }
        // Neither a connection that was closed while quiet nor a consumer group that is missing is an outage.
        let may_pass = match (fault.kind, &request.turns) {
            (FaultKind::Disconnected, Some(_)) => {
                match cut::find_unreceived(state, record, Vec::new(), sent, true).await {
                    Ok(Cut::Shrunk { .. }) => true,
                    found => found.is_ok() && !std::mem::replace(&mut was_cut, true),
                }
            }
            (FaultKind::NoGroup, Some(turns)) => {
                restoring::check(state).await.is_ok()
                    && (!turns.is_unsure || state.restorer.generation() != turns.generation)
            }
            _ => false,
        };
        state.change(Ledger::request_failed);
        if !may_pass {
            record.doubt();
            sleep(faults.failed(&fault, fault.is_outage() && !request.successes.is_empty())).await;
        }
    }
}

/// Returns whether a line has become ready.
async fn write(state: &State, store: Store<'_>, request: &Request) -> Reply<bool> {
    if !request.writes() {
        return Ok(false);
    }
    let Request { successes, ended, turns } = request;
    let confirmation = store.succeed(state.holder(), successes, ended, turns.is_some()).await;
    state.change(|ledger| {
        ledger.writing_ended();
        let confirmation = confirmation?;
        state.metrics.done.add(successes.len());
        ledger.confirmed(request, &confirmation, Instant::now());
        Ok(confirmation.has_freed)
    })
}

async fn exchange(state: &State, store: Store<'_>, request: &Request, sent: Instant) -> Reply<()> {
    let taking = async {
        let Some(turns) = &request.turns else { return Reply::Ok(false) };
        let (admission, given) = store.take_turns(state.name(), turns).await?;
        let is_in_vain = given.is_empty() && turns.count > 0;
        state.change(|ledger| ledger.given(turns, &admission, given, sent, Instant::now()));
        Ok(is_in_vain)
    };
    let (has_freed, is_in_vain) = tokio::join!(biased; write(state, store, request), taking);
    // The second has come first, as when Redis did not have the first one's script.
    if is_in_vain? && has_freed.clone()? {
        state.change(Ledger::hear_bell);
    }
    has_freed.map(drop)
}

/// With nothing to send, no success would ever end it.
fn end_fault_unless(state: &State, need: Need, faults: &mut FaultTracker) {
    if faults.is_failing() && !state.read(|ledger| ledger.has(need)) {
        faults.succeeded();
    }
}

async fn until_needed(state: &State) {
    let needed = state.until(Need::Ask);
    let Some(at) = state.read(Ledger::alarm) else { return needed.await };
    if at <= Instant::now() || timeout_at(at.into(), needed).await.is_err() {
        state.change(Ledger::hear_alarm);
    }
}
