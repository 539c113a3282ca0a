//! What an operator can ask and do. The API, the command line and the dashboard all come here.

mod choice;
mod dead_errors;
mod error_kind;
mod filter;
mod follow;
mod groups;
mod history;
mod inspect;
mod lists;
mod manage;
mod operator;
mod overview;
mod scan;
mod schedule_figures;
mod schedules;
mod selection;
mod settings;

pub use self::choice::Narrowed;
pub use self::dead_errors::{dead_errors, dead_errors_step};
pub use self::filter::Filter;
pub use self::follow::{Attempt, Details, Status, message, settled, status};
pub use self::groups::{groups, groups_step};
pub use self::history::history;
pub use self::inspect::{
    Stats, channels, health, metrics, missing_shards, registered_channels, service, stats,
};
pub use self::lists::{
    Death, Line, Listed, Page, chosen_dead_letters, dead_letters, delayed, pending, waiting,
};
pub use self::manage::Clearing;
pub use self::operator::{Operator, changes};
pub use self::overview::{ChannelState, OverviewRow, Summary, overview};
pub use self::scan::Slice;
pub use self::schedule_figures::next_run;
pub use self::schedules::{ListedSchedule, schedules, schedules_step};
pub use self::selection::{Naming, Selection};
pub use self::settings::settings;
use crate::error::{Error, Result};
use crate::redis::Fault;
use crate::store::Store;

pub async fn exists(store: Store<'_>) -> Result<bool> {
    store.exists().await.map_err(about(store))
}

fn about(store: Store<'_>) -> impl Fn(Fault) -> Error {
    move |fault| store.channel.error(fault)
}

/// For a figure that is left out of the JSON of a channel that has no use for it.
fn is_zero(count: &u64) -> bool {
    *count == 0
}
