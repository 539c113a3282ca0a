//! A rate that several channels share. On a Cluster it lies in a slot of its own, so no script can touch both it and a
//! channel. A consumer carries permits from here to `source/turns.lua`; see `consumer/source/permits.rs`.
//!
//! These methods are for a `Store` whose channel is from `Channel::of_limit`. `library/shared.lua` says what is stored.

use ::redis::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::call::{number, optional_number, text, unpack};
use super::{RateRoom, Store, scripts};
use crate::redis::Reply;

/// What a consumer remembers of a limit: enough to restore it, and to notice that it has changed.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct LimitCopy {
    #[serde(deserialize_with = "text")]
    pub settings: String,
    #[serde(deserialize_with = "number")]
    pub version: u64,
    #[serde(deserialize_with = "number")]
    recalled: u64,
}

#[derive(Debug, Deserialize)]
pub struct LimitView {
    pub copy: LimitCopy,
    /// How many messages may start now.
    #[serde(deserialize_with = "number")]
    pub allowed: u64,
    pub room: RateRoom,
    /// When the next may start. This and the next are by the clock of the limit's server.
    #[serde(deserialize_with = "number")]
    pub next_at: u64,
    #[serde(default, deserialize_with = "optional_number")]
    pub rests_until: Option<u64>,
    /// The channels that wait for it.
    pub waiting: Vec<String>,
    /// Those that asked for its rest.
    pub rested: Vec<String>,
}

/// `take.lua` describes the fields.
#[derive(Serialize)]
pub struct PermitRequest<'a> {
    pub channel: &'a str,
    pub wanted: usize,
    pub token: &'a str,
    pub version: u64,
    pub trip_ms: f64,
    pub lateness_ms: u64,
}

/// The answer to a `PermitRequest`. Its times are milliseconds from when the script ran.
#[derive(Debug, Deserialize)]
pub struct Grant {
    pub copy: LimitCopy,
    /// For each permit, the time within which its handler must start.
    pub within: Vec<f64>,
    /// None may start before this and the request's `trip_ms`.
    pub after_ms: f64,
    /// If the channel waits for more: when it is to ask again.
    #[serde(default, deserialize_with = "optional_number")]
    pub wait_ms: Option<u64>,
    /// The most permits that the next request should want.
    #[serde(deserialize_with = "number")]
    pub worth_asking: u64,
}

/// `give_back.lua` describes the fields.
#[derive(Default, Serialize)]
pub struct Unused {
    pub token: String,
    pub count: usize,
    pub leaves_queue: bool,
}

impl Store<'_> {
    /// It only reads. None if the limit is not configured.
    pub async fn view_limit(self) -> Reply<Option<LimitView>> {
        self.view_limit_at(self.now_ms().await?).await
    }

    pub async fn copy_limit(self) -> Reply<Option<LimitCopy>> {
        Ok(self.view_limit_at(0).await?.map(|view| view.copy))
    }

    async fn view_limit_at(self, now_ms: u64) -> Reply<Option<LimitView>> {
        optional(self.run(&scripts::LOOK_AT_LIMIT, &json!({ "now": now_ms })).await?)
    }

    /// Empty settings remove it. `version` is that of a copy which is restored.
    pub async fn configure_limit(self, settings: &str, version: Option<u64>) -> Reply<()> {
        let request = json!({ "limit": self.channel.name, "text": settings, "version": version });
        self.run(&scripts::CONFIGURE_LIMIT, &request).await.map(drop)
    }

    /// None if the limit is missing, or older than the request's `version`.
    pub async fn take_permits(self, request: &PermitRequest<'_>) -> Reply<Option<Grant>> {
        optional(self.run(&scripts::TAKE_PERMITS, request).await?)
    }

    pub async fn give_back(self, channel: &str, Unused { token, count, leaves_queue }: &Unused) -> Reply<()> {
        let request = json!({
            "limit": self.channel.name, "channel": channel, "token": token, "count": count, "leaves_queue": leaves_queue,
        });
        self.run(&scripts::GIVE_BACK, &request).await.map(drop)
    }

    pub async fn rest_limit(self, channel: &str, wait_ms: u64) -> Reply<()> {
        self.run(&scripts::REST_LIMIT, &json!({ "channel": channel, "wait_ms": wait_ms })).await.map(drop)
    }

    pub async fn resume_limit(self) -> Reply<()> {
        self.run(&scripts::REST_LIMIT, &json!({ "limit": self.channel.name })).await.map(drop)
    }
}

fn optional<T: DeserializeOwned>(value: Value) -> Reply<Option<T>> {
    if value == Value::Nil { Ok(None) } else { unpack(value).map(Some) }
}
