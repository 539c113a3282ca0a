//! Reading new messages from the stream.

use std::time::Duration;

use ::redis::Value;
use serde_json::json;

use crate::model::Message;
use crate::redis::{Cursor, Reply, command, reply};
use crate::store::{GROUP, Key, Store, scripts};

impl Store<'_> {
    pub async fn create_group(self) -> Reply<()> {
        if !self.has_any([Key::Stream].iter()).await? {
            self.begin_format().await?;
        }
        self.run(&scripts::CREATE_GROUP, &()).await.map(drop)
    }

    /// How many of the next `count` messages it takes to fill `bytes`. None if the whole backlog fits.
    pub async fn measure(self, count: usize, bytes: usize) -> Reply<Option<usize>> {
        match self.run(&scripts::MEASURE, &json!({ "count": count, "bytes": bytes })).await? {
            Value::Nil => Ok(None),
            fitting => Ok(Some((reply::number(fitting)? as usize).max(1))),
        }
    }

    /// It is never sent again, so that the caller hears when a reply with messages was lost.
    /// `stream` is that of the messages, or the bell, whose entries never become active.
    pub async fn read(
        self,
        stream: Key,
        consumer: &str,
        count: usize,
        block: Option<Duration>,
    ) -> Reply<Vec<Message>> {
        let (keys, is_bell) = (&self.channel.keys, stream == Key::Bell);
        let consumer = if is_bell { "any" } else { consumer };
        let mut request = command!("XREADGROUP", "GROUP", GROUP, consumer, "COUNT", count);
        if let Some(time) = block {
            request.block(time);
        }
        request.arg(is_bell.then_some("NOACK")).arg("STREAMS").arg(keys.get(stream)).arg(">");
        request.may_resend = false;
        messages_in(self.link.send_for_frame(keys.slot, &request).await?.cursor())
    }
}

/// The reply is nil, or `[[stream, [[id, [name, value, …]], …]]]`.
fn messages_in(mut reply: Cursor) -> Reply<Vec<Message>> {
    if reply.array()? == 0 {
        return Ok(Vec::new());
    }
    reply.array()?;
    reply.bulk()?;
    let count = reply.array()?;
    let (mut messages, mut fields) = (Vec::with_capacity(count), Vec::new());
    for _ in 0..count {
        reply.array()?;
        let id = reply::parse(reply.bulk()?)?;
        for _ in 0..reply.array()? / 2 {
            fields.push((reply.bulk()?, reply.bulk()?));
        }
        messages.push(Message::from_fields(id, 1, fields.drain(..)));
    }
    Ok(messages)
}
