//! Calls the ledger's `tick` whenever it has something to do at a certain time.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::timeout_at;
use tracing::{debug, warn};

use super::attempts::measure;
use crate::consumer::ledger::Need;
use crate::consumer::state::State;
use crate::text::counted;

pub async fn run(state: Arc<State>) {
    let channel = &state.channel.name;
    loop {
        let (now, blocked_for) = (Instant::now(), state.context.mailbox.unanswered_for());
        let answered_at = state.context.mailbox.answered_at();
        let (ticked, next) = state.change(|ledger| {
            ledger.event_loop_answered(answered_at);
            (ledger.tick(now, blocked_for), ledger.next_tick())
        });
        if ticked.has_released {
            debug!("redis queue channel ({channel}): released the messages that stood behind a slow handler");
        }
        if !ticked.past_deadline.is_empty() {
            let count = counted(ticked.past_deadline.len(), "attempt");
            warn!("redis queue channel ({channel}): {count} ran past the deadline");
            ticked.past_deadline.into_iter().for_each(|finished| measure(&state, finished, now));
        }
        let sooner = state.until(Need::TickBefore(next));
        match next {
            Some(at) => drop(timeout_at(at.into(), sooner).await),
            None => sooner.await,
        }
    }
}
