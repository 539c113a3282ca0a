//! Every message that a consumer holds, from its arrival until its outcome is in Redis: `admit`, `start_next`,
//! `finish`, then `acknowledged` or `moved`. The consumer's decisions are made here, with no I/O and no clock.

mod account;
mod cancelling;
mod clearing;
mod debounced;
mod gate;
mod hung;
mod leases;
mod needs;
mod orphans;
mod outbox;
mod overdue;
mod pace;
mod progress;
mod punctuality;
mod quiet;
mod releasing;
mod suspects;
mod taking;
mod turns;
mod watching;

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::account::Account;
use self::clearing::Clearing;
use self::gate::Gate;
use self::hung::Aborted;
pub use self::needs::{Need, Notification, Sweeping};
pub use self::orphans::{Orphan, OrphanKind, Orphans};
use self::outbox::Outbox;
use self::overdue::Overdue;
use self::pace::Pace;
use self::punctuality::{Punctuality, StartBy};
use self::quiet::Activity;
use self::suspects::is_suspect;
pub use self::suspects::{SuspectPermit, SuspectPermits, suspect_deliveries};
pub use self::taking::{Cut, Step};
pub use self::turns::Request;
use self::turns::{HeldTurn, Turns};
use super::timers::{SUSPECT_DELAY, Timers, in_ms};
use crate::context::mailbox::AttemptId;
use crate::model::{
    Backoff, DeadReason, Destination, EntryId, KeptOutcome, Message, Move, Ran, Returned, Scope, Settings,
    Settlement, Success, plan_retry,
};
use crate::store::Moved;
use crate::text::gist;

#[derive(Clone, Debug)]
pub struct Rules {
    pub name: String,
    pub slots: usize,
    pub read_ahead: usize,
    pub interval: Duration,
    pub timers: Timers,
    pub deadline: Option<Duration>,
    pub max_deliveries: u64,
    pub backoff: Option<Backoff>,
    pub permits: &'static SuspectPermits,
}

pub struct Ledger {
    pub orphans: Orphans,
    pub outbox: Outbox,
    pub has_live_peer: bool,
    /// Since when the channel has had a subscriber without a break, by Redis's clock.
    pub served_since: Option<u64>,
    /// As the last survey found them. They override `rules`.
    pub settings: Settings,
    rules: Rules,
    gate: Gate,
    pace: Pace,
    turns: Turns,
    punctuality: Punctuality,
    clearing: Option<Clearing>,
    sweep: Option<Sweeping>,
    activity: Activity,
    held: FxHashMap<EntryId, Held>,
    unstarted: VecDeque<EntryId>,
    unstarted_bytes: usize,
    running: FxHashMap<AttemptId, Run>,
    aborted: Aborted,
    overdue: BTreeMap<EntryId, Overdue>,
    /// The entries that the last survey found cancelled, whoever holds them.
    cancelled: FxHashSet<EntryId>,
    unwritten_progress: FxHashSet<EntryId>,
    last_attempt: AttemptId,
    is_reading: bool,
    is_start_asked: bool,
    next_watch: Instant,
    is_survey_due: bool,
    is_promotion_due: bool,
    is_scheduling_due: bool,
    notifications: Vec<Notification>,
}

struct Held {
    message: Arc<Message>,
    stage: Stage,
    ownership: Ownership,
    arrived: Instant,
    /// The lease runs from no earlier than this.
    confirmed: Instant,
    permit: Option<SuspectPermit>,
    is_cancelled: bool,
    /// It is debounced, and Redis has let it start.
    is_allowed: bool,
    /// JSON text.
    progress: Option<Arc<str>>,
    ran: Option<Ran>,
    /// It counts towards a lease of turns.
    has_lease: bool,
    turn: Option<Box<HeldTurn>>,
    start_by: Option<StartBy>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unstarted,
    Running(AttemptId),
    Settling,
}

