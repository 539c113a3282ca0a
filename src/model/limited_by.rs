//! What keeps a channel's messages from starting, however many workers it has.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum LimitedBy {
    Paused,
    Resting,
    Rate,
    Concurrency,
    Groups,
}

impl LimitedBy {
    pub const ALL: [Self; 5] = [Self::Paused, Self::Resting, Self::Rate, Self::Concurrency, Self::Groups];
}

impl From<LimitedBy> for &str {
    fn from(cause: LimitedBy) -> Self {
        match cause {
            LimitedBy::Paused => "paused",
            LimitedBy::Resting => "resting",
            LimitedBy::Rate => "rate",
            LimitedBy::Concurrency => "concurrency",
            LimitedBy::Groups => "groups",
        }
    }
}
