//! Counts the messages that a flush pushed out of a full stream, and warns of them now and then.

use std::time::{Duration, Instant};

use tracing::warn;

use crate::context::metrics::ChannelMetrics;
use crate::model::{DeadReason, Overflow};
use crate::store::{Channel, Flushed};

const WARNING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct OverflowReport {
    warned_at: Option<Instant>,
}

impl OverflowReport {
    pub fn note(&mut self, channel: &Channel, metrics: &ChannelMetrics, flushed: &Flushed) {
        let count = flushed.overflowed();
        if count == 0 {
            return;
        }
        let policy = flushed.settings().policy(channel.policy);
        let (counter, fate) = match policy.overflow {
            Overflow::Drop => (&metrics.dropped, "are being dropped"),
            _ => (metrics.dead(DeadReason::Overflow), "overflow into the dead letters"),
        };
        counter.add(count);
        if self.warned_at.is_none_or(|at| at.elapsed() > WARNING_INTERVAL) {
            self.warned_at = Some(Instant::now());
            warn!(
                "redis queue channel ({}) is past maxLen ({}): its oldest messages {fate}",
                channel.name, policy.max_len
            );
        }
    }
}
