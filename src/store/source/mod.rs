//! Where a consumer gets its messages: from the stream, in turns, or from a consumer whose lease has run out.

mod claims;
mod new_entries;
mod stream;
mod turns;

pub use self::claims::{Claim, Claimed, PendingEntry, Recovered};
pub use self::new_entries::await_entries;
pub use self::turns::{Admission, BatchRequest, HeldGroup, Permits, Queued, Start, Turn, TurnRequest};
