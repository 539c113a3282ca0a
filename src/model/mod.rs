//! Plain data and its rules: messages, options, settings, retries and cron. Nothing here does I/O or reads a clock.

mod backoff;
mod batching;
mod entry_id;
mod fields;
mod group;
mod inert_option;
mod limited_by;
mod message;
mod message_id;
mod outcome;
mod outgoing;
mod policy;
mod prefix;
mod publish_options;
mod put_off;
mod retry;
pub mod schedule;
mod settings;
pub mod steps;
mod timeout;
mod token;
mod unknown_option;
mod work;

pub use self::backoff::Backoff;
pub use self::batching::{Batching, MAX_BATCH_BYTES};
pub use self::entry_id::EntryId;
pub use self::fields::{Environment, Fields, MAX_COUNT, MAX_WAIT_MS, NO_VARIABLE};
pub use self::group::{check_group, stored_priority};
pub use self::inert_option::{inert_option, misplaced_option};
pub use self::limited_by::LimitedBy;
pub use self::message::{DeadReason, Message};
pub use self::message_id::{is_delayed_id, is_scheduled_id, readings_of, scheduled_id};
pub use self::outcome::{
    Destination, KeptOutcome, Move, NewProgress, Next, Ran, Returned, Scope, Settlement, Success,
};
pub use self::outgoing::{Outgoing, check_size};
pub use self::policy::{Overflow, Policy};
pub use self::prefix::{Prefix, glob_for};
pub use self::publish_options::{OptionKind, OptionsOf, PublishExtras};
pub use self::put_off::PutOff;
pub use self::retry::{Retry, chosen_backoff, chosen_timeout, plan_retry, retried, without_retries};
pub use self::settings::{Settings, SettingsChange, check_limit_name, stored_object};
pub use self::token::random_token;
pub use self::unknown_option::unknown_option;
pub use self::work::Work;
