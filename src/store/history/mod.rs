//! A channel's work in each minute of the last day.

use ::redis::Value;
use serde::Deserialize;
use serde_json::json;

use super::{Receipt, Store, scripts};
use crate::model::Work;
use crate::redis::reply::{self, Items};
use crate::redis::{Reply, command};
use crate::store::Key;

const MINUTE_MS: u64 = 60_000;
const MINUTES: u64 = 24 * 60;

/// Stored as a JSON array in this order, which `add.lua` knows too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Minute {
    pub at: u64,
    /// When the first of its work began, which may be before `at`.
    pub since: u64,
    pub work: Work,
    /// The most messages that were seen waiting or active, and when.
    pub peak: u64,
    pub peak_at: u64,
}

impl Minute {
    fn read(value: Value) -> Option<Self> {
        let stored = reply::bytes(value).ok()?;
        // A later release may add to the end. Lua writes a large number with an exponent.
        let numbers = Vec::<f64>::deserialize(&mut serde_json::Deserializer::from_slice(&stored)).ok()?;
        let [at, since, done, failed, attempts, wait_ms, run_ms, peak, peak_at] = *numbers.first_chunk()?;
        let work =
            Work { done: done as u64, failed: failed as u64, attempts: attempts as u64, wait_ms, run_ms };
        Some(Self { at: at as u64, since: since as u64, work, peak: peak as u64, peak_at: peak_at as u64 })
    }
}

fn start_of_minute(time: u64) -> u64 {
    time / MINUTE_MS * MINUTE_MS
}

fn slot_of(time: u64) -> u64 {
    time / MINUTE_MS % MINUTES
}

impl Store<'_> {
    pub async fn add_work(self, work: Work, since: u64, now: u64, receipt: Receipt) -> Reply<()> {
        let Work { done, failed, attempts, wait_ms, run_ms } = work;
        let work = (start_of_minute(now), since, done, failed, attempts, wait_ms, run_ms, 0, now);
        let request = json!({ "slot": slot_of(now), "work": work, "life_ms": MINUTES * MINUTE_MS });
        self.run_once(&scripts::ADD_WORK, receipt, &request).await.map(drop)
    }

    /// Oldest first.
    pub async fn history(self, now: u64) -> Reply<Vec<Minute>> {
        let stored = self.send(&command!("HGETALL", self.channel.keys.get(Key::History))).await?;
        let mut minutes =
            Vec::from_iter(Items::of(stored)?.pairs().filter_map(|(_, each)| Minute::read(each)));
        minutes.retain(|minute| minute.at.saturating_add(MINUTES * MINUTE_MS) > now);
        minutes.sort_by_key(|minute| minute.at);
        Ok(minutes)
    }

    /// Of the last minute and this one, those that had work.
    pub async fn recent_minutes(self, now: u64) -> Reply<Vec<Minute>> {
        let read = async |time| {
            let stored =
                self.send(&command!("HGET", self.channel.keys.get(Key::History), slot_of(time))).await?;
            Reply::Ok(Minute::read(stored).filter(|minute| minute.at == start_of_minute(time)))
        };
        let (last, this) = tokio::try_join!(read(now.saturating_sub(MINUTE_MS)), read(now))?;
        Ok(last.into_iter().chain(this).collect())
    }
}
