//! The options of a subscription that takes batches.

use std::time::Duration;

use super::{Fields, MAX_WAIT_MS, NO_VARIABLE};
use crate::error::Result;

const MAX_SIZE: u64 = 10_000;
/// Only a lone message may pass this.
pub const MAX_BATCH_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Batching {
    pub size: usize,
    /// How long a message may wait for others, from when it was stored or fell due.
    pub wait: Duration,
    pub is_by_group: bool,
    /// A batch that throws is halved.
    pub splits: bool,
}

impl Batching {
    pub const OPTIONS: [&str; 4] = ["size", "wait", "by", "onError"];

    pub fn read(fields: &Fields) -> Result<Self> {
        let size = fields.whole("size", NO_VARIABLE, 1..=MAX_SIZE)?;
        let wait_ms = fields.number("wait", NO_VARIABLE, 0.0..=MAX_WAIT_MS as f64)?;
        Ok(Self {
            size: size.ok_or_else(|| fields.missing("size", NO_VARIABLE))? as usize,
            wait: Duration::from_millis(wait_ms.unwrap_or(0.0) as u64),
            is_by_group: fields.keyword("by", NO_VARIABLE, &[("group", ())])?.is_some(),
            splits: fields.keyword("onError", NO_VARIABLE, &[("fail", false), ("split", true)])?
                == Some(true),
        })
    }
}
