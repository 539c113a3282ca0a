//! Random names for receipts, instances and files.

use std::hash::{BuildHasher, RandomState};

/// Unique among all processes. The hasher's keys come from the operating system's randomness, whereas `fastrand`
/// is seeded from the clock.
pub fn random_token() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}
