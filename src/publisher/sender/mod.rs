//! Sends one channel's publishes. All that has gathered goes as one flush, as soon as Redis has answered the last.
//! With one flush at a time they stay in order, and a single receipt in Redis can tell a resend from a new flush.

mod spooling;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::error;

use super::{Publish, Publisher};
use crate::context::health::FaultTracker;
use crate::context::mailbox::Event;
use crate::context::metrics::ChannelMetrics;
use crate::context::overflow::OverflowReport;
use crate::error::{Code, Error};
use crate::model::{Overflow, Policy};
use crate::redis::{Fault, Reply};
use crate::runtime;
use crate::store::{Bound, Channel, Flush, Flushed, Published, Store, budget};
use crate::text::counted;

/// A sender that has had nothing to send for this long ends.
const IDLE_LIFE: Duration = Duration::from_secs(30);
/// With more senders than this, one ends as soon as it has nothing to send.
const MAX_IDLE_SENDERS: usize = 1000;
/// After a flush of this size, JavaScript gets a break. Callers often publish again as soon as a publish resolves, and
/// encoding several such flushes in a row would block the event loop.
const LARGE_FLUSH_BYTES: usize = 512 << 10;
/// Where a round trip is this short, smaller flushes let Redis and JavaScript work at the same time.
const NEAR: Duration = Duration::from_millis(2);
const NEAR_FLUSH_BYTES: usize = 128 << 10;

/// What becomes of a publish that a full channel refuses.
#[derive(Clone, Copy, PartialEq)]
enum WhenFull {
    Reject,
    /// It stays at the front of the batch, to be written to the spool.
    Stay,
}

pub struct Sender {
    publisher: Arc<Publisher>,
    channel: Arc<Channel>,
    metrics: Arc<ChannelMetrics>,
    faults: FaultTracker,
    token: String,
    sequence: u64,
    /// The flush under way. A publish that times out leaves a gap, so that the receipt still fits the others.
    batch: Vec<Option<Publish>>,
    overflow: OverflowReport,
    has_stored: bool,
    /// The shortest round trip of a flush so far.
    quickest: Duration,
}

impl Sender {
    pub fn new(publisher: Arc<Publisher>, channel: Channel) -> Self {
        let token = publisher.token.lock().clone();
        Self {
            metrics: publisher.context.metrics.channel(&channel.name),
            faults: publisher.context.fault_tracker(&channel),
            token,
            publisher,
            channel: Arc::new(channel),
            sequence: 0,
            batch: Vec::new(),
            overflow: OverflowReport::default(),
            has_stored: false,
            quickest: Duration::MAX,
        }
    }

    pub async fn run(mut self: Box<Self>, arrived: Arc<Notify>) {
        loop {
            // What the last script did not get to goes first.
            if self.batch.is_empty() {
                self.take_batch();
            }
            // In an outage an empty flush is how we learn of its end.
            if !self.batch.is_empty() || self.faults.is_failing() {
                runtime::note_load(self.batch.len());
                self.next_sequence();
                match self.publisher.spool.get().cloned() {
                    // Boxed, so that this future takes no memory in a sender that has no spool.
                    Some(spool) => Box::pin(self.flush_or_spool(&spool)).await,
                    None => _ = self.flush(WhenFull::Reject).await,
                }
            } else if (self.publisher.sender_count() > MAX_IDLE_SENDERS
                || timeout(IDLE_LIFE, arrived.notified()).await.is_err())
                && self.publisher.remove_if_empty(&self.channel.name)
            {
                return;
            }
        }
    }

    fn next_sequence(&mut self) {
        self.sequence = self.publisher.flushes.fetch_add(1, Relaxed) + 1;
    }

    fn take_batch(&mut self) {
        self.batch = self.publisher.with_queue(&self.channel.name, |publishes| {
            let most = if self.quickest < NEAR { NEAR_FLUSH_BYTES } else { budget::MAX_BYTES };
            let count =
                budget::within_bytes(most, publishes.iter(), |publish| publish.message.size()).count();
            publishes.drain(..count).map(Some).collect()
        });
    }

