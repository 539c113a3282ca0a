//! Waiting for Redis with a time limit.

use std::time::Instant;

use futures_util::FutureExt;
use tokio::task::yield_now;
use tokio::time::timeout_at;

/// None if `work` is not done by then. After a freeze, timers fire before the sockets are read, so it looks once more.
pub async fn done_by<T>(deadline: Instant, work: &mut (impl Future<Output = T> + Unpin)) -> Option<T> {
    if let Ok(result) = timeout_at(deadline.into(), &mut *work).await {
        return Some(result);
    }
    yield_now().await;
    work.now_or_never()
}