#[derive(Clone, Copy, PartialEq)]
enum Ownership {
    Kept,
    /// The entry was deleted, so nobody can take it over and nothing is left to renew.
    Trimmed,
    Lost,
    /// Lost, and then delivered to us again, as happens when Redis loses the consumer group.
    Regained,
}

#[derive(Clone, Copy)]
pub struct Run {
    pub entry: EntryId,
    /// When its message began to wait, by Redis's clock.
    pub since: u64,
    pub started: Instant,
    /// Set once it has ended in a failure that counts.
    pub will_retry: Option<bool>,
}

pub struct Arrival {
    pub messages: Vec<Message>,
    pub asked: usize,
    /// When the command was sent: its reply may have lain in a frozen process for any time.
    pub sent: Instant,
    pub permit: Option<SuspectPermit>,
}

#[derive(Clone)]
pub enum Outcome {
    Succeeded(Returned),
    Failed {
        error: String,
    },
    /// A failure whose handler goes on.
    PastDeadline {
        error: String,
    },
    /// A failure that no retry can mend.
    Dead {
        reason: DeadReason,
        error: String,
    },
    /// It does not fit the schema. `now_ms` is by Redis's clock.
    Misfit {
        error: String,
        now_ms: u64,
    },
    /// It is to run again, with no retry spent.
    Later {
        wait_ms: u64,
        scope: Scope,
    },
    /// The handler goes on, but the message is given up.
    Released,
}

impl Ledger {
    pub fn new(rules: Rules, now: Instant) -> Self {
        Self {
            orphans: Orphans::new(rules.max_deliveries),
            outbox: Outbox::default(),
            has_live_peer: false,
            served_since: None,
            settings: Settings::default(),
            gate: Gate::new(rules.interval),
            // With one delivery, a crash would kill every message that was read ahead.
            pace: Pace::new(if rules.max_deliveries == 1 { 0 } else { rules.read_ahead }),
            turns: Turns::default(),
            punctuality: Punctuality::default(),
            clearing: None,
            sweep: None,
            activity: Activity::Recent,
            rules,
            held: FxHashMap::default(),
            unstarted: VecDeque::new(),
            unstarted_bytes: 0,
            running: FxHashMap::default(),
            aborted: Aborted::default(),
            overdue: BTreeMap::new(),
            cancelled: FxHashSet::default(),
            unwritten_progress: FxHashSet::default(),
            last_attempt: 0,
            is_reading: false,
            is_start_asked: false,
            next_watch: now,
            is_survey_due: false,
            is_promotion_due: false,
            is_scheduling_due: false,
            notifications: Vec::new(),
        }
    }

    /// `id` is an entry's, or stands for a lease of turns.
    pub fn holds(&self, id: EntryId) -> bool {
        if id.is_in_turn() { self.holds_lease(id.lease()) } else { self.held.contains_key(&id) }
    }

    pub fn held_ids(&self) -> FxHashSet<EntryId> {
        self.held.keys().copied().chain(self.leases().map(|lease| lease.in_turn(0))).collect()
    }

    pub fn active_count(&self) -> usize {
        self.held.len()
    }

    pub fn running_messages(&self) -> Vec<(Arc<Message>, Instant)> {
        let message_of = |run: &Run| Some((self.held.get(&run.entry)?.message.clone(), run.started));
        self.running.values().filter_map(message_of).collect()
    }

    fn free_slots(&self) -> usize {
        self.rules.slots.saturating_sub(self.running.len())
    }

    pub fn admit(&mut self, Arrival { messages, asked, sent, mut permit }: Arrival, now: Instant) {
        self.pace.arrived(messages.len(), messages.iter().map(Message::size).sum(), asked);
        self.pace.grow_back(now);
        if !messages.is_empty() {
            self.wake();
            if self.free_slots() > 0 {
                self.request_fill();
            }
        }
        for message in messages {
            self.hold(message, sent, &mut permit, now);
        }
    }

