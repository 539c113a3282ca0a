//! What the history keeps of the counters. It is worked out from them, so a message pays nothing for it.

use super::{ChannelMetrics, Histogram};
use crate::model::Work;

impl ChannelMetrics {
    pub fn has_unrecorded_work(&self) -> bool {
        *self.recorded.lock() != self.work()
    }

    /// All since the last call.
    pub fn take_unrecorded_work(&self) -> Option<Work> {
        let mut recorded = self.recorded.lock();
        let all = self.work();
        let before = std::mem::replace(&mut *recorded, all);
        (before != all).then(|| Work {
            done: all.done - before.done,
            failed: all.failed - before.failed,
            attempts: all.attempts - before.attempts,
            wait_ms: all.wait_ms - before.wait_ms,
            run_ms: all.run_ms - before.run_ms,
        })
    }

    fn work(&self) -> Work {
        // Whole, so that what is stored stays short.
        let ms = |times: &Histogram| (times.sum_micros.get() / 1000) as f64;
        Work {
            done: self.done.get(),
            failed: [&self.retried, &self.failed, &self.crashed, &self.malformed]
                .map(|each| each.get())
                .iter()
                .sum(),
            attempts: self.running_time.buckets.iter().map(|bucket| bucket.get()).sum(),
            wait_ms: ms(&self.waiting_time),
            run_ms: ms(&self.running_time),
        }
    }
}
