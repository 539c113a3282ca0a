//! Writes outcomes. Each batch goes as soon as the one before has returned, so a lone message waits for nothing.

use std::sync::Arc;

use tracing::{debug, warn};

use super::Consumer;
use super::isolation::is_suspect;
use crate::message::{Departure, Destination, Move};
use crate::store::Moved;
use crate::text::{counted, first_line};

const MOST_ACKNOWLEDGEMENTS: usize = 1000;
const MOST_MOVES: usize = 100;

pub async fn acknowledge(consumer: Arc<Consumer>) {
    loop {
        consumer.until(&consumer.wake.acknowledgements, |ledger| ledger.outbox.has_acknowledgements()).await;
        let ids = consumer.ledger.lock().outbox.take_acknowledgements(MOST_ACKNOWLEDGEMENTS);
        consumer.persist(|| consumer.channel().acknowledge(&ids)).await;
        consumer.metrics.done.add(ids.len());
        consumer.change_and_fetch(|ledger| ids.iter().for_each(|id| ledger.written(*id)));
        if consumer.orphans.lock().has_suspect() {
            consumer.wake.blocked_read.notify_one();
        }
    }
}

pub async fn move_to(consumer: Arc<Consumer>, to: Destination) {
    loop {
        consumer.until(consumer.wake.mover(to), |ledger| !ledger.outbox.queue(to).is_empty()).await;
        let (batch, results, evicted) = consumer.persist(|| send_moves(&consumer, to)).await;
        let mut moved = Vec::new();
        consumer.change_and_fetch(|ledger| {
            let sent: Vec<_> = ledger.outbox.queue(to).drain(..results.len().min(batch.len())).collect();
            for ((departure, as_sent), result) in sent.into_iter().zip(&batch).zip(results) {
                // A renewal may have found it trimmed while this batch was under way.
                let is_newly_trimmed = result == Moved::NotHeld && departure.trimmed && !as_sent.trimmed;
                if (result == Moved::Trimmed || is_newly_trimmed) && departure.message.defect.is_none() {
                    ledger.outbox.push(Departure { trimmed: true, ..departure });
                    continue;
                }
                ledger.written(departure.message.id);
                moved.extend((result == Moved::Done).then_some(departure));
            }
        });
        report(&consumer, &moved, evicted);
        if to == Destination::Delayed {
            consumer.wake.promotion.notify_one();
        }
        if batch.iter().any(|departure| {
            is_suspect(departure.message.deliveries(), consumer.context.config.max_deliveries)
        }) {
            consumer.wake.blocked_read.notify_one();
        }
    }
}

async fn send_moves(
    consumer: &Consumer,
    to: Destination,
) -> crate::store::Reply<(Vec<Departure>, Vec<Moved>, u64)> {
    let batch: Vec<_> = consumer.ledger.lock().outbox.queue(to).iter().take(MOST_MOVES).cloned().collect();
    let (results, evicted) = consumer.channel().move_held(consumer.name(), to, &batch).await?;
    Ok((batch, results, evicted))
}

/// One line for a batch, so that a flood of failures does not become a flood of logs.
fn report(consumer: &Consumer, moved: &[Departure], evicted: u64) {
    let (metrics, channel) = (&consumer.metrics, &consumer.keys.stream);
    for departure in moved {
        match &departure.to {
            Move::Release { .. } => metrics.released.add(1),
            Move::Retry(_) => metrics.retried.add(1),
            Move::Bury { reason, .. } => metrics.dead(*reason).add(1),
        }
    }
    if let Some(Departure { message, to: Move::Bury { reason, error }, .. }) = moved.first() {
        let others = if moved.len() > 1 { format!(" (and {} more)", moved.len() - 1) } else { String::new() };
        let (id, reason, error) = (message.message_id(), reason.name(), first_line(error));
        warn!(
            "redis queue channel ({channel}): message {id} became a dead letter{others}, {reason}: {error}"
        );
    }
    let retries = moved.iter().filter(|departure| matches!(departure.to, Move::Retry(_))).count();
    if retries > 0 {
        debug!("redis queue channel ({channel}): {} failed and will be retried", counted(retries, "message"));
    }
    if evicted > 0 {
        metrics.evicted.add(evicted);
        let (count, limit) = (counted(evicted, "dead letter"), consumer.context.config.dead_letter_max_len);
        warn!(
            "redis queue channel ({channel}): {count} evicted for good, the oldest, to keep deadLetterMaxLen ({limit})"
        );
    }
}
