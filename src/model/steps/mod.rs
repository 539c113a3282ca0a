//! Steps as plain data: what a handler calls, what is stored of it, and the limits.

mod call;
mod children;
mod news;
mod step;

pub use self::call::{StepCall, check_name};
pub use self::children::{Child, ChildEnd, Link, child_id};
pub use self::news::{Late, News};
pub use self::step::{Children, Failure, Parking, Step, StepKind, StepState, Wait, Waits, step_key};

pub const MAX_STEPS: usize = 10_000;
pub const MAX_PARKS: u64 = 1000;
/// Of one result or notification.
pub const MAX_RESULT_BYTES: usize = 1 << 20;
/// Of all results of a message, and apart from that of its unread notifications.
pub const MAX_TOTAL_BYTES: usize = 64 << 20;
pub const MAX_CHILDREN: usize = 100_000;
pub const MAX_DEPTH: usize = 32;
pub const MAX_UNREAD: u64 = 1000;

/// Why a value can not be stored as a result, if it is too large.
pub fn oversize(what: &str, json: &str) -> Option<String> {
    let bytes = json.len();
    (bytes > MAX_RESULT_BYTES)
        .then(|| format!("{what} has {bytes} bytes of JSON, and the limit is {MAX_RESULT_BYTES}"))
}
