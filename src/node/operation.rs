//! All that JavaScript can ask of a session and wait for: each operation, and what it runs. It crosses as JSON, and
//! its TypeScript type is generated from `Operation`. A change that has a `by` is a person's, and is logged.

use std::sync::Arc;
use std::time::Duration;

use napi_derive::napi;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::arguments::{ChannelSettings, CloseOptions, GroupOption, Narrowing, ScheduleTiming, Unchecked};
use crate::admin::{self, Narrowed, Operator, Page};
use crate::context::mailbox::{CallId, Event};
use crate::error::{Code, Error, Result};
use crate::model::{Outgoing, PublishExtras};
use crate::publisher::check_size;
use crate::runtime::compute;
use crate::session::Session;
use crate::store::{Place, Store};
use crate::text::shorten;

#[napi(discriminant_case = "camelCase", object_from_js = false, object_to_js = false)]
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Operation {
    Connect {
        spool_in: Option<String>,
        is_restart: Option<bool>,
    },
    Drain {
        options: Unchecked<Option<CloseOptions>>,
    },
    Close {
        options: Unchecked<Option<CloseOptions>>,
    },
    Channels,
    RegisteredChannels,
    Overview {
        channels: Unchecked<Option<Vec<String>>>,
    },
    History {
        channel: Unchecked<String>,
    },
    Service,
    Health,
    Metrics {
        channels: Unchecked<Option<Vec<String>>>,
    },
    Sample,
    Stats {
        channel: Unchecked<String>,
    },
    List {
        channel: Unchecked<String>,
        place: Place,
        page: Unchecked<Option<Page>>,
        is_slice: Option<bool>,
    },
    DeadErrors {
        channel: Unchecked<String>,
    },
    DeadErrorsStep {
        channel: Unchecked<String>,
        after: Option<String>,
    },
    Choose {
        channel: Unchecked<String>,
        place: Place,
        filter: Unchecked<Option<Narrowing>>,
        mark: Option<String>,
        after: Option<String>,
    },
    /// What a change with the same selection would be about.
    Selected {
        channel: Unchecked<String>,
        place: Place,
        ids: Unchecked<Option<Vec<String>>>,
        filter: Unchecked<Option<Narrowing>>,
        mark: Option<String>,
        after: Option<String>,
    },
    Changes {
        channel: Unchecked<String>,
    },
    Requeue {
        channel: Unchecked<String>,
        ids: Unchecked<Option<Vec<String>>>,
        by: Option<String>,
    },
    Replay {
        channel: Unchecked<String>,
        ids: Unchecked<Option<Vec<String>>>,
        filter: Unchecked<Option<Narrowing>>,
        mark: Option<String>,
        by: Option<String>,
    },
    Purge {
        channel: Unchecked<String>,
        ids: Unchecked<Option<Vec<String>>>,
        filter: Unchecked<Option<Narrowing>>,
        mark: Option<String>,
        by: Option<String>,
    },
    RunDelayed {
        channel: Unchecked<String>,
        ids: Unchecked<Option<Vec<String>>>,
        filter: Unchecked<Option<Narrowing>>,
        mark: Option<String>,
        by: Option<String>,
    },
    RemoveDelayed {
        channel: Unchecked<String>,
        ids: Unchecked<Option<Vec<String>>>,
        filter: Unchecked<Option<Narrowing>>,
        mark: Option<String>,
        by: Option<String>,
    },
    Pause {
        channel: Unchecked<String>,
        scope: Unchecked<Option<GroupOption>>,
        by: Option<String>,
    },
    Resume {
        channel: Unchecked<String>,
        scope: Unchecked<Option<GroupOption>>,
        by: Option<String>,
    },
    GroupsStep {
        channel: Unchecked<String>,
        page: Unchecked<Option<Page>>,
    },
    Groups {
        channel: Unchecked<String>,
        page: Unchecked<Option<Page>>,
    },
    Clear {
        channel: Unchecked<String>,
    },
    Settings {
        channel: Unchecked<String>,
        scope: Unchecked<Option<GroupOption>>,
    },
    Configure {
        channel: Unchecked<String>,
        settings: Unchecked<ChannelSettings>,
        scope: Unchecked<Option<GroupOption>>,
        by: Option<String>,
    },
    Status {
        channel: Unchecked<String>,
        id: Unchecked<String>,
    },
    Message {
        channel: Unchecked<String>,
        id: Unchecked<String>,
        place: Option<Place>,
    },
    Cancel {
        channel: Unchecked<String>,
        id: Unchecked<String>,
        by: Option<String>,
    },
    Result {
        channel: Unchecked<String>,
        id: Unchecked<String>,
        options: Unchecked<Option<CloseOptions>>,
        wants_progress: bool,
    },
    Settled {
        channel: Unchecked<String>,
        options: Unchecked<Option<CloseOptions>>,
    },
    /// `content`, `options` and `extras` are those of a publish.
    Schedule {
        channel: Unchecked<String>,
        id: Unchecked<String>,
        timing: Unchecked<ScheduleTiming>,
        content: String,
        options: String,
        extras: Option<String>,
    },
    Schedules {
        channel: Unchecked<String>,
    },
    SchedulesStep {
        channel: Unchecked<String>,
        after: Option<String>,
    },
    Unschedule {
        channel: Unchecked<String>,
        id: Unchecked<String>,
    },
    RunSchedule {
        channel: Unchecked<String>,
        id: Unchecked<String>,
        by: Option<String>,
    },
    /// Waits for the channel's subscriptions that were stopped.
    Unsubscribed {
        channel: Unchecked<String>,
    },
}

