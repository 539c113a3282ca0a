//! Writes the progress of running messages.

use std::sync::Arc;

use tracing::debug;

use crate::consumer::ledger::{Ledger, Need};
use crate::consumer::state::State;
use crate::consumer::timers::PROGRESS_INTERVAL;
use crate::store::budget;

pub async fn run(state: Arc<State>) {
    loop {
        state.until(Need::WriteProgress).await;
        let all = state.change(Ledger::take_progress);
        let mut rest = all.as_slice();
        while !rest.is_empty() {
            // The script reads each message's entry, so its size counts too.
            let count = budget::within(rest, |it| it.text.len() + it.message.size()).count();
            let (batch, later) = rest.split_at(count);
            match state.store().note_progress(state.name(), batch).await {
                Ok(()) => {}
                Err(fault) if fault.is_outage() => {
                    state.change(|ledger| {
                        ledger.progress_not_written(rest.iter().map(|each| each.message.id))
                    });
                    break;
                }
                Err(fault) => {
                    debug!("redis queue channel ({}): progress was not stored: {fault}", state.channel.name)
                }
            }
            rest = later;
        }
        tokio::time::sleep(PROGRESS_INTERVAL).await;
    }
}
