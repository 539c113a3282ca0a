//! Writes outcomes to Redis. A message stays active, and its lease is renewed, until that has succeeded.

pub mod turns;
pub mod unwritten;

mod limit_rest;
mod log;
