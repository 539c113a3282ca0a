//! Sends one channel's spooled flushes, oldest first, and removes each once Redis has it. Processes that share the
//! directory may all do so at once, because each goes in the same order and Redis stores a flush only once.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tracing::{error, info};

use super::Spool;
use super::files::FileName;
use super::flush::{SpooledFlush, is_refused};
use crate::context::health::FaultTracker;
use crate::context::overflow::OverflowReport;
use crate::redis::{Fault, FaultKind, Reply};
use crate::store::{Channel, Flush, Flushed, Published, Store};
use crate::text::counted;

/// Each try at a full channel leaves a receipt, so the pause doubles while none stores anything.
const MIN_FULL_PAUSE: Duration = Duration::from_millis(50);
const MAX_FULL_PAUSE: Duration = Duration::from_secs(5);

pub struct Resender {
    spool: Arc<Spool>,
    fingerprint: String,
    /// A tracker needs the channel's name, which is known only once a file has been read.
    faults: Option<FaultTracker>,
    overflow: OverflowReport,
    sent: usize,
    full_pause: Duration,
}

impl Resender {
    pub fn new(spool: Arc<Spool>, fingerprint: String, faults: Option<FaultTracker>) -> Self {
        Self {
            spool,
            fingerprint,
            faults,
            overflow: OverflowReport::default(),
            sent: 0,
            full_pause: MIN_FULL_PAUSE,
        }
    }

    pub async fn run(mut self) {
        while let Some(name) = self.spool.next_to_send(&self.fingerprint) {
            if let Err(error) = self.send_file(&name).await {
                let text = format!("can not use {}: {error}", self.spool.files.path_of(&name).display());
                sleep(self.failed("unknown", &Fault::new(FaultKind::Other, text))).await;
            }
        }
        if self.sent > 0 {
            info!("redis queue sent {} from {}", counted(self.sent, "kept publish"), self.spool.path());
        }
    }

    async fn send_file(&mut self, name: &FileName) -> io::Result<()> {
        let files = self.spool.files.clone();
        let (channel, flush) = match self.read(name).await {
            Ok(Some(read)) => read,
            Ok(None) => return files.remove(name).await,
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                files.set_aside(name).await?;
                error!("redis queue set aside {}, which is damaged: {error}", files.path_of(name).display());
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let flushed = loop {
            match self.send(&channel, &flush).await {
                Ok(flushed) => break flushed,
                Err(fault) => sleep(self.failed(&channel.name, &fault)).await,
            }
        };
        let (count, rest) = (flush.count(), flush.unstored(&flushed));
        self.sent += count - rest.count();
        self.full_pause =
            if rest.count() < count { MIN_FULL_PAUSE } else { MAX_FULL_PAUSE.min(2 * self.full_pause) };
        if rest.count() == 0 {
            files.remove(name).await?;
        } else {
            files.replace(name, rest).await?;
        }
        if let Some(refusal) = flushed.results().find(|result| is_refused(result)) {
            let text = match refusal {
                Published::TooLarge => format!("its kept publishes wait behind one: {}", Fault::too_large()),
                _ => "it is full, so its kept publishes wait for room".to_owned(),
            };
            self.failed(&channel.name, &Fault::new(FaultKind::Other, text));
            sleep(self.full_pause).await;
        } else {
            self.set_unanswered(false);
            self.faults.iter_mut().for_each(FaultTracker::succeeded);
        }
        Ok(())
    }

    async fn read(&self, name: &FileName) -> io::Result<Option<(Channel, SpooledFlush)>> {
        let Some(flush) = self.spool.files.read(name).await? else { return Ok(None) };
        let channel = self.spool.context.channel(&flush.channel);
        Ok(Some((channel.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?, flush)))
    }

    async fn send(&mut self, channel: &Channel, spooled: &SpooledFlush) -> Reply<Flushed> {
        let (context, messages) = (&self.spool.context, &spooled.messages());
        let flush = Flush {
            token: &spooled.token,
            sequence: spooled.sequence,
            messages,
            published_at: &spooled.published_at(),
            may_be_spooled: true,
            was_spooled: true,
            outbox: None,
        };
        let flushed = Store { channel, link: &context.publishing }.publish(&flush, &context.config).await?;
        let metrics = context.metrics.channel(&channel.name);
        let is_stored =
            |(result, message): &(_, &Option<_>)| message.is_some() && matches!(result, Published::Stored(_));
        metrics.published.add(flushed.results().zip(messages).filter(is_stored).count());
        self.overflow.note(channel, &metrics, &flushed);
        Ok(flushed)
    }

    /// Returns how long to wait before the next try.
    fn failed(&mut self, channel: &str, fault: &Fault) -> Duration {
        self.set_unanswered(fault.is_outage());
        let health = &self.spool.context.health;
        self.faults.get_or_insert_with(|| FaultTracker::new(health, channel)).failed(fault, false)
    }

    fn set_unanswered(&self, is_unanswered: bool) {
        self.spool.resenders.lock().insert(self.fingerprint.clone(), is_unanswered);
        if is_unanswered {
            self.spool.resender_changed.notify_waiters();
        }
    }
}
