//! Tells `settled` whether an outbox that this adapter has started still has rows, whichever instance relays them.

use std::sync::{Arc, Weak};

use super::row::escaped;
use super::{Database, Table};

#[derive(Clone)]
pub struct Backlog {
    table: Table,
    /// It goes when the relay ends.
    database: Weak<Database>,
}

impl Backlog {
    pub fn new(table: Table, database: &Arc<Database>) -> Self {
        Self { table, database: Arc::downgrade(database) }
    }

    pub fn is_over(&self) -> bool {
        self.database.strong_count() == 0
    }

    /// For one channel, or for any. A database that fails may have rows.
    pub async fn has_rows(&self, channel: Option<&str>, counts_held: bool) -> bool {
        let Some(database) = self.database.upgrade() else { return false };
        let rows = database.read::<1>(self.table.any_row(channel.map(escaped), counts_held)).await;
        !rows.is_ok_and(|rows| rows.is_empty())
    }
}
