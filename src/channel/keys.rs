//! The keys of a channel. They all share the stream's Cluster slot.

use super::prefix::{Prefix, glob_for};
use crate::message::EntryId;
use crate::redis::{hash_tag, slot_of};

/// The keys that every channel may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Stream,
    DeadLetters,
    /// A sorted set of ids by due time.
    Delayed,
    /// A hash of those ids' fields.
    DelayedMessages,
    Leases,
    HeldSince,
    Paused,
    /// Hashes from `messageId` to id, for the messages of each place whose two ids differ.
    StreamIndex,
    DelayedIndex,
    DeadIndex,
    /// A hash of the due times of delayed messages that left early.
    DelayedGone,
    /// A stream of what people have changed.
    Changes,
    /// What `configure` has stored, as JSON.
    Settings,
    /// A hash of the same for single groups.
    GroupSettings,
    /// Notes on held entries, each a hash by id: that it is cancelled, and its latest progress.
    Cancelled,
    Progress,
    /// The stream of messages with a group or priority, and what `store/library/lines.lua` keeps beside it.
    Ruled,
    RuledMark,
    Lines,
    Ready,
    Resting,
    Rests,
    RateTimes,
    /// By a schedule's id: hashes of its definition, its message and its last run, and a sorted set by next time.
    Schedules,
    ScheduleMessages,
    ScheduleRuns,
    ScheduleTimes,
    /// When a channel with schedules was last resumed.
    ResumedAt,
    /// What `store/library/era.lua` keeps, to tell a loss of settings and schedules from their removal.
    Era,
    EraChanges,
    /// A hash of the work in each minute of the last day.
    History,
    /// The names of a prefix's channels. Only `REGISTRY_OWNER` has it.
    Registry,
    /// `Ruled`, for a script that knows only one stream.
    RuledAlone,
}

/// Under a prefix the stream is named like the other keys. Prefix and name alone would make one stream of `a` with
/// `bc`, and `ab` with `c`.
const PREFIXED_STREAM: &str = "stream";

const REGISTRY_OWNER: &str = "digiforce-queue";

/// What a channel has any number of: the start of such a key's end.
const RECEIPT: &str = "publisher:";
const MOVE_RECEIPT: &str = "moved:";
const CHOSEN: &str = "chosen:";
const DEDUPE: &str = "dedupe:";
const KEPT_OUTCOME: &str = "kept-outcome:";
const CANCEL_ANSWER: &str = "cancel-answer:";

impl Key {
    const BESIDE_STREAM: [Self; 31] = {
        use Key::*;
        [
            DeadLetters,
            Delayed,
            DelayedMessages,
            Leases,
            HeldSince,
            Paused,
            StreamIndex,
            DelayedIndex,
            DeadIndex,
            DelayedGone,
            Changes,
            Settings,
            GroupSettings,
            Cancelled,
            Progress,
            Ruled,
            RuledMark,
            Lines,
            Ready,
            Resting,
            Rests,
            RateTimes,
            Schedules,
            ScheduleMessages,
            ScheduleRuns,
            ScheduleTimes,
            ResumedAt,
            Era,
            EraChanges,
            History,
            Registry,
        ]
    };

    /// Its name in a script's `keys`, and the end of its name in Redis.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Stream => ("stream", ""),
            Self::DeadLetters => ("dead_letters", "deadletter"),
            Self::Delayed => ("delayed", "delayed"),
            Self::DelayedMessages => ("delayed_messages", "delayed-messages"),
            Self::Leases => ("leases", "leases"),
            Self::HeldSince => ("held_since", "held-since"),
            Self::Paused => ("paused", "paused"),
            Self::StreamIndex => ("stream_index", "stream-ids"),
            Self::DelayedIndex => ("delayed_index", "delayed-ids"),
            Self::DeadIndex => ("dead_index", "deadletter-ids"),
            Self::DelayedGone => ("delayed_gone", "delayed-gone"),
            Self::Changes => ("changes", "logged-changes"),
            Self::Settings => ("settings", "channel-settings"),
            Self::GroupSettings => ("group_settings", "group-settings"),
            Self::Cancelled => ("cancelled", "held-cancelled"),
            Self::Progress => ("progress", "held-progress"),
            Self::Ruled => ("ruled", "ruled-messages"),
            Self::RuledAlone => ("stream", "ruled-messages"),
            Self::RuledMark => ("ruled_mark", "ruled-mark"),
            Self::Lines => ("lines", "ruled-lines"),
            Self::Ready => ("ready", "ruled-ready"),
            Self::Resting => ("resting", "ruled-resting"),
            Self::Rests => ("rests", "ruled-rests"),
            Self::RateTimes => ("rate_times", "ruled-rates"),
            Self::Schedules => ("schedules", "schedule-definitions"),
            Self::ScheduleMessages => ("schedule_messages", "schedule-messages"),
            Self::ScheduleRuns => ("schedule_runs", "schedule-runs"),
            Self::ScheduleTimes => ("schedule_times", "schedule-times"),
            Self::ResumedAt => ("resumed_at", "schedule-resumed"),
            Self::Era => ("era", "settings-era"),
            Self::EraChanges => ("era_changes", "settings-changes"),
            Self::History => ("history", "work-history"),
            Self::Registry => ("registry", "channel-registry"),
        }
    }

    pub fn suffix(self) -> &'static str {
        self.names().1
    }

    /// The channel that has `key` as its key of this kind.
    pub fn owner_of(self, key: &str) -> Option<Owner<'_>> {
        if self != Self::Stream {
            return Owner::of_stem(key.strip_suffix(self.suffix())?);
        }
        let prefixed = key.strip_suffix(PREFIXED_STREAM).and_then(Owner::of_stem);
        prefixed.filter(|owner| !owner.prefix.is_empty()).or(Some(Owner { prefix: "", name: key }))
    }
}

