//! The active messages, and the queue of those that are read ahead.
//!
//! A message is in the queue exactly while its stage is `ReadAhead`. Only this file changes a stage or a payload, so
//! the queue, its byte count and the counts of the groups are always right.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::held_groups::{HeldGroups, Part};
use super::lateness::StartBy;
use super::suspects::SuspectPermit;
use super::turns::TurnShare;
use crate::context::mailbox::AttemptId;
use crate::model::{EntryId, Message, Ran};

pub struct ActiveMessages {
    all: FxHashMap<EntryId, Active>,
    queue: Queue,
    pub groups: HeldGroups,
    last_half: NonZeroU32,
}

#[derive(Default)]
struct Queue {
    ids: VecDeque<EntryId>,
    bytes: usize,
}

/// What the consumer knows of one active message.
pub struct Active {
    message: Arc<Message>,
    stage: Stage,
    pub ownership: Ownership,
    pub arrived: Instant,
    /// When Redis last started or renewed its lease, at the earliest.
    pub lease_from: Instant,
    /// Only a suspect has one.
    pub permit: Option<SuspectPermit>,
    pub is_cancelled: bool,
    /// Its handler has called a step in this attempt.
    pub has_steps: bool,
    pub has_children: bool,
    /// Redis has let it start, so a debounce can no longer replace it.
    pub is_start_allowed: bool,
    /// Only a message under a rate has one.
    pub start_by: Option<StartBy>,
    pub turn: TurnShare,
    /// After its batch was split: the number of its half.
    pub half: Option<NonZeroU32>,
    /// JSON text.
    pub progress: Option<Arc<str>>,
    pub ran: Option<Ran>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    ReadAhead,
    Running(AttemptId),
    /// Its outcome is decided, but not yet in Redis.
    Settling,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ownership {
    Ours,
    /// The entry was deleted, so nobody can take it over and nothing is left to renew.
    Trimmed,
    /// The lease ran out, and the message may be running elsewhere.
    Lost,
    /// Lost, and then delivered to us again, as happens when Redis loses the consumer group.
    Regained,
}

impl Stage {
    fn part(self) -> Option<Part> {
        Some(if self == Self::ReadAhead { Part::ReadAhead } else { Part::Busy })
    }
}

impl ActiveMessages {
    pub fn new(takes_batches: bool) -> Self {
        Self {
            all: FxHashMap::default(),
            queue: Queue::default(),
            groups: HeldGroups::new(takes_batches),
            last_half: NonZeroU32::MIN,
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn get(&self, id: EntryId) -> Option<&Active> {
        self.all.get(&id)
    }

    pub fn get_mut(&mut self, id: EntryId) -> Option<&mut Active> {
        self.all.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Active> {
        self.all.values()
    }

    /// In the order in which they will start.
    pub fn read_ahead(&self) -> impl Iterator<Item = &Active> {
        self.queue.ids.iter().filter_map(|id| self.all.get(id))
    }

    pub fn read_ahead_where(&self, mut is_chosen: impl FnMut(&Active) -> bool) -> Vec<EntryId> {
        self.read_ahead().filter(|active| is_chosen(active)).map(Active::id).collect()
    }

    pub fn read_ahead_count(&self) -> usize {
        self.queue.ids.len()
    }

    pub fn read_ahead_bytes(&self) -> usize {
        self.queue.bytes
    }

    /// A suspect goes to the front of the queue, because its permit keeps all other suspects waiting.
    pub fn add(&mut self, active: Active) {
        let (id, ids) = (active.id(), &mut self.queue.ids);
        if active.stage == Stage::ReadAhead {
            if active.permit.is_some() {
                ids.push_front(id)
            } else {
                ids.push_back(id)
            }
            self.queue.bytes += active.message.size();
        }
        self.groups.shift(&active.message, None, active.stage.part());
        self.all.insert(id, active);
    }

    pub fn add_all(&mut self, messages: Vec<Active>) {
        messages.into_iter().for_each(|active| self.add(active));
    }

    /// Gives an active message a newer payload. Returns None if it is not active.
    pub fn replace(&mut self, id: EntryId, message: &Arc<Message>) -> Option<&mut Active> {
        let active = self.all.get_mut(&id)?;
        if active.stage == Stage::ReadAhead {
            self.queue.bytes = self.queue.bytes + message.size() - active.message.size();
        }
        active.message = message.clone();
        Some(active)
    }

    pub fn move_rated_to_front(&mut self) {
        let can_wait = |id: &EntryId| self.all.get(id).is_none_or(|active| active.start_by.is_none());
        self.queue.ids.make_contiguous().sort_by_cached_key(can_wait);
    }

    pub fn first(&self) -> Option<EntryId> {
        self.queue.ids.front().copied()
    }

    /// Takes messages in the order of the queue, and gives each to `started`.
    pub fn start(&mut self, ids: &[EntryId], attempt: AttemptId, mut started: impl FnMut(&Arc<Message>)) {
        let mut passed = Vec::new();
        for id in ids {
            passed.extend(std::iter::from_fn(|| self.queue.ids.pop_front().filter(|queued| queued != id)));
            let Some(active) = self.all.get_mut(id) else { continue };
            self.queue.bytes -= active.message.size();
            active.set_stage(Stage::Running(attempt), &mut self.groups);
            started(&active.message);
        }
        passed.into_iter().rev().for_each(|id| self.queue.ids.push_front(id));
    }

    /// Puts running messages at the front of the queue, to start again by themselves.
    pub fn put_back(&mut self, half: &[EntryId]) {
        self.last_half = self.last_half.checked_add(1).unwrap_or(NonZeroU32::MIN);
        for id in half.iter().rev() {
            let Some(active) = self.all.get_mut(id) else { continue };
            self.queue.ids.push_front(*id);
            self.queue.bytes += active.message.size();
            active.set_stage(Stage::ReadAhead, &mut self.groups);
            (active.half, active.start_by) = (Some(self.last_half), None);
        }
    }

    /// Moves a message from any stage to `Settling`.
    pub fn begin_settling(&mut self, id: EntryId) -> Option<&mut Active> {
        let active = self.all.get_mut(&id)?;
        self.queue.remove(id, active);
        active.set_stage(Stage::Settling, &mut self.groups);
        Some(active)
    }

    pub fn remove(&mut self, id: EntryId) -> Option<Active> {
        let active = self.all.remove(&id)?;
        self.queue.remove(id, &active);
        self.groups.shift(&active.message, active.stage.part(), None);
        Some(active)
    }

    pub fn give_up_permits(&mut self) {
        self.all.values_mut().for_each(|active| active.permit = None);
    }
}

impl Queue {
    fn remove(&mut self, id: EntryId, active: &Active) {
        if active.stage == Stage::ReadAhead
            && let Some(at) = self.ids.iter().position(|queued| *queued == id)
        {
            self.ids.remove(at);
            self.bytes -= active.message.size();
        }
    }
}

impl Active {
    pub fn new(
        message: Arc<Message>,
        turn: TurnShare,
        permit: Option<SuspectPermit>,
        lease_from: Instant,
        arrived: Instant,
    ) -> Self {
        Self {
            message,
            stage: Stage::ReadAhead,
            ownership: Ownership::Ours,
            arrived,
            lease_from,
            permit,
            is_cancelled: false,
            has_steps: false,
            has_children: false,
            is_start_allowed: false,
            start_by: None,
            turn,
            half: None,
            progress: None,
            ran: None,
        }
    }

    pub fn id(&self) -> EntryId {
        self.message.id
    }

    pub fn message(&self) -> &Arc<Message> {
        &self.message
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    fn set_stage(&mut self, stage: Stage, groups: &mut HeldGroups) {
        groups.shift(&self.message, self.stage.part(), stage.part());
        self.stage = stage;
    }

    /// After a freeze or an outage its lease may have run out. It then waits until that is renewed.
    pub fn is_surely_ours(&self, lease: Duration, now: Instant) -> bool {
        self.ownership == Ownership::Trimmed || now < self.lease_from + lease
    }

    /// A later publish may replace a debounced message until it starts, unless its entry has been deleted.
    pub fn must_ask_to_start(&self) -> bool {
        self.message.is_debounced && !self.is_start_allowed && self.ownership != Ownership::Trimmed
    }
}
