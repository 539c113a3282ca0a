//! Sends one channel's kept flushes, oldest first, and removes each once Redis has it. Processes that share the
//! folder may all do so at once: each goes in the same order, and Redis stores a flush once.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tracing::{error, info};

use super::Kept;
use super::flush::{SpooledFlush, is_refused, now_ms};
use super::folder::Name;
use crate::context::health::FaultTracker;
use crate::publisher::overflow::OverflowReport;
use crate::redis::{Fault, FaultKind, Reply};
use crate::store::{Channel, Flush, Flushed, PublishHints, Published, Store};
use crate::text::counted;

/// Each try at a full channel leaves a receipt, so the pause doubles while none stores anything.
const MIN_FULL_PAUSE: Duration = Duration::from_millis(50);
const MAX_FULL_PAUSE: Duration = Duration::from_secs(5);

pub struct Sender {
    kept: Arc<Kept>,
    fingerprint: String,
    /// Without a lane's, there is none until a file has named the channel.
    faults: Option<FaultTracker>,
    overflow: OverflowReport,
    sent: usize,
    full_pause: Duration,
}

impl Sender {
    pub fn new(kept: Arc<Kept>, fingerprint: String, faults: Option<FaultTracker>) -> Self {
        Self {
            kept,
            fingerprint,
            faults,
            overflow: OverflowReport::default(),
            sent: 0,
            full_pause: MIN_FULL_PAUSE,
        }
    }

    pub async fn run(mut self) {
        while let Some(name) = self.kept.next_to_send(&self.fingerprint) {
            if let Err(error) = self.send_file(&name).await {
                let text = format!("can not use {}: {error}", self.kept.folder.file(&name).display());
                sleep(self.failed("unknown", &Fault::new(FaultKind::Other, text))).await;
            }
        }
        if self.sent > 0 {
            let path = self.kept.folder.path.display();
            info!("redis queue sent {} from {path}", counted(self.sent, "kept publish"));
        }
    }

    async fn send_file(&mut self, name: &Name) -> io::Result<()> {
        let folder = self.kept.folder.clone();
        let (channel, flush) = match self.read(name).await {
            Ok(Some(read)) => read,
            Ok(None) => return folder.remove(name).await,
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                folder.set_aside(name).await?;
                error!("redis queue set aside {}, which is damaged: {error}", folder.file(name).display());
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
        let (count, rest) = (flush.count(), flush.rest(&flushed));
        self.sent += count - rest.count();
        self.full_pause =
            if rest.count() < count { MIN_FULL_PAUSE } else { MAX_FULL_PAUSE.min(2 * self.full_pause) };
        if rest.count() == 0 {
            folder.remove(name).await?;
        } else {
            folder.replace(name, rest).await?;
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

    async fn read(&self, name: &Name) -> io::Result<Option<(Channel, SpooledFlush)>> {
        let Some(flush) = self.kept.folder.read(name).await? else { return Ok(None) };
        let channel = self.kept.context.channel(&flush.channel);
        Ok(Some((channel.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?, flush)))
    }

    async fn send(&mut self, channel: &Channel, kept: &SpooledFlush) -> Reply<Flushed> {
        let (context, messages) = (&self.kept.context, &kept.messages_at(now_ms()));
        let flush = Flush {
            token: &kept.token,
            sequence: kept.sequence,
            messages,
            may_be_spooled: true,
            was_spooled: true,
        };
        let flushed = Store { channel, link: &context.publishing }
            .publish(&flush, &context.config, &mut PublishHints::new())
            .await?;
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
        let health = &self.kept.context.health;
        self.faults.get_or_insert_with(|| FaultTracker::new(health, channel)).failed(fault, false)
    }

    fn set_unanswered(&self, is_unanswered: bool) {
        self.kept.senders.lock().insert(self.fingerprint.clone(), is_unanswered);
        if is_unanswered {
            self.kept.sender_changed.notify_waiters();
        }
    }
}
