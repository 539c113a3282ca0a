//! Closes all connections after the process was frozen, as serverless platforms do between requests. A frozen process
//! sends no keepalives, so a router may have dropped its connections silently, which would take seconds to notice.

use std::time::{Duration, Instant, SystemTime};

use cpu_time::ThreadTime;
use tokio::time::sleep;

use super::Server;

const TICK: Duration = Duration::from_millis(500);
/// A tick that is later than this shows a freeze.
const MAX_LATENESS: Duration = Duration::from_secs(1);
/// On a crowded machine, work takes up to this many times its CPU time.
const MAX_CROWDING: u32 = 4;
/// The time that is left for reading the replies that came during the freeze.
const GRACE: Duration = Duration::from_millis(50);

impl Server {
    pub async fn redial_after_freezes(&self) {
        loop {
            let (start, start_by_wall) = (Instant::now(), SystemTime::now());
            let work_before = work_so_far();
            sleep(TICK).await;
            // Where the whole machine was suspended, only the wall clock has moved.
            let elapsed = start.elapsed().max(start_by_wall.elapsed().unwrap_or_default());
            // A tick that is late because this thread was busy is no sign of a freeze.
            let work = work_so_far().saturating_sub(work_before);
            if elapsed.saturating_sub(work * MAX_CROWDING) > TICK + MAX_LATENESS {
                let peers = self.take_peers();
                sleep(GRACE).await;
                peers.iter().for_each(|peer| peer.closer.cancel());
            }
        }
    }
}

/// Work is measured in CPU time, since a freeze can begin in the middle of it.
fn work_so_far() -> Duration {
    ThreadTime::try_now().map(|time| time.as_duration()).unwrap_or_default()
}
