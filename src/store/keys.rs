//! The keys of a channel. They all share the stream's Cluster slot.

use crate::config::Topology;
use crate::error::{Error, Result};
use crate::message::EntryId;

const LONGEST_NAME: usize = 1024;
pub const SLOTS: u16 = 16384;

#[derive(Debug)]
pub struct Keys {
    /// The channel's name.
    pub stream: String,
    pub slot: u16,
    prefix: String,
    pub(super) dead_letters: String,
    /// A sorted set of ids by due time.
    pub(super) delayed: String,
    /// A hash of those ids' fields.
    pub(super) delayed_messages: String,
    pub(super) leases: String,
    pub(super) held_since: String,
    pub(super) paused: String,
}

impl Keys {
    pub fn new(channel: &str, topology: &Topology) -> Result<Self> {
        if !(1..=LONGEST_NAME).contains(&channel.len()) {
            return Err(Error::argument(format!(
                "the channel must be a string of 1 to {LONGEST_NAME} bytes"
            )));
        }
        let tag = hash_tag(channel);
        if *topology == Topology::Cluster && tag.is_none() && channel.contains('}') {
            return Err(Error::argument(format!(
                "the channel {channel:?} has a }} but no valid hash tag, so on Cluster its keys can not share a slot"
            )));
        }
        let prefix = if tag.is_some() { format!("{channel}::") } else { format!("{{{channel}}}:") };
        Ok(Self {
            stream: channel.to_owned(),
            slot: crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(channel).as_bytes()) % SLOTS,
            dead_letters: format!("{prefix}deadletter"),
            delayed: format!("{prefix}delayed"),
            delayed_messages: format!("{prefix}delayed-messages"),
            leases: format!("{prefix}leases"),
            held_since: format!("{prefix}held-since"),
            paused: format!("{prefix}paused"),
            prefix,
        })
    }

    pub(super) fn receipt(&self, token: &str) -> String {
        format!("{}publisher:{token}", self.prefix)
    }

    pub(super) fn move_receipt(&self, id: EntryId) -> String {
        format!("{}moved:{id}", self.prefix)
    }

    pub(super) fn dedupe(&self, key: &str) -> String {
        format!("{}dedupe:{key}", self.prefix)
    }
}

/// The channel whose key of this kind (`deadletter`, `delayed`) it is.
pub(super) fn channel_of<'a>(key: &'a str, kind: &str) -> Option<&'a str> {
    let prefix = key.strip_suffix(kind)?;
    let tagged = prefix.strip_suffix("::").filter(|channel| hash_tag(channel).is_some());
    tagged.or_else(|| prefix.strip_prefix('{')?.strip_suffix("}:"))
}

fn hash_tag(key: &str) -> Option<&str> {
    Some(key.split_once('{')?.1.split_once('}')?.0).filter(|tag| !tag.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn side_keys_share_the_slot_and_lead_back_to_the_channel(channel in "[a{}:]{1,6}") {
            if let Ok(keys) = Keys::new(&channel, &Topology::Cluster) {
                prop_assert_eq!(hash_tag(&keys.dead_letters), hash_tag(&channel).or(Some(&channel)));
                prop_assert_eq!(channel_of(&keys.dead_letters, "deadletter"), Some(channel.as_str()));
            }
        }
    }
}