    /// Sends the batch until Redis answers for its first publishes. Returns whether some of those stay in the batch.
    async fn flush(&mut self, when_full: WhenFull) -> bool {
        let (context, channel) = (self.publisher.context.clone(), self.channel.clone());
        loop {
            let room = self.while_expiring(pin!(context.publishing.wait_for_room(channel.keys.slot))).await;
            // Boxed, since there may be a great many senders that wait or are idle.
            let sent = Box::pin(self.send_batch()).await;
            drop(room);
            match sent {
                Ok(flushed) => {
                    self.faults.succeeded();
                    self.overflow.note(&channel, &self.metrics, &flushed);
                    return self.confirm(
                        flushed.results(),
                        flushed.settings().policy(channel.policy),
                        when_full,
                    );
                }
                Err(fault) if fault.is_outage() => {
                    let pause = self.faults.failed(&fault, true);
                    self.while_expiring(pin!(sleep(pause))).await;
                    if self.batch.iter().all(Option::is_none) {
                        self.batch.clear();
                        return false;
                    }
                }
                Err(fault) => {
                    self.faults.succeeded();
                    let batch = self.batch.drain(..).flatten().collect();
                    let error = Error::from(fault);
                    self.reject(batch, error.code, &error.message);
                    return false;
                }
            }
        }
    }

    async fn send_batch(&mut self) -> Reply<Flushed> {
        let (context, channel, token) =
            (self.publisher.context.clone(), self.channel.clone(), self.token.clone());
        let messages: Vec<_> =
            self.batch.iter().map(|publish| Some(publish.as_ref()?.message.clone())).collect();
        let may_be_spooled = self.publisher.spool.get().is_some();
        let flush = Flush {
            token: &token,
            sequence: self.sequence,
            messages: &messages,
            published_at: &[],
            may_be_spooled,
            was_spooled: false,
            outbox: None,
        };
        let store = Store { channel: &channel, link: &context.publishing };
        let sent = Instant::now();
        let flushed = self.while_expiring(pin!(store.publish(&flush, &context.config))).await?;
        self.quickest = self.quickest.min(sent.elapsed());
        Ok(flushed)
    }

    /// Rejects each publish at its own deadline, whatever `work` is waiting for.
    async fn while_expiring<T>(&mut self, mut work: impl Future<Output = T> + Unpin) -> T {
        loop {
            let queued =
                || self.publisher.with_queue(&self.channel.name, |queue| Some(queue.front()?.deadline));
            let first = self.batch.iter().flatten().next().map(|publish| publish.deadline).or_else(queued);
            let deadline =
                first.unwrap_or_else(|| Instant::now() + self.publisher.context.config.publish_timeout);
            match runtime::done_by(deadline, &mut work).await {
                Some(result) => return result,
                None => self.expire(),
            }
        }
    }

    fn expire(&mut self) {
        let now = Instant::now();
        let mut expired: Vec<_> = self
            .batch
            .iter_mut()
            .filter_map(|slot| slot.take_if(|publish| publish.deadline <= now))
            .collect();
        self.publisher.with_queue(&self.channel.name, |queue| {
            expired.extend(queue.drain(..queue.partition_point(|publish| publish.deadline <= now)));
        });
        let context = &self.publisher.context;
        let cause = context.health.outage().unwrap_or_else(|| "Redis has not answered".to_owned());
        let timeout = context.config.publish_timeout.as_millis();
        let text = format!(
            "not confirmed within publishTimeout ({timeout} ms), so it may or may not be stored: {cause}"
        );
        self.reject(expired, Code::PublishTimeout, &text);
    }

