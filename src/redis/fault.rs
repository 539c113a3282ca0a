//! What can go wrong with a command, sorted by what to do about it.

use std::io;
use std::time::Duration;

use redis::{RedisError, ServerError};

use super::{Address, tls};
use crate::error::{Code, Error};

pub type Reply<T> = Result<T, Fault>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// No connection could be made, or it broke.
    Disconnected,
    Silent,
    /// Connected, but not serving: loading, out of memory, a slot in migration.
    NotServing,
    /// The address now leads to a replica.
    ReadOnly,
    Auth,
    Tls,
    Permission,
    /// The server takes no command of this size, and has run none of it.
    TooLarge,
    WrongType,
    NoGroup,
    /// The URL names another topology or database than the server has.
    WrongUrl,
    /// Only callers raise this and the next. An older release still uses the keys, so they can not be changed yet.
    OlderRelease,
    /// The keys hold data in the format of a newer release.
    NewerFormat,
    /// We closed the connection, for good.
    Closed,
    Other,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub struct Fault {
    pub kind: FaultKind,
    pub text: String,
}

impl Fault {
    pub fn new(kind: FaultKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }

    pub fn unexpected_reply() -> Self {
        Self::new(FaultKind::Other, "the server's reply is not what Redis would send")
    }

    pub fn too_large() -> Self {
        let text =
            "it is larger than Redis takes; raise client-query-buffer-limit and proto-max-bulk-len there";
        Self::new(FaultKind::TooLarge, text)
    }

    pub(super) fn no_connection(address: &Address, waited: Duration) -> Self {
        Self::new(FaultKind::Silent, format!("{address} took no connection in {} ms", waited.as_millis()))
    }

    pub fn is_unknown_command(&self) -> bool {
        self.kind == FaultKind::Other && self.text.to_lowercase().contains("unknown command")
    }

    pub fn is_loading(&self) -> bool {
        self.text.starts_with("LOADING")
    }

    /// Whether the user may run the command, but not on its keys.
    pub fn is_about_key_rule(&self) -> bool {
        self.kind == FaultKind::Permission && self.text.contains(" access ") && self.text.contains(" key")
    }

    /// Only these can mean that another node has become the primary.
    pub(super) fn is_of_connection_or_role(&self) -> bool {
        matches!(self.kind, FaultKind::Disconnected | FaultKind::Silent | FaultKind::ReadOnly)
    }

    /// Chooses which of two faults to report. A refusal says more than a node that is down.
    pub(super) fn or_more_telling(self, later: Self) -> Self {
        if matches!(self.kind, FaultKind::Disconnected | FaultKind::Silent) { later } else { self }
    }

    /// For a command that every server of the `expected` kind knows, so that its failure means a wrong URL.
    pub(super) fn blaming_url(self, expected: &str) -> Self {
        if self.kind != FaultKind::Other {
            return self;
        }
        let text = format!("the server is not a {expected}; a plain one takes redis:// ({self})");
        Self::new(FaultKind::WrongUrl, text)
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, FaultKind::Permission | FaultKind::Other)
    }

    /// Whether waiting can cure it. That includes refused credentials and certificates, which may be in rotation.
    pub fn is_outage(&self) -> bool {
        use FaultKind::*;
        matches!(self.kind, Disconnected | Silent | NotServing | ReadOnly | Auth | Tls)
    }

    pub fn from_io(error: &io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref::<tokio_rustls::rustls::Error>()) {
            Some(error) => Self::new(FaultKind::Tls, tls::describe(error)),
            None => Self::new(FaultKind::Disconnected, error.to_string()),
        }
    }
}

impl From<&ServerError> for Fault {
    fn from(error: &ServerError) -> Self {
        let text = format!("{} {}", error.code(), error.details().unwrap_or_default());
        // Before Redis 7, an error inside a script stands after the script's name and line.
        let code = text.rsplit_once("user_script:").and_then(|(before, after)| {
            let inner = after.split_once(": ")?.1.trim_start_matches([' ', '-']);
            before.contains("Error running script").then(|| inner.split(' ').next())?
        });
        let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
        match code.unwrap_or(error.code()) {
            "LOADING" | "BUSY" | "OOM" | "MISCONF" | "NOREPLICAS" | "CLUSTERDOWN" | "TRYAGAIN" => {
                Self::new(FaultKind::NotServing, text)
            }
            "READONLY" | "MASTERDOWN" => Self::new(FaultKind::ReadOnly, text),
            "NOAUTH" => Self::new(
                FaultKind::Auth,
                "authentication failed: Redis wants a password, and the URL has none",
            ),
            "WRONGTYPE" => Self::new(
                FaultKind::WrongType,
                "its key is not a stream, or one of its other keys holds another type (WRONGTYPE)",
            ),
            "NOGROUP" => Self::new(FaultKind::NoGroup, text),
            "UNBLOCKED" if says(&["no longer exists"]) => Self::new(FaultKind::NoGroup, text),
            "UNBLOCKED" => Self::new(FaultKind::NotServing, text),
            "ERR" if text.starts_with("ERR Protocol error: invalid bulk length") => Self::too_large(),
            _ if says(&["NOPERM", "ACL failure", "The user executing the script"]) => {
                Self::new(FaultKind::Permission, format!("the Redis user lacks a permission: {text}"))
            }
            _ if says(&[
                "max number of clients",
                "non local key",
                "cluster is down",
                "unable to persist",
            ]) =>
            {
                Self::new(FaultKind::NotServing, text)
            }
            _ => Self::new(FaultKind::Other, text),
        }
    }
}

impl From<RedisError> for Fault {
    fn from(error: RedisError) -> Self {
        if let Some([(_, refusal), ..]) = error.clone().into_server_errors().as_deref() {
            return Self::from(refusal);
        }
        match error.kind() {
            redis::ErrorKind::Parse => Self::new(FaultKind::Disconnected, "the server does not speak Redis"),
            _ => Self::new(FaultKind::Disconnected, format!("the connection was lost ({error})")),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let code = match fault.kind {
            FaultKind::Auth => Code::AuthFailed,
            FaultKind::Tls => Code::TlsFailed,
            FaultKind::Permission => Code::PermissionDenied,
            FaultKind::TooLarge => Code::MessageTooLarge,
            FaultKind::WrongType => Code::WrongType,
            FaultKind::WrongUrl => Code::InvalidUrl,
            FaultKind::Closed => Code::Closed,
            FaultKind::OlderRelease => Code::Unavailable,
            FaultKind::NoGroup | FaultKind::NewerFormat | FaultKind::Other => Code::RedisError,
            _ => return Self::new(Code::Unavailable, format!("Redis is unavailable: {fault}")),
        };
        Self::new(code, fault.text)
    }
}
