//! The only module that calls N-API; elsewhere `#[napi]` merely declares a type for `js/queue/native/addon.d.ts`.
//! One thread-safe function wakes JavaScript for a whole batch of events. Everything else is a plain call on
//! the JavaScript thread.

mod arguments;
pub mod event_loop;
mod operation;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{AbortHandle, abortable};
use napi::bindgen_prelude::{FnArgs, Function, JsValuesTupleIntoVec};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi_derive::napi;
use parking_lot::Mutex;

use self::operation::Operation;
use crate::config::{Config, SubscriptionSettings};
use crate::consumer::{Attempt, Consumer, Outcome};
use crate::context::Context;
use crate::context::mailbox::{AttemptId, CallId, Event, SubscriptionId};
use crate::context::metrics::{self, Metrics};
use crate::error::{Code, Error, Result};
use crate::model::{self, DeadReason, Environment, Outgoing, PublishExtras, Scope};
use crate::redis::{Address, Topology};
use crate::store::{Channel, GROUP};
use crate::text::shorten;
use crate::{cli, session};

const MAX_ERROR_LENGTH: usize = 16_000;

/// An error crosses as JSON in the message, and becomes a `QueueError` on the other side.
impl From<Error> for napi::Error {
    fn from(error: Error) -> Self {
        Self::from_reason(serde_json::to_string(&error).unwrap_or_default())
    }
}

fn environment(json: &str) -> Result<Environment> {
    serde_json::from_str(json)
        .map_err(|error| Error::option(format!("the environment is not valid: {error}")))
}

/// Who an adapter is, and the server that its URL names first.
#[napi(object, object_from_js = false)]
pub struct Identity {
    pub instance_id: String,
    pub group: String,
    pub address: Option<String>,
    pub port: Option<u16>,
}

/// What outlives `close`: the checked settings and the metrics.
#[napi]
pub struct Adapter {
    config: Arc<Config>,
    metrics: Arc<Metrics>,
}

#[napi]
impl Adapter {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String, variables: String, node_roots: Function<(), String>) -> napi::Result<Self> {
        let node_roots = || node_roots.call(()).unwrap_or_default();
        Ok(Self {
            config: Arc::new(Config::parse(&options, &environment(&variables)?, &node_roots)?),
            metrics: Arc::default(),
        })
    }

    #[napi(catch_unwind)]
    pub fn check_subscription(&self, channel: String, settings: String) -> napi::Result<()> {
        Channel::by_url(&self.config, &channel)?;
        Ok(SubscriptionSettings::parse(&settings).map(drop)?)
    }

    #[napi(catch_unwind)]
    pub fn check_stop(&self, operation: String) -> napi::Result<()> {
        if let Operation::Drain { options } | Operation::Close { options } = Operation::parse(&operation)? {
            options.check()?;
        }
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn check_channel(&self, channel: String, publish_options: String) -> napi::Result<()> {
        Channel::by_url(&self.config, &channel)?;
        Ok(PublishExtras::parse(&publish_options).map(drop)?)
    }

    #[napi(catch_unwind)]
    pub fn count_rejected(&self, channel: String) {
        let is_valid = Channel::by_url(&self.config, &channel).is_ok();
        self.metrics.channel(if is_valid { &channel } else { "" }).rejected.add(1);
    }

    #[napi(catch_unwind)]
    pub fn identity(&self) -> Identity {
        let target = &self.config.target;
        // Sentinels only point to the server.
        let server =
            target.addresses.first().filter(|_| !matches!(target.topology, Topology::Sentinel { .. }));
        let (address, port) = match server.cloned() {
            Some(Address::Tcp { host, port }) => (Some(host), Some(port)),
            Some(Address::Unix(path)) => (Some(path), None),
            None => (None, None),
        };
        Identity { instance_id: self.config.instance_id.clone(), group: GROUP.to_owned(), address, port }
    }

    /// `wake` keeps the event loop alive until the session ends.
    #[napi(catch_unwind)]
    pub fn open(&self, wake: Function<(), ()>) -> napi::Result<Session> {
        let wake = wake.build_threadsafe_function::<()>().callee_handled::<false>().build()?;
        let wake = Box::new(move || _ = wake.call((), ThreadsafeFunctionCallMode::NonBlocking));
        Ok(Session {
            inner: session::Session::new(Context::new(self.config.clone(), self.metrics.clone(), wake)?),
            calls: Arc::default(),
        })
    }
}

#[napi]
pub struct Session {
    inner: Arc<session::Session>,
    /// Those that are under way.
    calls: Arc<Mutex<HashMap<CallId, AbortHandle>>>,
}

#[napi]
impl Session {
    /// `Event[]` as JSON.
    #[napi(catch_unwind)]
    pub fn take_events(&self) -> String {
        serde_json::to_string(&self.inner.context.mailbox.take()).unwrap_or_default()
    }

