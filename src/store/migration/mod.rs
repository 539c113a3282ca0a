//! From formats 1 and 2 to this one. `guard.lua` turns a script away from older data, which is then migrated, and the
//! script sent again. What those formats kept in keys with a time to live stays there, and counts until it expires.

use std::collections::BTreeMap;
use std::sync::Arc;

use ::redis::Value;
use futures_util::future::try_join_all;

use super::call::unpack;
use super::{Standing, Store, scripts};
use crate::model::{Outgoing, PublishExtras};
use crate::redis::{Fault, FaultKind, Reply, Request, command, reply};
use crate::store::Key;

pub const FORMAT: u32 = 3;

fn is_called_for(fault: &Fault) -> bool {
    fault.kind == FaultKind::Other
        && ["OLDERFORMAT", "NEWERFORMAT"].iter().any(|code| fault.text.starts_with(code))
}

pub fn older_release() -> Fault {
    let text =
        "an older release of this package still consumes it; this one takes over when the last has gone";
    Fault::new(FaultKind::OlderRelease, text)
}

impl Store<'_> {
    /// With `may_not_wait`, the request also goes beside the data of an older release that is still at work.
    pub(super) async fn send_migrating(self, request: &Request, may_not_wait: bool) -> Reply<Value> {
        match self.send_as_it_is(request).await {
            Err(fault) if is_called_for(&fault) => {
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
                // Also once it is done, or a busy older publisher would turn the request away each time.
                _ => _ = request.arg(""),
            }
            match self.send_as_it_is(&request).await {
                Err(fault) if is_called_for(&fault) => refusal = fault,
                reply => return reply,
            }
        }
    }

    /// Without it a channel only passes for an older one, so a refusal changes little.
    pub(super) async fn begin_format(self) -> Reply<()> {
        match self.run(&scripts::BEGIN_FORMAT, &()).await {
            Err(fault) if matches!(fault.kind, FaultKind::Disconnected | FaultKind::Silent) => Err(fault),
            _ => Ok(()),
        }
    }

    async fn older_value(self, start: &str, name: &str) -> Reply<Option<Value>> {
        let key = self.channel.keys.ending_in(&[start, name].concat());
        match self.send(&command!("GET", key)).await {
            Err(fault) if fault.kind == FaultKind::WrongType => Ok(None),
            value => Ok(Some(value?).filter(|value| *value != Value::Nil)),
        }
    }

    pub(super) async fn older_outcome(self, message_id: &str) -> Reply<Option<Standing>> {
        self.older_value("kept-outcome:", message_id).await?.map(unpack).transpose()
    }

    /// The reply to a flush, if an older release has sent it.
    pub(super) async fn older_receipt(self, token: &str, sequence: u64) -> Reply<Option<String>> {
        let stored = self.older_value("publisher:", token).await?.map(reply::text).transpose()?;
        let words = stored.as_deref().and_then(|stored| stored.strip_prefix(&format!("{sequence} ")));
        Ok(words.map(|words| words.replace("!retries", "!both")))
    }

    /// By their places, the messages whose dedupe keys an older release has used, with the first message's id. It also
    /// deletes the older outcomes of their ids, since an id names its latest message.
    pub(super) async fn older_duplicates(
        self,
        messages: &[Option<Arc<Outgoing>>],
        has_no_past: &mut bool,
    ) -> Reply<BTreeMap<usize, String>> {
        let extras = messages
            .iter()
            .enumerate()
            .filter_map(|(at, message)| Some((at, message.as_ref()?.extras.as_deref()?)));
        let named = Vec::from_iter(
            extras.filter(|(_, it)| !*has_no_past && (it.dedupe.is_some() || it.id.is_some())),
        );
        if named.is_empty() {
            return Ok(BTreeMap::new());
        }
        let format = self.send(&command!("GET", self.channel.keys.get(Key::Format))).await?;
        *has_no_past = reply::text(format).is_ok_and(|format| format == FORMAT.to_string());
        let look = async |(at, extras): (usize, &PublishExtras)| {
            let first = match &extras.dedupe {
                Some(dedupe) => {
                    self.older_value("dedupe:", &dedupe.key).await?.map(reply::text).transpose()?
                }
                None => None,
            };
            if let Some(id) = extras.id.as_ref().filter(|_| first.is_none()) {
                self.send(&command!("UNLINK", self.channel.keys.ending_in(&format!("kept-outcome:{id}"))))
                    .await?;
            }
            Reply::Ok(first.map(|first| (at, first)))
        };
        Ok(try_join_all(named.into_iter().filter(|_| !*has_no_past).map(look))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }
}
