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
pub async fn run(state: Arc<State>) {
    let mut receipt = Receipt::new();
    let given_up = async {
        state.until(Need::AllSettled).await;
        sleep(LAST_WRITE_TIMEOUT).await;
    };
    let writing = async {
        let (mut since, mut was_busy) = (Instant::now(), false);
        loop {
            if !was_busy && !state.metrics.has_new_work() {
                tokio::select! { () = state.until(Need::NotQuiet) => {}, () = state.until(Need::AllSettled) => {} }
                since = Instant::now();
            }
            // The first work after a lull is written sooner, so that it shows quickly.
            let pause = if was_busy { HISTORY_INTERVAL } else { UPKEEP_INTERVAL };
            let has_ended = timeout(pause, state.until(Need::AllSettled)).await.is_ok();
            let (work, since) =
                (state.metrics.take_new_work(), std::mem::replace(&mut since, Instant::now()));
            was_busy = work.is_some();
            if let Some(work) = work {
                write(&state, work, since, receipt.next()).await;
            }
            if has_ended {
                return;
            }
        }
    };
    tokio::select! { () = writing => {}, () = given_up => {} }
}

async fn write(state: &State, work: Work, since: Instant, receipt: Receipt) {
    let now = state.redis_clock.ms_at(Instant::now());
    // The work is spread over at least the length of an attempt, or one long job would pass for a high rate.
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
