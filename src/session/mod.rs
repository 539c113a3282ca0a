//! An adapter from `connect` to `close`.

mod listening;
mod results;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tracing::{debug, error, warn};

use self::results::Results;
use crate::config::SubscriptionSettings;
use crate::consumer::Consumer;
use crate::context::Context;
use crate::context::mailbox::SubscriptionId;
use crate::context::registrar::{finish_registering, keep_registering};
use crate::error::{Code, Error, Result};
use crate::publisher::Publisher;
use crate::redis::{Fault, FaultKind, Target, Topology};
use crate::store::Keys;
use crate::text::counted;

/// Stopping gives up on Redis when it has taken nothing for this long.
const STOP_STALL_TIMEOUT: Duration = Duration::from_millis(3500);
const STOP_CHECK: Duration = Duration::from_millis(250);
/// For handlers to clean up, once a stop has aborted them.
const ABORT_GRACE: Duration = Duration::from_secs(1);
const FIRST_STOP_NOTICE: Duration = Duration::from_secs(5);
const STOP_NOTICE_INTERVAL: Duration = Duration::from_secs(10);
const MAX_HANDLERS_LISTED: usize = 5;
const RESTART_GREETING_TIMEOUT: Duration = Duration::from_secs(1);
/// A server that has not answered by then is taken as it is.
const CHECK_TIMEOUT: Duration = Duration::from_secs(1);
const LOADING_CHECK: Duration = Duration::from_millis(200);
const LOADING_WARNING_INTERVAL: Duration = Duration::from_secs(30);

pub struct Session {
    pub context: Arc<Context>,
    pub publisher: Arc<Publisher>,
    pub results: Results,
    /// With those that were stopped and have not finished.
    consumers: Mutex<Vec<Arc<Consumer>>>,
    listening: std::sync::Once,
    /// When a stop last gave up on Redis.
    gave_up_at: Mutex<Option<std::time::Instant>>,
}

impl Session {
    pub fn new(context: Context) -> Arc<Self> {
        let context = Arc::new(context);
        let publisher = Publisher::new(context.clone());
        Arc::new(Self {
            context,
            publisher,
            results: Results::default(),
            consumers: Mutex::default(),
            listening: std::sync::Once::new(),
            gave_up_at: Mutex::default(),
        })
    }

    pub async fn connect(&self) -> Result<()> {
        self.connect_saying(|why| warn!("redis queue {why}")).await?;
        self.check_server().await
    }

    /// `say` is told why it takes long.
    pub async fn connect_saying(&self, say: impl Fn(&str)) -> Result<()> {
        let config = &self.context.config;
        config.warnings.lock().drain(..).for_each(|warning| say(&warning));
        let (mut retries, mut warned_at) = (config.connection_retries, None::<std::time::Instant>);
        while let Err(fault) = self.context.commands.greet().await {
            // It has answered, and will serve. That takes as long as its data is large, so no try is spent.
            if fault.is_loading() {
                if warned_at.is_none_or(|at| at.elapsed() >= LOADING_WARNING_INTERVAL) {
                    warned_at = Some(std::time::Instant::now());
                    say("is waiting to connect, since Redis is loading its data");
                }
                sleep(LOADING_CHECK).await;
                continue;
            }
            let may_pass = fault.is_outage() && !matches!(fault.kind, FaultKind::Auth | FaultKind::Tls);
            if !may_pass || retries == 0 {
                return Err(self.connection_failure(fault, may_pass));
            }
            debug!("redis queue connection failed, {} left: {fault}", counted(retries, "attempt"));
            retries -= 1;
            sleep(config.connection_retry_delay).await;
        }
        self.start_tasks();
        Ok(())
    }

    /// For settings that have worked in this process. An outage is then no failure: it is waited out like any other.
    pub async fn connect_again(&self) -> Result<()> {
        self.context.config.warnings.lock().drain(..).for_each(|warning| warn!("redis queue {warning}"));
        match timeout(RESTART_GREETING_TIMEOUT, self.context.commands.greet()).await {
            Ok(Ok(())) => {}
            Ok(Err(fault)) if !fault.is_outage() => return Err(self.connection_failure(fault, false)),
            _ => warn!("redis queue starts without Redis, and connects when it is back"),
        }
        self.start_tasks();
        Ok(())
    }

    fn start_tasks(&self) {
        self.context.tasks.spawn(keep_registering(self.context.clone()));
        let server = self.context.server.clone();
        self.context.tasks.spawn(async move { server.follow_routes().await });
        // Alone, so that only its timer wakes it: it reads the CPU time of the thread that runs it.
        let server = self.context.server.clone();
        self.context.tasks.spawn(async move { server.redial_after_freezes().await });
    }

