//! Everything that knows Redis: connections, keys, commands and scripts. Each change of a message's state is
//! one script in `lua/`.

mod consuming;
mod fault;
mod keys;
mod leases;
mod listing;
mod managing;
mod net;
mod permissions;
mod publishing;
mod reply;
mod script;
mod server;

pub use self::consuming::{Claim, Claimed, Moved, PendingEntry, Renewed, create_group, read};
pub use self::fault::{Fault, FaultKind, Reply};
pub use self::keys::Keys;
pub use self::leases::{Depth, GroupConsumer, LeaseRecord, StoredRecord, Survey};
pub use self::listing::{List, Row};
pub use self::managing::Progress;
pub use self::net::{Link, Notice, Notifications, Server};
pub use self::publishing::{Flush, Published};
pub use self::server::ServerFacts;

const GROUP: &str = "DIGIFORCE_APP";

/// A channel, and the link on which its commands go.
#[derive(Clone, Copy)]
pub struct Channel<'a> {
    pub keys: &'a Keys,
    pub link: &'a Link,
}
