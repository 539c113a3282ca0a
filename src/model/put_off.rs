//! Decides how long a message waits when it is put off, which spends no retry: by `RetryLater`, or because it does
//! not fit the worker's schema.

/// A handler may ask for any wait this many times in a row. After that there is a least wait, which doubles each time.
const FREE_COUNT: u64 = 3;
const FIRST_LEAST_WAIT_MS: u64 = 25;
const LAST_LEAST_WAIT_MS: u64 = 1000;
/// How long a message that does not fit is tried again. A deploy should bring a worker with the newer schema by then.
const MAX_MISMATCH_MS: u64 = 15 * 60_000;
const MIN_MISMATCH_WAIT_MS: u64 = 1000;
const MAX_MISMATCH_WAIT_MS: u64 = 60_000;

/// How often in a row a message was put off. It is stored with the message, and a failed attempt resets it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PutOff {
    pub count: u64,
    /// When it first did not fit a schema, by Redis's clock.
    pub mismatch_since: Option<u64>,
}

impl PutOff {
    /// Returns the new state and the wait after a `RetryLater`.
    pub fn later(self, asked_ms: u64) -> (Self, u64) {
        let least_ms = self.count.checked_sub(FREE_COUNT).map_or(0, |beyond| {
            (FIRST_LEAST_WAIT_MS << beyond.min(u32::BITS.into())).min(LAST_LEAST_WAIT_MS)
        });
        (Self { count: self.count + 1, mismatch_since: None }, asked_ms.max(least_ms))
    }

    /// The same after a schema mismatch, or None when its time is up. Each wait is as long as all before it.
    pub fn after_mismatch(self, now_ms: u64) -> Option<(Self, u64)> {
        let since = self.mismatch_since.unwrap_or(now_ms).min(now_ms);
        let left_ms = MAX_MISMATCH_MS.checked_sub(now_ms - since).filter(|ms| *ms > 0)?;
        let wait_ms = (now_ms - since).clamp(MIN_MISMATCH_WAIT_MS, MAX_MISMATCH_WAIT_MS).min(left_ms);
        Some((Self { count: self.count + 1, mismatch_since: Some(since) }, wait_ms))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_waits_grow_to_a_second_and_longer_ones_are_as_asked() {
        let wait_ms = |count, asked_ms| PutOff { count, mismatch_since: None }.later(asked_ms).1;
        let waits = [0, 2, 3, 4, 8, 9, u32::MAX.into()].map(|count| wait_ms(count, 0));
        assert_eq!(waits, [0, 0, 25, 50, 800, 1000, 1000]);
        assert_eq!(wait_ms(1000, 1001), 1001);
    }

    #[test]
    fn a_schema_mismatch_waits_ever_longer_for_fifteen_minutes() {
        let (mut put_off, mut waits) = (PutOff::default(), Vec::new());
        while let Some((next, wait_ms)) = put_off.after_mismatch(5000 + waits.iter().sum::<u64>()) {
            put_off = next;
            waits.push(wait_ms);
        }
        assert_eq!(waits[..9], [1, 1, 2, 4, 8, 16, 32, 60, 60].map(|seconds| seconds * 1000));
        assert_eq!(waits.iter().sum::<u64>(), 15 * 60_000);
    }
}
