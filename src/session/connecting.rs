//! `connect`: reaching the server, checking it, and starting the session's tasks.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tracing::{debug, error, warn};

use super::Session;
use crate::context::Context;
use crate::context::registrar::keep_registering;
use crate::error::{Code, Error, Result};
use crate::redis::{Fault, FaultKind, Target, Topology};
use crate::store::Keys;
use crate::text::counted;

const RESTART_GREETING_TIMEOUT: Duration = Duration::from_secs(1);
/// A server that has not answered by then is taken as it is.
const CHECK_TIMEOUT: Duration = Duration::from_secs(1);
const LOADING_CHECK: Duration = Duration::from_millis(200);
const LOADING_WARNING_INTERVAL: Duration = Duration::from_secs(30);

impl Session {
    pub async fn connect(&self) -> Result<()> {
        self.connect_saying(|why| warn!("redis queue {why}")).await?;
        self.check_server().await
    }

    /// `say` is told why it takes long.
    pub async fn connect_saying(&self, say: impl Fn(&str)) -> Result<()> {
        let config = &self.context.config;
        config.warnings.lock().drain(..).for_each(|warning| say(&warning));
        let (mut retries, mut warned_at) = (config.connection_retries, None::<Instant>);
        while let Err(fault) = self.context.commands.greet().await {
            // It has answered, and will serve. That takes as long as its data is large, so no try is spent.
            if fault.is_loading() {
                if warned_at.is_none_or(|at| at.elapsed() >= LOADING_WARNING_INTERVAL) {
                    warned_at = Some(Instant::now());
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
