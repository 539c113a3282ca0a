//! Moves the entries of the channel's inbox in. It does nothing until a survey has found that there is an inbox.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::time::sleep;
use tracing::warn;

use crate::consumer::ledger::{Chore, Ledger, Need};
use crate::consumer::state::State;
use crate::consumer::timers::{INBOX_GIVE_WAY, UPKEEP_INTERVAL, poll_interval};
use crate::context::overflow::OverflowReport;
use crate::context::watcher::Watch;
use crate::error::{Error, Result};
use crate::model::{DeadReason, EntryId, Outgoing, check_size};
use crate::redis::{Link, Reply};
use crate::store::{InboxEntry, Key, await_entries};

struct Mover<'a> {
    state: &'a State,
    waiting: Waiting,
    overflow: OverflowReport,
    last_arrival: Option<Instant>,
    has_warned: bool,
}

/// As for the channel's own reads.
enum Waiting {
    OwnConnection(Link),
    Shared(Watch),
}

pub async fn run(state: Arc<State>) {
    let moving = async {
        state.until(Need::Chore(Chore::Inbox)).await;
        let context = &state.context;
        let waiting = match context.config.shares_reads {
            true => Waiting::shared(&state),
            false => Waiting::OwnConnection(Link::new(context.server.clone())),
        };
        let overflow = OverflowReport::default();
        let mut mover = Mover { state: &state, waiting, overflow, last_arrival: None, has_warned: false };
        let mut faults = context.fault_tracker(&state.channel);
        loop {
            match mover.round(faults.is_failing()).await {
                Ok(()) => faults.succeeded(),
                Err(fault) => sleep(faults.failed(&fault, false)).await,
            }
        }
    };
    state.unless_stopped(moving).await;
}

impl Mover<'_> {
    /// After a fault it does not wait for entries, so that the fault's end is known at once.
    async fn round(&mut self, is_failing: bool) -> Reply<()> {
        let state = self.state;
        let entries = state.store().read_inbox().await?;
        if entries.is_empty() {
            return if is_failing { Ok(()) } else { self.until_entry().await };
        }
        let max_size = state.context.config.max_message_size;
        let checked = Vec::from_iter(entries.iter().map(|entry| (entry.id, check(entry, max_size))));
        let admitted = state.store().admit(&checked).await?;

        self.last_arrival = Some(Instant::now());
        state.change(Ledger::note_activity);
        state.metrics.published.add(admitted.stored());
        state.metrics.dead(DeadReason::Malformed).add(admitted.refused());
        state.metrics.evicted.add(admitted.evicted);
        self.overflow.note(&state.channel, &state.metrics, &admitted.flushed);
        if let Some(error) = checked.iter().find_map(|(_, message)| message.as_ref().err())
            && admitted.refused() > 0
            && !std::mem::replace(&mut self.has_warned, true)
        {
            let name = &state.channel.name;
            warn!(
                "redis queue channel ({name}): wrong entries of its inbox become dead letters. The first: {error}"
            );
        }
        if admitted.passed() == 0 {
            sleep(UPKEEP_INTERVAL).await;
        } else if admitted.was_overtaken() || admitted.passed() < entries.len() {
            sleep(INBOX_GIVE_WAY).await;
        }
        Ok(())
    }

    async fn until_entry(&mut self) -> Reply<()> {
        let (state, channel, start) = (self.state, &self.state.channel, EntryId::default());
        match &self.waiting {
            Waiting::Shared(watch) => _ = watch.until_entry(start, poll_interval(self.last_arrival)).await,
            Waiting::OwnConnection(link) => {
                let inbox = BTreeMap::from([(channel.keys.get(Key::Inbox), start)]);
                loop {
                    match await_entries(link, channel.keys.slot, &inbox, state.timers.quiet).await {
                        Ok(found) if found.is_empty() => {}
                        Err(fault) if !fault.is_refusal() => return Err(fault),
                        // The watcher polls where XREAD is refused.
                        Err(_) => break self.waiting = Waiting::shared(state),
                        Ok(_) => break,
                    }
                }
            }
        }
        Ok(())
    }
}

impl Waiting {
    fn shared(state: &State) -> Self {
        Self::Shared(state.context.watcher.watch(&state.channel, Key::Inbox))
    }
}

fn check(entry: &InboxEntry, max_size: usize) -> Result<Outgoing> {
    if let Some(name) = &entry.other_field {
        return Err(Error::option(format!(
            "unknown field {name:?}: an entry of the inbox has content, and options as a JSON object"
        )));
    }
    if entry.content_size == 0 {
        return Err(Error::argument("the entry has no content"));
    }
    let options = entry.options.as_ref().map_or(&[][..], |options| options);
    check_size((entry.content_size, options.len()), max_size)?;
    let options = str::from_utf8(options).map_err(|_| Error::option("the options field is not UTF-8"))?;
    Outgoing::with_typed_options(if options.is_empty() { "{}" } else { options })
}
