//! Writes outcomes to Redis. A message stays active, and its lease is renewed, until that has succeeded.

pub mod outbox;
pub mod turns;

mod limit_rest;
mod log;
