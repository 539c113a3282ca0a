//! The core of the queue. A module imports only from those below it in this list.

// The two ways in.
pub mod node;

mod cli;

// What an operator can ask, of a session, which owns the two loops and those who wait for results.
mod operations;

mod session;

mod consumer;
mod followers;
mod publisher;

// What a session's tasks share.
mod context;
mod health;
mod logging;
mod lookout;
mod mailbox;
mod metrics;
mod rankings;
mod registrar;
mod runtime;
mod tasks;

// What a queue asks of Redis.
mod store;

// Plain data. These know each other.
mod channel;
mod config;
mod message;
mod schedule;

// How to reach Redis.
mod redis;

mod error;
mod stand_in;
mod text;
