//! The commands that move or delete messages which no consumer holds, and those of an operator.

use super::reply::{self, Items};
use super::script::{command, script};
use super::{Channel, Reply};
use crate::message::EntryId;

/// How far a script got with the messages that it was given.
pub struct Progress {
    pub seen: usize,
    pub moved: u64,
}

impl Progress {
    fn read(items: &mut Items) -> Reply<Self> {
        Ok(Self { seen: items.number()? as usize, moved: items.number()? })
    }
}

impl Channel<'_> {
    /// Moves up to `limit` delayed messages that are due at `now` (all, without it), or else just `ids`.
    /// Also gives the first due time that is left.
    pub async fn promote(
        self,
        now: Option<u64>,
        limit: usize,
        ids: &[String],
    ) -> Reply<(Progress, Option<u64>)> {
        let keys = self.keys;
        let max_len = self.link.server().config.max_len;
        let mut request =
            script!("common", "promote").call(&[&keys.stream, &keys.delayed, &keys.delayed_messages]);
        request.arg(now.map_or("+inf".to_owned(), |now| now.to_string()));
        // Some room past maxLen, or publishers that keep the stream full would shut retries out.
        request.arg(max_len + (max_len / 10).max(100)).arg(limit).arg(ids);
        let mut items = Items::of(self.send(&request).await?)?;
        Ok((Progress::read(&mut items)?, items.optional(reply::number)?))
    }

    /// All of them when `ids` is empty.
    pub async fn remove_delayed(self, ids: &[String]) -> Reply<u64> {
        let mut request = script!("remove_delayed").call(&[&self.keys.delayed, &self.keys.delayed_messages]);
        reply::number(self.send(request.arg(ids)).await?)
    }

    /// Takes the ids of dead letters, each with the options that replace its own.
    pub async fn replay(self, letters: &[(String, Option<String>)]) -> Reply<Progress> {
        let mut request = script!("common", "replay").call(&[&self.keys.stream, &self.keys.dead_letters]);
        request.arg(self.link.server().config.max_len);
        for (id, options) in letters {
            request.arg(id).arg(options.as_deref().unwrap_or(""));
        }
        Progress::read(&mut Items::of(self.send(&request).await?)?)
    }

    /// All of them when `ids` is empty.
    pub async fn purge(self, ids: &[String]) -> Reply<u64> {
        let key = &self.keys.dead_letters;
        let request = if ids.is_empty() { script!("purge").call(&[key]) } else { command!("XDEL", key, ids) };
        reply::number(self.send(&request).await?)
    }

    pub async fn dead_letter_count(self) -> Reply<u64> {
        reply::number(self.send(&command!("XLEN", &self.keys.dead_letters)).await?)
    }

    pub async fn last_dead_letter(self) -> Reply<Option<EntryId>> {
        let reply = self.send(&command!("XREVRANGE", &self.keys.dead_letters, "+", "-", "COUNT", 1)).await?;
        Items::of(reply)?.items()?.optional(reply::parsed)
    }

    pub async fn requeue(self, ids: &[String]) -> Reply<Progress> {
        let mut request = script!("common", "requeue").call(&[&self.keys.stream]);
        Progress::read(&mut Items::of(self.send(request.arg(ids)).await?)?)
    }

    pub async fn set_paused(self, paused: bool) -> Reply<()> {
        let mut request = script!("common", "pause").call(&[&self.keys.stream, &self.keys.paused]);
        self.send(request.arg(u8::from(paused))).await.map(drop)
    }
}
