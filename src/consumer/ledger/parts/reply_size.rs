//! How many bytes of messages one reply from Redis may bring. A read is bounded only by a count, so that count follows
//! from the size of recent messages, or from measuring the next ones.

use std::time::{Duration, Instant};

use crate::consumer::timers::REPLY_GROWTH_INTERVAL;

/// For one reply and the messages that are read ahead, together.
const MAX_BYTES: usize = 8 << 20;
/// Replies shrink no further, so that a bad network does not slow small messages down.
const MIN_REPLY_BYTES: usize = 64 << 10;
/// A measurement is trusted only briefly, since others may take or delete the messages.
const MEASURE_LIFE: Duration = Duration::from_millis(50);
/// Assumed until a message has been seen.
const FIRST_SIZE: usize = 64 << 10;

pub struct ReplySize {
    typical_size: usize,
    /// After a reply was lost: the bytes that one may have, and when that was last changed.
    shrunk: Option<(usize, Instant)>,
    /// How many of the next messages were seen to fit, and when.
    measured: Option<(usize, Instant)>,
}

impl ReplySize {
    pub fn new() -> Self {
        Self { typical_size: FIRST_SIZE, shrunk: None, measured: None }
    }

    pub fn typical_size(&self) -> usize {
        self.typical_size
    }

    /// How many more messages fit beside those that are read ahead. One always does when there are none.
    pub fn fitting(&self, read_ahead_bytes: usize) -> usize {
        (self.room(read_ahead_bytes) / self.typical_size).max(usize::from(read_ahead_bytes == 0))
    }

    /// The bytes that the next reply may bring.
    pub fn room(&self, read_ahead_bytes: usize) -> usize {
        MAX_BYTES.saturating_sub(read_ahead_bytes).min(self.max_reply_bytes())
    }

    pub fn measured(&mut self, fitting: usize, now: Instant) {
        self.measured = Some((fitting, now));
    }

    pub fn known_to_fit(&self, now: Instant) -> usize {
        self.measured.filter(|(_, at)| now < *at + MEASURE_LIFE).map_or(0, |(fitting, _)| fitting)
    }

    fn max_reply_bytes(&self) -> usize {
        self.shrunk.map_or(MAX_BYTES, |(bytes, _)| bytes)
    }

    pub fn has_shrunk(&self) -> bool {
        self.shrunk.is_some()
    }

    pub fn can_shrink(&self) -> bool {
        self.max_reply_bytes() > MIN_REPLY_BYTES
    }

    pub fn shrink(&mut self, now: Instant) {
        self.measured = None;
        self.shrunk = Some(((self.max_reply_bytes() / 4).max(MIN_REPLY_BYTES), now));
    }

    pub fn grow_back(&mut self, now: Instant) {
        if let Some((bytes, _)) = self.shrunk.filter(|(_, at)| now >= *at + REPLY_GROWTH_INTERVAL) {
            self.shrunk = (2 * bytes < MAX_BYTES).then_some((2 * bytes, now));
        }
    }

    pub fn arrived(&mut self, count: usize, bytes: usize, asked: usize) {
        self.measured = self.measured.and_then(|(fitting, at)| Some((fitting.checked_sub(asked)?, at)));
        if let Some(mean) = bytes.checked_div(count) {
            self.typical_size = mean.max(self.typical_size / 4).max(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_shrink_quickly_and_grow_back_slowly() {
        let (mut size, start) = (ReplySize::new(), Instant::now());
        let rooms = [(); 5].map(|()| {
            size.shrink(start);
            size.room(0) >> 10
        });
        assert_eq!(rooms, [2048, 512, 128, 64, 64]);
        size.grow_back(start + REPLY_GROWTH_INTERVAL / 2);
        assert_eq!(size.room(0), MIN_REPLY_BYTES);
        (1..=7).for_each(|times| size.grow_back(start + REPLY_GROWTH_INTERVAL * times));
        assert!(!size.has_shrunk());
    }

    #[test]
    fn large_messages_come_a_few_at_a_time() {
        let mut size = ReplySize::new();
        size.arrived(2, 4 << 20, 2);
        assert_eq!([0, 4 << 20, 8 << 20].map(|bytes| size.fitting(bytes)), [4, 2, 0]);
        size.arrived(1, 16 << 20, 1);
        assert_eq!(size.fitting(0), 1);
    }
}
