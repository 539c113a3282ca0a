//! What the tasks of one session share.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, error};

use crate::config::Config;
use crate::error::Result;
use crate::health::{Health, Trouble};
use crate::mailbox::{Mailbox, Waker};
use crate::metrics::Metrics;
use crate::store::{Channel, Keys, Link, Server};
use crate::{logging, runtime};

pub struct Context {
    pub config: Arc<Config>,
    pub metrics: Arc<Metrics>,
    pub mailbox: Arc<Mailbox>,
    pub health: Arc<Health>,
    pub server: Arc<Server>,
    /// Outcomes, upkeep and inspection.
    pub commands: Link,
    /// Apart, because large messages and `WAIT` hold up a connection.
    pub publishing: Link,
    /// Apart, because nothing may hold up a renewal.
    pub renewals: Link,
    /// Cancelling it ends every task and closes every connection.
    pub shutdown: CancellationToken,
    pub started: Instant,
    logger: Dispatch,
    runtime: Handle,
}

impl Context {
    pub fn new(config: Arc<Config>, metrics: Arc<Metrics>, wake: Waker) -> Result<Self> {
        let shutdown = CancellationToken::new();
        let server = Arc::new(Server::new(config.clone(), shutdown.clone()));
        let mailbox = Arc::new(Mailbox::new(wake));
        Ok(Self {
            commands: Link::new(server.clone()),
            publishing: Link::new(server.clone()),
            renewals: Link::impatient(server.clone(), config.lease / 3),
            logger: logging::dispatch_to(mailbox.clone()),
            runtime: runtime::handle()?,
            health: Arc::default(),
            started: Instant::now(),
            config,
            metrics,
            mailbox,
            server,
            shutdown,
        })
    }

    pub fn keys(&self, channel: &str) -> Result<Keys> {
        Keys::new(channel, &self.config.target.topology)
    }

    pub fn channel<'a>(&'a self, keys: &'a Keys) -> Channel<'a> {
        Channel { keys, link: &self.commands }
    }

    pub fn trouble(&self, keys: &Keys) -> Trouble {
        Trouble::new(&self.health, &keys.stream)
    }

    /// Runs a task until the session ends.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_until(&self.shutdown, task);
    }

    pub fn spawn_until(&self, end: &CancellationToken, task: impl Future<Output = ()> + Send + 'static) {
        let end = end.clone();
        let supervised = async move {
            // The end comes first, so that no task takes its closing connections for an outage.
            tokio::select! {
                biased;
                () = end.cancelled() => {}
                result = AssertUnwindSafe(task).catch_unwind() => if result.is_err() {
                    error!("redis queue: a task panicked, which is a bug in this package; restart the process");
                }
            }
        };
        self.runtime.spawn(supervised.with_subscriber(self.logger.clone()));
    }
}
