//! Keeping held messages ours, and knowing whose the others are.

mod heartbeat;
mod renewal;
mod roster;

pub(super) use self::heartbeat::HeartbeatWriter;
pub(super) use self::renewal::{keep_renewing, renew};
pub use self::roster::Roster;
