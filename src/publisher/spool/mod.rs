//! Under the plugin, a flush that Redis does not take soon, or has no room for, is kept in the host's storage, and
//! its publishes resolve. `handover` decides when, `folder` holds the files, and a `sender` for each channel
//! empties it.

mod flush;
mod folder;
mod handover;
mod sender;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::warn;

use self::flush::fingerprint;
use self::folder::{Folder, Name};
use self::sender::Sender;
use crate::context::Context;
use crate::context::health::FaultTracker;
use crate::text::counted;

/// How soon the files of a process that has died are found.
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);
/// A closing adapter goes on sending for this long. Its storage may be gone before the next start.
const MAX_WAIT_AT_CLOSE: Duration = Duration::from_secs(2);

pub struct Kept {
    context: Arc<Context>,
    folder: Arc<Folder>,
    /// The channels that have a sender, by fingerprint, and whether Redis has left it without an answer.
    senders: Mutex<HashMap<String, bool>>,
    /// Signalled when one ends, or is left without an answer.
    sender_changed: Notify,
}

impl Kept {
    /// What is in the folder already goes ahead of every new publish.
    pub async fn open(context: Arc<Context>, mut path: PathBuf) -> Arc<Self> {
        // What was published under one prefix must not be sent under another.
        if !context.config.prefix.is_empty() {
            path.push(format!("prefix-{}", fingerprint(context.config.prefix.as_str())));
        }
        let folder = Folder::new(path);
        if let Err(error) = folder.refresh().await {
            warn!("redis queue can not read the kept publishes in {}: {error}", folder.path.display());
        }
        let kept =
            Arc::new(Self { context, folder, senders: Mutex::default(), sender_changed: Notify::new() });
        kept.context.tasks.spawn(kept.clone().watch_folder());
        kept
    }

    pub fn summary(&self) -> Option<(usize, String)> {
        let count = self.folder.publishes();
        let path = self.folder.path.display();
        (count > 0).then(|| (count, format!("{} kept in {path}", counted(count, "publish"))))
    }

    pub async fn finish(&self) {
        let sent = self.until(|| self.folder.publishes() == 0 || self.is_in_outage());
        _ = timeout(MAX_WAIT_AT_CLOSE, sent).await;
    }

    async fn watch_folder(self: Arc<Self>) {
        loop {
            for channel in self.folder.channels() {
                self.ensure_sender(channel, None);
            }
            sleep(REFRESH_INTERVAL).await;
            // A folder that stays unusable is reported by the next publish that needs it.
            _ = self.folder.refresh().await;
        }
    }

    /// `unanswered` is the account of a lane that has waited in vain. The sender carries it on, so that the
    /// outage is logged once.
    fn ensure_sender(self: &Arc<Self>, channel: String, unanswered: Option<FaultTracker>) {
        let mut senders = self.senders.lock();
        let is_new = !senders.contains_key(&channel);
        *senders.entry(channel.clone()).or_default() |= unanswered.is_some();
        if is_new {
            self.context.tasks.spawn(Sender::new(self.clone(), channel, unanswered).run());
        }
    }

    /// With None, the channel's sender must end.
    fn next_to_send(&self, channel: &str) -> Option<Name> {
        let mut senders = self.senders.lock();
        let next = self.folder.first(channel);
        if next.is_none() {
            senders.remove(channel);
            self.sender_changed.notify_waiters();
        }
        next
    }

    fn is_in_outage(&self) -> bool {
        self.senders.lock().values().any(|is_unanswered| *is_unanswered)
    }

    fn has_any(&self, channel: &str) -> bool {
        self.folder.first(&fingerprint(channel)).is_some()
    }

    async fn all_sent(&self, channel: &str) {
        self.until(|| !self.has_any(channel)).await;
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        loop {
            let changed = self.sender_changed.notified();
            if holds() {
                return;
            }
            changed.await;
        }
    }
}
