//! Waits for a channel to settle.

use std::time::{Duration, Instant};

use super::Session;
use crate::error::Result;
use crate::redis::{FaultKind, Reply};
use crate::store::{Depth, Store};

/// Polls begin at once, and slow down to this.
const MAX_PAUSE: Duration = Duration::from_millis(50);

impl Session {
    /// Returns when nothing is waiting, active or due, nor on its way from this adapter. An outage is waited out.
    pub async fn settled(&self, store: Store<'_>) -> Result<()> {
        let start = Instant::now();
        let is_settled = || async {
            let (has_publishes, now_ms) =
                (self.publisher.has_unsettled(&store.channel.name), store.now_ms().await?);
            let survey = store.survey(Depth::Brief).await?;
            let has_due = survey.first_due.is_some_and(|due| due <= now_ms);
            Reply::Ok(
                !(has_publishes
                    || has_due
                    || survey.is_retry_awaited
                    || survey.first_unread.is_some()
                    || survey.active > 0),
            )
        };
        loop {
            match is_settled().await {
                Ok(true) => return Ok(()),
                Err(fault) if !fault.is_outage() && fault.kind != FaultKind::OlderRelease => {
                    return Err(store.channel.error(fault));
                }
                _ => tokio::time::sleep(start.elapsed().min(MAX_PAUSE)).await,
            }
        }
    }
}
