//! The rows that Redis has refused, and those behind them in their lanes. They are set aside as `held`, so that
//! reading new rows costs the same however many there are. Now and then a pass goes through them in order.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::row::Head;

const MIN_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(2);
/// With no lane blocked, a pass finds only the rows that are damaged or too large.
const IDLE_PAUSE: Duration = Duration::from_secs(10);
/// A pause is this many times as long as the pass has worked in vain.
const REST_FACTOR: u32 = 4;
/// The database leaves out this many blocked lanes for a pass.
const MAX_SKIPPED: usize = 64;

pub struct Held {
    /// Those whose new rows must be held too.
    lanes: HashSet<String>,
    pass: Option<Pass>,
    pause: Duration,
    next_pass: Instant,
}

#[derive(Default)]
pub struct Pass {
    /// The number of the last row that it has dealt with.
    pub cursor: u64,
    /// The lanes with a row that it has left behind.
    pub blocked: HashSet<String>,
    pub has_stored: bool,
    pub wasted: Duration,
}

impl Pass {
    pub fn skipped_lanes(&self) -> Vec<String> {
        self.blocked.iter().take(MAX_SKIPPED).cloned().collect()
    }
}

impl Held {
    pub fn new(lanes: HashSet<String>, now: Instant) -> Self {
        Self { lanes, pass: None, pause: MIN_PAUSE, next_pass: now }
    }

    pub fn blocks(&self, head: &Head) -> bool {
        self.lanes.contains(&head.lane)
    }

    pub fn add(&mut self, head: &Head, now: Instant) {
        if self.lanes.is_empty() {
            (self.pause, self.next_pass) = (MIN_PAUSE, now + MIN_PAUSE);
        }
        self.lanes.insert(head.lane.clone());
        // It was committed late, and the pass must not let a later row overtake it.
        if let Some(pass) = self.pass.as_mut().filter(|pass| head.id <= pass.cursor) {
            pass.blocked.insert(head.lane.clone());
        }
    }

    /// Returns whether one begins now.
    pub fn begin_pass_if_due(&mut self, now: Instant) -> bool {
        let is_due = self.pass.is_none() && now >= self.next_pass;
        if is_due {
            self.pass = Some(Pass::default());
        }
        is_due
    }

    pub fn pass(&mut self) -> Option<&mut Pass> {
        self.pass.as_mut()
    }

    pub fn end_pass(&mut self, now: Instant) {
        let Some(pass) = self.pass.take() else { return };
        self.lanes = pass.blocked;
        self.pause = if pass.has_stored { MIN_PAUSE } else { MAX_PAUSE.min(2 * self.pause) };
        let pause = self.pause.max(IDLE_PAUSE.min(REST_FACTOR * pass.wasted));
        self.next_pass = now + if self.lanes.is_empty() { IDLE_PAUSE } else { pause };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(id: u64, lane: &str) -> Head {
        Head { name: String::new(), id, channel: String::new(), lane: lane.to_owned(), size: 0 }
    }

    #[test]
    fn a_row_that_is_held_behind_the_cursor_blocks_its_lane_for_the_pass_and_after() {
        let now = Instant::now();
        let mut held = Held::new(HashSet::from(["late".to_owned(), "timely".to_owned()]), now);
        assert!(held.begin_pass_if_due(now));
        held.pass().unwrap().cursor = 7;
        held.add(&head(5, "late"), now);
        held.add(&head(8, "timely"), now);
        assert_eq!(held.pass().unwrap().skipped_lanes(), ["late"]);
        held.end_pass(now);
        assert_eq!([head(9, "late"), head(10, "timely")].map(|head| held.blocks(&head)), [true, false]);
    }

    #[test]
    fn a_pass_that_works_in_vain_takes_a_fifth_of_the_time_at_most() {
        let (now, wasted) = (Instant::now(), Duration::from_secs(1));
        let mut held = Held::new(HashSet::new(), now);
        held.begin_pass_if_due(now);
        *held.pass().unwrap() = Pass { blocked: HashSet::from(["a".to_owned()]), wasted, ..Pass::default() };
        held.end_pass(now);
        assert_eq!([3, 4].map(|times| held.begin_pass_if_due(now + times * wasted)), [false, true]);
    }
}
