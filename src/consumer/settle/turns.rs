//! Writes the successes of messages that came in turns. They usually travel with the next request for turns, so
//! `source/turns.rs` calls these functions.

use std::time::Instant;

use tokio::time::sleep;

use crate::consumer::ledger::{Ledger, Need, TurnWrites};
use crate::consumer::state::State;
use crate::redis::Reply;
use crate::store::Store;

/// On a backlog, successes are written apart from the requests. That takes another connection, since Redis answers the
/// commands of one connection together.
pub async fn write_apart(state: &State) {
    let mut faults = state.context.fault_tracker(&state.channel);
    loop {
        state.end_fault_unless(Need::WriteTurnsApart, &mut faults);
        state.until(Need::WriteTurnsApart).await;
        let writes = state.change(Ledger::begin_turn_writes);
        match write(state, state.store(), &writes, false).await {
            Ok(_) => faults.succeeded(),
            Err(fault) => sleep(faults.failed(&fault, fault.is_outage())).await,
        }
    }
}

/// Returns whether a line has become ready. `has_asked` tells whether a request for turns is sent with it.
pub async fn write(state: &State, store: Store<'_>, writes: &TurnWrites, has_asked: bool) -> Reply<bool> {
    if writes.is_empty() {
        return Ok(false);
    }
    let TurnWrites { successes, ended_leases } = writes;
    let confirmation = store.succeed(state.holder(), successes, ended_leases, has_asked).await;
    state.change(|ledger| {
        ledger.turn_writes_ended();
        let confirmation = confirmation?;
        state.metrics.done.add(successes.len());
        ledger.confirmed(writes, has_asked, &confirmation, Instant::now());
        Ok(confirmation.has_freed)
    })
}
