//! Keeps the background thread awake through a run of quick round trips, such as publishes that are awaited one
//! by one on a local Redis. Waking a thread costs more than such a wait, and each round trip would need two.
//! A distant Redis, or any pause, never makes a run.

use std::cell::Cell;
use std::sync::LazyLock;
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

const LONGEST_GAP: Duration = Duration::from_micros(150);
/// More requests and replies than a lone message makes from its publish to its acknowledgement.
const SHORTEST_RUN: u32 = 16;

thread_local! {
    static LAST_EVENT: Cell<Option<Instant>> = const { Cell::new(None) };
    static RUN: Cell<u32> = const { Cell::new(0) };
    static IS_POLLING: Cell<bool> = const { Cell::new(false) };
}

pub fn note_request() -> Instant {
    let now = Instant::now();
    note(now, LAST_EVENT.get());
    now
}

pub fn note_reply(sent: Instant) {
    note(Instant::now(), Some(sent));
}

fn note(now: Instant, before: Option<Instant>) {
    static HAS_SPARE_CORE: LazyLock<bool> =
        LazyLock::new(|| available_parallelism().is_ok_and(|cores| cores.get() > 1));
    let is_quick = before.is_some_and(|before| now.saturating_duration_since(before) < LONGEST_GAP);
    LAST_EVENT.set(Some(now));
    RUN.set(if is_quick { RUN.get().saturating_add(1) } else { 0 });
    if RUN.get() >= SHORTEST_RUN && *HAS_SPARE_CORE && !IS_POLLING.replace(true) {
        tokio::spawn(poll());
    }
}

async fn poll() {
    while RUN.get() > 0 && LAST_EVENT.get().is_some_and(|at| at.elapsed() < LONGEST_GAP) {
        // Other threads first, then the sockets and other tasks.
        std::thread::yield_now();
        tokio::task::yield_now().await;
    }
    IS_POLLING.set(false);
}
