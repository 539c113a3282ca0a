//! What consumers do for a channel between messages: ending the delays that are over, and sweeping.

use std::time::Duration;

use ::redis::Value;
use serde_json::json;

use super::{Store, scripts};
use crate::redis::Reply;
use crate::redis::reply::{self, Items};

/// Where a sweep goes on.
#[derive(Default)]
pub struct Sweep {
    line: Option<Vec<u8>>,
    cursor: Option<String>,
}

impl Store<'_> {
    /// Ends a batch of the delays that are over. Returns the time until the next one is.
    pub async fn promote(self) -> Reply<Option<Duration>> {
        match self.run(&scripts::PROMOTE, &()).await? {
            Value::Nil => Ok(None),
            wait => Ok(Some(Duration::from_millis(reply::number(wait)?))),
        }
    }

    /// One slice of a sweep, which starts over at the end. Returns whether there is more to do at once.
    pub async fn sweep(self, sweep: &mut Sweep) -> Reply<bool> {
        self.sweep_some(sweep, (true, true), false).await
    }

    /// Checks every line, and unless the groups' limits are all that has changed, every record.
    pub async fn sweep_all(self, has_new_limits: bool) -> Reply<()> {
        let (mut sweep, mut left) = (Sweep::default(), (true, !has_new_limits));
        while left != (false, false) {
            // A line may be free only once its record is mended.
            let now = (left.0 && !left.1, left.1);
            self.sweep_some(&mut sweep, now, has_new_limits).await?;
            left = (!now.0 || sweep.line.is_some(), sweep.cursor.is_some());
        }
        Ok(())
    }

    async fn sweep_some(
        self,
        sweep: &mut Sweep,
        (lines, records): (bool, bool),
        wakes_all: bool,
    ) -> Reply<bool> {
        let mut call = self.call(&scripts::SWEEP, None);
        let request = json!({
            "line": if lines { json!(sweep.line.as_deref().map(|line| call.attach(line))) } else { json!(false) },
            "cursor": records.then(|| sweep.cursor.as_deref().unwrap_or("0")),
            "wakes_all": wakes_all,
        });
        let mut items = Items::of(self.send(&call.with(&request)).await?)?;
        *sweep = Sweep { line: items.optional(reply::bytes)?, cursor: items.optional(reply::text)? };
        Ok(items.number()? > 0)
    }
}
