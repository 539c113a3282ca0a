//! All that JavaScript can ask of a session and wait for. A call crosses as JSON, and its TypeScript type is generated
//! from `Call`.

use std::sync::Arc;
use std::time::Duration;

use napi_derive::napi;
use serde::Deserialize;
use serde_json::Value;

use crate::admin::{self, Argument, Prepared, Request, to_json};
use crate::context::mailbox::{CallId, Event};
use crate::error::{Code, Error, Result};
use crate::model::{Fields, MAX_WAIT_MS, NO_VARIABLE};
use crate::session::{Scope, Session};
use crate::store::remove_keys;
use crate::text::shorten;

#[napi(discriminant_case = "camelCase", object_from_js = false, object_to_js = false)]
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Call {
    Connect {
        spool_in: Option<String>,
        is_restart: Option<bool>,
    },
    Drain {
        #[napi(ts_type = "unknown")]
        options: Option<Value>,
    },
    Close {
        #[napi(ts_type = "unknown")]
        options: Option<Value>,
    },
    /// Waits for the channel's subscriptions that were stopped.
    Unsubscribed {
        channel: String,
    },
    Result {
        channel: String,
        #[napi(ts_type = "string")]
        id: Option<Value>,
        #[napi(ts_type = "unknown")]
        options: Option<Value>,
        wants_progress: bool,
    },
    /// Without a `channel` it is for all that the adapter has used, and those that it has only `named`.
    Settled {
        channel: Option<String>,
        named: Option<Vec<String>>,
        #[napi(ts_type = "unknown")]
        options: Option<Value>,
    },
    /// Moves a test's clock.
    Advance {
        ms: f64,
        #[napi(ts_type = "unknown")]
        options: Option<Value>,
    },
    /// Removes all that a test has stored under its prefix.
    RemoveKeys,
    /// A row of the table in `admin`.
    Operation {
        #[napi(ts_type = "OperationRequest")]
        request: Request,
    },
}

impl Call {
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json)
            .map_err(|error| Error::argument(format!("the arguments are not valid: {error}")))
    }

    /// Reading stops before this returns, so that a subscription made after a `drain` is not drained by it.
    pub fn prepare(self, session: Arc<Session>, call: CallId) -> Result<Prepared> {
        Ok(match self {
            Self::Operation { request } => admin::prepare(session, request)?,
            Self::Connect { spool_in, is_restart } => Box::pin(async move {
                if is_restart == Some(true) {
                    session.connect_again().await?
                } else {
                    session.connect().await?
                }
                if let Some(folder) = spool_in {
                    session.publisher.spool_in(folder.into()).await;
                }
                session.warn_of_eviction().await;
                to_json(())
            }),
            Self::Drain { options } => {
                let (timeout, stopped) = (timeout_in(options, &["timeout"])?, session.stop_reading());
                Box::pin(async move {
                    session.drain(&stopped, timeout).await;
                    to_json(())
                })
            }
            Self::Close { options } => {
                let (timeout, stopped) = (timeout_in(options, &["timeout"])?, session.stop_reading());
                Box::pin(async move {
                    session.close(&stopped, timeout).await;
                    to_json(())
                })
            }
            Self::Unsubscribed { channel } => Box::pin(async move {
                let mut stopped = session.consumers_of(&session.context.channel(&channel)?.keys.stream);
                stopped.retain(|consumer| consumer.is_stopped());
                session.drain(&stopped, None).await;
                to_json(())
            }),
            Self::Result { channel, id, options, wants_progress } => Box::pin(async move {
                let (context, timeout) =
                    (&session.context, timeout_in(options, &["timeout", "signal", "onProgress"])?);
                let (channel, id) = (context.channel(&channel)?, String::read("id", id)?);
                let tell = |progress: &str| {
                    if wants_progress {
                        context.mailbox.post(Event::Progress { call, progress: progress.to_owned() });
                    }
                };
                session.start_listening();
                let late =
                    || format!("channel {:?}: message {:?} has not ended", channel.name, shorten(&id, 100));
                to_json(within(timeout, late, session.results.result(context, &channel, &id, tell)).await?)
            }),
            Self::Settled { channel, named, options } => Box::pin(async move {
                let scope = channel.map_or_else(|| Scope::Adapter(named.unwrap_or_default()), Scope::Channel);
                to_json(session.settled(&scope, timeout_in(options, &["timeout"])?).await?)
            }),
            Self::Advance { ms, options } => Box::pin(async move {
                to_json(session.advance(ms.ceil() as u64, timeout_in(options, &["timeout"])?).await?)
            }),
            Self::RemoveKeys => Box::pin(async move {
                to_json(remove_keys(&session.context.commands, &session.context.config.prefix).await?)
            }),
        })
    }
}

/// `known` has the keys that stay in JavaScript too.
pub fn timeout_in(options: Option<Value>, known: &[&str]) -> Result<Option<Duration>> {
    let fields = Fields::parse(&options.unwrap_or_default().to_string(), known, None)?;
    Ok(fields
        .number("timeout", NO_VARIABLE, 0.0..=MAX_WAIT_MS as f64)?
        .map(|ms| Duration::from_millis(ms as u64)))
}

async fn within<T>(
    limit: Option<Duration>,
    late: impl Fn() -> String,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(limit) = limit else { return work.await };
    let timed_out = |_| Error::new(Code::Timeout, format!("{} within {} ms", late(), limit.as_millis()));
    tokio::time::timeout(limit, work).await.map_err(timed_out)?
}
