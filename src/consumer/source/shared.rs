//! Reading on a connection that other consumers use too. No read may block there, so the stream watcher does the
//! waiting.

use std::time::Instant;

use tokio::time::sleep;

use crate::consumer::ledger::{Ledger, Need};
use crate::consumer::state::State;
use crate::consumer::timers::{UPKEEP_INTERVAL, poll_interval};
use crate::context::watcher::Watch;
use crate::model::{EntryId, Message};
use crate::redis::Reply;
use crate::store::{Key, Store};

pub struct SharedReader {
    pub stream: Key,
    watch: Watch,
    /// The last entry that the consumer group has read. None when another consumer may have read further.
    last_read: Option<EntryId>,
    last_arrival: Option<Instant>,
}

impl SharedReader {
    pub fn new(state: &State, stream: Key) -> Self {
        Self {
            stream,
            watch: state.context.watcher.watch(&state.channel, stream),
            last_read: None,
            last_arrival: None,
        }
    }

    /// If there is no message, it returns an empty list once there may be one.
    pub async fn read(
        &mut self,
        state: &State,
        store: Store<'_>,
        count: usize,
        may_wait: bool,
    ) -> Reply<Vec<Message>> {
        let messages = store.read(self.stream, state.name(), count, None).await?;
        if let Some(last) = messages.last() {
            (self.last_read, self.last_arrival) = (Some(last.id), Some(Instant::now()));
        } else if may_wait {
            tokio::select! {
                biased;
                () = state.until(Need::to_end_read(self.stream)) => {}
                waited = self.until_entry(state) => waited?,
            }
        }
        Ok(messages)
    }

    async fn until_entry(&mut self, state: &State) -> Reply<()> {
        let after = match self.last_read {
            Some(id) => id,
            None => state.store().last_read(self.stream).await?,
        };
        self.last_read = Some(after);
        let poll = poll_interval(self.last_arrival);
        // The watcher sees only new entries, and not those that another consumer has released to the head.
        let may_be_released = async {
            state.until(Need::NotQuiet).await;
            sleep(UPKEEP_INTERVAL).await;
        };
        tokio::select! {
            is_told = self.watch.until_entry(after, poll) => if is_told {
                self.last_read = None;
                // A ring of the bell matters only to the consumer that gets to read it.
                if self.stream == Key::Stream {
                    state.change(Ledger::note_activity);
                }
            },
            () = may_be_released => {}
        }
        Ok(())
    }
}
