//! What a channel's errands are yet to bring to other channels.

use serde::Deserialize;
use serde_json::json;

use crate::redis::Reply;
use crate::store::call::{optional_number, unpack};
use crate::store::{Store, scripts};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Unrelayed {
    /// Children, their ends or their cancels.
    pub is_under_way: bool,
    /// When children that found their channel full are next offered to it.
    #[serde(deserialize_with = "optional_number")]
    pub retry_at: Option<u64>,
    seen: usize,
    has_more: bool,
}

impl Store<'_> {
    /// For the channel `to`, or for any.
    pub async fn unrelayed(self, to: Option<&str>, now_ms: u64) -> Reply<Unrelayed> {
        let (mut skip, mut retry_at) = (0, None);
        loop {
            let request = json!({ "now": now_ms, "to": to, "skip": skip });
            let page: Unrelayed = unpack(self.run(&scripts::UNRELAYED, &request).await?)?;
            (skip, retry_at) = (skip + page.seen, page.retry_at.into_iter().chain(retry_at).min());
            if page.is_under_way || !page.has_more {
                return Ok(Unrelayed { retry_at, ..page });
            }
        }
    }
}
