//! Ends the delays of messages when Redis's clock says that they are due.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use crate::consumer::ledger::{Chore, Need};
use crate::consumer::state::State;
use crate::consumer::timers::PROMOTION_HORIZON;

pub async fn run(state: Arc<State>) {
    let mut wait = None;
    let promoting = async {
        loop {
            match wait {
                Some(Duration::ZERO) => {}
                Some(time) => drop(timeout(time, state.until(Need::Chore(Chore::Promote))).await),
                None => state.until(Need::Chore(Chore::Promote)).await,
            }
            state.change(|ledger| ledger.begin(Chore::Promote));
            wait = state.persist(|| state.store().promote()).await.filter(|time| *time <= PROMOTION_HORIZON);
        }
    };
    state.unless_stopped(promoting).await;
}
