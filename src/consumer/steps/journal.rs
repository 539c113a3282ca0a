//! An attempt's copy of its message's steps and news, and the writes that Redis has yet to confirm.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::model::Message;
use crate::model::steps::{Link, MAX_CHILDREN, News, Step, StepKind, StepState};
use crate::store::{
    Area, FamilyOrder, Range, StepSync, SyncDetails, Synced, Taken, budget, fence_of, stem_of,
};

/// The record's bound on the steps' numbers grows by this much, so most steps are stored without touching the record.
const COUNT_STEP: u64 = 8;
/// Each is many commands.
const MAX_ORDERS: usize = 32;

pub struct Journal {
    pub message: Arc<Message>,
    pub key: Arc<str>,
    stem: String,
    fence: Option<Arc<str>>,
    /// What the first answer has told. Until then nothing is known.
    pub opened: Option<Opened>,
    pub entries: IndexMap<String, Entry, FxBuildHasher>,
    /// The news that is yet to be acted on, by number.
    pub news: BTreeMap<u64, News>,
    pub seen: u64,
    pub syncs: u64,
    /// By family: how each child has ended.
    pub ends: FxHashMap<u32, Vec<Option<String>>>,
    entry_of_family: FxHashMap<u32, usize>,
    /// Of all results.
    pub bytes: usize,
    last_number: u64,
    last_order: u64,
    pub last_family: u32,
    count: u64,
    /// Redis's time in the latest answer, and when that request was sent. All news up to then is known.
    pub now_ms: u64,
    asked_at: Instant,
    to_read: Vec<Range>,
    writes: VecDeque<Write>,
    /// How many writes there have been, how many of those are sent, and how many Redis has confirmed.
    queued: u64,
    sent: u64,
    confirmed: u64,
    is_under_way: bool,
}

pub struct Opened {
    pub restarts: u64,
    pub round: u64,
    pub parks: u64,
    /// To the message's parent.
    pub link: Option<Link>,
}

pub struct Entry {
    number: u64,
    pub step: Step,
    pub is_called: bool,
}

/// What is stored in one script, or not at all.
#[derive(Default)]
pub struct Write {
    pub fields: Vec<(String, String)>,
    pub may_change: bool,
    pub taken: Option<Taken>,
    pub order: Option<FamilyOrder>,
    /// Its answer is to bring the time and the news.
    pub asks_news: bool,
}

/// Marks the writes so far, for what must wait until Redis has them.
#[derive(Clone, Copy, Default)]
pub struct Mark(u64);

impl Journal {
    pub fn new(message: Arc<Message>, now: Instant) -> Self {
        Self {
            key: message.key().into(),
            message,
            stem: String::new(),
            fence: None,
            opened: None,
            entries: IndexMap::default(),
            news: BTreeMap::new(),
            seen: 0,
            syncs: 0,
            ends: FxHashMap::default(),
            entry_of_family: FxHashMap::default(),
            bytes: 0,
            last_number: 0,
            last_order: 0,
            last_family: 0,
            count: 0,
            now_ms: 0,
            asked_at: now,
            to_read: Vec::new(),
            writes: VecDeque::new(),
            queued: 0,
            sent: 0,
            confirmed: 0,
            is_under_way: false,
        }
    }

    pub fn is_read(&self) -> bool {
        self.opened.is_some() && self.to_read.is_empty()
    }

    pub fn round(&self) -> u64 {
        self.opened.as_ref().map_or(0, |opened| opened.round)
    }

    /// Redis's time, at the latest. So a sleep that counts from it is never too short.
    pub fn ms_at(&self, at: Instant) -> u64 {
        self.now_ms + 1 + at.saturating_duration_since(self.asked_at).as_millis() as u64
    }

    pub fn instant_of(&self, ms: u64) -> Option<Instant> {
        self.asked_at.checked_add(Duration::from_millis(ms.saturating_sub(self.now_ms)))
    }

    pub fn step(&self, entry: usize) -> Option<&Step> {
        self.entries.get_index(entry).map(|(_, entry)| &entry.step)
    }

