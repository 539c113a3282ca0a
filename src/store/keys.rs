//! The keys of a channel. They all share the stream's Cluster slot.

use crate::model::{Prefix, glob_for};
use crate::redis::{hash_tag, slot_of};

/// The version of what is stored in these keys. `migration` brings older data up to it.
pub const FORMAT: u32 = 3;

macro_rules! keys {
    ($($key:ident: $name:literal, $suffix:literal;)*) => {
        /// The keys that a channel may have. `docs/architecture.md` says what each holds.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Key { $($key),* }

        impl Key {
            pub const ALL: &[Self] = &[$(Self::$key),*];

            /// Its name in a script's `keys`.
            pub fn lua_name(self) -> &'static str {
                match self { $(Self::$key => $name),* }
            }

            /// The end of its name in Redis.
            pub fn suffix(self) -> &'static str {
                match self { $(Self::$key => $suffix),* }
            }
        }
    };
}

// No channel may be named like another channel's key. So give a new key an end that nobody would choose for a channel.
keys! {
    Stream:             "stream",               "";
    DeadLetters:        "dead_letters",         "deadletter";
    Inbox:              "inbox",                "inbox";
    Format:             "format",               "queue-format";
    State:              "state",                "queue-state";
    Clock:              "clock",                "queue-clock";
    Records:            "records",              "queue-records";
    Bodies:             "bodies",               "queue-bodies";
    Outcomes:           "outcomes",             "queue-outcomes";
    Names:              "names",                "queue-names";
    Due:                "due",                  "queue-due";
    Parked:             "parked",               "queue-parked";
    Steps:              "steps",                "queue-steps";
    Errands:            "errands",              "queue-errands";
    Lines:              "lines",                "queue-lines";
    Waiting:            "waiting",              "queue-waiting";
    Ready:              "ready",                "queue-ready";
    Resting:            "resting",              "queue-resting";
    Rates:              "rates",                "queue-rates";
    Turns:              "turns",                "queue-turns";
    Active:             "active",               "queue-active";
    Bell:               "bell",                 "queue-bell";
    Receipts:           "receipts",             "queue-receipts";
    Expiries:           "expiries",             "queue-expiries";
    Cancelled:          "cancelled",            "held-cancelled";
    Leases:             "leases",               "leases";
    ActiveNotes:        "active_notes",         "held-since";
    Paused:             "paused",               "paused";
    Settings:           "settings",             "channel-settings";
    GroupSettings:      "group_settings",       "group-settings";
    Schedules:          "schedules",            "schedule-definitions";
    ScheduleMessages:   "schedule_messages",    "schedule-messages";
    ScheduleRuns:       "schedule_runs",        "schedule-runs";
    ScheduleTimes:      "schedule_times",       "schedule-times";
    ResumedAt:          "resumed_at",           "schedule-resumed";
    Generation:         "generation",           "queue-era";
    GenerationChanges:  "generation_changes",   "queue-era-changes";
    Changes:            "changes",              "logged-changes";
    History:            "history",              "work-history";
    Registry:           "registry",             "channel-registry";
    // Those of formats 1 and 2, for `store/migration`.
    OldDelayed:         "old_delayed",          "delayed";
    OldDelayedMessages: "old_delayed_messages", "delayed-messages";
    OldDelayedGone:     "old_delayed_gone",     "delayed-gone";
    OldStreamIds:       "old_stream_ids",       "stream-ids";
    OldDelayedIds:      "old_delayed_ids",      "delayed-ids";
    OldDeadIds:         "old_dead_ids",         "deadletter-ids";
    OldProgress:        "old_progress",         "held-progress";
    OldRuled:           "old_ruled",            "ruled-messages";
    OldRuledMark:       "old_ruled_mark",       "ruled-mark";
    OldLines:           "old_lines",            "ruled-lines";
    OldReady:           "old_ready",            "ruled-ready";
    OldResting:         "old_resting",          "ruled-resting";
    OldRests:           "old_rests",            "ruled-rests";
    OldRates:           "old_rates",            "ruled-rates";
}

/// Under a prefix the stream is named like the other keys. With only prefix and name, the channel `bc` under
/// the prefix `a` would share its stream with `c` under `ab`.
const PREFIXED_STREAM: &str = "stream";

const REGISTRY_OWNER: &str = "digiforce-queue";

impl Key {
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

    /// No channel's key ends like one of these, so a shared limit is never taken for a channel.
    pub(super) fn of_limit(prefix: &Prefix, name: &str) -> Self {
        let stem = format!("{0}{{{0}{name}}}:limit-", prefix.as_str());
        let stream = [&stem, PREFIXED_STREAM].concat();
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
        (Key::ALL.iter().filter(|key| **key != Key::Stream).find_map(|key| key.owner_of(name)))
            .or_else(|| Key::Stream.owner_of(name).filter(|owner| owner.prefix != self.prefix.as_str()))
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

    /// A key of the channel that is not in the table.
    pub fn ending_in(&self, end: &str) -> String {
        [&self.stem, end].concat()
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
        fn a_limit_has_one_slot_and_no_key_of_a_channel(prefix in "[a:]{0,3}", name in "[a{:][a{}:]{0,5}") {
            let keys = Keys::of_limit(&prefix.as_str().into(), &name);
            for key in Key::ALL.iter().map(|kind| keys.get(*kind)) {
                prop_assert_eq!(slot_of(&key), keys.slot);
                prop_assert!(Keys::new(&Prefix::default(), &key).taken_from().is_none());
            }
        }

        #[test]
        fn prefixed_keys_share_the_slot_and_lead_back_to_prefix_and_name(prefix in "[a:]{1,3}", name in "[a{}:]{1,6}") {
            let keys = Keys::new(&prefix.as_str().into(), &name);
            prop_assert_eq!(keys.taken_from(), None);
            for kind in Key::ALL.iter().copied() {
                let key = keys.get(kind);
                prop_assert_eq!(slot_of(&key), keys.slot);
                prop_assert_eq!(kind.owner_of(&key), Some(Owner { prefix: &prefix, name: &name }));
                prop_assert!(Keys::new(&Prefix::default(), &key).taken_from().is_some());
            }
        }
    }
}
