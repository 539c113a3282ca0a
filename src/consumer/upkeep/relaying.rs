//! Relays the channel's errands: at once those that this consumer has caused, and the others when a survey finds them.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::consumer::ledger::{Chore, Need};
use crate::consumer::state::State;
use crate::consumer::timers::PROMOTION_HORIZON;
use crate::relay::Relay;

const ASKED: Need = Need::Chore(Chore::Relay);

/// It ends when the consumer has written its last outcome, and relayed what followed from that.
pub async fn run(state: Arc<State>) {
    let (mut relay, mut faults, mut wait) =
        (Relay::default(), state.context.fault_tracker(&state.channel), None);
    loop {
        if wait != Some(Duration::ZERO) {
            tokio::select! {
                biased;
                _ = timeout(wait.unwrap_or(Duration::MAX), state.until(ASKED)) => {}
                () = state.until(Need::AllSettled) => return,
            }
        }
        state.change(|ledger| ledger.begin(Chore::Relay));
        match relay.round(&state.context, &state.channel).await {
            Ok(next) => {
                faults.succeeded();
                wait = next.filter(|time| *time <= PROMOTION_HORIZON);
            }
            Err(fault) => {
                sleep(faults.failed(&fault, true)).await;
                wait = Some(PROMOTION_HORIZON);
            }
        }
    }
}