    /// Starts an `Operation`, given as JSON. An event answers it.
    #[napi(catch_unwind)]
    pub fn call(&self, call: CallId, operation: String) -> napi::Result<()> {
        let work = Operation::parse(&operation)?.start(self.inner.clone(), call);
        let (work, handle) = abortable(AssertUnwindSafe(Box::pin(work)).catch_unwind());
        let (mailbox, calls) = (self.inner.context.mailbox.clone(), self.calls.clone());
        calls.lock().insert(call, handle);
        self.inner.context.calls.spawn(async move {
            let Ok(result) = work.await else { return };
            calls.lock().remove(&call);
            let panicked =
                |_| Err(Error::new(Code::Internal, "the call panicked, which is a bug in this package"));
            mailbox.post(match result.unwrap_or_else(panicked) {
                Ok(value) => Event::encoded_reply(call, value),
                Err(error) => Event::Failed { calls: vec![call], error },
            });
        });
        Ok(())
    }

    /// With a password, or else with what went wrong.
    #[napi(catch_unwind)]
    pub fn answer_credentials(
        &self,
        username: Option<String>,
        password: Option<String>,
        problem: Option<String>,
    ) {
        let answer = password.map(|password| (username, password)).ok_or(problem.unwrap_or_default());
        self.inner.context.server.answer_credentials(answer);
    }

    /// Ends a call that only waits, with no answer.
    #[napi(catch_unwind)]
    pub fn abandon(&self, call: CallId) {
        self.calls.lock().remove(&call).inspect(|handle| handle.abort());
    }

    #[napi(catch_unwind)]
    pub fn publish(
        &self,
        call: CallId,
        channel: String,
        content: String,
        options: String,
        wants_id: bool,
        extras: Option<String>,
    ) -> napi::Result<()> {
        let extras = extras.as_deref().map(PublishExtras::parse).transpose()?.map(Box::new);
        Ok(self.inner.publisher.publish(call, &channel, Outgoing { content, options, extras }, wants_id)?)
    }

    #[napi(catch_unwind)]
    pub fn subscribe(
        &self,
        id: SubscriptionId,
        channel: String,
        settings: String,
    ) -> napi::Result<Subscription> {
        Ok(Subscription {
            consumer: self.inner.subscribe(id, &channel, SubscriptionSettings::parse(&settings)?)?,
        })
    }

    #[napi(catch_unwind)]
    pub fn end(&self) {
        self.inner.end();
    }
}

/// An open session is reachable from its `wake`, so it is dropped only when its environment ends.
impl Drop for Session {
    fn drop(&mut self) {
        if !self.inner.context.shutdown.is_cancelled() {
            self.inner.abandon();
        }
    }
}

#[napi]
pub struct Subscription {
    consumer: Arc<Consumer>,
}

pub struct StartArguments(Attempt);

impl JsValuesTupleIntoVec for StartArguments {
    fn into_vec(self, env: napi::sys::napi_env) -> napi::Result<Vec<napi::sys::napi_value>> {
        let Attempt { id: attempt, message, waited_ms } = self.0;
        let mut id = String::with_capacity(24);
        message.id.write(&mut id);
        let content = message.content.as_str();
        let options = Some(message.options.as_str()).filter(|options| !matches!(*options, "" | "{}"));
        let (message_id, traceparent) = (message.message_id.as_deref(), message.traceparent.as_deref());
        let (deliveries, waited_ms) = (message.deliveries() as i64, waited_ms as i64);
        let is_kept = message.keep_ms.is_some();
        // Most messages need none of the rest.
        let mut values =
            FnArgs::from((attempt, id, content, options, deliveries, waited_ms, message_id, traceparent))
                .into_vec(env)?;
        if is_kept
            || message.group.is_some()
            || message.priority != 0
            || message.scheduled_at.is_some()
            || message.key.is_some()
        {
            values.extend(
                FnArgs::from((
                    is_kept,
                    message.group.as_deref(),
                    i32::from(message.priority),
                    message.scheduled_at,
                    message.key.as_deref(),
                ))
                .into_vec(env)?,
            );
        }
        Ok(values)
    }
}