    /// Tells the callers what became of their publishes. Returns whether some stay in the batch.
    fn confirm<'a>(
        &mut self,
        results: impl Iterator<Item = Published<'a>>,
        policy: Policy,
        when_full: WhenFull,
    ) -> bool {
        let (mailbox, results) = (&self.publisher.context.mailbox, Vec::from_iter(results));
        let (mut calls, mut refused) = (Vec::with_capacity(results.len()), BTreeMap::<_, Vec<_>>::new());
        let (mut confirmed, mut stored, mut bytes, mut too_large) = (0, 0, 0, Vec::new());
        let (mut enqueued, mut ids, mut duplicates) = (Vec::new(), Vec::new(), Vec::new());
        let mut staying = Vec::new();
        let answered = self.batch.drain(..results.len()).zip(results);
        for (publish, result) in answered.filter_map(|(publish, result)| Some((publish?, result))) {
            let (id, duplicate) = match result {
                Published::Stored(id) => (id, false),
                Published::Duplicate(id) => (id, true),
                Published::TooLarge => {
                    too_large.push(publish);
                    continue;
                }
                // The channel's later publishes must not wait for room in one group, or among the delayed.
                Published::Full(bound)
                    if when_full == WhenFull::Stay && !matches!(bound, Bound::Group | Bound::Delayed) =>
                {
                    staying.push(Some(publish));
                    continue;
                }
                Published::Full(bound) => {
                    refused.entry(bound).or_default().push(publish);
                    continue;
                }
            };
            (confirmed, stored, bytes) =
                (confirmed + 1, stored + u64::from(!duplicate), bytes + publish.cost());
            if publish.wants_id {
                enqueued.push(publish.call);
                ids.push(id.into_owned());
                duplicates.extend(duplicate.then_some(publish.call));
            } else {
                calls.push(publish.call);
            }
        }
        self.metrics.published.add(stored);
        if stored > 0 && !std::mem::replace(&mut self.has_stored, true) {
            self.publisher.context.registrar.note(&self.channel.name);
        }
        self.publisher.settled(&self.channel.name, confirmed, bytes);
        if !enqueued.is_empty() {
            mailbox.post(Event::Enqueued { calls: enqueued, ids, duplicates });
        }
        if !calls.is_empty() {
            mailbox.post(Event::Stored { calls });
        }
        if bytes >= LARGE_FLUSH_BYTES {
            mailbox.end_batch();
        }
        self.reject(too_large, Code::MessageTooLarge, &Fault::too_large().text);
        for (bound, publishes) in refused {
            self.reject(publishes, Code::QueueFull, &describe_full(bound, policy));
        }
        let some_stay = !staying.is_empty();
        self.batch.splice(..0, staying);
        some_stay
    }

    /// Callers may not await their publishes, so the log is the only place where a rejection is sure to show.
    fn reject(&self, publishes: Vec<Publish>, code: Code, cause: &str) {
        if publishes.is_empty() {
            return;
        }
        let channel = &self.channel.name;
        error!("redis queue channel ({channel}): {} rejected: {cause}", counted(publishes.len(), "publish"));
        self.metrics.rejected.add(publishes.len());
        self.publisher.settled(channel, publishes.len(), publishes.iter().map(Publish::cost).sum());
        let error = Error::new(code, format!("can not publish to {channel:?}: {cause}"));
        let calls = publishes.iter().map(|publish| publish.call).collect();
        self.publisher.context.mailbox.post(Event::Failed { calls, error });
    }
}

pub fn describe_full(bound: Bound, Policy { max_len, overflow, .. }: Policy) -> String {
    let cause = match bound {
        Bound::Stream if overflow == Overflow::DeadLetter => {
            format!("it has reached maxLen ({max_len}), and its dead letters deadLetterMaxLen")
        }
        Bound::Stream | Bound::Lines => format!("it has reached maxLen ({max_len})"),
        Bound::Group => "the message's group has reached the maxLen of its settings".to_owned(),
        Bound::Delayed => format!("its delayed messages have reached maxLen ({max_len})"),
        Bound::Both => {
            format!("with its delayed messages and retries, it has reached twice maxLen ({max_len})")
        }
    };
    format!("the channel is full: {cause}")
}
