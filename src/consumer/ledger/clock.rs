//! What a test that moves the queue's clock needs of a consumer. The ledger's own times are real, and do not move.

use super::Ledger;
use crate::store::Notice;

impl Ledger {
    /// Asks Redis anew for all that is awaited by a real time.
    pub fn clock_moved(&mut self) {
        self.notice(Notice::Survey);
        if self.alarm().is_some() {
            self.hear_alarm();
        }
        if self.is_gathering() {
            self.gathering.waiting = None;
            self.look_for_more();
            self.request_fill();
        }
    }

    /// If all active messages only wait for their batch's time: their number, and that time by Redis's clock.
    pub fn gathering(&self) -> Option<(u64, u64)> {
        let (count, until) = self.gathering.waiting?;
        let is_asking = self.has_exchange() || self.turn_requests.is_under_way();
        (count == self.active_count() && !is_asking).then_some((count as u64, until))
    }
}
