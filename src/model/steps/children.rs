//! A child on its way to its channel, its link to its parent, and how it has ended.

use serde::{Deserialize, Serialize};

use super::step_key;
use crate::error::{Error, Result};
use crate::model::Outgoing;

/// As it is written down until it has succeeded.
pub struct Child {
    /// Its `Outgoing`, as JSON.
    pub stored: String,
    pub group: Option<String>,
}

impl Child {
    /// A child that is awaited must be one's own, and not a duplicate of somebody else's message.
    pub fn new(message: &Outgoing, is_awaited: bool) -> Result<Self> {
        let extras = message.extras.as_deref();
        let named = extras.filter(|_| is_awaited).and_then(|extras| {
            let given = [extras.id.is_some(), extras.dedupe.is_some(), extras.debounce.is_some()];
            ["id", "dedupe", "debounce"].into_iter().zip(given).find(|(_, is_given)| *is_given)
        });
        if let Some((name, _)) = named {
            return Err(Error::option(format!(
                "call and map do not take {name}, which could name someone else's message; step.publish does"
            )));
        }
        Ok(Self {
            stored: serde_json::to_string(message).unwrap_or_default(),
            group: extras.and_then(|extras| extras.group.clone()),
        })
    }
}

/// A family's id is its step's key. Its children count from 1.
pub fn child_id(family_id: &str, number: usize) -> String {
    format!("{family_id}:{number}")
}

/// It stands in a child's record, as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    pub channel: String,
    pub message_id: String,
    pub step: String,
    /// The family's field in the parent's hash of steps.
    pub family: String,
    /// How many ancestors the child has.
    pub depth: usize,
    /// The groups that its ancestors occupy, each as `Link::name_of` gives it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

impl Link {
    /// Short, since each child stores those of all its ancestors.
    pub fn name_of(channel: &str, group: &str) -> String {
        step_key(channel, group, 0, "").chars().take(16).collect()
    }
}

/// `library/errands.lua` has the stored form.
#[derive(Debug, PartialEq)]
pub enum ChildEnd<'a> {
    /// With its result as JSON text, which is empty for `undefined`.
    Done(&'a str),
    Failed {
        round: u64,
        error: &'a str,
    },
}

impl<'a> ChildEnd<'a> {
    pub fn from_stored(text: &'a str) -> Option<Self> {
        if let Some(result) = text.strip_prefix('d') {
            return Some(Self::Done(result));
        }
        let (round, error) = text.strip_prefix('f')?.split_once(' ')?;
        Some(Self::Failed { round: round.parse().ok()?, error })
    }

    pub fn to_stored(&self) -> String {
        match self {
            Self::Done(result) => format!("d{result}"),
            Self::Failed { round, error } => format!("f{round} {error}"),
        }
    }

    /// Of two ends of one child, the greater counts.
    pub fn rank(&self) -> u64 {
        if let Self::Failed { round, .. } = self { *round } else { u64::MAX }
    }
}
