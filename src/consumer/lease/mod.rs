//! Keeps active messages ours, and tells whose the others are.
//!
//! A lease is an entry's idle time in Redis's pending list, which `renewal` keeps resetting. Each consumer states the
//! length of its own lease in its `heartbeat`, and the `roster` judges it by that.

mod heartbeat;
mod renewal;
mod roster;

pub(super) use self::heartbeat::HeartbeatWriter;
pub(super) use self::renewal::{keep_renewing, renew};
pub use self::roster::Roster;
