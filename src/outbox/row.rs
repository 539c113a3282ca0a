//! A message as a row. Every column is plain ASCII with no quote or backslash, so that no character set, SQL mode or
//! driver can change it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::database::{End, number};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::model::{Outgoing, random_token};
use crate::publisher::fingerprint;
use crate::store::Channel;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'/').remove(b'@');
/// Starts the lane of a group. Other lanes start with another letter.
const GROUP_LANE: char = 'g';

pub struct NewRow {
    /// Row numbers come again when a table is made anew, and in other tables. This never does.
    pub(super) token: String,
    pub(super) channel: String,
    /// The rows that must keep their order: a group, a channel's other delayed messages, or the rest of a channel.
    pub(super) lane: String,
    pub(super) body: String,
    /// None if Redis decides which message it becomes.
    pub message_id: Option<String>,
}

impl NewRow {
    pub fn new(config: &Config, channel: &str, mut message: Outgoing) -> Result<Self> {
        message.check_size(config.max_message_size)?;
        if let Some(clash) = Channel::by_url(config, channel)?.clash() {
            return Err(Error::argument(clash));
        }
        let (token, channel) = (random_token() + &random_token(), escaped(channel));
        let extras = message.extras.get_or_insert_default();
        let may_merge = extras.dedupe.is_some() || extras.debounce.is_some();
        let message_id = (!may_merge).then(|| extras.id.get_or_insert_with(|| token.clone()).clone());
        let lane = match &extras.group {
            Some(group) => format!("{GROUP_LANE}{}", fingerprint(&format!("{channel} {group}"))),
            None => format!("{}{}", if extras.delay_ms > 0 { 'd' } else { 'c' }, fingerprint(&channel)),
        };
        let body = STANDARD.encode(serde_json::to_vec(&message).unwrap_or_default());
        Ok(Self { token, channel, lane, body, message_id })
    }
}

/// All of a row but its body.
pub struct Head {
    /// Its number and token, as a fence has them.
    pub name: String,
    pub id: u64,
    /// Escaped.
    pub channel: String,
    pub lane: String,
    pub size: usize,
}

impl Head {
    pub fn read([id, token, channel, lane, size]: [String; 5]) -> std::result::Result<Self, End> {
        Ok(Self {
            name: format!("{id}:{token}"),
            id: number(&id)?,
            channel,
            lane,
            size: size.parse().unwrap_or(0),
        })
    }

    pub fn has_group(&self) -> bool {
        self.lane.starts_with(GROUP_LANE)
    }
}

pub struct Body {
    /// None if the row is damaged.
    pub message: Option<Arc<Outgoing>>,
    /// By this machine's clock.
    pub published_at: SystemTime,
}

impl Body {
    pub fn read(text: &str, published_at_ms: u64, now_ms: u64) -> Self {
        let message =
            STANDARD.decode(text).ok().and_then(|json| serde_json::from_slice::<Outgoing>(&json).ok());
        // The time of the publish was rounded down, and a delayed message must not be early.
        let waited = Duration::from_millis(now_ms.saturating_sub(published_at_ms).saturating_sub(1));
        let published_at = SystemTime::now().checked_sub(waited).unwrap_or(SystemTime::UNIX_EPOCH);
        Self { message: message.filter(|message| !message.content.is_empty()).map(Arc::new), published_at }
    }
}

pub fn escaped(channel: &str) -> String {
    utf8_percent_encode(channel, ESCAPED).to_string()
}

pub fn unescaped(channel: &str) -> String {
    percent_decode_str(channel).decode_utf8_lossy().into_owned()
}
