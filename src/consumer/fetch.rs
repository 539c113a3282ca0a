//! Brings messages in, on a connection of its own: expired ones first, then new ones.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::isolation::{Turn, is_suspect};
use super::ledger::Arrival;
use super::orphans::Orphan;
use super::{Consumer, renewal};
use crate::health::Trouble;
use crate::message::Message;
use crate::store::{self, Channel, Claimed, FaultKind, Link, Reply};
use crate::text::counted;

const LONGEST_BLOCK: Duration = Duration::from_secs(4);
const MOST_A_CLAIM: usize = 128;
/// On a busy channel a read returns by itself this soon, which is safer than to hang up on it.
const READ_GRACE: Duration = Duration::from_millis(25);
const HANG_UP_PATIENCE: Duration = Duration::from_millis(800);
const REPORT_INTERVAL: Duration = Duration::from_secs(5);

enum Step {
    Wait,
    Read(usize),
    Claim(Vec<Orphan>, Option<Turn>),
}

#[derive(Clone, Copy, PartialEq)]
enum Group {
    Unknown,
    Missing,
    Exists,
}

struct Fetcher<'a> {
    consumer: &'a Arc<Consumer>,
    channel: Channel<'a>,
    block: Duration,
    trouble: Trouble,
    group: Group,
    has_connected: bool,
    fed_at: Option<Instant>,
    reported_at: Option<Instant>,
}

pub async fn run(consumer: &Arc<Consumer>) {
    // A message counts as ours from when its read was sent, so a read must be well within the lease.
    let block = (consumer.context.config.lease / 2).min(LONGEST_BLOCK);
    let link = Link::blocking(consumer.context.server.clone(), block);
    let mut fetcher = Fetcher {
        consumer,
        channel: Channel { keys: &consumer.keys, link: &link },
        block,
        trouble: consumer.context.trouble(&consumer.keys),
        group: Group::Unknown,
        has_connected: false,
        fed_at: None,
        reported_at: None,
    };
    while !consumer.stopping.is_cancelled() {
        let Err(fault) = fetcher.step().await else { continue };
        consumer.presence.doubt();
        let is_newly_missing = fault.kind == FaultKind::NoGroup && fetcher.group == Group::Exists;
        fetcher.group = if fault.kind == FaultKind::NoGroup || fetcher.group == Group::Missing {
            Group::Missing
        } else {
            Group::Unknown
        };
        if !is_newly_missing {
            consumer.stopping.run_until_cancelled(sleep(fetcher.trouble.failed(&fault, false))).await;
        }
    }
}

