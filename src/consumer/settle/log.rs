//! Counts and logs the moves that Redis has made.

use tracing::{info, warn};

use crate::consumer::state::State;
use crate::model::{Move, PutOff, Retry, Settlement, retried};
use crate::text::{counted, gist};

const LOGGED_PUT_OFFS: [u64; 5] = [10, 100, 1000, 10_000, 100_000];

pub fn log_moves(state: &State, moved: &[Settlement], evicted: u64) {
    let (metrics, channel) = (&state.metrics, &state.channel.name);
    for Settlement { message, to, .. } in moved {
        match to {
            Move::Release { .. } | Move::PassBy => metrics.released.add(1),
            Move::Park(_) => metrics.parked.add(1),
            Move::Clear => {}
            Move::Later { wait_ms, put_off: PutOff { count, .. }, schema_error, .. } => {
                metrics.released.add(1);
                metrics.put_off.add(1);
                let id = message.message_id();
                if let Some(error) =
                    schema_error.as_ref().filter(|_| message.put_off.mismatch_since.is_none())
                {
                    warn!(
                        "redis queue channel ({channel}): message {id} is put off for up to 15 minutes, for a worker whose schema it fits: {error}"
                    );
                } else if LOGGED_PUT_OFFS.contains(count) {
                    warn!(
                        "redis queue channel ({channel}): message {id} was put off {count} times in a row, and runs again in {wait_ms} ms"
                    );
                }
            }
            Move::Cancel { .. } => {
                info!("redis queue channel ({channel}): message {} was cancelled", message.message_id())
            }
            Move::Retry(Retry { options, wait_ms, error }) => {
                metrics.retried.add(1);
                let (id, attempt) = (message.message_id(), retried(options));
                let when = if *wait_ms == 0 { "in its turn".to_owned() } else { format!("in {wait_ms} ms") };
                info!(
                    "redis queue channel ({channel}): message {id} failed on attempt {attempt}, and runs again {when}: {error}"
                );
            }
            Move::DeadLetter { reason, error } => {
                metrics.dead(*reason).add(1);
                let (id, reason, error) = (message.message_id(), reason.name(), gist(error));
                warn!(
                    "redis queue channel ({channel}): message {id} became a dead letter, {reason}: {error}"
                );
            }
        }
    }
    if evicted > 0 {
        metrics.evicted.add(evicted);
        let (count, limit) = (
            counted(evicted, "dead letter"),
            state.read(|ledger| ledger.settings().policy(state.channel.policy)).dead_letter_max_len,
        );
        warn!(
            "redis queue channel ({channel}): {count} evicted for good, the oldest, to keep deadLetterMaxLen ({limit})"
        );
    }
}
