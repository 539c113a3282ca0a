//! Looking without changing anything.

mod discovery;
mod groups;
mod lists;
mod permissions;
mod registry;
mod startable;
mod survey;

pub use self::discovery::Discovery;
pub use self::groups::{GroupRow, Rest};
pub use self::lists::Row;
pub use self::registry::Registry;
pub use self::startable::{RateRoom, Startable};
pub use self::survey::{Depth, GroupConsumer, StoredHeartbeat, Survey};
