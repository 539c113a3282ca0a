//! Which channels there are.

use std::collections::BTreeSet;

use super::health::PROBE_TIMEOUT;
use crate::context::Context;
use crate::error::Result;
use crate::redis::{Address, Reply};
use crate::session::Session;
use crate::store::Discovery;

/// Without those of a shard that is down.
pub async fn channels(Session { context, .. }: &Session) -> Result<BTreeSet<String>> {
    Ok(discovery(context, &answering_primaries(context).await?).all().await?)
}

/// Quick in a large database. It may lack the original adapter's newest, and have some that are gone.
pub async fn registered_channels(Session { context, .. }: &Session) -> Result<BTreeSet<String>> {
    Ok(discovery(context, &answering_primaries(context).await?).registered().await?)
}

fn discovery<'a>(context: &'a Context, primaries: &'a [Address]) -> Discovery<'a> {
    let unregistered = context.registrar.unwritten();
    Discovery { link: &context.commands, config: &context.config, primaries, unregistered }
}

pub(super) async fn answering_primaries(context: &Context) -> Reply<Vec<Address>> {
    match context.server.primaries() {
        only if only.len() == 1 => Ok(only),
        _ => Ok(context.commands.shards(PROBE_TIMEOUT).await?.answering),
    }
}

/// Names the shards whose channels `channels` leaves out.
pub async fn missing_shards(context: &Context) -> Option<String> {
    context.commands.shards(PROBE_TIMEOUT).await.ok()?.missing
}
