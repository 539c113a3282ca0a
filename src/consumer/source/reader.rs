//! Reads a stream and waits for its entries. The hard part is to end a blocked read early, as on a pause or a stop,
//! without losing what Redis delivers at that moment.

use std::pin::pin;
use std::time::Instant;

use tokio::time::timeout;

use super::shared::SharedReader;
use crate::consumer::lease::HeartbeatWriter;
use crate::consumer::ledger::{Ledger, Need};
use crate::consumer::state::State;
use crate::consumer::timers::{HANG_UP_TIMEOUT, READ_GRACE, RECENT_ARRIVAL};
use crate::context::health::FaultTracker;
use crate::model::Message;
use crate::redis::{FaultKind, Reply};
use crate::store::{Key, Store};

pub struct Reader<'a> {
    state: &'a State,
    heartbeat: &'a HeartbeatWriter,
    store: Store<'a>,
    /// Only with `readConnections: 'shared'`.
    shared: Option<SharedReader>,
    last_arrival: Option<Instant>,
}

impl<'a> Reader<'a> {
    pub fn new(state: &'a State, heartbeat: &'a HeartbeatWriter, store: Store<'a>) -> Self {
        Self { state, heartbeat, store, shared: None, last_arrival: None }
    }

    pub fn note_arrival(&mut self, now: Instant) {
        self.last_arrival = Some(now);
    }

    /// Takes our stream off the stream watcher when the ledger wants no more of it.
    pub fn drop_needless_watch(&mut self) {
        self.shared.take_if(|shared| self.state.read(|ledger| ledger.has(Need::to_end_read(shared.stream))));
    }

    /// Returns None when the read was ended early and Redis closed the connection without a reply.
    pub async fn read(
        &mut self,
        stream: Key,
        count: usize,
        faults: &FaultTracker,
    ) -> Reply<Option<Vec<Message>>> {
        let (state, store) = (self.state, self.store);
        // After a failure the read does not block, so that we learn at once when the outage is over.
        let may_wait = !faults.is_failing() && !state.read(Ledger::awaits_read);
        if state.context.config.shares_reads {
            self.shared.take_if(|shared| shared.stream != stream);
            let shared = self.shared.get_or_insert_with(|| SharedReader::new(state, stream));
            return shared.read(state, store, count, may_wait).await.map(Some);
        }
        let block = if state.read(Ledger::is_quiet) { state.timers.quiet } else { state.timers.block };
        let mut reading = pin!(store.read(stream, state.name(), count, may_wait.then_some(block)));
        tokio::select! {
            biased;
            messages = &mut reading => messages.map(Some),
            () = state.until(Need::to_end_read(stream)) => Ok(self.end_read(reading).await),
        }
    }

    /// Dropping the future would not stop the read in Redis, and what it delivered would be stranded for a lease. So
    /// we hang up, and wait for Redis to answer or to close the connection.
    async fn end_read(
        &self,
        mut reading: impl Future<Output = Reply<Vec<Message>>> + Unpin,
    ) -> Option<Vec<Message>> {
        let unanswered = || {
            self.heartbeat.outlast_unanswered_read(self.state);
            Some(Vec::new())
        };
        if self.last_arrival.is_some_and(|at| at.elapsed() < RECENT_ARRIVAL)
            && let Ok(messages) = timeout(READ_GRACE, &mut reading).await
        {
            return messages.ok().or_else(unanswered);
        }
        let (link, slot) = (self.store.link, self.store.channel.keys.slot);
        let messages = loop {
            // Hanging up would truncate a large reply that is arriving. The link gives up on one that has stalled.
            let is_answering = link.is_answering(slot);
            if !is_answering {
                link.hang_up();
            }
            match timeout(HANG_UP_TIMEOUT, &mut reading).await {
                Ok(Err(fault)) if fault.kind == FaultKind::Silent => break unanswered(),
                Ok(messages) => break messages.ok(),
                Err(_) if is_answering || link.is_answering(slot) => {}
                Err(_) => break unanswered(),
            }
        };
        link.reset();
        messages
    }
}
