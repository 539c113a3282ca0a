//! The adapter's settings: one table of names, variables, bounds and defaults.

mod dialling;
mod tls;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;

pub use self::tls::NodeRoots;
use crate::error::{Code, Error, Result};
use crate::model::{
    Backoff, Batching, Environment, Fields, MAX_COUNT, MAX_WAIT_MS, NO_VARIABLE, Overflow, Policy, Prefix,
    random_token,
};
use crate::redis::{DialSettings, Target};

/// More than any Redis holds, and still exact in Lua.
const NO_BOUND: u64 = 1 << 52;

/// 0 turns an alert off.
#[derive(Clone, Copy, Debug)]
pub struct AlertThresholds {
    pub pending: u64,
    pub oldest_waiting_ms: u64,
    pub dead: u64,
}

pub struct Config {
    pub target: Target,
    pub dialling: DialSettings,
    pub has_credentials_callback: bool,
    /// Warnings about these settings, each to follow the words "redis queue". The first `connect` logs them.
    pub warnings: Mutex<Vec<String>>,
    pub prefix: Prefix,
    pub instance_id: String,
    pub connection_retries: u64,
    pub connection_retry_delay: Duration,
    pub read_ahead: usize,
    pub shares_reads: bool,
    pub publish_timeout: Duration,
    pub max_message_size: usize,
    pub lease: Duration,
    pub foreign_lease: Duration,
    pub max_stall: Duration,
    pub deadline: Option<Duration>,
    pub stop_timeout: Option<Duration>,
    pub max_deliveries: u64,
    pub policy: Policy,
    pub wait_replicas: u64,
    pub backoff: Option<Backoff>,
    pub alerts: AlertThresholds,
    pub has_history: bool,
    /// How many milliseconds a test has moved the queue's clock. See `store/clock.rs`.
    pub clock_offset: Arc<AtomicU64>,
}

/// `logger` and `telemetry` stay in JavaScript; they are listed for the sake of the error message.
const OPTIONS: &[&str] = &[
    "url",
    "prefix",
    "instanceId",
    "logger",
    "connectionRetryMaxAttempts",
    "connectionRetryDelay",
    "readAhead",
    "readConnections",
    "publishTimeout",
    "maxMessageSize",
    "lease",
    "foreignLease",
    "maxStall",
    "deadline",
    "stopTimeout",
    "maxDeliveries",
    "maxLen",
    "overflow",
    "deadLetterMaxLen",
    "waitReplicas",
    "backoff",
    "tls",
    "sentinelTls",
    "credentials",
    "family",
    "nodeAddressMap",
    "alerts",
    "history",
    "telemetry",
];

