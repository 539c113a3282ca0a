//! Runs attempts in the consumer's slots. JavaScript calls `attempts` and `steps`; the rest is background tasks.

mod batches;
pub mod debounced;
pub mod progress;
pub mod steps;
pub mod ticker;

pub mod attempts;
