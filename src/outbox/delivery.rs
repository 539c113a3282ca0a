//! Takes rows from the table to Redis, once. The order of its steps is what makes that hold:
//!
//! 1. List the channel in the lease row, so that the next relay finds its receipts.
//! 2. Move the channel's fence. No earlier request can store anything now, and the fence tells which rows are stored.
//! 3. Read the bodies. A row that is still there, and not in the fence, has never been stored.
//! 4. Store them, if the fence has not moved. That adds them to it.
//! 5. Delete the rows, see that they are gone, and only then let the fence forget them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::database::{End, number};
use super::lease::Inheritance;
use super::relay::Parts;
use super::row::{Body, Head, unescaped};
use super::table::PAGE_ROWS;
use crate::context::Context;
use crate::context::overflow::OverflowReport;
use crate::publisher::describe_full;
use crate::redis::{Fault, FaultKind, Reply};
use crate::store::{Channel, Fence, Flush, OutboxRows, Published, Store, budget};

/// A channel that has had no row for this long leaves the list. Its empty fence lasts longer.
const IDLE_LIFE: Duration = Duration::from_secs(30);

const NEEDS_OWN_CONNECTION: &str = "query must use a pool, or a connection that has no transactions";

pub struct Delivery {
    pub feed: String,
    epoch: u64,
    /// Goes up with each request.
    round: u64,
    /// Those that are listed, by their escaped names.
    targets: HashMap<String, Target>,
    /// Since when Redis has taken nothing, for an outage.
    pub cut_off_since: Option<Instant>,
}

struct Target {
    channel: Reply<Channel>,
    /// The round at which its fence stands, if that is known.
    fence: Option<u64>,
    /// The rows in its fence.
    stored: Vec<String>,
    /// Until the next pass, its rows are held without a try.
    fault: Option<Fault>,
    used_at: Instant,
    is_registered: bool,
    overflow: OverflowReport,
}

/// What became of a page.
#[derive(Default)]
pub struct Sent {
    /// The numbers of the rows that are in Redis now.
    pub stored: HashSet<u64>,
    /// The lanes that must wait for one of their rows.
    pub blocked: HashSet<String>,
    /// Something has changed since the heads were read, so the rest must be read again.
    pub is_stale: bool,
    /// By row: its channel, and why it stays.
    refusals: Vec<(String, u64, String)>,
}

impl Target {
    fn new(context: &Context, name: &str) -> Self {
        let channel =
            context.channel(&unescaped(name)).map_err(|error| Fault::new(FaultKind::Other, error.message));
        Self {
            channel,
            fence: None,
            stored: Vec::new(),
            fault: None,
            used_at: Instant::now(),
            is_registered: false,
            overflow: OverflowReport::default(),
        }
    }

    fn may_have_receipts(&self) -> bool {
        self.channel.is_ok() && (self.fence.is_none() || !self.stored.is_empty())
    }

    /// Returns whether it has moved.
    async fn move_fence(&mut self, context: &Context, fence: Fence<'_>) -> bool {
        let moved = async {
            let channel = self.channel.as_ref().map_err(Fault::clone)?;
            Store { channel, link: &context.publishing }.move_fence(&fence, &context.config).await
        };
        (self.fence, self.stored, self.fault) = match moved.await {
            Ok(rows) => (rows.is_some().then_some(fence.round), rows.unwrap_or_default(), None),
            Err(fault) => (None, Vec::new(), Some(fault)),
        };
        self.fence.is_some()
    }