    fn hold(&mut self, message: Message, sent: Instant, permit: &mut Option<SuspectPermit>, now: Instant) {
        let (id, size, message) = (message.id, message.size(), Arc::new(message));
        self.reattach(id);
        if let Some(held) = self.held.get_mut(&id) {
            // Never started twice: the attempt that we have stands for this delivery too.
            if held.stage == Stage::Unstarted {
                self.unstarted_bytes = self.unstarted_bytes + size - held.message.size();
            }
            let was_lost = matches!(held.ownership, Ownership::Lost | Ownership::Regained);
            held.ownership = if was_lost { Ownership::Regained } else { Ownership::Kept };
            (held.message, held.arrived, held.confirmed) = (message, now, sent);
            return;
        }
        let is_suspect = self.is_suspect(&message);
        let permit = is_suspect.then(|| permit.take().or_else(|| self.rules.permits.take())).flatten();
        let refusal = self.refusal(&message, sent, is_suspect && permit.is_none());
        let mut held = Held {
            message,
            stage: Stage::Unstarted,
            ownership: Ownership::Kept,
            arrived: now,
            confirmed: sent,
            permit,
            is_cancelled: false,
            is_allowed: false,
            progress: None,
            ran: None,
            has_lease: false,
            turn: None,
            start_by: None,
        };
        self.turns.take_on(&mut held);
        self.held.insert(id, held);
        match refusal {
            Some(Move::Release { wait_ms: 0 }) => self.release(id),
            Some(to) => self.settle(id, to),
            None => {
                self.unstarted_bytes += size;
                if is_suspect { self.unstarted.push_front(id) } else { self.unstarted.push_back(id) }
            }
        }
    }

    /// The one way by which a message is held no more.
    fn forget(&mut self, id: EntryId) {
        if let Some(mut held) = self.held.remove(&id) {
            self.turns.let_go(&mut held);
        }
    }

    fn is_suspect(&self, message: &Message) -> bool {
        is_suspect(message.deliveries(), self.rules.max_deliveries)
    }

    /// Suspects may arrive together. Those without the permit must be back in Redis before it can crash them.
    fn suspect_must_wait(&self) -> bool {
        self.is_suspect_next()
            && self.outbox.moves(Destination::Delayed).iter().any(|each| self.is_suspect(&each.message))
    }

    fn is_suspect_next(&self) -> bool {
        !self.rules.permits.has_free()
            && self
                .unstarted
                .front()
                .and_then(|id| self.held.get(id))
                .is_some_and(|held| held.permit.is_some())
    }

    fn refusal(&mut self, message: &Message, sent: Instant, lacks_permit: bool) -> Option<Move> {
        if !self.cancelled.is_empty() && self.cancelled.contains(&message.id) {
            Some(Move::Cancel { has_started: message.count > 1 })
        } else if let Some(defect) = message.defect {
            Some(Move::DeadLetter { reason: DeadReason::Malformed, error: defect.to_owned() })
        } else if message.deliveries() > self.rules.max_deliveries {
            let crashes = message.deliveries() - 1;
            let error = format!("its process died or lost the lease on each of {crashes} deliveries");
            Some(Move::DeadLetter { reason: DeadReason::Crashed, error })
        } else if self.clearing.as_mut().is_some_and(|clearing| clearing.takes(message, sent)) {
            Some(Move::Clear)
        } else if self.gate.turns_away()
            || (self.is_putting_back() && message.count == 1 && !message.id.is_in_turn())
            || (message.count > 1
                && (self.settings.has_rate || self.settings.has_limits && !self.is_suspect(message)))
        {
            // Under a limit a recovered message is asked for anew, so that its start counts. Without a rate a
            // suspect stays, since several would come at once.
            Some(Move::Release { wait_ms: 0 })
        } else if self.has_live_peer
            && message.avoids.as_ref().is_some_and(|(_, name)| *name == self.rules.name)
        {
            Some(Move::PassBy)
        } else {
            lacks_permit.then_some(Move::Release { wait_ms: in_ms(SUSPECT_DELAY) })
        }
    }