    pub fn step_mut(&mut self, entry: usize) -> Option<&mut Step> {
        self.entries.get_index_mut(entry).map(|(_, entry)| &mut entry.step)
    }

    /// For a step that is called for the first time. It is not written yet.
    pub fn add(&mut self, step: Step) -> usize {
        self.last_number += 1;
        self.entries
            .insert_full(step.name.clone(), Entry { number: self.last_number, step, is_called: true })
            .0
    }

    pub fn next_order(&mut self) -> u64 {
        self.last_order += 1;
        self.last_order
    }

    pub fn new_family(&mut self, entry: usize) -> u32 {
        self.last_family += 1;
        self.entry_of_family.insert(self.last_family, entry);
        self.last_family
    }

    pub fn field(&self, area: Area, number: u64) -> String {
        area.field(&self.stem, number)
    }
}

// Writing.
impl Journal {
    pub fn write(&mut self, write: Write) {
        self.writes.push_back(write);
        self.queued += 1;
    }

    /// Writes the step as it is now, together with `write`.
    pub fn save(&mut self, entry: usize, mut write: Write) {
        let Some((_, Entry { number, step, .. })) = self.entries.get_index(entry) else { return };
        write.fields.push((self.field(Area::Steps, *number), step.to_stored()));
        write.may_change = step.state != StepState::Done;
        self.write(write);
    }

    /// Gives the news, and the write that removes it.
    pub fn take_news(&mut self, number: u64) -> (News, Write) {
        let news = self.news.remove(&number).unwrap_or_default();
        let bytes = news.event.as_ref().map(|_| news.value.as_ref().map_or(0, String::len));
        (news, Write { taken: Some(Taken { number, bytes }), ..Write::default() })
    }

    pub fn ask_news(&mut self) {
        self.write(Write { asks_news: true, ..Write::default() });
    }

    pub fn mark(&self) -> Mark {
        Mark(self.queued)
    }

    pub fn has(&self, Mark(queued): Mark) -> bool {
        self.confirmed >= queued
    }

    pub fn is_written(&self) -> bool {
        self.has(self.mark())
    }

    pub fn wants_sync(&self) -> bool {
        !(self.is_under_way || self.is_read() && self.writes.is_empty())
    }

    pub fn begin_sync(&mut self) -> StepSync {
        let message = &self.message;
        let opens = self.opened.is_none();
        let mut details = SyncDetails {
            syncs: (!opens).then_some(self.syncs),
            is_plain: opens
                && message.message_id.is_none()
                && message.group.is_none()
                && message.priority == 0,
            count: self.count.max(self.last_number.max(1).next_multiple_of(COUNT_STEP)),
            seen: Some(self.seen).filter(|seen| *seen > 0),
            ranges: self.to_read.clone(),
            ..SyncDetails::default()
        };
        let (mut fields, mut bytes, mut may_change) = (Vec::new(), 0, false);
        let mut needs_details = !self.is_read() || details.count > self.count;
        while fields.len() + details.taken.len() < budget::MAX_ENTRIES
            && bytes < budget::MAX_BYTES
            && details.orders.len() < MAX_ORDERS
            && let Some(write) = self.writes.pop_front()
        {
            needs_details |= write.asks_news || write.taken.is_some() || write.order.is_some();
            bytes += write.fields.iter().map(|(_, value)| value.len()).sum::<usize>();
            bytes += write.taken.as_ref().and_then(|taken| taken.bytes).unwrap_or(0);
            if fields.is_empty() {
                fields = write.fields
            } else {
                fields.extend(write.fields)
            }
            may_change |= write.may_change;
            details.taken.extend(write.taken);
            details.orders.extend(write.order);
            self.sent += 1;
        }
        if self.is_read() && self.writes.is_empty() && !details.taken.is_empty() {
            details.first = Some(self.news.keys().next().map_or(self.seen + 1, |first| *first));
        }
        (self.count, self.is_under_way) = (details.count, true);
        let is_quick = !(needs_details || may_change || fields.is_empty());
        StepSync {
            message: self.message.clone(),
            key: self.key.clone(),
            fence: self.fence.clone().filter(|_| is_quick),
            fields,
            may_change,
            details,
        }
    }

