//! The groups whose messages a consumer of batches has. Redis gives it many messages of a group at once, so the order
//! among those is kept here: none starts until the outcomes of all that have started are in Redis.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::model::{EntryId, Message};
use crate::store::HeldGroup;

/// Redis spends a few commands on each.
const MAX_ASKED_AT_ONCE: usize = 64;

/// It stays empty for a consumer that takes one message at a time.
#[derive(Default)]
pub struct HeldGroups {
    is_used: bool,
    all: HashMap<String, Group>,
    totals: Totals,
    /// The open groups that no request is under way for.
    to_ask: VecDeque<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    ReadAhead,
    /// Running or settling.
    Busy,
}

#[derive(Default)]
struct Group {
    read_ahead: usize,
    busy: usize,
    last: Arc<Message>,
    /// No message after this one may start.
    ends_at: Option<EntryId>,
    /// Redis has given it anew, so it has the outcomes of the busy messages, and only its answer is missing.
    is_anew: bool,
    /// Redis is to be asked for its next messages, or is being asked.
    is_open: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    /// The messages that are read ahead in any group, and those of them that wait for a busy one.
    pub read_ahead: usize,
    pub blocked: usize,
    /// The groups that have messages which could start.
    pub free: usize,
    pub open: usize,
}

impl Totals {
    fn count(&mut self, group: &Group, change: fn(usize, usize) -> usize) {
        self.read_ahead = change(self.read_ahead, group.read_ahead);
        self.blocked = change(self.blocked, if group.busy > 0 { group.read_ahead } else { 0 });
        self.free = change(self.free, usize::from(group.is_free()));
        self.open = change(self.open, usize::from(group.is_open));
    }
}

impl Group {
    fn is_free(&self) -> bool {
        self.read_ahead > 0 && self.busy == 0
    }

    fn may_grow(&self, size: usize) -> bool {
        (1..size).contains(&self.read_ahead) && (self.busy == 0 || self.is_anew) && self.ends_at.is_none()
    }
}

impl HeldGroups {
    pub fn new(is_used: bool) -> Self {
        Self { is_used, ..Self::default() }
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// An entry of the stream has no order to keep, whatever its fields say.
    pub fn name_of<'a>(&self, message: &'a Message) -> Option<&'a str> {
        message.group.as_deref().filter(|_| self.is_used && message.id.is_in_turn())
    }

    fn of(&self, message: &Message) -> Option<&Group> {
        self.all.get(self.name_of(message)?)
    }

    pub fn read_ahead_in(&self, name: &str) -> usize {
        self.all.get(name).map_or(0, |group| group.read_ahead)
    }

    pub fn is_busy(&self, message: &Message) -> bool {
        self.of(message).is_some_and(|group| group.busy > 0)
    }

    pub fn is_open(&self, message: &Message) -> bool {
        self.of(message).is_some_and(|group| group.is_open)
    }

    pub fn has_ended(&self, message: &Message) -> bool {
        self.of(message).is_some_and(|group| group.ends_at.is_some())
    }

    /// Counts a message that arrives, changes its stage or leaves.
    pub fn shift(&mut self, message: &Arc<Message>, from: Option<Part>, to: Option<Part>) {
        let Some(name) = self.name_of(message).filter(|_| from != to) else { return };
        if from.is_none() && !self.all.contains_key(name) {
            self.all.insert(name.to_owned(), Group::default());
        }
        self.change(name, |group| {
            for (part, count) in [(Part::ReadAhead, &mut group.read_ahead), (Part::Busy, &mut group.busy)] {
                *count =
                    (*count + usize::from(to == Some(part))).saturating_sub(usize::from(from == Some(part)));
            }
            group.is_anew &= from != Some(Part::ReadAhead);
            if from.is_none() {
                group.last = message.clone();
            }
        });
    }

    /// Lets no message after `id` start. Returns whether any such may be read ahead.
    pub fn end_at(&mut self, name: &str, id: EntryId) -> bool {
        let end = |group: &mut Group| {
            let is_sooner = group.ends_at.is_none_or(|known| id < known);
            group.ends_at = if is_sooner { Some(id) } else { group.ends_at };
            is_sooner && group.read_ahead > 0
        };
        self.change(name, end) == Some(true)
    }

    pub fn begin_anew(&mut self, name: &str) {
        self.change(name, |group| (group.ends_at, group.is_anew) = (None, true));
    }

    /// An open group is remembered even when it is empty, so that late messages learn that it has ended.
    fn change<T>(&mut self, name: &str, act: impl FnOnce(&mut Group) -> T) -> Option<T> {
        let group = self.all.get_mut(name)?;
        self.totals.count(group, usize::saturating_sub);
        let result = act(group);
        self.totals.count(group, usize::saturating_add);
        if group.read_ahead + group.busy == 0 && !group.is_open {
            self.all.remove(name);
        }
        Some(result)
    }
}

// Asking for more of them, until each has a batch of `size`.
impl HeldGroups {
    pub fn open(&mut self, name: String, size: usize) {
        let open = |group: &mut Group| group.may_grow(size) && !std::mem::replace(&mut group.is_open, true);
        if self.change(&name, open) == Some(true) {
            self.to_ask.push_back(name);
        }
    }

    pub fn open_all(&mut self, size: usize) {
        Vec::from_iter(self.all.keys().cloned()).into_iter().for_each(|name| self.open(name, size));
    }

    pub fn close(&mut self, name: &str) {
        self.change(name, |group| group.is_open = false);
    }

    pub fn close_all(&mut self) {
        self.to_ask.clear();
        Vec::from_iter(self.all.keys().cloned()).iter().for_each(|name| self.close(name));
    }

    pub fn has_any_to_ask(&self) -> bool {
        !self.to_ask.is_empty()
    }

    pub fn begin_asking(&mut self, size: usize) -> Vec<HeldGroup> {
        let mut asked = Vec::new();
        while asked.len() < MAX_ASKED_AT_ONCE
            && let Some(name) = self.to_ask.pop_front()
        {
            match self.all.get(&name).filter(|group| group.may_grow(size)) {
                Some(Group { read_ahead, last, .. }) => {
                    asked.push(HeldGroup {
                        group: name,
                        count: *read_ahead,
                        id: last.id,
                        key: last.key().into(),
                    });
                }
                None => self.close(&name),
            }
        }
        asked
    }
}
