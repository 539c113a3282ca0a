//! Runs attempts in the consumer's slots. JavaScript calls `attempts`; the other files are background tasks.

pub mod debounced;
pub mod progress;
pub mod ticker;

pub mod attempts;
