//! Connections. The `redis` crate speaks the protocol; sockets and routes are ours, because a blocked read
//! must end without losing its reply, and `WAIT` must follow its write on one connection to one node.

mod connection;
mod link;
mod notifications;
mod routes;
mod server;
mod socket;

pub use self::link::Link;
pub use self::notifications::{Notice, Notifications};
pub use self::server::Server;
