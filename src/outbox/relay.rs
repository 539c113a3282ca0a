//! The relay's loop: wait for the lease, and then take turns between new rows and held ones.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::database::End;
use super::delivery::Delivery;
use super::held::Held;
use super::lease::Lease;
use super::reports::Reports;
use super::row::Head;
use super::table::PAGE_ROWS;
use super::{Database, Statement, Table};
use crate::context::Context;

/// The wait before the next look at the table. It doubles while there is nothing.
const MIN_POLL: Duration = Duration::from_millis(10);
const MAX_POLL: Duration = Duration::from_millis(100);
/// The row that passes this is the last of its page.
const PAGE_BYTES: usize = 4 << 20;
const STRANDED_CHECK: Duration = Duration::from_secs(60);
/// A stop waits this long for the page that is under way.
const STOP_GRACE: Duration = Duration::from_secs(3);

/// What outlasts a holding of the lease.
pub struct Parts {
    pub context: Arc<Context>,
    pub table: Table,
    pub database: Arc<Database>,
    pub lease: Lease,
    pub reports: Reports,
    stop: CancellationToken,
}

/// What a look at the table has found.
#[derive(PartialEq, PartialOrd, Eq, Ord)]
enum Found {
    Nothing,
    Some,
    More,
    /// Held rows are being stored, as after an outage, and there are more. No new row may overtake those.
    Backlog,
}

pub async fn relay(context: Arc<Context>, table: Table, database: Arc<Database>, stop: CancellationToken) {
    let (lease, reports) = (Lease::new(context.config.lease), Reports::new(context.clone(), &table));
    let mut parts = Parts { context, table, database, lease, reports, stop: stop.clone() };
    tokio::select! {
        () = parts.run() => {}
        () = async { stop.cancelled().await; sleep(STOP_GRACE).await } => {}
    }
}

impl Parts {
    async fn run(&mut self) {
        let mut last = None;
        while !self.stop.is_cancelled() {
            let mut pause = self.lease.interval();
            match self.hold_lease(&mut last).await {
                // The others get to look first.
                Ok(()) => pause *= 2,
                Err(End::Replaced) => self.reports.stands_by(),
                Err(End::Database(cause)) => self.reports.database_failed(&cause),
            }
            _ = timeout(pause, self.stop.cancelled()).await;
        }
    }

    /// Returns when it has given up the lease: for a stop, or since another instance may reach Redis.
    async fn hold_lease(&mut self, last: &mut Option<Delivery>) -> Result<(), End> {
        let inheritance = self.lease.take(&self.database, &self.table).await?;
        match last {
            // The table was made anew, so nobody else knows of the old one's receipts.
            Some(last) if last.feed != inheritance.feed => match last.recover(self).await {
                Err(End::Replaced) => {}
                recovered => recovered?,
            },
            Some(_) => {}
            None => self.reports.relays(),
        }
        let delivery = last.insert(Delivery::new(&self.context, inheritance, self.lease.claim.epoch));
        let lanes = self.database.read(self.table.held_lanes()).await?.into_iter().map(|[lane]| lane);
        let mut held = Held::new(lanes.collect(), Instant::now());
        let (mut poll, mut next_check) = (MIN_POLL, Instant::now());
        while !self.stop.is_cancelled()
            && delivery.cut_off_since.is_none_or(|it| it.elapsed() < self.lease.length)
        {
            self.lease.keep(&self.database, &self.table).await?;
            let found = match self.retry_held(delivery, &mut held).await? {
                Found::Backlog => Found::More,
                found => found.max(self.relay_new(delivery, &mut held).await?),
            };
            self.reports.database_works();
            if Instant::now() >= next_check {
                next_check = Instant::now() + STRANDED_CHECK;
                for [other] in self.database.read(self.table.stranded()).await? {
                    self.reports.stranded(&self.table, &other);
                }
            }
            poll = if found == Found::Nothing { MAX_POLL.min(2 * poll) } else { MIN_POLL };
            if found != Found::More {
                _ = timeout(poll, self.stop.cancelled()).await;
            }
        }
        self.lease.release(&self.database, &self.table).await
    }

    /// It always reads from the start, so a late commit with an early number is found.
    async fn relay_new(&mut self, delivery: &mut Delivery, held: &mut Held) -> Result<Found, End> {
        let is_sent = |head: &Head| !held.blocks(head) && !delivery.is_failing(head);
        let (heads, found) = self.page(self.table.heads("new", 0, Vec::new()), is_sent).await?;
        if heads.is_empty() {
            return Ok(found);
        }
        let sent =
            delivery.send(self, &Vec::from_iter(heads.iter().filter(|head| !held.blocks(head)))).await?;
        if sent.is_stale {
            return Ok(Found::Nothing);
        }
        let staying = Vec::from_iter(heads.iter().filter(|head| !sent.stored.contains(&head.id)));
        if !staying.is_empty() {
            staying.iter().for_each(|head| held.add(head, Instant::now()));
            let names = Vec::from_iter(staying.iter().map(|head| head.name.as_str()));
            self.database.write(self.table.hold(&names, &self.lease.claim)).await?;
        }
        Ok(found)
    }

    async fn retry_held(&mut self, delivery: &mut Delivery, held: &mut Held) -> Result<Found, End> {
        let start = Instant::now();
        if held.begin_pass_if_due(start) {
            delivery.recover(self).await?;
        }
        let Some(pass) = held.pass() else { return Ok(Found::Nothing) };
        let is_free = |head: &Head| !pass.blocked.contains(&head.lane);
        let statement = self.table.heads("held", pass.cursor, pass.skipped_lanes());
        let (heads, found) = self.page(statement, |head| is_free(head) && !delivery.is_failing(head)).await?;
        let sent = delivery.send(self, &Vec::from_iter(heads.iter().filter(|head| is_free(head)))).await?;
        if sent.stored.is_empty() {
            pass.wasted += start.elapsed();
        }
        pass.has_stored |= !sent.stored.is_empty();
        pass.blocked.extend(sent.blocked);
        if sent.is_stale {
            return Ok(Found::Nothing);
        }
        pass.cursor = heads.last().map_or(pass.cursor, |head| head.id);
        if found != Found::More {
            held.end_pass(Instant::now());
            delivery.note_recovery(self);
        }
        Ok(if found == Found::More && !sent.stored.is_empty() { Found::Backlog } else { found })
    }

    /// Only the rows that are to be sent count for the page's bytes.
    async fn page(
        &mut self,
        heads: Statement,
        is_sent: impl Fn(&Head) -> bool,
    ) -> Result<(Vec<Head>, Found), End> {
        let (rows, mut page, mut bytes) = (self.database.read(heads).await?, Vec::new(), 0);
        for row in rows {
            if bytes >= PAGE_BYTES {
                return Ok((page, Found::More));
            }
            let head = Head::read(row)?;
            bytes += if is_sent(&head) { head.size } else { 0 };
            page.push(head);
        }
        let found = match page.len() {
            0 => Found::Nothing,
            PAGE_ROWS => Found::More,
            _ => Found::Some,
        };
        Ok((page, found))
    }
}
