//! Lists of dead letters, delayed messages and held messages.

use futures_util::future::try_join_all;
use redis::Value;

use super::reply::{self, Items};
use super::script::script;
use super::{Channel, Reply};
use crate::message::EntryId;

/// One script call stays well under a millisecond or two.
const ROWS_A_CALL: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum List {
    DeadLetters,
    Delayed,
    Pending,
}

pub struct Row {
    pub id: String,
    pub message_id: String,
    pub content: Option<String>,
    pub is_cut: bool,
    pub options: String,
    /// Dead letters: reason and error. Delayed: due time. Pending: consumer, idle time and deliveries.
    pub details: [String; 3],
}

impl Channel<'_> {
    /// Some of the rows after an id; none only at the end of the list.
    pub async fn list(
        self,
        list: List,
        after: Option<&str>,
        limit: usize,
        content_bytes: u64,
    ) -> Reply<Vec<Row>> {
        let keys = self.keys;
        let mut start = after.unwrap_or_default().to_owned();
        let mut request = match list {
            List::DeadLetters => {
                script!("common", "listing", "list_dead_letters").call(&[&keys.dead_letters])
            }
            List::Delayed => {
                script!("common", "listing", "list_delayed").call(&[&keys.delayed, &keys.delayed_messages])
            }
            List::Pending => {
                let Some(first) = start.parse().map_or(Some(EntryId::default()), EntryId::next) else {
                    return Ok(Vec::new());
                };
                start = first.to_string();
                script!("common", "listing", "list_pending").call(&[&keys.stream])
            }
        };
        request.arg(limit.min(ROWS_A_CALL)).arg(content_bytes).arg(start);
        Items::of(self.send(&request).await?)?.map(row).collect()
    }

    /// Those that exist.
    pub async fn dead_letters_by_id(self, ids: &[String], content_bytes: u64) -> Reply<Vec<Row>> {
        let found = try_join_all(ids.iter().map(async |id| {
            let mut request =
                script!("common", "listing", "find_dead_letter").call(&[&self.keys.dead_letters]);
            Items::of(self.send(request.arg(1).arg(content_bytes).arg(id)).await?)
        }));
        found.await?.into_iter().flatten().map(row).collect()
    }
}

fn row(value: Value) -> Reply<Row> {
    let mut items = Items::of(value)?;
    let detail =
        |value| if let Value::Int(number) = value { Ok(number.to_string()) } else { reply::text(value) };
    Ok(Row {
        id: items.text()?,
        message_id: items.text()?,
        content: items.optional(reply::text)?,
        is_cut: items.number()? == 1,
        // Options that are not UTF-8 count as none, so that a replay never writes a mended copy over them.
        options: String::from_utf8(reply::bytes(items.value())?).unwrap_or_default(),
        details: [detail(items.value())?, detail(items.value())?, detail(items.value())?],
    })
}
