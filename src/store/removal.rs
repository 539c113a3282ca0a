//! Removes all that is stored under a prefix, when a test's queue stops.

use futures_util::future::try_join_all;

use super::budget::MAX_ENTRIES;
use crate::model::Prefix;
use crate::redis::{Link, Reply, command, slot_of};

/// Without a prefix it removes nothing, since any key might be another program's.
pub async fn remove_keys(link: &Link, prefix: &Prefix) -> Reply<()> {
    if prefix.is_empty() {
        return Ok(());
    }
    let remove = async |key: &String| link.send(slot_of(key), &command!("UNLINK", key)).await;
    for address in link.server().primaries() {
        for keys in link.scan(&address, &prefix.key_pattern(), None).await?.chunks(MAX_ENTRIES) {
            try_join_all(keys.iter().map(remove)).await?;
        }
    }
    Ok(())
}
