//! Asks a ruled channel for turns, and writes their successes beside that.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::{sleep, timeout_at};

use super::lost_reply;
use crate::consumer::lease::HeartbeatWriter;
use crate::consumer::ledger::{Exchange, Ledger, LostReply, Need};
use crate::consumer::settle::turns::{write, write_apart};
use crate::consumer::state::State;
use crate::consumer::upkeep::restoring;
use crate::redis::{FaultKind, Reply};
use crate::store::Store;

/// It goes on after a stop, for as long as there are successes to write.
pub async fn run(state: Arc<State>, record: Arc<HeartbeatWriter>) {
    let link = state.context.shared_link(&state.channel);
    let store = Store { channel: &state.channel, link: &link };
    // If this task is starting over after a panic, what it had under way has failed.
    state.change(|ledger| {
        ledger.turn_writes_ended();
        ledger.exchange_failed();
    });
    tokio::join!(ask(&state, &record, store), write_apart(&state));
}

async fn ask(state: &State, record: &HeartbeatWriter, store: Store<'_>) {
    let (mut faults, mut was_cut) = (state.context.fault_tracker(&state.channel), false);
    loop {
        state.end_fault_unless(Need::Exchange, &mut faults);
        until_needed(state).await;
        let (sent, mut exchange) = (Instant::now(), state.change(Ledger::begin_exchange));
        if let Some(request) = &mut exchange.request {
            request.era = state.restorer.era();
            record.write_before_reading(state, store).await;
        }
        let Err(fault) = send(state, store, &exchange, sent).await else {
            state.change(Ledger::exchange_ended);
            faults.succeeded();
            was_cut = false;
            continue;
        };
        if matches!(fault.kind, FaultKind::Disconnected | FaultKind::Silent) && exchange.request.is_some() {
            record.outlast_unanswered_read(state);
        }
        // Neither a connection that was closed while quiet nor a consumer group that is missing is an outage.
        let may_pass = match (fault.kind, &exchange.request) {
            (FaultKind::Disconnected, Some(_)) => {
                match lost_reply::find_unreceived(state, record, Vec::new(), sent, true).await {
                    Ok(LostReply::Shrunk { .. }) => true,
                    found => found.is_ok() && !std::mem::replace(&mut was_cut, true),
                }
            }
            (FaultKind::NoGroup, Some(request)) => {
                restoring::check(state).await.is_ok()
                    && (!request.is_unsure || state.restorer.era() != request.era)
            }
            _ => false,
        };
        state.change(Ledger::exchange_failed);
        if !may_pass {
            record.doubt();
            sleep(faults.failed(&fault, fault.is_outage() && !exchange.writes.successes.is_empty())).await;
        }
    }
}

async fn send(state: &State, store: Store<'_>, exchange: &Exchange, sent: Instant) -> Reply<()> {
    let taking = async {
        let Some(request) = &exchange.request else { return Reply::Ok(false) };
        let (admission, turns) = store.take_turns(state.name(), request).await?;
        let is_in_vain = turns.is_empty() && request.count > 0;
        state.change(|ledger| ledger.admit_turns(request, &admission, turns, sent, Instant::now()));
        Ok(is_in_vain)
    };
    let (has_freed, is_in_vain) =
        tokio::join!(biased; write(state, store, &exchange.writes, exchange.request.is_some()), taking);
    // The second has come first, as when Redis did not have the first one's script.
    if is_in_vain? && has_freed.clone()? {
        state.change(Ledger::hear_bell);
    }
    has_freed.map(drop)
}

async fn until_needed(state: &State) {
    let needed = state.until(Need::Exchange);
    let Some(at) = state.read(Ledger::alarm) else { return needed.await };
    if at <= Instant::now() || timeout_at(at.into(), needed).await.is_err() {
        state.change(Ledger::hear_alarm);
    }
}