/// The channel that a key belongs to.
#[derive(Debug, PartialEq)]
pub struct Owner<'a> {
    pub prefix: &'a str,
    pub name: &'a str,
}

impl<'a> Owner<'a> {
    fn of_stem(stem: &'a str) -> Option<Self> {
        if let Some(name) = stem.strip_suffix("::").filter(|name| hash_tag(name).is_some()) {
            return Some(Self { prefix: "", name });
        }
        let (prefix, rest) = stem.split_once('{')?;
        Some(Self { prefix, name: rest.strip_prefix(prefix)?.strip_suffix("}:")? })
    }
}

#[derive(Debug)]
pub struct Keys {
    pub stream: String,
    pub slot: u16,
    pub prefix: Prefix,
    /// What every key but the stream starts with.
    stem: String,
}

impl Keys {
    pub(super) fn new(prefix: &Prefix, name: &str) -> Self {
        let stem = match prefix.as_str() {
            "" if hash_tag(name).is_some() => format!("{name}::"),
            prefix => format!("{prefix}{{{prefix}{name}}}:"),
        };
        let stream = if prefix.is_empty() { name.to_owned() } else { [&stem, PREFIXED_STREAM].concat() };
        Self { slot: slot_of(&stream), prefix: prefix.clone(), stream, stem }
    }

    pub fn registry(prefix: &Prefix) -> String {
        Self::new(prefix, REGISTRY_OWNER).get(Key::Registry)
    }

    pub fn get(&self, key: Key) -> String {
        if key == Key::Stream { self.stream.clone() } else { [&self.stem, key.suffix()].concat() }
    }

    /// Another channel, if this stream has the name of one of that channel's own keys.
    pub fn taken_from(&self) -> Option<Owner<'_>> {
        let name = self.stream.as_str();
        let is_token = |text: &str| text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let before = |start: &str, fits: &dyn Fn(&str) -> bool| {
            name.match_indices(start).find_map(|(at, _)| {
                let (stem, rest) = name.split_at_checked(at)?;
                Owner::of_stem(stem).filter(|_| rest.strip_prefix(start).is_some_and(fits))
            })
        };
        (Key::BESIDE_STREAM.iter().find_map(|key| key.owner_of(name)))
            .or_else(|| Key::Stream.owner_of(name).filter(|owner| owner.prefix != self.prefix.as_str()))
            .or_else(|| before(RECEIPT, &is_token))
            .or_else(|| before(CHOSEN, &is_token))
            .or_else(|| before(MOVE_RECEIPT, &EntryId::is_exactly))
            .or_else(|| before(CANCEL_ANSWER, &EntryId::is_exactly))
            .or_else(|| before(DEDUPE, &|key| !key.is_empty()))
            .or_else(|| before(KEPT_OUTCOME, &|id| !id.is_empty()))
    }

    /// The ACL rules that cover the stream, and the other keys. They cover the channels that start alike too.
    pub fn acl_rules(&self) -> [String; 2] {
        if !self.prefix.is_empty() {
            return [(); 2].map(|()| format!("~{}", self.prefix.key_pattern()));
        }
        match self.stream.split_once(':').zip(self.stem.split_once(':')) {
            Some(((stream, _), (stem, _))) => [stream, stem].map(|prefix| format!("~{}:*", glob_for(prefix))),
            None => [format!("~{}", glob_for(&self.stream)), format!("~{}*", glob_for(&self.stem))],
        }
    }

    pub fn receipt(&self, token: &str) -> String {
        [&self.stem, RECEIPT, token].concat()
    }

    pub fn chosen(&self, token: &str) -> String {
        [&self.stem, CHOSEN, token].concat()
    }

    pub fn move_receipt(&self, id: EntryId) -> String {
        format!("{}{MOVE_RECEIPT}{id}", self.stem)
    }

    pub fn kept_outcome(&self, message_id: &str) -> String {
        [&self.stem, KEPT_OUTCOME, message_id].concat()
    }

    pub fn cancel_answer(&self, id: EntryId) -> String {
        format!("{}{CANCEL_ANSWER}{id}", self.stem)
    }

    pub fn dedupe(&self, key: &str) -> String {
        format!("{}{DEDUPE}{key}", self.stem)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn side_keys_share_the_slot_and_lead_back_to_the_stream(stream in "[a{}:]{1,6}") {
            if hash_tag(&stream).is_some() || !stream.contains('}') {
                let dead_letters = Keys::new(&Prefix::default(), &stream).get(Key::DeadLetters);
                prop_assert_eq!(hash_tag(&dead_letters), hash_tag(&stream).or(Some(&stream)));
                prop_assert_eq!(Key::DeadLetters.owner_of(&dead_letters), Some(Owner { prefix: "", name: &stream }));
            }
        }

        #[test]
        fn prefixed_keys_share_the_slot_and_lead_back_to_prefix_and_name(prefix in "[a:]{1,3}", name in "[a{}:]{1,6}") {
            let keys = Keys::new(&prefix.as_str().into(), &name);
            prop_assert_eq!(keys.taken_from(), None);
            for kind in Key::BESIDE_STREAM.into_iter().chain([Key::Stream]) {
                let key = keys.get(kind);
                prop_assert_eq!(slot_of(&key), keys.slot);
                prop_assert_eq!(kind.owner_of(&key), Some(Owner { prefix: &prefix, name: &name }));
                prop_assert!(Keys::new(&Prefix::default(), &key).taken_from().is_some());
            }
        }
    }
}
