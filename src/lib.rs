//! The core of the queue. A module imports only from those below it in this list.

// The two ways in.
pub mod node;

mod cli;

// What an operator can ask and do.
mod admin;

// An adapter from `connect` to `close`, which owns the two loops.
mod session;

// Relays the messages that were published in a database transaction.
mod outbox;

mod consumer;
mod publisher;

// Carries children and their ends between channels.
mod relay;

// What a session's tasks share.
mod context;

// What a queue asks of Redis.
mod store;

// The adapter's options.
mod config;

// Plain data, and how to reach a server.
mod model;
mod redis;

mod runtime;

mod error;
mod text;
