//! An adapter's counters and histograms. They last through `close` and `connect`.

mod definitions;
mod exposition;
mod work;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

pub use self::definitions::DEFINITIONS;
pub use self::exposition::{Gauges, ScheduleGauges, Schedules, Snapshot};
use crate::model::{DeadReason, Work};

/// Programs that make up channel names must not grow without end. Further channels are counted under "".
const MAX_CHANNELS: usize = 10_000;
/// Upper bounds, from a millisecond to an hour.
const BUCKETS_MS: [u64; 14] =
    [1, 5, 10, 25, 50, 100, 250, 1_000, 2_500, 10_000, 30_000, 120_000, 600_000, 3_600_000];

pub fn bucket_seconds() -> impl Iterator<Item = f64> {
    BUCKETS_MS.into_iter().map(definitions::seconds)
}

#[derive(Default)]
pub struct Metrics {
    channels: Mutex<BTreeMap<String, Arc<ChannelMetrics>>>,
}

impl Metrics {
    pub fn channel(&self, name: &str) -> Arc<ChannelMetrics> {
        let mut channels = self.channels.lock();
        let has_room = channels.len() < MAX_CHANNELS || channels.contains_key(name);
        let new = || Arc::new(ChannelMetrics { is_shared: !has_room, ..ChannelMetrics::default() });
        channels.entry(if has_room { name } else { "" }.to_owned()).or_insert_with(new).clone()
    }

    pub fn channels(&self) -> Vec<(String, Arc<ChannelMetrics>)> {
        self.channels.lock().clone().into_iter().collect()
    }
}

#[derive(Default)]
pub struct ChannelMetrics {
    pub published: Counter,
    pub rejected: Counter,
    pub done: Counter,
    pub retried: Counter,
    pub released: Counter,
    pub put_off: Counter,
    pub parked: Counter,
    failed: Counter,
    crashed: Counter,
    malformed: Counter,
    overflowed: Counter,
    pub evicted: Counter,
    pub dropped: Counter,
    pub recovered: Counter,
    pub leases_lost: Counter,
    pub schedule_skipped: Counter,
    pub waiting_time: Histogram,
    pub running_time: Histogram,
    /// These are the counters that all channels past `MAX_CHANNELS` share.
    pub is_shared: bool,
    /// The work that has been passed on to the channel's history.
    in_history: Mutex<Work>,
}

impl ChannelMetrics {
    pub fn dead(&self, reason: DeadReason) -> &Counter {
        match reason {
            DeadReason::Failed => &self.failed,
            DeadReason::Crashed => &self.crashed,
            DeadReason::Malformed => &self.malformed,
            DeadReason::Overflow => &self.overflowed,
        }
    }
}

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: impl TryInto<u64>) {
        self.0.fetch_add(count.try_into().unwrap_or(0), Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Histogram {
    /// The last is for all that is longer than every bound.
    buckets: [Counter; BUCKETS_MS.len() + 1],
    sum_micros: Counter,
}

impl Histogram {
    pub fn observe(&self, time: Duration) {
        let micros = time.as_micros() as u64;
        if let Some(bucket) = self.buckets.get(BUCKETS_MS.partition_point(|bound| bound * 1000 < micros)) {
            bucket.add(1);
        }
        self.sum_micros.add(micros);
    }
}