    /// `clock` is read only when there is something to start, which the last call of each fill has not.
    pub fn start_next(
        &mut self,
        clock: impl FnOnce() -> Instant,
    ) -> Option<(AttemptId, Arc<Message>, Instant)> {
        self.gate.awaits_fill = false;
        if self.free_slots() == 0 || !self.gate.may_start() || self.suspect_must_wait() {
            return None;
        }
        let (held, now) = (self.held.get_mut(self.unstarted.front()?)?, clock());
        // After a freeze or an outage it may be running elsewhere, so it waits for its renewal.
        if held.ownership != Ownership::Trimmed && now >= held.confirmed + self.rules.timers.lease {
            return None;
        }
        if held.must_ask() {
            self.is_start_asked = true;
            return None;
        }
        if held.start_by.is_some_and(|by| !self.punctuality.allows(by, now)) {
            self.release_late();
            return None;
        }
        self.unstarted.pop_front();
        self.unstarted_bytes -= held.message.size();
        self.last_attempt += 1;
        held.stage = Stage::Running(self.last_attempt);
        self.running.insert(
            self.last_attempt,
            Run { entry: held.message.id, since: held.message.since(), started: now, will_retry: None },
        );
        self.pace.started(now);
        Some((self.last_attempt, held.message.clone(), now))
    }

    /// The handler has returned. None when the attempt had already been ended.
    pub fn finish(&mut self, attempt: AttemptId, outcome: Outcome, now: Instant) -> Option<Run> {
        self.handler_returned(attempt);
        self.end_attempt(attempt, outcome, now)
    }

    fn end_attempt(&mut self, attempt: AttemptId, outcome: Outcome, now: Instant) -> Option<Run> {
        let mut run = self.running.remove(&attempt)?;
        self.pace.finished(now, !self.running.is_empty());
        // So that `idle` is asked before a message is read for this slot.
        self.gate.awaits_fill |= self.unstarted.is_empty();
        let (id, held) = (run.entry, self.held.get_mut(&run.entry)?);
        let outcome = if self.gate.has_aborted { Outcome::Released } else { outcome };
        held.ran = Some(Ran(run.started, now));
        let is_past_deadline = matches!(outcome, Outcome::PastDeadline { .. });
        match (outcome, held.ownership) {
            (Outcome::Succeeded(returned), _) => {
                held.stage = Stage::Settling;
                let Held { message, progress, is_cancelled, ran, .. } = &*held;
                let kept = KeptOutcome::of(message, progress, returned, *ran).map(Arc::new);
                // An earlier holder may have left progress.
                let has_notes = *is_cancelled || progress.is_some() || message.count > 1;
                let may_have_record = has_notes || kept.is_some() || message.message_id.is_some();
                let next = if self.gate.is_halted() { None } else { self.turns.next_after(held, now) };
                let success = Success { id, message: may_have_record.then(|| message.clone()), kept, next };
                // With the request for the next message, it takes one round trip less.
                let is_asked = id.is_in_turn() || self.turns.is_limited;
                if is_asked { &mut self.turns.successes } else { &mut self.outbox.successes }.push(success);
            }
            (_, Ownership::Lost) => self.forget(id),
            _ if held.is_cancelled => self.settle(id, Move::Cancel { has_started: true }),
            // We aborted its signal, so the failure is not the message's.
            (_, Ownership::Regained) => self.settle(id, Move::Release { wait_ms: 0 }),
            (Outcome::Released, _) => self.release(id),
            (Outcome::Later { wait_ms, scope }, _) => {
                let (put_off, wait_ms) = held.message.put_off.later(wait_ms);
                self.settle(id, Move::Later { wait_ms, scope, put_off, misfit: None });
                if scope == Scope::Channel {
                    self.update_rest();
                }
            }
            (Outcome::Misfit { error, now_ms }, _) => {
                let later = held.message.put_off.misfit(now_ms).map(|(put_off, wait_ms)| Move::Later {
                    wait_ms,
                    scope: Scope::Message,
                    put_off,
                    misfit: Some(gist(&error)),
                });
                run.will_retry = later.is_none().then_some(false);
                self.settle(id, later.unwrap_or(Move::DeadLetter { reason: DeadReason::Malformed, error }));
            }
            (Outcome::Dead { reason, error }, _) => {
                run.will_retry = Some(false);
                self.settle(id, Move::DeadLetter { reason, error })
            }
            (Outcome::Failed { error } | Outcome::PastDeadline { error }, _) => {
                let backoff = self.settings.backoff(self.rules.backoff);
                let retry = plan_retry(&held.message.options, &error, backoff, fastrand::f64());
                run.will_retry = Some(retry.is_some());
                match retry {
                    Some(retry) if is_past_deadline => {
                        held.stage = Stage::Settling;
                        self.overdue.insert(id, Overdue { since: now, retry });
                    }
                    Some(retry) => self.settle(id, Move::Retry(retry)),
                    None => self.settle(id, Move::DeadLetter { reason: DeadReason::Failed, error }),
                }
            }
        }
        Some(run)
    }

