//! One script brings at most a few hundred messages, so a batch takes several. A request names the groups of which we
//! have too few, and Redis adds their next messages if all that it has given of them are still ours.

use crate::consumer::ledger::parts::active::Active;
use crate::consumer::ledger::{Ledger, suspect_deliveries};
use crate::consumer::timers::in_ms;
use crate::model::{EntryId, Message};
use crate::store::{Admission, BatchRequest, Survey};

impl Ledger {
    pub(in crate::consumer::ledger) fn is_gathering(&self) -> bool {
        self.options.batching.is_some() && self.active.read_ahead_count() > 0
    }

    /// How many places the messages that could start take in batches. None without batches.
    pub(in crate::consumer::ledger) fn places_in_batches(&self) -> Option<usize> {
        let (batching, groups) = (self.options.batching?, self.active.groups.totals());
        Some(match batching.is_by_group {
            false => self.pooled_count(),
            // The rest of an open group is wanted at once, whatever else there is.
            true if groups.open > 0 => 0,
            true => self.pooled_count() + groups.free * batching.size,
        })
    }

    /// The messages that could start, without those that have a batch for their group alone.
    pub(super) fn pooled_count(&self) -> usize {
        let (groups, is_by_group) =
            (self.active.groups.totals(), self.options.batching.is_some_and(|it| it.is_by_group));
        self.active.read_ahead_count().saturating_sub(if is_by_group {
            groups.read_ahead
        } else {
            groups.blocked
        })
    }

    /// A batch waits to learn whether the stream has more, so the next read must not block.
    pub fn awaits_read(&self) -> bool {
        self.is_gathering() && self.gathering.is_cut_short && !self.turn_requests.uses_turns()
    }

    /// Whether a fetch is about to tell that there are more messages, or that there are none.
    pub(super) fn expects_more(&self) -> bool {
        let requests = &self.turn_requests;
        let will_ask = requests.is_due() || requests.is_under_way() || self.turns.has_unwritten();
        self.gathering.is_cut_short && (will_ask || !requests.uses_turns())
    }

    pub(in crate::consumer::ledger) fn expect_no_more(&mut self) {
        self.gathering.is_cut_short = false;
        if self.is_gathering() {
            self.request_fill();
        }
    }

    pub(in crate::consumer::ledger) fn begin_batch_request(&mut self, count: usize) -> Option<BatchRequest> {
        let batching = self.options.batching?;
        let (free, window) = self.places();
        let taken = self.active.groups.totals().free + self.pooled_count() / batching.size;
        let size = self.caution.group_size(batching.size);
        Some(BatchRequest {
            size,
            most: batching.is_by_group.then(|| ((free + window) / batching.size).saturating_sub(taken)),
            wait_ms: Some(in_ms(batching.wait)).filter(|ms| *ms > 0 && batching.is_by_group),
            suspects_from: *suspect_deliveries(self.options.max_deliveries).start(),
            held: if count > 0 { self.active.groups.begin_asking(size) } else { Vec::new() },
        })
    }

    pub(in crate::consumer::ledger) fn before_batch_turns(
        &mut self,
        asked: &BatchRequest,
        admission: &Admission,
        messages: &[Message],
    ) {
        for held in admission.refused.iter().filter_map(|at| asked.held.get(*at)) {
            self.release_all(self.read_ahead_of(&held.group, EntryId::default()));
        }
        // Redis gives a group anew only when nobody has any of its messages, so those that we have read ahead are lost.
        let fresh = messages.get(admission.added..).unwrap_or_default();
        for name in fresh
            .chunk_by(|one, next| one.group == next.group)
            .filter_map(|run| run.first()?.group.as_deref())
        {
            self.read_ahead_of(name, EntryId::default()).into_iter().for_each(|id| drop(self.forget(id)));
            self.active.groups.begin_anew(name);
        }
    }

    pub(in crate::consumer::ledger) fn after_batch_turns(
        &mut self,
        asked: &BatchRequest,
        admission: &Admission,
        given: &[EntryId],
        has_rates: bool,
    ) {
        asked.held.iter().for_each(|held| self.active.groups.close(&held.group));
        // If it gave nothing, a limit is the cause, and asking again would not help.
        for name in admission.unfinished.iter().filter(|_| !given.is_empty()) {
            self.active.groups.open(String::from_utf8_lossy(name).into_owned(), asked.size);
        }
        self.ask_for_open_groups();
        let is_ungrouped = |id: &EntryId| self.active.get(*id).is_some_and(|it| it.message().group.is_none());
        // At the channel's limit, our own successes may be about to make room.
        let has_more = admission.has_more || (admission.is_at_limit && self.turns.has_unwritten());
        self.gathering.is_cut_short = has_more && (asked.most.is_none() || given.iter().any(is_ungrouped));
        let is_bounded = has_rates || admission.is_at_limit || asked.size < self.options.batch_size();
        self.gathering.is_hurried |= is_bounded && self.is_gathering();
    }

    /// A batch may wait here for long, so it must learn what has happened to the channel meanwhile.
    pub(in crate::consumer::ledger) fn review_batches(&mut self, survey: &Survey) {
        let Some(batching) = self.options.batching else { return };
        let seen = (survey.revision, survey.state.clone());
        let (revision, state) = std::mem::replace(&mut self.gathering.surveyed, seen);
        if survey.has_rest {
            self.release_read_ahead(|_| true);
        } else if revision != survey.revision {
            // A pause of a group changes the revision, and does not tell which group it is.
            self.release_read_ahead(|active| active.half.is_some() && active.id().is_in_turn());
        }
        if state != survey.state && !batching.is_by_group {
            self.look_for_more();
        }
    }

    pub(in crate::consumer::ledger) fn look_for_more(&mut self) {
        self.active.groups.open_all(self.caution.group_size(self.options.batch_size()));
        self.ask_for_open_groups();
    }

    fn ask_for_open_groups(&mut self) {
        if self.active.groups.has_any_to_ask() {
            self.turn_requests.ask();
        }
    }

    /// This message may run again or elsewhere, or must run alone. So the later ones of its group go back to their places.
    pub(in crate::consumer::ledger) fn end_group_at(&mut self, id: EntryId) {
        if self.options.batching.is_some()
            && let Some(message) = self.active.get(id).map(Active::message).cloned()
            && let Some(name) = self.active.groups.name_of(&message)
            && self.active.groups.end_at(name, id)
        {
            self.release_all(self.read_ahead_of(name, id));
        }
    }

    /// A suspect would go to the front of the queue.
    pub(in crate::consumer::ledger) fn would_disorder_group(
        &self,
        message: &Message,
        is_suspect: bool,
    ) -> bool {
        let groups = &self.active.groups;
        groups.has_ended(message)
            || (is_suspect && groups.name_of(message).is_some_and(|name| groups.read_ahead_in(name) > 0))
    }

    fn read_ahead_of(&self, name: &str, after: EntryId) -> Vec<EntryId> {
        let groups = &self.active.groups;
        let of_group =
            self.active.read_ahead().filter(|active| groups.name_of(active.message()) == Some(name));
        of_group.take(groups.read_ahead_in(name)).map(Active::id).filter(|id| *id > after).collect()
    }
}
