//! Figures of schedules that need no listing.

use ::redis::Value;

use crate::redis::{Fault, Reply, command, reply};
use crate::store::{Key, Store};

impl Store<'_> {
    pub async fn count_schedules(self) -> Reply<u64> {
        match self.send(&command!("HLEN", self.channel.keys.get(Key::Schedules))).await? {
            Value::Int(count) => Ok(count.unsigned_abs()),
            _ => Err(Fault::unexpected_reply()),
        }
    }

    pub async fn schedule_time(self, id: &str) -> Reply<Option<u64>> {
        match self.send(&command!("ZSCORE", self.channel.keys.get(Key::ScheduleTimes), id)).await? {
            Value::Nil => Ok(None),
            score => Ok(reply::text(score)?.parse::<f64>().ok().map(|ms| ms as u64)),
        }
    }
}
