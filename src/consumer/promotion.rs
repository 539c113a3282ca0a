//! Moves delayed messages to the stream when Redis's clock says that they are due.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::Consumer;
use crate::store::Reply;

/// A message due later than this is left for upkeep to find again.
pub const LOOK_AHEAD_MS: u64 = 1500;
const MOST_A_CALL: usize = 128;
const FULL_STREAM_WAIT_MS: u64 = 100;

pub async fn run(consumer: Arc<Consumer>) {
    let mut wait_ms = None;
    let promoting = async {
        loop {
            match wait_ms {
                Some(0) => {}
                Some(ms) => {
                    drop(timeout(Duration::from_millis(ms), consumer.wake.promotion.notified()).await)
                }
                None => consumer.wake.promotion.notified().await,
            }
            wait_ms = consumer.persist(|| promote(&consumer)).await.filter(|ms| *ms <= LOOK_AHEAD_MS);
        }
    };
    consumer.stopping.run_until_cancelled(promoting).await;
}

/// Returns the time until the next one is due.
async fn promote(consumer: &Consumer) -> Reply<Option<u64>> {
    let now = consumer.channel().now_ms().await?;
    let (progress, first_due) = consumer.channel().promote(Some(now), MOST_A_CALL, &[]).await?;
    Ok(first_due.map(|due| {
        if due <= now && progress.seen == 0 { FULL_STREAM_WAIT_MS } else { due.saturating_sub(now) }
    }))
}