impl Fetcher<'_> {
    async fn step(&mut self) -> Reply<()> {
        let consumer = self.consumer;
        let Some(prepared) = consumer.stopping.run_until_cancelled(self.prepare()).await else {
            return Ok(());
        };
        prepared?;
        match self.plan() {
            Step::Read(count) => self.read(count).await?,
            Step::Claim(orphans, turn) => self.claim(orphans, turn).await?,
            Step::Wait => {
                self.trouble.succeeded();
                consumer.stopping.run_until_cancelled(consumer.wake.fetch.notified()).await;
            }
        }
        self.trouble.succeeded();
        Ok(())
    }

    async fn prepare(&mut self) -> Reply<()> {
        if self.group != Group::Exists {
            match store::create_group(self.channel).await {
                // At maxmemory even a group that exists can not be created, yet reads work.
                Err(fault) if fault.text.starts_with("OOM") && self.group == Group::Unknown => {}
                created => created?,
            }
            self.group = Group::Exists;
        }
        self.consumer.register_before_reading(self.channel).await;
        if !self.has_connected {
            self.has_connected = true;
            info!("redis queue channel ({}) client connected", self.channel.keys.stream);
            self.consumer.surveyed.cancelled().await;
        }
        Ok(())
    }

    fn plan(&self) -> Step {
        let ledger = self.consumer.ledger.lock();
        let mut orphans = self.consumer.orphans.lock();
        let wanted = ledger.wanted();
        let not_ours = |mut found: Vec<Orphan>| {
            found.retain(|orphan| !ledger.holds(orphan.entry.id));
            found
        };
        if wanted == 0 {
            Step::Wait
        } else if orphans.has_suspect() && Turn::is_free() {
            // Nothing else is taken meanwhile, or a busy channel would never have the slot for it.
            match ledger.has_spare_slot().then(Turn::take).flatten() {
                Some(turn) => Step::Claim(not_ours(orphans.take_suspect()), Some(turn)),
                None => Step::Wait,
            }
        } else if orphans.has_ripe() {
            Step::Claim(not_ours(orphans.take(wanted.min(MOST_A_CLAIM))), None)
        } else if orphans.holds_up_reading {
            Step::Wait
        } else {
            Step::Read(wanted)
        }
    }

    async fn read(&mut self, count: usize) -> Reply<()> {
        // After a failure a quick answer tells sooner that the outage is over.
        let block = if self.trouble.is_failing() { Duration::from_millis(1) } else { self.block };
        let sent = Instant::now();
        let mut reading = pin!(store::read(self.channel, self.consumer.name(), count, block));
        let messages = tokio::select! {
            biased;
            messages = &mut reading => messages?,
            () = self.must_interrupt() => self.interrupt(reading).await,
        };
        self.admit(Arrival { messages, asked: count, sent, turn: None });
        Ok(())
    }

    async fn must_interrupt(&self) {
        let has_claims = || {
            let orphans = self.consumer.orphans.lock();
            orphans.has_ripe() || (orphans.has_suspect() && Turn::is_free())
        };
        self.consumer
            .until(&self.consumer.wake.blocked_read, |ledger| ledger.gate.turns_away() || has_claims())
            .await;
    }

    /// Dropping the read would not stop it in Redis, and what it delivers would be stranded for a lease.
    async fn interrupt(
        &self,
        mut reading: impl Future<Output = Reply<Vec<Message>>> + Unpin,
    ) -> Vec<Message> {
        if self.fed_at.is_some_and(|at| at.elapsed() < Duration::from_secs(1))
            && let Ok(messages) = timeout(READ_GRACE, &mut reading).await
        {
            return messages.unwrap_or_default();
        }
        let Channel { link, keys } = self.channel;
        let messages = loop {
            // Hanging up would cut a large reply short. The link itself gives up on one that has stalled.
            let is_answering = link.is_answering(keys.slot);
            if !is_answering {
                link.hang_up();
            }
            match timeout(HANG_UP_PATIENCE, &mut reading).await {
                Ok(messages) => break messages.unwrap_or_default(),
                Err(_) if is_answering || link.is_answering(keys.slot) => {}
                Err(_) => break Vec::new(),
            }
        };
        link.reset();
        messages
    }

    async fn claim(&mut self, mut orphans: Vec<Orphan>, turn: Option<Turn>) -> Reply<()> {
        if orphans.is_empty() {
            return Ok(());
        }
        let (consumer, sent) = (self.consumer, Instant::now());
        let claims: Vec<_> = orphans.iter().map(|orphan| orphan.claim(sent)).collect();
        let (results, confirmed) = renewal::claim(consumer, self.channel, &claims).await?;
        consumer
            .orphans
            .lock()
            .put_back(orphans.split_off(results.len()), consumer.context.config.max_deliveries);

        let channel = &consumer.keys.stream;
        let deleted = results.iter().filter(|result| matches!(result, Claimed::Deleted)).count();
        if deleted > 0 {
            warn!(
                "redis queue channel ({channel}): {} could not be recovered: trimmed or deleted while held",
                counted(deleted, "message")
            );
        }
        let taken = |result| if let Claimed::Taken(message) = result { Some(message) } else { None };
        let messages: Vec<_> = results.into_iter().filter_map(taken).collect();
        consumer.metrics.recovered.add(messages.len());
        if let Some(orphan) = orphans.first().filter(|_| !messages.is_empty())
            && self.reported_at.is_none_or(|at| at.elapsed() > REPORT_INTERVAL)
        {
            self.reported_at = Some(sent);
            let owner = String::from_utf8_lossy(&orphan.entry.owner);
            warn!(
                "redis queue channel ({channel}): recovering messages of consumer {owner}, whose lease ran out"
            );
        }
        self.admit(Arrival { asked: messages.len(), messages, sent: confirmed, turn });
        Ok(())
    }

    fn admit(&mut self, mut arrival: Arrival) {
        let (consumer, now, is_empty) = (self.consumer, Instant::now(), arrival.messages.is_empty());
        let max_deliveries = consumer.context.config.max_deliveries;
        if arrival.turn.is_none()
            && arrival.messages.iter().any(|message| is_suspect(message.deliveries(), max_deliveries))
        {
            arrival.turn = Turn::take();
        }
        let may_start = consumer.change(|ledger| {
            ledger.admit(arrival, now);
            ledger.free_slots() > 0
        });
        if is_empty {
            return;
        }
        self.fed_at = Some(now);
        if may_start {
            consumer.call_for_filling();
        }
        consumer.wake.watch.notify_one();
        consumer.wake.renewal.notify_one();
    }
}