impl Config {
    pub fn parse(options: &str, environment: &Environment, node_roots: NodeRoots) -> Result<Self> {
        let fields = Fields::parse(options, OPTIONS, Some(environment))?;
        let whole = |name, variable, range, default| {
            Result::Ok(fields.whole(name, variable, range)?.unwrap_or(default))
        };
        let time = |name, variable, least, default| {
            whole(name, variable, least..=MAX_WAIT_MS, default).map(Duration::from_millis)
        };
        let time_or_off = |name, variable| {
            let ms = fields.whole_or_off(name, variable, 0..=MAX_WAIT_MS)?;
            Result::Ok(ms.filter(|ms| *ms > 0).map(Duration::from_millis))
        };
        let target = target(&fields)?;
        let mut warnings = Vec::from_iter(target.warning.clone());
        let dialling = dialling::read(&fields, &target, node_roots, &mut warnings)?;
        warnings.dedup();
        Ok(Self {
            dialling,
            has_credentials_callback: dialling::has_credentials_callback(&fields)?,
            warnings: Mutex::new(warnings),
            target,
            prefix: Prefix::read(&fields)?,
            instance_id: instance_id(&fields)?,
            connection_retries: whole(
                "connectionRetryMaxAttempts",
                "QUEUE_CONNECTION_RETRY_MAX_ATTEMPTS",
                0..=MAX_COUNT,
                20,
            )?,
            connection_retry_delay: time("connectionRetryDelay", "QUEUE_CONNECTION_RETRY_DELAY", 0, 200)?,
            read_ahead: fields.whole_or_off("readAhead", "QUEUE_READ_AHEAD", 0..=100_000)?.unwrap_or(512)
                as usize,
            shares_reads: fields
                .keyword("readConnections", "QUEUE_READ_CONNECTIONS", &[("own", false), ("shared", true)])?
                .unwrap_or(false),
            publish_timeout: time("publishTimeout", "QUEUE_PUBLISH_TIMEOUT", 1, 60_000)?,
            max_message_size: whole("maxMessageSize", "QUEUE_MAX_MESSAGE_SIZE", 1..=256 << 20, 16 << 20)?
                as usize,
            lease: time("lease", "QUEUE_LEASE", 1_000, 10_000)?,
            foreign_lease: time("foreignLease", "QUEUE_FOREIGN_LEASE", 1_000, 3_600_000)?,
            max_stall: time("maxStall", "QUEUE_MAX_STALL", 1, 600_000)?,
            deadline: time_or_off("deadline", "QUEUE_DEADLINE")?,
            stop_timeout: time_or_off("stopTimeout", "QUEUE_STOP_TIMEOUT")?,
            max_deliveries: whole("maxDeliveries", "QUEUE_MAX_DELIVERIES", 1..=MAX_COUNT, 5)?,
            policy: Policy {
                max_len: whole("maxLen", "QUEUE_MAX_LEN", 1..=MAX_COUNT, 1_000_000)?,
                overflow: fields
                    .keyword("overflow", "QUEUE_OVERFLOW", &Overflow::NAMES)?
                    .unwrap_or(Overflow::Reject),
                dead_letter_max_len: whole(
                    "deadLetterMaxLen",
                    "QUEUE_DEAD_LETTER_MAX_LEN",
                    1..=MAX_COUNT,
                    NO_BOUND,
                )?,
            },
            wait_replicas: whole("waitReplicas", "QUEUE_WAIT_REPLICAS", 0..=100, 0)?,
            backoff: Backoff::read(&fields)?,
            alerts: alerts(&fields.nested("alerts", &["pending", "oldestWaitingMs", "dead"])?)?,
            has_history: fields.switch("history", "QUEUE_HISTORY")?.unwrap_or(true),
            clock_offset: Arc::default(),
        })
    }
}

fn target(fields: &Fields) -> Result<Target> {
    let given = fields.text("url")?.filter(|url| !url.trim().is_empty());
    let missing = || {
        let message =
            "the Redis URL is required: set url or QUEUE_ADAPTER_REDIS_URL, as in redis://localhost:6379/0";
        Error::new(Code::InvalidUrl, message)
    };
    Target::parse(given.or_else(|| fields.variable("QUEUE_ADAPTER_REDIS_URL")).ok_or_else(missing)?)
}

fn instance_id(fields: &Fields) -> Result<String> {
    match fields.given("instanceId") {
        None => Ok(random_token()),
        Some(Value::String(name)) if (1..=256).contains(&name.len()) => Ok(name.clone()),
        Some(Value::Number(number)) => Ok(number.to_string()),
        Some(_) => Err(Error::option("instanceId must be a finite number, or a string of 1 to 256 bytes")),
    }
}

fn alerts(fields: &Fields) -> Result<AlertThresholds> {
    let threshold = |name, variable, default| {
        Result::Ok(fields.whole_or_off(name, variable, 0..=MAX_WAIT_MS)?.unwrap_or(default))
    };
    Ok(AlertThresholds {
        pending: threshold("pending", "QUEUE_ALERT_PENDING", 10_000)?,
        oldest_waiting_ms: threshold("oldestWaitingMs", "QUEUE_ALERT_OLDEST_WAITING_MS", 900_000)?,
        dead: threshold("dead", "QUEUE_ALERT_DEAD", 1_000)?,
    })
}

/// What `subscribe` takes besides its callbacks.
#[derive(Clone, Copy, Debug)]
pub struct SubscriptionSettings {
    pub slots: usize,
    pub interval: Duration,
    pub batching: Option<Batching>,
}

impl SubscriptionSettings {
    pub fn parse(json: &str) -> Result<Self> {
        let fields = Fields::parse(json, &["concurrency", "interval", "batch"], None)?;
        let batch = fields.given("batch").map(|given| Fields::of(given.clone(), &Batching::OPTIONS));
        let concurrency = fields.whole("concurrency", NO_VARIABLE, 0..=MAX_COUNT)?.unwrap_or(1);
        let interval = fields.number("interval", NO_VARIABLE, 0.0..=MAX_WAIT_MS as f64)?.unwrap_or(250.0);
        Ok(Self {
            slots: if concurrency == 0 { usize::MAX } else { concurrency as usize },
            interval: Duration::from_millis(interval as u64),
            batching: batch.map(|fields| Batching::read(&fields?)).transpose()?,
        })
    }
}
