//! `drain` and `close`: reading stops, the handlers end, and then what is left is written.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::Session;
use crate::consumer::Consumer;
use crate::context::registrar::finish_registering;
use crate::text::counted;

/// Stopping gives up on Redis when it has taken nothing for this long.
const STOP_STALL_TIMEOUT: Duration = Duration::from_millis(3500);
const STOP_CHECK: Duration = Duration::from_millis(250);
/// For handlers to clean up, once a stop has aborted them.
const ABORT_GRACE: Duration = Duration::from_secs(1);
const FIRST_STOP_NOTICE: Duration = Duration::from_secs(5);
const STOP_NOTICE_INTERVAL: Duration = Duration::from_secs(10);
const MAX_HANDLERS_LISTED: usize = 5;

impl Session {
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

    /// Waits for them. At the timeout it aborts them, and after the grace it waits only for those that are held.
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
        while timeout(ABORT_GRACE, done()).await.is_err() {
            let running = list_running(stopped);
            if stopped.iter().filter(|consumer| consumer.release_running()).count() > 0 {
                warn!("redis queue stops without the handlers that ignore their signal: {running}");
            }
        }
    }

    async fn while_redis_takes(&self, stopped: &[Arc<Consumer>], work: impl Future<Output = ()>) {
        let backlog = || {
            self.publisher.unsettled() + stopped.iter().map(|consumer| consumer.active_count()).sum::<usize>()
        };
        let standstill = async {
            let (mut least, mut since) = (backlog(), Instant::now());
            while since.elapsed() < STOP_STALL_TIMEOUT {
                sleep(STOP_CHECK).await;
                if backlog() < least {
                    (least, since) = (backlog(), Instant::now());
                }
            }
        };
        tokio::select! {
            () = work => {}
            () = standstill => *self.gave_up_at.lock() = Some(Instant::now()),
        }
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