    /// The original adapter's message. A cause that no retry cures is added to it.
    fn connection_failure(&self, fault: Fault, may_pass: bool) -> Error {
        let message = format!("can not connect redis at url: {}", self.context.config.target.masked);
        if may_pass {
            let cause = format!("{fault}{}", scheme_hint(&fault, &self.context.config.target));
            warn!("redis queue gave up connecting: {cause}");
            error!("{message}");
            return Error { cause: Some(cause), ..Error::new(Code::ConnectionFailed, message) };
        }
        let message = format!("{message} ({fault})");
        error!("{message}");
        Error::new(Error::from(fault).code, message)
    }

    /// Refuses a server on which messages would be stored and then stuck, or stored and reported as failed.
    pub async fn check_server(&self) -> Result<()> {
        let Context { commands, config, .. } = &*self.context;
        if config.wait_replicas > 0 && timeout(CHECK_TIMEOUT, commands.is_wait_missing()).await == Ok(true) {
            return Err(Error::option("waitReplicas needs the WAIT command, which this server lacks"));
        }
        let key = Keys::registry(&config.prefix);
        let lacks = timeout(CHECK_TIMEOUT, commands.missing_script_features(&key)).await.unwrap_or_default();
        if lacks.is_empty() {
            return Ok(());
        }
        let text = format!("the server lacks {}, which the queue needs", lacks.join(", "));
        Err(Error::new(Code::RedisError, text))
    }

    pub async fn warn_of_eviction(&self) {
        let facts = timeout(CHECK_TIMEOUT, self.context.commands.server_facts()).await.unwrap_or_default();
        if let Some(policy) = facts.iter().find_map(|facts| facts.evicts_streams()) {
            warn!(
                "redis queue: with maxmemory-policy {policy}, eviction can delete whole streams; use noeviction"
            );
        }
    }

    pub fn subscribe(
        self: &Arc<Self>,
        subscription: SubscriptionId,
        channel: &str,
        settings: SubscriptionSettings,
    ) -> Result<Arc<Consumer>> {
        let consumer = Consumer::start(&self.context, subscription, self.context.channel(channel)?, settings);
        let mut consumers = self.consumers.lock();
        consumers.retain(|consumer| !consumer.is_over());
        consumers.push(consumer.clone());
        self.start_listening();
        Ok(consumer)
    }

    /// The channels that have any, each with their number.
    pub fn hung_handlers(&self) -> Vec<(String, usize)> {
        let consumers = self.consumers.lock();
        let counts = consumers.iter().map(|consumer| (&consumer.channel().name, consumer.hung_handlers()));
        counts.filter(|(_, count)| *count > 0).map(|(name, count)| (name.clone(), count)).collect()
    }

    pub fn consumers_of(&self, stream: &str) -> Vec<Arc<Consumer>> {
        self.consumers
            .lock()
            .iter()
            .filter(|consumer| consumer.channel().keys.stream == stream)
            .cloned()
            .collect()
    }

    /// The first stage of `drain` and `close`. It takes effect before they return to their caller.
    pub fn stop_reading(&self) -> Vec<Arc<Consumer>> {
        let consumers = self.consumers.lock().clone();
        consumers.iter().for_each(|consumer| consumer.stop());
        consumers
    }

    pub async fn drain(&self, stopped: &[Arc<Consumer>], handler_timeout: Option<Duration>) {
        self.end_handlers(stopped, handler_timeout).await;
        self.while_redis_takes(stopped, wait_for_outcomes(stopped)).await;
    }

    pub async fn close(&self, stopped: &[Arc<Consumer>], handler_timeout: Option<Duration>) {
        self.end_handlers(stopped, handler_timeout).await;
        // The host drains and then closes, and one wait for the same outcomes is enough.
        let has_just_given_up = self.gave_up_at.lock().is_some_and(|at| at.elapsed() < STOP_STALL_TIMEOUT);
        let awaited = if has_just_given_up { &[] } else { stopped };
        self.while_redis_takes(stopped, async {
            tokio::join!(self.publisher.finish(), wait_for_outcomes(awaited)).0
        })
        .await;
        self.publisher.give_up();
        for consumer in stopped.iter().filter(|consumer| consumer.active_count() > 0) {
            let count = counted(consumer.active_count(), "outcome");
            warn!(
                "redis queue channel ({}): closed with {count} unwritten; those messages will be recovered",
                consumer.channel().name
            );
        }
        finish_registering(&self.context).await;
        self.context.tasks.stop().await;
        self.context.server.close().await;
    }

