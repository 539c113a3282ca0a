//! Adds a consumer's work to the channel's history, in one script every few seconds, and none while it has no work.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::{sleep, timeout};
use tracing::debug;

use crate::consumer::ledger::Need;
use crate::consumer::state::State;
use crate::consumer::timers::{HISTORY_INTERVAL, LAST_WRITE_TIMEOUT, UPKEEP_INTERVAL, in_ms};
use crate::model::Work;
use crate::store::Receipt;

/// Returns once the consumer has stopped and its last work is written.
pub async fn keep_history(state: Arc<State>) {
    let mut receipt = Receipt::new();
    let given_up = async {
        state.until(Need::AllSettled).await;
        sleep(LAST_WRITE_TIMEOUT).await;
    };
    let recording = async {
        let (mut since, mut was_busy) = (Instant::now(), false);
        loop {
            if !was_busy && !state.metrics.has_unrecorded_work() {
                tokio::select! { () = state.until(Need::Upkeep) => {}, () = state.until(Need::AllSettled) => {} }
                since = Instant::now();
            }
            // Work that follows a lull shows soon.
            let pause = if was_busy { HISTORY_INTERVAL } else { UPKEEP_INTERVAL };
            let has_ended = timeout(pause, state.until(Need::AllSettled)).await.is_ok();
            let (work, since) =
                (state.metrics.take_unrecorded_work(), std::mem::replace(&mut since, Instant::now()));
            was_busy = work.is_some();
            if let Some(work) = work {
                record(&state, work, since, receipt.next()).await;
            }
            if has_ended {
                return;
            }
        }
    };
    tokio::select! { () = recording => {}, () = given_up => {} }
}

async fn record(state: &State, work: Work, since: Instant, receipt: Receipt) {
    let now = state.redis_clock.ms_at(Instant::now());
    // Or one long job that has just ended would pass for a high rate.
    let took_ms = in_ms(since.elapsed()).max(work.run_ms as u64 / work.attempts.max(1));
    while let Err(fault) =
        state.store().add_work(work, now.saturating_sub(took_ms), now, receipt.clone()).await
    {
        if !fault.is_outage() {
            return debug!("redis queue channel ({}): history was not stored: {fault}", state.channel.name);
        }
        sleep(UPKEEP_INTERVAL).await;
    }
}
