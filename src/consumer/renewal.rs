//! Renews the leases of all that a subscription holds. It needs nothing from JavaScript but a sign of life.

use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use tokio::time::sleep;
use tracing::{error, warn};

use super::Consumer;
use crate::mailbox::AbortReason;
use crate::store::{Channel, Claim, Claimed, FaultKind, Renewed, Reply};
use crate::text::counted;

const MOST_A_CALL: usize = 256;
/// One at a time, a long list on a distant Redis would outlast the lease.
const CALLS_AT_ONCE: usize = 32;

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

/// Claims, and renews for as long as the reply is on its way. Instances would otherwise take a message that needs
/// longer than a lease to arrive from each other for ever. Also gives the last time that all taken were surely ours.
pub async fn claim(
    consumer: &Consumer,
    over: Channel<'_>,
    claims: &[Claim],
) -> Reply<(Vec<Claimed>, Instant)> {
    let (sent, mut renewal) = (Instant::now(), None);
    let renewing = async {
        let channel = Channel { keys: &consumer.keys, link: &consumer.context.renewals };
        let entries: Vec<_> = claims.iter().map(|claim| (claim.entry.id, claim.entry.count + 1)).collect();
        loop {
            sleep(consumer.context.config.lease / 4).await;
            let at = Instant::now();
            if let Ok(renewed) = channel.renew(consumer.name(), &entries).await {
                renewal = Some((renewed, at));
            }
        }
    };
    let results = tokio::select! {
        results = over.claim(consumer.name(), claims) => results?,
        never = renewing => never,
    };
    let is_kept = |(result, renewed): (&Claimed, &Renewed)| {
        *renewed == Renewed::Kept || !matches!(result, Claimed::Taken(_))
    };
    let renewal = renewal.filter(|(renewed, _)| results.iter().zip(renewed).all(is_kept));
    Ok((results, renewal.map_or(sent, |(_, at)| at)))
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
    let calls: Vec<_> = due
        .chunks(MOST_A_CALL)
        .map(
            |entries| async move { (entries, Instant::now(), channel.renew(consumer.name(), entries).await) },
        )
        .collect();
    let mut replies = stream::iter(calls).buffered(CALLS_AT_ONCE);
    while let Some((entries, sent, reply)) = replies.next().await {
        let results = entries.iter().map(|entry| entry.0).zip(reply?);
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
