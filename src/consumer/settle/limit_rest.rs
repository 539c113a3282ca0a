//! Stores the rest that a `RetryLater` asks of a shared limit. That goes beside the moves, since the limit may be on a
//! shard that is away. The moves themselves rest the channel, which is all that happens if it has no shared limit.

use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::timeout;

use crate::consumer::state::State;
use crate::consumer::timers::{LAST_WRITE_TIMEOUT, in_ms};
use crate::model::{Scope, Settlement};
use crate::redis::Reply;
use crate::store::Channel;

#[derive(Default)]
pub struct LimitRest {
    /// The end of the rest that is yet to be stored.
    end: watch::Sender<Option<Instant>>,
}

impl LimitRest {
    /// Waits a moment for it, so that the rest of a limit that answers is stored before the moves, and before a `close`.
    pub async fn ask(&self, batch: &[Settlement]) {
        let asking = batch.iter().filter(|each| each.to.rests() == Some(Scope::Limit));
        let Some(wait_ms) = asking.map(|each| each.to.wait_ms()).max() else { return };
        let (end, earlier) = (Instant::now() + Duration::from_millis(wait_ms), *self.end.borrow());
        self.end.send_replace(earlier.max(Some(end)));
        if earlier.is_none() {
            let _ = timeout(LAST_WRITE_TIMEOUT, self.end.subscribe().wait_for(Option::is_none)).await;
        }
    }

    pub async fn write(&self, state: &State) {
        let mut asked = self.end.subscribe();
        while let Ok(Some(end)) = asked.wait_for(Option::is_some).await.map(|end| *end) {
            state.persist(|| rest_until(state, end)).await;
            self.end.send_if_modified(|latest| latest.take_if(|latest| *latest == end).is_some());
        }
    }
}

async fn rest_until(state: &State, end: Instant) -> Reply<()> {
    let Some(name) = state.store().named_limit().await? else { return Ok(()) };
    let limit = Channel::of_limit(&state.context.config, &name);
    let store = state.context.store(&limit);
    // A stalled shard would run the script when it is back, and count the rest from then. So it must answer first.
    store.now_ms().await?;
    let Some(left) = end.checked_duration_since(Instant::now()) else { return Ok(()) };
    store.rest_limit(&state.channel.name, in_ms(left) + 1).await
}
