//! The two values of a message's `timeout` that have a meaning of their own. JavaScript reads them from here.

use napi_derive::napi;

/// How `timeout: 0`, which means none, is stored. The original adapter would abort at once for 0, so this is the
/// longest time that a timer of Node's takes.
#[napi]
pub const NO_TIMEOUT_MS: u32 = i32::MAX as u32;

/// The timeout of a message that has none stored, on the host's interface. A typed channel has no default.
#[napi]
pub const HOST_TIMEOUT_MS: u32 = 15_000;