    /// For when the JavaScript environment has gone: what can still be written is, in the background.
    pub fn abandon(self: &Arc<Self>) {
        self.context.mailbox.close();
        let (session, stopped) = (self.clone(), self.stop_reading());
        stopped.iter().for_each(|consumer| consumer.forget_running());
        self.context.calls.spawn(async move {
            session.close(&stopped, None).await;
            session.end();
        });
    }

    pub fn end(&self) {
        self.context.shutdown.cancel();
        self.context.mailbox.close();
        // A suspect's permit must not stay with a session that JavaScript has yet to collect.
        self.consumers.lock().drain(..).for_each(|consumer| consumer.give_up_permits());
    }

    /// Waits for them. At the timeout it aborts them, and after the grace it goes on without them.
    async fn end_handlers(&self, stopped: &[Arc<Consumer>], handler_timeout: Option<Duration>) {
        let limit = handler_timeout.or(self.context.config.stop_timeout).unwrap_or(Duration::MAX);
        let done = || join_all(stopped.iter().map(|consumer| consumer.handlers_done()));
        let keep_saying = async {
            sleep(FIRST_STOP_NOTICE).await;
            loop {
                warn!(
                    "redis queue is waiting for running handlers before the app stops: {}",
                    list_running(stopped)
                );
                sleep(STOP_NOTICE_INTERVAL).await;
            }
        };
        tokio::select! {
            biased;
            _ = done() => return,
            () = sleep(limit) => {}
            () = keep_saying => {}
        }
        stopped.iter().for_each(|consumer| consumer.abort_running());
        if timeout(ABORT_GRACE, done()).await.is_err() {
            warn!(
                "redis queue stops without the handlers that ignore their signal: {}",
                list_running(stopped)
            );
            stopped.iter().for_each(|consumer| consumer.release_running());
        }
    }

    async fn while_redis_takes(&self, stopped: &[Arc<Consumer>], work: impl Future<Output = ()>) {
        let backlog = || {
            self.publisher.unsettled() + stopped.iter().map(|consumer| consumer.active_count()).sum::<usize>()
        };
        let standstill = async {
            let (mut least, mut since) = (backlog(), std::time::Instant::now());
            while since.elapsed() < STOP_STALL_TIMEOUT {
                sleep(STOP_CHECK).await;
                if backlog() < least {
                    (least, since) = (backlog(), std::time::Instant::now());
                }
            }
        };
        tokio::select! {
            () = work => {}
            () = standstill => *self.gave_up_at.lock() = Some(std::time::Instant::now()),
        }
    }
}

/// A server that expects TLS hangs up on plain text, and one that does not waits for the end of a line.
fn scheme_hint(fault: &Fault, target: &Target) -> &'static str {
    let (has_tls, was_reached) = (target.tls, !fault.text.starts_with("can not reach"));
    match fault.kind {
        FaultKind::Silent | FaultKind::Disconnected
            if was_reached && matches!(target.topology, Topology::Sentinel { .. }) =>
        {
            "; rediss+sentinel:// is for TLS, and ?sentinelTls=true or false for Sentinels that differ from the primary"
        }
        FaultKind::Silent if has_tls => "; a server without TLS takes redis://",
        FaultKind::Disconnected if !has_tls && was_reached => "; a server with TLS takes rediss://",
        _ => "",
    }
}

/// Those that have run longest come first.
fn list_running(stopped: &[Arc<Consumer>]) -> String {
    let mut running: Vec<_> = stopped
        .iter()
        .flat_map(|consumer| consumer.running().into_iter().map(|run| (&consumer.channel().name, run)))
        .collect();
    running.sort_by_key(|(_, (_, started))| *started);
    let unlisted = running.len().saturating_sub(MAX_HANDLERS_LISTED);
    let listed = running.iter().take(MAX_HANDLERS_LISTED).map(|(channel, (message, started))| {
        let (id, ms) = (message.message_id(), started.elapsed().as_millis());
        format!("message {id} of channel ({channel}) has run for {ms} ms")
    });
    listed.chain((unlisted > 0).then(|| format!("and {unlisted} more"))).collect::<Vec<_>>().join("; ")
}

async fn wait_for_outcomes(stopped: &[Arc<Consumer>]) {
    join_all(stopped.iter().map(|consumer| consumer.finished.cancelled())).await;
}