    /// It uses a round for each request, from `round` on.
    async fn store(
        &mut self,
        context: &Context,
        start: Fence<'_>,
        mut rows: VecDeque<(&Head, Body)>,
    ) -> Sent {
        let (mut sent, mut round) = (Sent::default(), start.round);
        let Ok(channel) = &self.channel else { return sent };
        let metrics = context.metrics.channel(&channel.name);
        while let (Some(previous), Some((first, body))) = (self.fence, rows.front()) {
            if body.message.is_none() {
                sent.refuse(first, "it is damaged".to_owned(), first.has_group());
                rows.pop_front();
            } else {
                let whole = rows.iter().take_while(|(_, body)| body.message.is_some());
                let (heads, bodies): (Vec<&Head>, Vec<&Body>) =
                    budget::within(whole, |(head, _)| head.size).map(|(head, body)| (*head, body)).unzip();
                let messages = Vec::from_iter(bodies.iter().map(|body| body.message.clone()));
                let outbox = OutboxRows {
                    epoch: start.epoch,
                    previous,
                    rows: heads.iter().map(|head| head.name.as_str()).collect(),
                    lanes: heads.iter().map(|head| head.lane.as_str()).collect(),
                };
                let flush = Flush {
                    token: start.token,
                    sequence: round,
                    messages: &messages,
                    published_at: &Vec::from_iter(bodies.iter().map(|body| body.published_at)),
                    may_be_spooled: false,
                    was_spooled: false,
                    outbox: Some(&outbox),
                };
                let store = Store { channel, link: &context.publishing };
                let flushed = match store.publish(&flush, &context.config).await {
                    Ok(flushed) => flushed,
                    Err(fault) => {
                        sent.is_stale = OutboxRows::were_fenced(&fault);
                        (self.fence, self.fault) = (None, Some(fault).filter(|_| !sent.is_stale));
                        break;
                    }
                };
                (self.fence, round) = (Some(round), round + 1);
                self.overflow.note(channel, &metrics, &flushed);
                for (result, head) in flushed.results().zip(heads) {
                    rows.pop_front();
                    match result {
                        Published::Full(bound) => sent.refuse(
                            head,
                            describe_full(bound, flushed.settings().policy(channel.policy)),
                            true,
                        ),
                        Published::TooLarge => sent.refuse(head, Fault::too_large().text, head.has_group()),
                        Published::Stored(_) | Published::Duplicate(_) => {
                            metrics.published.add(u64::from(matches!(result, Published::Stored(_))));
                            self.stored.push(head.name.clone());
                            sent.stored.insert(head.id);
                        }
                    }
                }
            }
            rows.retain(|(head, _)| !sent.blocked.contains(&head.lane));
        }
        if !sent.stored.is_empty() && !std::mem::replace(&mut self.is_registered, true) {
            context.registrar.note(&channel.name);
        }
        sent
    }
}

impl Sent {
    fn refuse(&mut self, head: &Head, cause: String, blocks_lane: bool) {
        if !blocks_lane || self.blocked.insert(head.lane.clone()) {
            self.refusals.push((head.channel.clone(), head.id, cause));
        }
    }
}

impl Delivery {
    pub fn new(context: &Context, Inheritance { feed, channels }: Inheritance, epoch: u64) -> Self {
        let targets = channels.into_iter().map(|name| (name.clone(), Target::new(context, &name))).collect();
        Self { feed, epoch, round: 0, targets, cut_off_since: None }
    }

    pub fn is_failing(&self, head: &Head) -> bool {
        self.targets.get(&head.channel).is_some_and(|target| target.fault.is_some())
    }

    /// Tries the failing channels again, and finishes what an earlier request or relay has left half done.
    pub async fn recover(&mut self, parts: &mut Parts) -> Result<(), End> {
        self.targets.values_mut().for_each(|target| target.fault = None);
        self.open(parts).await
    }

    /// The rows that are neither stored nor stale have to be held.
    pub async fn send(&mut self, parts: &mut Parts, heads: &[&Head]) -> Result<Sent, End> {
        self.list(parts, heads).await?;
        self.open(parts).await?;
        let heads_to_try = Vec::from_iter(heads.iter().copied().filter(|head| !self.is_failing(head)));
        let mut sent = self.store(parts, &heads_to_try).await?;
        let failing = heads.iter().filter(|head| self.is_failing(head) && !sent.stored.contains(&head.id));
        sent.blocked.extend(Vec::from_iter(failing.map(|head| head.lane.clone())));
        for (channel, row, cause) in &sent.refusals {
            parts.reports.refused(channel, Some(*row), cause);
        }
        if !sent.stored.is_empty() {
            self.cut_off_since = None;
        }
        self.finish(parts).await?;
        Ok(sent)
    }

    async fn list(&mut self, parts: &mut Parts, heads: &[&Head]) -> Result<(), End> {
        let (now, count) = (Instant::now(), self.targets.len());
        for head in heads {
            let new = || Target::new(&parts.context, &head.channel);
            let target = self.targets.entry(head.channel.clone()).or_insert_with(new);
            target.fence.take_if(|_| now - target.used_at > IDLE_LIFE);
            target.used_at = now;
        }
        if self.targets.len() == count {
            return Ok(());
        }
        let life = if count > PAGE_ROWS { Duration::ZERO } else { IDLE_LIFE };
        self.targets.retain(|_, target| target.may_have_receipts() || now - target.used_at <= life);
        let names = Vec::from_iter(self.targets.keys().map(String::as_str)).join(" ");
        parts.database.write(parts.table.list_channels(&parts.lease.claim, names)).await
    }

