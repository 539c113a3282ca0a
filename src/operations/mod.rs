//! What an operator can ask and do. The API, the command line and the dashboard all come here.

mod inspect;
mod lists;
mod manage;
mod request;

use serde::Serialize;
use serde_json::Value;

pub use self::inspect::{Stats, stats};
pub use self::lists::{Death, Listed, Page, dead_letters, dead_letters_by_id, delayed, pending};
pub use self::manage::{Selection, purge, remove_delayed, replay, requeue, run_delayed};
pub use self::request::Request;
use crate::error::{Code, Error, Result};
use crate::session::Session;
use crate::store::{Channel, Fault};

pub async fn run(session: &Session, request: &Request) -> Result<Value> {
    let context = &session.context;
    match request.operation.as_str() {
        "channels" => return json(context.commands.channels().await?),
        "health" => return json(inspect::health(session).await),
        "metrics" => return json(inspect::metrics(session, request.channels()?).await?.prometheus_text()),
        "sample" => return json(inspect::metrics(session, None).await?.sample()),
        _ => {}
    }
    let keys = context.keys(request.channel()?)?;
    let channel = context.channel(&keys);
    let unwatched = |_| {};
    match request.operation.as_str() {
        "stats" => json(stats(channel).await?),
        "pending" => json(pending(channel, &request.page()?).await?),
        "deadLetters" => json(dead_letters(channel, &request.page()?).await?),
        "delayed" => json(delayed(channel, &request.page()?).await?),
        "requeue" => json(requeue(channel, &request.selection()?).await?),
        "replay" => json(replay(channel, &request.selection()?, unwatched).await?),
        "purge" => json(purge(channel, &request.selection()?).await?),
        "runDelayed" => json(run_delayed(channel, &request.selection()?, unwatched).await?.0),
        "removeDelayed" => json(remove_delayed(channel, &request.selection()?).await?),
        operation @ ("pause" | "resume") => json(set_paused(session, channel, operation == "pause").await?),
        operation => Err(Error::new(Code::Internal, format!("unknown operation {operation}"))),
    }
}

pub async fn set_paused(session: &Session, channel: Channel<'_>, is_paused: bool) -> Result<()> {
    channel.set_paused(is_paused).await.map_err(about(channel))?;
    session.consumers_of(&channel.keys.stream).iter().for_each(|consumer| consumer.set_paused(is_paused));
    Ok(())
}

/// Names the channel in an error.
fn about(channel: Channel<'_>) -> impl Fn(Fault) -> Error {
    move |fault| {
        let error = Error::from(fault);
        Error::new(error.code, format!("channel {:?}: {}", channel.keys.stream, error.message))
    }
}

fn json(value: impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|error| Error::new(Code::Internal, error.to_string()))
}
