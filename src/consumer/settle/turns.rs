//! Writes the successes of messages that came in turns. They usually travel with the next request for turns, so
//! `source/turns.rs` calls these functions.

use std::time::Instant;

use tokio::time::sleep;

use crate::consumer::ledger::{Ledger, Need, Request};
use crate::consumer::state::State;
use crate::redis::Reply;
use crate::store::Store;

/// On another connection, since Redis answers the requests of one together.
pub async fn write_apart(state: &State) {
    let mut faults = state.context.fault_tracker(&state.channel);
    loop {
        state.end_fault_unless(Need::WriteApart, &mut faults);
        state.until(Need::WriteApart).await;
        let request = state.change(Ledger::begin_writing);
        match write(state, state.store(), &request).await {
            Ok(_) => faults.succeeded(),
            Err(fault) => sleep(faults.failed(&fault, fault.is_outage())).await,
        }
    }
}

/// Returns whether a line has become ready.
pub async fn write(state: &State, store: Store<'_>, request: &Request) -> Reply<bool> {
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
