//! Connections. The `redis` crate writes commands and parses values; sockets and routes are ours, because a blocked read
//! must end without losing its reply, and `WAIT` must follow its write on one connection to one node.

mod connection;
mod frame;
mod link;
mod notifications;
mod ping_pong;
mod pipe;
mod routes;
mod server;
mod socket;

pub use self::frame::Cursor;
pub use self::link::Link;
pub use self::notifications::{Notice, Notifications};
pub use self::server::Server;
