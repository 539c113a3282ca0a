//! Learning of new entries without taking them.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use crate::model::EntryId;
use crate::redis::reply::{self, Items};
use crate::redis::{Link, Reply, command};
use crate::store::{GROUP, Key, Store};

impl Store<'_> {
    /// Every entry after this one is waiting.
    pub async fn last_read(self, stream: Key) -> Reply<EntryId> {
        let groups = self.send(&command!("XINFO", "GROUPS", self.channel.keys.get(stream))).await?;
        for group in Items::of(groups)? {
            let fields: HashMap<_, _> = Items::of(group)?.fields().collect();
            if fields.get(b"name".as_slice()).is_some_and(|name| name == GROUP.as_bytes()) {
                return reply::parse(fields.get(b"last-delivered-id".as_slice()).map_or(&[], Vec::as_slice));
            }
        }
        Ok(EntryId::default())
    }

    /// In the stream or the inbox. It is one command, since hosted Redis charges for each.
    pub async fn has_entries(self) -> Reply<bool> {
        let keys = &self.channel.keys;
        let request = command!("XREAD", "COUNT", 1, "STREAMS", &keys.stream, keys.get(Key::Inbox), 0, 0);
        Ok(self.link.send_for_frame(keys.slot, &request).await?.cursor().array()? > 0)
    }

    /// Whether the channel's state is no longer what a survey found.
    pub async fn has_changed(self, state: Option<&[u8]>) -> Reply<bool> {
        let stored = self.send(&command!("GET", self.channel.keys.get(Key::State))).await?;
        Ok(reply::bytes(stored).ok().as_deref() != state)
    }
}

/// Waits until any of the streams has an entry after its id, and gives the first of each.
pub async fn await_entries(
    link: &Link,
    slot: u16,
    streams: &BTreeMap<String, EntryId>,
    block: Duration,
) -> Reply<HashMap<String, EntryId>> {
    let mut request = command!("XREAD", "COUNT", 1);
    request.block(block).arg("STREAMS");
    streams.keys().for_each(|stream| _ = request.arg(stream));
    streams.values().for_each(|after| _ = request.arg(after.to_string()));
    let frame = link.send_for_frame(slot, &request).await?;
    let (mut reply, mut found) = (frame.cursor(), HashMap::new());
    for _ in 0..reply.array()? {
        reply.array()?;
        let stream = String::from_utf8_lossy(reply.bulk()?).into_owned();
        for _ in 0..reply.array()? {
            reply.array()?;
            found.insert(stream.clone(), reply::parse(reply.bulk()?)?);
            (0..reply.array()?).try_for_each(|_| reply.bulk().map(drop))?;
        }
    }
    Ok(found)
}
