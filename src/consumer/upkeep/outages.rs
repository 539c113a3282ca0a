//! Tells when Redis has had an outage. Downtime counts as idle time, so after an outage recovery waits for one lease,
//! in which live consumers renew. A connection that merely had to be opened again is no outage.

use std::time::Instant;

use crate::consumer::timers::Timers;
use crate::redis::Address;

/// Each method returns whether what it is told shows an outage of the channel's server.
pub struct Outages {
    timers: Timers,
    failing_since: Option<Instant>,
    primary: Option<Address>,
}

impl Outages {
    pub fn new(timers: Timers) -> Self {
        Self { timers, failing_since: None, primary: None }
    }

    pub fn failed(&mut self, asked: Instant, now: Instant) -> bool {
        now > *self.failing_since.get_or_insert(asked) + self.timers.max_interruption
    }

    /// A very slow answer may be the only sign of a freeze, and a new address the only sign of a failover.
    pub fn answered(&mut self, primary: Option<Address>, asked: Instant, now: Instant) -> bool {
        let has_moved = self.primary.is_some() && self.primary != primary;
        self.primary = primary;
        let was_away =
            self.failing_since.take().is_some_and(|since| asked > since + self.timers.max_interruption);
        has_moved || was_away || now > asked + self.timers.lease
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_lasting_failure_a_very_slow_answer_or_a_new_primary_is_an_outage() {
        let (mut outages, start) = (Outages::new(Timers::new(Duration::from_secs(1))), Instant::now());
        let at = |ms| start + Duration::from_millis(ms);
        let node = |port| Some(Address::Tcp { host: "redis".into(), port });
        assert!(!outages.answered(node(1), at(0), at(1)));
        assert!(!outages.failed(at(500), at(501)) && !outages.answered(node(1), at(525), at(526)));
        assert!(!outages.failed(at(1000), at(1001)) && outages.failed(at(1200), at(1201)));
        assert!(outages.answered(node(1), at(1400), at(1401)));
        assert!(outages.answered(node(1), at(2000), at(3001)));
        assert!(outages.answered(node(2), at(3500), at(3501)));
        assert!(!outages.answered(node(2), at(4000), at(4001)));
    }
}
