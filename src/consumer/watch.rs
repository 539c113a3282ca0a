//! Acts on time passing while JavaScript does not: deadlines, messages left standing, and asking `idle` again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::time::timeout_at;
use tracing::{debug, warn};

use super::{Consumer, Outcome};
use crate::mailbox::AbortReason;
use crate::text::counted;

const TICK: Duration = Duration::from_millis(50);
/// Ten times the work that is read ahead, so only a handler much slower than those before it gets here.
const LONGEST_STANDING: Duration = Duration::from_millis(250);

pub async fn run(consumer: Arc<Consumer>) {
    let deadline = consumer.context.config.deadline;
    let mut next_tick = Instant::now();
    loop {
        let now = Instant::now();
        if now >= next_tick {
            next_tick = now + TICK;
            take_back_standing(&consumer, now);
            deadline.inspect(|deadline| enforce(&consumer, *deadline));
        }
        let (must_ask, next) = {
            let mut ledger = consumer.ledger.lock();
            let must_tick =
                ledger.first_waiting_since().is_some() || (deadline.is_some() && ledger.running_count() > 0);
            (
                ledger.gate.take_ask(now),
                ledger.gate.next_ask().into_iter().chain(must_tick.then_some(next_tick)).min(),
            )
        };
        if must_ask {
            consumer.call_for_filling();
        }
        match next {
            Some(at) => drop(timeout_at(at.into(), consumer.wake.watch.notified()).await),
            None => consumer.wake.watch.notified().await,
        }
    }
}

/// An instance that is alone keeps them, in order.
fn take_back_standing(consumer: &Consumer, now: Instant) {
    if !consumer.has_live_peer.load(Relaxed) {
        return;
    }
    let is_blocked = consumer.context.mailbox.unanswered_for() >= LONGEST_STANDING;
    let is_standing = |since: Instant| now.saturating_duration_since(since) >= LONGEST_STANDING;
    let was_taken_back = consumer.change(|ledger| {
        // While `idle` is false they have a whole `interval`, as long as it is being answered.
        let could_start = is_blocked || ledger.gate.idle_since().is_some_and(is_standing);
        let must_take_back = could_start && ledger.first_waiting_since().is_some_and(is_standing);
        if must_take_back {
            ledger.release_waiting();
            ledger.gate.is_stuck = true;
        }
        must_take_back
    });
    if was_taken_back {
        debug!(
            "redis queue channel ({}): released the messages that stood behind a slow handler",
            consumer.keys.stream
        );
        consumer.call_for_filling();
    }
}

fn enforce(consumer: &Consumer, deadline: Duration) {
    let error = || format!("TimeoutError: the attempt ran past its deadline ({} ms)", deadline.as_millis());
    let ended = consumer.end_attempts(deadline, AbortReason::Deadline, || Outcome::Failed {
        error: error(),
        is_permanent: false,
    });
    if ended > 0 {
        warn!(
            "redis queue channel ({}): {} ran past the deadline",
            consumer.keys.stream,
            counted(ended, "attempt")
        );
        consumer.call_for_filling();
    }
}
