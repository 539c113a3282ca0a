//! Publishing inside a database transaction. A publish is a row, and one instance at a time relays the rows to Redis.
//!
//! `relay` is the loop. It takes the `lease`, reads pages of the `table`, gives them to `delivery`, and keeps the
//! rows that are refused `held`. JavaScript runs the statements, through `database`.

mod backlog;
mod database;
mod delivery;
mod held;
mod lease;
mod relay;
mod reports;
mod row;
mod table;

pub use self::backlog::Backlog;
pub use self::database::{Answer, Database};
pub use self::relay::relay;
pub use self::row::NewRow;
pub use self::table::{Statement, Table};