    pub fn stored(&mut self) {
        (self.confirmed, self.is_under_way) = (self.sent, false);
    }
}

// Reading.
impl Journal {
    pub fn synced(&mut self, answer: Synced, now_ms: u64, asked_at: Instant) {
        if self.opened.is_none() {
            let Synced { restarts, round, parks, families, count, .. } = answer;
            let link = answer.link.and_then(|link| serde_json::from_str(&link).ok());
            self.key = answer.key.map_or_else(|| self.key.clone(), Arc::from);
            self.stem = stem_of(&self.key, restarts);
            self.fence = Some(fence_of(&self.stem));
            (self.last_family, self.count) = (families, count.max(self.count));
            self.opened = Some(Opened { restarts, round, parks, link });
        }
        (self.now_ms, self.asked_at, self.seen, self.to_read) = (now_ms, asked_at, answer.news, answer.left);
        self.syncs = answer.syncs;
        for (area, number, value) in answer.found {
            match area {
                Area::Steps => self.found_step(number, &String::from_utf8_lossy(&value)),
                Area::Ends(family) => {
                    let place = self
                        .ends
                        .get_mut(&family)
                        .and_then(|ends| ends.get_mut(number.checked_sub(1)? as usize));
                    place
                        .into_iter()
                        .for_each(|end| *end = Some(String::from_utf8_lossy(&value).into_owned()));
                }
                _ => self.found_news(number, rmp_serde::from_slice(&value).unwrap_or_default()),
            }
        }
    }

    fn found_step(&mut self, number: u64, stored: &str) {
        self.last_number = self.last_number.max(number);
        let Some(step) = Step::from_stored(stored) else { return };
        self.last_order = self.last_order.max(step.ended.map_or(0, |(order, _)| order));
        self.bytes += step.value.as_ref().filter(|_| step.state == StepState::Done).map_or(0, String::len);
        if let Some(children) = &step.children {
            self.entry_of_family.insert(children.family, self.entries.len());
            if step.state == StepState::Done && step.value.is_none() {
                self.read_ends(children.family, children.total);
            }
        }
        self.entries.insert(step.name.clone(), Entry { number, step, is_called: false });
    }

    /// All steps come before any news.
    fn found_news(&mut self, number: u64, news: News) {
        let step = news.family.and_then(|family| self.step(*self.entry_of_family.get(&family)?));
        let awaited =
            step.filter(|step| step.state == StepState::Waiting).and_then(|step| step.children.as_ref());
        let ended = awaited.filter(|it| (Some(it.family), it.round) == (news.family, news.round));
        let is_for_later = ended.is_some() || news.event.is_some() || news.is_cancel || news.late.is_some();
        if let Some((family, total)) = ended.map(|children| (children.family, children.total)) {
            self.read_ends(family, total);
        }
        if news.ends_sleeps {
            self.end_sleeps(news.at);
        }
        self.news.insert(number, news);
        if !is_for_later {
            let (_, write) = self.take_news(number);
            self.write(write);
        }
    }

    fn read_ends(&mut self, family: u32, total: usize) {
        let total = total.min(MAX_CHILDREN);
        self.ends.insert(family, vec![None; total]);
        self.to_read.push(Range(Area::Ends(family), 1, total as u64));
    }

    fn end_sleeps(&mut self, at: u64) {
        let is_sleep = |step: &&mut Step| {
            step.state == StepState::Waiting && matches!(step.kind, StepKind::Sleep | StepKind::Run)
        };
        for entry in 0..self.entries.len() {
            if let Some(step) = self.step_mut(entry).filter(is_sleep) {
                step.until = step.until.min(Some(at));
                self.save(entry, Write::default());
            }
        }
    }
}
