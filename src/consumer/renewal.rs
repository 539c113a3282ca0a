//! Renews the leases of all that a subscription holds. It needs nothing from JavaScript but a sign of life.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::sleep;
use tracing::{error, warn};

use super::Consumer;
use crate::mailbox::AbortReason;
use crate::store::{Channel, FaultKind, Reply};
use crate::text::counted;

const MOST_A_CALL: usize = 256;

pub async fn run(consumer: Arc<Consumer>) {
    let (context, channel) = (&consumer.context, &consumer.keys.stream);
    let mut has_stalled = false;
    loop {
        consumer.until(&consumer.wake.renewal, |ledger| ledger.held_count() > 0).await;
        sleep(context.config.lease / 4).await;
        let is_stalled = context.mailbox.unanswered_for() > context.config.max_stall;
        if is_stalled && !has_stalled {
            let limit = context.config.max_stall.as_millis();
            error!(
                "redis queue channel ({channel}): the event loop is blocked for longer than maxStall ({limit} ms), so leases run out"
            );
            consumer.ledger.lock().gate.is_stuck = true;
            consumer.call_for_filling();
        }
        has_stalled = is_stalled;
        if !is_stalled {
            context.mailbox.knock();
            consumer.persist(|| renew_through_silence(&consumer)).await;
        }
    }
}

/// A third of a lease without an answer calls for a new connection, but is no outage yet: upkeep reports those.
async fn renew_through_silence(consumer: &Consumer) -> Reply<()> {
    loop {
        match renew(consumer).await {
            Err(fault) if fault.kind == FaultKind::Silent => {}
            result => return result,
        }
    }
}

async fn renew(consumer: &Consumer) -> Reply<()> {
    let channel = Channel { keys: &consumer.keys, link: &consumer.context.renewals };
    let due = consumer.ledger.lock().due_for_renewal(Instant::now());
    for entries in due.chunks(MOST_A_CALL) {
        let sent = Instant::now();
        let results = entries.iter().map(|entry| entry.0).zip(channel.renew(consumer.name(), entries).await?);
        let (lost, attempts) = consumer.change_and_fetch(|ledger| ledger.renewed(results, sent));
        consumer.abort(attempts, AbortReason::LeaseLost);
        if lost > 0 {
            consumer.metrics.leases_lost.add(lost);
            warn!(
                "redis queue channel ({}): lost the lease of {}",
                consumer.keys.stream,
                counted(lost, "message")
            );
        }
    }
    let ledger = consumer.ledger.lock();
    if ledger.first_waiting_since().is_some() && ledger.free_slots() > 0 && ledger.gate.may_start() {
        consumer.call_for_filling();
    }
    Ok(())
}