    fn settle(&mut self, id: EntryId, to: Move) {
        if let Some(held) = self.held.get_mut(&id) {
            held.stage = Stage::Settling;
            let trimmed = held.ownership == Ownership::Trimmed;
            self.outbox.push(Settlement {
                message: held.message.clone(),
                to,
                trimmed,
                ran: held.ran,
                progress: held.progress.clone(),
            });
        }
    }

    /// Redis has the first `count` successes of the outbox.
    pub fn acknowledged(&mut self, count: usize) {
        for success in self.outbox.successes.drain(..count) {
            self.held.remove(&success.id);
        }
        self.may_have_freed();
    }

    /// Redis has answered for the first moves of the outbox, which were `sent` so. Returns those that it made.
    pub fn moved(&mut self, to: Destination, sent: &[Settlement], results: Vec<Moved>) -> Vec<Settlement> {
        let mut done = Vec::new();
        for (as_sent, result) in sent.iter().zip(results) {
            let Some(settlement) = self.outbox.pop(to) else { break };
            // A renewal may have found it trimmed while this batch was under way.
            let is_newly_trimmed = result == Moved::NotOurs && settlement.trimmed && !as_sent.trimmed;
            if result == Moved::Cancelled {
                let has_started = !matches!(settlement.to, Move::Release { .. } | Move::PassBy);
                self.outbox.push(Settlement { to: Move::Cancel { has_started }, ..settlement });
            } else if (result == Moved::Trimmed || is_newly_trimmed) && settlement.message.defect.is_none() {
                self.outbox.push(Settlement { trimmed: true, ..settlement });
            } else {
                self.forget(settlement.message.id);
                done.extend((result == Moved::Done).then_some(settlement));
            }
        }
        self.may_have_freed();
        if self.gate.is_resting {
            self.update_rest();
        }
        if self.is_suspect_next() {
            self.request_fill();
        }
        self.is_promotion_due |= to == Destination::Delayed;
        self.is_survey_due |= sent.iter().any(|each| each.to == Move::Clear);
        done
    }

    /// Their handlers are gone for good, so they are left to run out like those of a crashed process.
    pub fn forget_running(&mut self) {
        let overdue = std::mem::take(&mut self.overdue).into_keys();
        for id in Vec::from_iter(self.running.drain().map(|(_, run)| run.entry).chain(overdue)) {
            self.turns.abandon(id);
            self.forget(id);
        }
    }

    pub fn give_up_permits(&mut self) {
        self.held.values_mut().for_each(|held| held.permit = None);
    }
}
