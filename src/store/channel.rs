//! A channel: its name, keys and policy. It is made once, and passed to all that acts on it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::hints::Hints;
use super::keys::{Keys, Owner};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::model::Policy;
use crate::redis::{Topology, hash_tag};

const MAX_NAME_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Channel {
    pub name: String,
    pub keys: Keys,
    pub policy: Policy,
    pub(super) clock_offset: Arc<AtomicU64>,
    pub(super) hints: Hints,
}

impl Channel {
    /// For use before a connection, which may yet find that a plain URL leads to a Cluster.
    pub fn by_url(config: &Config, name: &str) -> Result<Self> {
        Self::new(config, name, config.target.topology == Topology::Cluster)
    }

    pub fn new(config: &Config, name: &str, is_on_cluster: bool) -> Result<Self> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(Error::argument(format!(
                "the channel must be a string of 1 to {MAX_NAME_BYTES} bytes"
            )));
        }
        let keys = Keys::new(&config.prefix, name);
        if is_on_cluster && hash_tag(&keys.stream).is_none() && name.contains('}') {
            return Err(Error::argument(format!(
                "the channel {name:?} has a }} but no valid hash tag, so on Cluster its keys can not share a slot"
            )));
        }
        Ok(Self {
            name: name.to_owned(),
            keys,
            policy: config.policy,
            clock_offset: config.clock_offset.clone(),
            hints: Hints::new(),
        })
    }

    /// A shared limit, whose keys are like a channel's. Only the methods in `store/limit` are for it.
    pub fn of_limit(config: &Config, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            keys: Keys::of_limit(&config.prefix, name),
            policy: config.policy,
            clock_offset: config.clock_offset.clone(),
            hints: Hints::new(),
        }
    }

    /// Names the channel in an error.
    pub fn error(&self, cause: impl Into<Error>) -> Error {
        let error = cause.into();
        Error { message: format!("channel {:?}: {}", self.name, error.message), ..error }
    }

    /// Why messages must not go through this channel, if its name is one of another channel's own keys.
    pub fn clash(&self) -> Option<String> {
        let (name, Owner { prefix, name: other }) = (&self.name, self.keys.taken_from()?);
        let place = if prefix.is_empty() { String::new() } else { format!(" under the prefix {prefix:?}") };
        Some(format!(
            "{name:?} is a key that the channel {other:?}{place} keeps for itself; choose another name"
        ))
    }
}
