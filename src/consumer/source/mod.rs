//! Where messages come from.
//!
//! A channel with only plain messages is read as a stream. A channel with groups, priorities or limits uses turns:
//! a script chooses what may start, so the consumer asks for messages and does not read. On both kinds, messages
//! whose lease has expired are claimed before any new one. Whatever arrives is admitted to the ledger.
//!
//! A file imports only from those below it in this list.

// The two tasks.
pub mod stream;
pub mod turns;

// Getting permits from a limit that several channels share.
mod permits;

// Taking over messages whose lease has expired.
mod claims;

// Finding the messages of a reply that never arrived.
mod lost_reply;

// Waiting for entries: on a connection of our own, or else on a shared one.
mod reader;

mod shared;
