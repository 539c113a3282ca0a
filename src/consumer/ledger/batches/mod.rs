//! A batch is one attempt with many messages. Each of them is active by itself, here and in Redis, and so has its own
//! lease, outcome and place in its group. Only three things differ: what is fetched, which messages start together, and
//! how the call's end becomes theirs.

mod fetch;
mod finish;
mod start;

#[cfg(test)]
mod tests;