#[napi]
impl Subscription {
    /// Asks `idle`, and starts handlers until the slots are full or `start` returns false. A message stays here
    /// until it really starts, so it can be taken back from behind a handler that blocks.
    #[napi(catch_unwind)]
    pub fn fill(
        &self,
        idle: Option<Function<(), bool>>,
        #[napi(ts_arg_type = "(attempt: AttemptId, id: string, content: string, options: string | null, \
            deliveries: number, waitedMs: number, messageId: string | null, traceparent: string | null, \
            isKept?: boolean, group?: string | null, priority?: number, \
            scheduledAt?: number | null, key?: string | null) => boolean")]
        start: Function<StartArguments, bool>,
    ) -> napi::Result<()> {
        let runner = &self.consumer.runner;
        if !runner.wants_filling() {
            return Ok(());
        }
        runner.set_idle(idle.map_or(Ok(true), |idle| idle.call(()))?);
        while let Some(attempt) = runner.start_next() {
            if !start.call(StartArguments(attempt))? {
                break;
            }
        }
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn succeed(&self, attempt: AttemptId) {
        self.consumer.runner.finish(attempt, Outcome::Succeeded(Ok(None)));
    }

    /// For a message whose outcome is kept: with what its handler returned as JSON, or why that has none.
    #[napi(catch_unwind)]
    pub fn succeed_with(&self, attempt: AttemptId, result: Option<String>, problem: Option<String>) {
        let returned = problem.map_or(Ok(result), |problem| Err(shorten(&problem, MAX_ERROR_LENGTH)));
        self.consumer.runner.finish(attempt, Outcome::Succeeded(returned));
    }

    #[napi(catch_unwind)]
    pub fn progress(&self, attempt: AttemptId, json: String) -> napi::Result<()> {
        Ok(self.consumer.runner.set_progress(attempt, &json)?)
    }

    /// `succeed`, then `fill`: a busy consumer crosses the boundary once a message.
    #[napi(catch_unwind)]
    pub fn succeed_and_fill(
        &self,
        attempt: AttemptId,
        idle: Option<Function<(), bool>>,
        #[napi(ts_arg_type = "Parameters<Subscription['fill']>[1]")] start: Function<StartArguments, bool>,
    ) -> napi::Result<()> {
        self.succeed(attempt);
        self.fill(idle, start)
    }

    /// With a `reason` it is a dead letter at once. Returns whether the message will be retried; null when this
    /// failure changes nothing.
    #[napi(catch_unwind)]
    pub fn fail(&self, attempt: AttemptId, error: String, reason: Option<DeadReason>) -> Option<bool> {
        let error = shorten(&error, MAX_ERROR_LENGTH);
        let outcome = match reason {
            Some(reason) => Outcome::Dead { reason, error },
            None => Outcome::Failed { error },
        };
        self.consumer.runner.finish(attempt, outcome)
    }

    #[napi(catch_unwind)]
    pub fn later(&self, attempt: AttemptId, wait_ms: f64, scope: Scope) {
        let wait_ms = (wait_ms.ceil() as u64).min(model::MAX_WAIT_MS);
        self.consumer.runner.finish(attempt, Outcome::Later { wait_ms, scope });
    }

    /// The message does not fit the schema. Returns as `fail` does, and null while the message is put off.
    #[napi(catch_unwind)]
    pub fn misfit(&self, attempt: AttemptId, error: String) -> Option<bool> {
        self.consumer.runner.finish_schema_mismatch(attempt, shorten(&error, MAX_ERROR_LENGTH))
    }

    #[napi(catch_unwind)]
    pub fn stop(&self) {
        self.consumer.stop();
    }
}

/// The message that refuses an option which is not among `known`.
#[napi(catch_unwind)]
pub fn unknown_option(name: String, known: Vec<String>) -> String {
    model::unknown_option("", &name, &Vec::from_iter(known.iter().map(String::as_str))).message
}

/// For a key that the host's interface stores as data: a warning, if its author probably expected it to act.
#[napi(catch_unwind)]
pub fn inert_option(name: String, acting: Vec<String>, typed: Vec<String>) -> Option<String> {
    model::inert_option(&name, &acting, &typed)
}

#[napi(object, object_from_js = false)]
pub struct MetricDefinition {
    pub name: String,
    pub help: &'static str,
    pub unit: &'static str,
    #[napi(ts_type = "'counter' | 'gauge' | 'histogram'")]
    pub kind: &'static str,
}

#[napi(catch_unwind)]
pub fn metric_definitions() -> Vec<MetricDefinition> {
    let definitions = metrics::DEFINITIONS.iter().map(|metric| MetricDefinition {
        name: metric.name(),
        help: metric.help,
        unit: metric.unit(),
        kind: metric.kind(),
    });
    definitions.collect()
}

/// The upper bounds of every histogram's buckets.
#[napi(catch_unwind)]
pub fn bucket_seconds() -> Vec<f64> {
    metrics::bucket_seconds().collect()
}

/// Blocks until the command is done. Returns `{ exitCode }`, or `{ dashboard }` for the launcher to serve.
/// Changes are logged as made by `user`.
#[napi(catch_unwind)]
pub fn run_cli(args: Vec<String>, node_roots: Function<(), String>, user: String) -> String {
    cli::run(args, user, &|| node_roots.call(()).unwrap_or_default()).to_string()
}
