//! Brings messages in: orphans first, then new ones. On a ruled channel `turns` asks for those, and the reading
//! connection waits for the bell.

use std::sync::Arc;
use std::time::Instant;

use tokio::time::{sleep, timeout};
use tracing::info;

use super::claims::Claimer;
use super::lost_reply;
use super::reader::Reader;
use crate::consumer::lease::HeartbeatWriter;
use crate::consumer::ledger::{Arrival, Fetch, Ledger, LostReply, Need, Orphan};
use crate::consumer::state::State;
use crate::consumer::timers::HANG_UP_TIMEOUT;
use crate::consumer::upkeep::restoring;
use crate::context::health::FaultTracker;
use crate::model::Message;
use crate::redis::{Fault, FaultKind, Reply};
use crate::store::{Key, Store};

struct Taker<'a> {
    state: &'a State,
    record: &'a HeartbeatWriter,
    store: Store<'a>,
    faults: FaultTracker,
    claimer: Claimer,
    reader: Reader<'a>,
    has_group: bool,
    /// The last read or claim lost its connection.
    was_cut: bool,
    has_connected: bool,
}

/// Returns once the consumer is stopped.
pub async fn run(state: Arc<State>, record: Arc<HeartbeatWriter>) {
    let store = Store { channel: &state.channel, link: &state.reading };
    let mut taker = Taker {
        state: &state,
        record: &record,
        store,
        faults: state.context.fault_tracker(&state.channel),
        claimer: Claimer::default(),
        reader: Reader::new(&state, &record, store),
        has_group: false,
        was_cut: false,
        has_connected: false,
    };
    // If this task is starting over, what it had under way has failed.
    state.change(Ledger::fetch_failed);
    while !state.read(|ledger| ledger.has(Need::Stop)) {
        let Err(fault) = taker.step().await else { continue };
        record.doubt();
        let is_newly_missing = std::mem::take(&mut taker.has_group) && fault.kind == FaultKind::NoGroup;
        if !is_newly_missing {
            state.unless_stopped(sleep(taker.faults.failed(&fault, false))).await;
        }
    }
}

impl Taker<'_> {
    async fn step(&mut self) -> Reply<()> {
        let state = self.state;
        let Some(prepared) = state.unless_stopped(self.prepare()).await else { return Ok(()) };
        prepared?;
        let sent = Instant::now();
        let step = state.change(|ledger| ledger.next_fetch());
        self.reader.drop_needless_watch();
        let (taken, claimed) = match step {
            Some(Fetch::Read(count)) => (self.read(count).await, Vec::new()),
            Some(Fetch::WaitForBell) => return self.listen().await,
            Some(Fetch::Claim(orphans, permit)) => {
                (self.claimer.claim(state, self.store, &orphans, permit).await, orphans)
            }
            None => {
                self.faults.succeeded();
                state.unless_stopped(state.until(Need::Fetch)).await;
                return Ok(());
            }
        };
        let arrival = match taken {
            Ok(arrival) => arrival,
            Err(fault) => return self.after_fault(fault, claimed, sent).await,
        };
        self.was_cut = false;
        let now = Instant::now();
        if !arrival.messages.is_empty() {
            self.reader.note_arrival(now);
        }
        state.change(|ledger| {
            ledger.fetch_ended();
            ledger.admit(arrival, now);
        });
        self.faults.succeeded();
        Ok(())
    }

    async fn listen(&mut self) -> Reply<()> {
        let state = self.state;
        match self.reader.read(Key::Bell, 1, &self.faults).await {
            Ok(Some(rings)) if rings.is_empty() => {}
            // A ring may have been lost with the reply.
            Ok(_) => state.change(Ledger::hear_bell),
            // The channel is plain again, or a request must make the bell anew.
            Err(fault) if fault.kind == FaultKind::NoGroup => state.change(Ledger::doubt_consumer_groups),
            Err(fault) => {
                state.change(Ledger::ask_for_turns_if_used);
                // Servers and proxies close quiet connections. That is no outage if a new one works.
                if fault.kind != FaultKind::Disconnected || std::mem::replace(&mut self.was_cut, true) {
                    return Err(fault);
                }
                return Ok(());
            }
        }
        self.was_cut = false;
        self.faults.succeeded();
        Ok(())
    }

    /// Passes the fault on, unless it was only one connection's.
    async fn after_fault(&mut self, fault: Fault, claimed: Vec<Orphan>, sent: Instant) -> Reply<()> {
        let state = self.state;
        state.change(Ledger::fetch_failed);
        if matches!(fault.kind, FaultKind::Disconnected | FaultKind::Silent) {
            self.record.outlast_unanswered_read(state);
        }
        if fault.kind != FaultKind::Disconnected {
            return Err(fault);
        }
        let was_cut = std::mem::replace(&mut self.was_cut, true);
        match state
            .unless_stopped(lost_reply::find_unreceived(state, self.record, claimed, sent, false))
            .await
        {
            None | Some(Ok(LostReply::Shrunk { .. })) => Ok(()),
            // Servers and proxies close quiet connections. That is no outage if a new one works.
            Some(Ok(LostReply::Nothing)) if !was_cut => Ok(()),
            Some(Ok(LostReply::TooLarge)) => Err(Fault::new(
                FaultKind::Other,
                format!("a single message can not be read; {}", lost_reply::REMEDY),
            )),
            Some(Ok(LostReply::Nothing) | Err(_)) => Err(fault),
        }
    }

    async fn measure(&self, count: usize) -> Reply<usize> {
        let now = Instant::now();
        let Some((ahead, room)) = self.state.read(|ledger| ledger.to_measure(count, now)) else {
            return Ok(count);
        };
        let Some(fitting) = self.store.measure(ahead, room).await? else { return Ok(count) };
        self.state.change(|ledger| ledger.measured(fitting, now));
        Ok(fitting.min(count))
    }

    async fn prepare(&mut self) -> Reply<()> {
        if !self.has_group || self.was_cut {
            self.store.create_group().await?;
            // After the group is there, so that a loss from here on fails the read.
            restoring::check(self.state).await?;
            self.has_group = true;
        }
        self.record.write_before_reading(self.state, self.store).await;
        if !self.has_connected {
            self.has_connected = true;
            info!("redis queue channel ({}) client connected", self.state.channel.name);
            self.state.until(Need::Surveyed).await;
        }
        Ok(())
    }

    async fn read(&mut self, count: usize) -> Reply<Arrival> {
        let measured = self.state.unless_stopped(self.measure(count)).await.transpose()?;
        let sent = Instant::now();
        let Some(count) = measured else {
            return Ok(Arrival { messages: Vec::new(), asked: 0, sent, permit: None });
        };
        let messages = match self.reader.read(Key::Stream, count, &self.faults).await? {
            Some(messages) => messages,
            // If this fails, the lease sees to them.
            None => timeout(HANG_UP_TIMEOUT, self.fetch_dropped(sent))
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or_default(),
        };
        Ok(Arrival { messages, asked: count, sent, permit: None })
    }

    /// Redis drops a reply that it has made as we hang up, though its messages are ours by then.
    async fn fetch_dropped(&mut self, sent: Instant) -> Reply<Vec<Message>> {
        let state = self.state;
        let (delivered, has_twin) = lost_reply::unreceived(state, self.record, sent, false).await?;
        if delivered.is_empty() || has_twin {
            return Ok(Vec::new());
        }
        let seen = Instant::now();
        let orphans = Vec::from_iter(delivered.into_iter().map(|entry| Orphan::unreceived(entry, seen)));
        Ok(self.claimer.claim(state, state.store(), &orphans, None).await?.messages)
    }
}