    async fn open(&mut self, parts: &mut Parts) -> Result<(), End> {
        self.round += 1;
        let (context, token, epoch, round) = (&*parts.context, &self.feed, self.epoch, self.round);
        let closed =
            self.targets.values_mut().filter(|target| target.fence.is_none() && target.fault.is_none());
        let opened = closed.map(async |target| {
            target.move_fence(context, Fence { token, epoch, round, previous: None }).await
                || target.fault.is_some()
        });
        if join_all(opened).await.contains(&false) {
            return Err(End::Replaced);
        }
        self.finish(parts).await
    }

    async fn store(&mut self, parts: &mut Parts, heads: &[&Head]) -> Result<Sent, End> {
        if heads.is_empty() {
            return Ok(Sent::default());
        }
        let names = Vec::from_iter(heads.iter().map(|head| head.name.as_str()));
        let mut bodies = HashMap::new();
        check_no_transaction(parts).await?;
        for [id, time, now, body] in
            parts.database.read(parts.table.bodies(&names, &parts.lease.claim)).await?
        {
            bodies.insert(number(&id)?, Body::read(&body, number(&time)?, number(&now)?));
        }
        let mut by_channel = HashMap::<&str, VecDeque<_>>::new();
        for head in heads {
            let is_open = self.targets.get(&head.channel).is_some_and(|target| target.fence.is_some());
            let Some(body) = bodies.remove(&head.id).filter(|_| is_open) else {
                return Ok(Sent { is_stale: true, ..Sent::default() });
            };
            by_channel.entry(&head.channel).or_default().push_back((*head, body));
        }
        let (context, token, epoch, round) = (&*parts.context, &self.feed, self.epoch, self.round + 1);
        self.round += heads.len() as u64;
        let stores = self.targets.iter_mut().filter_map(|(name, target)| {
            let rows = by_channel.remove(name.as_str())?;
            Some(target.store(context, Fence { token, epoch, round, previous: None }, rows))
        });
        Ok(join_all(stores).await.into_iter().fold(Sent::default(), |mut all, sent| {
            all.stored.extend(sent.stored);
            all.blocked.extend(sent.blocked);
            all.refusals.extend(sent.refusals);
            all.is_stale |= sent.is_stale;
            all
        }))
    }

    /// Deletes the rows that are stored, and then their receipts.
    async fn finish(&mut self, parts: &mut Parts) -> Result<(), End> {
        let rows =
            Vec::from_iter(self.targets.values().flat_map(|target| &target.stored).map(String::as_str));
        for rows in rows.chunks(PAGE_ROWS) {
            parts.database.write(parts.table.delete(rows)).await?;
            check_no_transaction(parts).await?;
            if !parts.database.read::<1>(parts.table.remaining(rows)).await?.is_empty() {
                return Err(End::Database(format!("its DELETE was not committed: {NEEDS_OWN_CONNECTION}")));
            }
        }
        self.round += 1;
        let (context, token, epoch, round) = (&*parts.context, &self.feed, self.epoch, self.round);
        let done = self.targets.values_mut().filter(|target| !target.stored.is_empty());
        join_all(done.map(async |target| match target.fence {
            previous @ Some(_) => {
                _ = target.move_fence(context, Fence { token, epoch, round, previous }).await
            }
            // Opening it tells them again.
            None => target.stored.clear(),
        }))
        .await;
        self.report_faults(parts);
        Ok(())
    }

    fn report_faults(&mut self, parts: &mut Parts) {
        let mut has_outage = false;
        for (name, fault) in
            self.targets.iter().filter_map(|(name, target)| Some((name, target.fault.as_ref()?)))
        {
            if fault.is_outage() {
                has_outage = true;
                parts.reports.redis_failed(fault);
            } else {
                parts.reports.refused(name, None, &fault.text);
            }
        }
        if has_outage {
            self.cut_off_since.get_or_insert_with(Instant::now);
        }
    }

    /// For the end of a pass, which has tried all that there is to try.
    pub fn note_recovery(&mut self, parts: &mut Parts) {
        if !self.targets.values().any(|target| target.fault.as_ref().is_some_and(Fault::is_outage)) {
            self.cut_off_since = None;
            parts.reports.redis_works();
        }
    }
}

/// A row that was read or deleted in a transaction of the program may yet be rolled back.
async fn check_no_transaction(parts: &Parts) -> Result<(), End> {
    let Some(statement) = parts.table.refused_in_transaction() else { return Ok(()) };
    parts.database.write(statement).await.map_err(|end| match end {
        End::Database(cause) if cause.contains("in progress") => {
            End::Database(format!("it is in a transaction: {NEEDS_OWN_CONNECTION}"))
        }
        end => end,
    })
}
