//! Reaching a server: sockets, TLS, Sentinel, Cluster and redialling. It knows nothing of queues.
//!
//! A caller sends a `Request` over a `Link`. The link asks the `Server` which node serves the slot, and has a
//! `Connection` to each node, which `dial` opens.
//!
//! The `redis` crate packs commands and parses replies. Its connections are not used for commands, because a blocked
//! read must end without losing its reply, and `WAIT` must follow its write on one connection to one node.

mod connection;
mod dial;
mod fault;
mod features;
mod frame;
mod freeze;
mod link;
mod login;
mod nodes;
mod oversize;
mod pipe;
mod query;
pub mod reply;
mod request;
mod resolver;
mod routes;
mod server;
mod shards;
mod shared_answer;
mod slot;
mod socket;
mod timeouts;
mod tls;
mod topic;
mod traffic;
mod url;
mod url_parts;

pub use self::dial::DialSettings;
pub use self::fault::{Fault, FaultKind, Reply};
pub use self::frame::Cursor;
pub use self::link::Link;
pub use self::login::AskForCredentials;
pub use self::nodes::ServerFacts;
pub(crate) use self::request::command;
pub use self::request::{Request, Script};
pub use self::resolver::Family;
pub use self::server::Server;
pub use self::slot::{hash_tag, slot_of};
pub use self::tls::{Roots, Tls};
pub use self::url::{Address, Target, Topology};
pub use self::url_parts::Credentials;
