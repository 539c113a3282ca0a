//! The core of the queue. Dependencies point down this list: `node` and `cli` drive a `session`, which owns
//! the `publisher`, the `consumer`s and the `operations`; only `store` knows Redis; `config` and `message`
//! are plain data.

pub mod node;

mod cli;
mod session;

mod consumer;
mod operations;
mod publisher;

mod context;
mod health;
mod logging;
mod mailbox;
mod metrics;
mod runtime;

mod store;

mod config;
mod error;
mod message;
mod text;
