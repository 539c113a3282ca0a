//! What becomes of a message, given how its attempt ended.

use super::parts::active::{Active, Ownership};
use crate::model::{Backoff, DeadReason, Move, Retry, Returned, Scope, plan_retry};
use crate::text::gist;

/// How an attempt ended.
#[derive(Clone)]
pub enum Outcome {
    Succeeded(Returned),
    Failed {
        error: String,
    },
    /// A failure, although the handler goes on.
    PastDeadline {
        error: String,
    },
    /// A failure that no retry can mend.
    Dead {
        reason: DeadReason,
        error: String,
    },
    /// The message does not fit the schema. `now_ms` is by Redis's clock.
    SchemaMismatch {
        error: String,
        now_ms: u64,
    },
    /// The handler has asked to run again later, with no retry spent.
    Later {
        wait_ms: u64,
        scope: Scope,
    },
    /// The message is given up, although the handler may go on.
    Released,
}

pub enum Verdict {
    Done(Returned),
    Move(Move),
    /// Retry once JavaScript answers again, and keep the lease until then. A handler that blocks the event loop would
    /// block the next process too.
    RetryWhenAnswered(Retry),
    Release,
    /// It belongs to another consumer now, so nothing is written.
    Forget,
}

pub fn decide(outcome: Outcome, active: &Active, backoff: Option<Backoff>, random: fn() -> f64) -> Verdict {
    let message = active.message();
    let dead = |reason, error| Verdict::Move(Move::DeadLetter { reason, error });
    let retry = |error: &str| plan_retry(&message.options, error, backoff, random());
    match outcome {
        // The work is done, whatever has happened to the message meanwhile.
        Outcome::Succeeded(returned) => Verdict::Done(returned),
        _ if active.ownership == Ownership::Lost => Verdict::Forget,
        _ if active.is_cancelled => Verdict::Move(Move::Cancel { has_started: true }),
        // We aborted its signal when the lease was lost, so the failure is not the message's fault.
        _ if active.ownership == Ownership::Regained => Verdict::Release,
        Outcome::Released => Verdict::Release,
        Outcome::Later { wait_ms, scope } => {
            let (put_off, wait_ms) = message.put_off.later(wait_ms);
            Verdict::Move(Move::Later { wait_ms, scope, put_off, schema_error: None })
        }
        // It waits for a while, in case a worker with a newer schema is being deployed.
        Outcome::SchemaMismatch { error, now_ms } => match message.put_off.after_mismatch(now_ms) {
            Some((put_off, wait_ms)) => Verdict::Move(Move::Later {
                wait_ms,
                scope: Scope::Message,
                put_off,
                schema_error: Some(gist(&error)),
            }),
            None => dead(DeadReason::Malformed, error),
        },
        Outcome::Dead { reason, error } => dead(reason, error),
        Outcome::Failed { error } => match retry(&error) {
            Some(retry) => Verdict::Move(Move::Retry(retry)),
            None => dead(DeadReason::Failed, error),
        },
        Outcome::PastDeadline { error } => match retry(&error) {
            Some(retry) => Verdict::RetryWhenAnswered(retry),
            None => dead(DeadReason::Failed, error),
        },
    }
}

impl Verdict {
    /// None unless it is a failure that counts against the message.
    pub fn will_retry(&self) -> Option<bool> {
        match self {
            Self::Move(Move::Retry(_)) | Self::RetryWhenAnswered(_) => Some(true),
            Self::Move(Move::DeadLetter { .. }) => Some(false),
            _ => None,
        }
    }
}
