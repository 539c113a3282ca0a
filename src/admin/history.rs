//! What a channel's history says: its minutes, and its pace just now.

use serde::Serialize;

use super::operator::Operator;
use crate::error::Result;
use crate::store::Minute;

/// A shorter fall of the backlog says little.
const MIN_TREND_MS: u64 = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryMinute {
    pub at: u64,
    pub done: u64,
    pub failed: u64,
    /// Means.
    pub wait_ms: f64,
    pub run_ms: f64,
}

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Throughput {
    pub per_second: f64,
    /// None without a backlog, or when it does not shrink.
    pub clears_in_ms: Option<u64>,
}

pub async fn history(on: &Operator) -> Result<Vec<HistoryMinute>> {
    let minutes = on.store().history(on.store().now_ms().await?).await?;
    let describe = |Minute { at, work, .. }| {
        let mean = |sum: f64| to_hundredths(sum / work.attempts.max(1) as f64);
        HistoryMinute {
            at,
            done: work.done,
            failed: work.failed,
            wait_ms: mean(work.wait_ms),
            run_ms: mean(work.run_ms),
        }
    };
    Ok(minutes.into_iter().map(describe).collect())
}

impl Throughput {
    /// The backlog's fall since its peak allows for what still arrives, which the rate of work would not.
    pub(super) fn of(recent: &[Minute], waiting: u64, active: u64, now: u64) -> Self {
        let Some(since) = recent.iter().map(|minute| minute.since).min() else { return Self::default() };
        let ended: f64 =
            recent.iter().map(|minute| minute.work.done as f64 + minute.work.failed as f64).sum();
        let clears_in_ms =
            recent.iter().max_by_key(|minute| minute.peak).and_then(|Minute { peak, peak_at, .. }| {
                let (fall, time) = (peak.checked_sub(waiting + active)?, now.checked_sub(*peak_at)?);
                (waiting > 0 && fall > 0 && time >= MIN_TREND_MS)
                    .then(|| (waiting + active).saturating_mul(time) / fall)
            });
        Self {
            per_second: to_hundredths(ended * 1000.0 / now.saturating_sub(since).max(1) as f64),
            clears_in_ms,
        }
    }
}

fn to_hundredths(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Work;

    fn minute(since: u64, done: u64, peak: u64, peak_at: u64) -> Minute {
        Minute { since, work: Work { done, ..Work::default() }, peak, peak_at, ..Minute::default() }
    }

    #[test]
    fn the_time_to_clear_allows_for_what_arrives() {
        // 100 a second are done, and 80 arrive.
        let recent = [minute(0, 6000, 5000, 0), minute(60_000, 4000, 3800, 60_000)];
        let expected = Throughput { per_second: 100.0, clears_in_ms: Some(150_000) };
        assert_eq!(Throughput::of(&recent, 2990, 10, 100_000), expected);
    }

    #[test]
    fn a_backlog_that_grows_or_is_not_there_has_no_such_time() {
        let recent = [minute(0, 100, 500, 8000)];
        assert_eq!(
            [600, 500, 0].map(|waiting| Throughput::of(&recent, waiting, 0, 10_000).clears_in_ms),
            [None; 3]
        );
    }
}
