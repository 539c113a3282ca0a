//! The parts that the ledger is made of. Each owns its state and knows nothing of `Ledger`.

// A message's own state.
pub mod active;
pub mod attempts;
pub mod held_groups;
pub mod turns;
pub mod unwritten;

// Whether to take messages, which, and how many.
pub mod caution;
pub mod gate;
pub mod gathering;
pub mod lateness;
pub mod orphans;
pub mod pace;
pub mod reply_size;
pub mod runs;
pub mod suspects;
pub mod turn_requests;

// What upkeep has found, and what it must do.
pub mod chores;
pub mod clearing;
pub mod findings;
