//! From formats 1 and 2 to this one. `guard.lua` turns a script away from older data. `migrate.lua` then runs slice by
//! slice, and the script is sent again.

mod unexpired;

use ::redis::Value;

use super::{FORMAT, Key, Store, scripts};
use crate::redis::{Fault, FaultKind, Reply, Request, reply};

/// For discovery: a channel that is not migrated yet may have only this key, or only this stream.
pub(super) const OLDER_EARLY_KEY: Key = Key::OldDelayed;
pub(super) const OLDER_STREAM_KEY: Key = Key::OldRuled;

fn is_from_guard(fault: &Fault) -> bool {
    fault.kind == FaultKind::Other
        && ["OLDERFORMAT", "NEWERFORMAT"].iter().any(|code| fault.text.starts_with(code))
}

pub fn older_release() -> Fault {
    let text =
        "an older release of this package still consumes it; this one takes over when the last has gone";
    Fault::new(FaultKind::OlderRelease, text)
}

impl Store<'_> {
    /// While an older release still consumes the channel, the request fails, unless it `may_not_wait`.
    pub(super) async fn send_migrating(self, request: &Request, may_not_wait: bool) -> Reply<Value> {
        match self.send_as_it_is(request).await {
            Err(fault) if is_from_guard(&fault) => {
                Box::pin(self.send_after_migration(request, fault, may_not_wait)).await
            }
            reply => reply,
        }
    }

    async fn send_after_migration(
        self,
        request: &Request,
        mut refusal: Fault,
        may_not_wait: bool,
    ) -> Reply<Value> {
        loop {
            if let Some(format) = refusal.text.strip_prefix("NEWERFORMAT ") {
                let text = format!(
                    "it is stored in format {format}, and this release knows only up to {FORMAT}; upgrade"
                );
                return Err(Fault::new(FaultKind::NewerFormat, text));
            }
            let mut request = request.clone();
            match reply::text(self.send_as_it_is(&self.call(&scripts::MIGRATE, None).with(&())).await?)?
                .as_str()
            {
                "more" => continue,
                "newer" => {}
                "refused" if !may_not_wait => return Err(older_release()),
                // The empty argument skips the guard. Even after a migration, a busy older publisher could set it off.
                _ => _ = request.arg(""),
            }
            match self.send_as_it_is(&request).await {
                Err(fault) if is_from_guard(&fault) => refusal = fault,
                reply => return reply,
            }
        }
    }

    /// Stores the format of a new channel. A refusal is ignored: the channel is then taken for an older one, and migrated.
    pub(super) async fn begin_format(self) -> Reply<()> {
        match self.run(&scripts::BEGIN_FORMAT, &()).await {
            Err(fault) if matches!(fault.kind, FaultKind::Disconnected | FaultKind::Silent) => Err(fault),
            _ => Ok(()),
        }
    }

    /// For a caller that goes on to read with plain commands, which have no guard.
    pub(super) async fn migrate_if_older(self) -> Reply<()> {
        self.run(&scripts::CHECK_FORMAT, &()).await.map(drop)
    }
}