impl Operation {
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json)
            .map_err(|error| Error::argument(format!("the arguments are not valid: {error}")))
    }

    /// Reading stops before this returns, so that a subscription made after a `drain` is not drained by it.
    pub fn start(self, session: Arc<Session>, call: CallId) -> impl Future<Output = Result<Box<RawValue>>> {
        let stops_reading = matches!(self, Self::Drain { .. } | Self::Close { .. });
        let stopped = if stops_reading { session.stop_reading() } else { Vec::new() };
        async move {
            let context = &session.context;
            let named = |channel: Unchecked<String>| context.channel(channel.name()?);
            let operator = |channel: Unchecked<String>, by| Operator::new(&session, channel.name()?, by);
            let unwatched = |_| {};
            match self {
                Self::Connect { spool_in, is_restart } => {
                    if is_restart == Some(true) {
                        session.connect_again().await?
                    } else {
                        session.connect().await?
                    }
                    if let Some(folder) = spool_in {
                        session.publisher.spool_in(folder.into()).await;
                    }
                    session.warn_of_eviction().await;
                    json(())
                }
                Self::Drain { options } => {
                    session.drain(&stopped, options.check()?.timeout).await;
                    json(())
                }
                Self::Close { options } => {
                    session.close(&stopped, options.check()?.timeout).await;
                    json(())
                }
                Self::Channels => json(admin::channels(context).await?),
                Self::RegisteredChannels => json(admin::registered_channels(context).await?),
                Self::Overview { channels } => {
                    json(admin::overview(context, channels.strings("channels")?).await?)
                }
                Self::History { channel } => json(admin::history(context.store(&named(channel)?)).await?),
                Self::Service => json(admin::service(context).await?),
                Self::Health => json(admin::health(&session).await),
                Self::Metrics { channels } => {
                    let snapshot = admin::metrics(&session, channels.strings("channels")?).await?;
                    compute(move || json(snapshot.prometheus_text())).await
                }
                Self::Sample => {
                    let snapshot = admin::metrics(&session, None).await?;
                    compute(move || json(snapshot.sample())).await
                }
                Self::Stats { channel } => json(admin::stats(context, &named(channel)?).await?),
                Self::List { channel, place, page, is_slice } => {
                    let (channel, page) = (named(channel)?, page.check_for(place)?);
                    list(context.store(&channel), place, &Page { is_slice: is_slice == Some(true), ..page })
                        .await
                }
                Self::DeadErrors { channel } => {
                    json(admin::dead_errors(context.store(&named(channel)?)).await?)
                }
                Self::DeadErrorsStep { channel, after } => {
                    json(admin::dead_errors_step(context.store(&named(channel)?), after.as_deref()).await?)
                }
                Self::Choose { channel, place, filter, mark, after } => {
                    let (channel, narrowed) = (named(channel)?, Narrowed { filter: filter.check()?, mark });
                    json(narrowed.choose(context.store(&channel), place, after.as_deref()).await?)
                }
                Self::Selected { channel, place, ids, filter, mark, after } => {
                    let (channel, selection) = (named(channel)?, ids.or_narrowed(filter, mark)?);
                    json(selection.contents(context.store(&channel), place, after).await?)
                }
                Self::Changes { channel } => json(admin::changes(context.store(&named(channel)?)).await?),
                Self::Requeue { channel, ids, by } => {
                    json(operator(channel, by)?.requeue(&ids.selection()?).await?)
                }
                Self::Replay { channel, ids, filter, mark, by } => {
                    json(operator(channel, by)?.replay(&ids.or_narrowed(filter, mark)?, unwatched).await?)
                }
                Self::Purge { channel, ids, filter, mark, by } => {
                    json(operator(channel, by)?.purge(&ids.or_narrowed(filter, mark)?).await?)
                }
                Self::RunDelayed { channel, ids, filter, mark, by } => json(
                    operator(channel, by)?.run_delayed(&ids.or_narrowed(filter, mark)?, unwatched).await?,
                ),
                Self::RemoveDelayed { channel, ids, filter, mark, by } => {
                    json(operator(channel, by)?.remove_delayed(&ids.or_narrowed(filter, mark)?).await?)
                }
                Self::Pause { channel, scope, by } => {
                    json(operator(channel, by)?.set_paused(scope.group()?.as_deref(), true).await?)
                }
                Self::Resume { channel, scope, by } => {
                    json(operator(channel, by)?.set_paused(scope.group()?.as_deref(), false).await?)
                }
                Self::Groups { channel, page } => {
                    json(admin::groups(context, &named(channel)?, &page.check_for_groups()?).await?)
                }
                Self::GroupsStep { channel, page } => {
                    json(admin::groups_step(context.store(&named(channel)?), &page.check()?).await?)
                }
                Self::Clear { channel } => json(operator(channel, None)?.clear(None).await?),
                Self::Settings { channel, scope } => {
                    json(admin::settings(context.store(&named(channel)?), scope.group()?.as_deref()).await?)
                }
                Self::Configure { channel, settings, scope, by } => json(
                    operator(channel, by)?
                        .configure(settings.into_given(), scope.group()?.as_deref())
                        .await?,
                ),
                Self::Status { channel, id } => {
                    json(admin::status(context.store(&named(channel)?), id.id()?).await?)
                }
                Self::Message { channel, id, place } => {
                    json(admin::message(context.store(&named(channel)?), id.id()?, place).await?)
                }
                Self::Cancel { channel, id, by } => json(operator(channel, by)?.cancel(id.id()?).await?),
                Self::Result { channel, id, options, wants_progress } => {
                    let timeout = options.check_among(&["timeout", "signal", "onProgress"])?.timeout;
                    let (channel, id) = (named(channel)?, id.id()?);
                    let tell = |progress: &str| {
                        if wants_progress {
                            context.mailbox.post(Event::Progress { call, progress: progress.to_owned() });
                        }
                    };
                    session.start_listening();
                    let late = || {
                        format!("channel {:?}: message {:?} has not ended", channel.name, shorten(id, 100))
                    };
                    json(within(timeout, late, session.results.result(context, &channel, id, tell)).await?)
                }
                Self::Settled { channel, options } => {
                    let (channel, timeout) = (named(channel)?, options.check()?.timeout);
                    let late = || format!("channel {:?} has not settled", channel.name);
                    json(within(timeout, late, admin::settled(&session, context.store(&channel))).await?)
                }
                Self::Schedule { channel, id, timing, content, options, extras } => {
                    let extras = extras.as_deref().map(PublishExtras::parse).transpose()?.map(Box::new);
                    let (operator, message) =
                        (operator(channel, None)?, Outgoing { content, options, extras });
                    check_size(&message, context.config.max_message_size)?;
                    json(operator.set_schedule(id.id()?, &timing.check()?, &message).await?)
                }
                Self::Schedules { channel } => json(admin::schedules(context.store(&named(channel)?)).await?),
                Self::SchedulesStep { channel, after } => {
                    json(admin::schedules_step(context.store(&named(channel)?), after.as_deref()).await?)
                }
                Self::Unschedule { channel, id } => {
                    json(operator(channel, None)?.unschedule(id.id()?).await?)
                }
                Self::RunSchedule { channel, id, by } => {
                    json(operator(channel, by)?.run_schedule(id.id()?).await?)
                }
                Self::Unsubscribed { channel } => {
                    let mut stopped = session.consumers_of(&named(channel)?.keys.stream);
                    stopped.retain(|consumer| consumer.is_stopped());
                    session.drain(&stopped, None).await;
                    json(())
                }
            }
        }
    }
}

async fn list(store: Store<'_>, place: Place, page: &Page) -> Result<Box<RawValue>> {
    match place {
        Place::Waiting => json(admin::waiting(store, page).await?),
        Place::Active => json(admin::pending(store, page).await?),
        Place::Delayed => json(admin::delayed(store, page).await?),
        Place::Dead => json(admin::dead_letters(store, page).await?),
    }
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

fn json(value: impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(&value).map_err(|error| Error::new(Code::Internal, error.to_string()))
}
