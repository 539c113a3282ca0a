//! Reading and changing a channel's stored settings.

use serde_json::{Map, Value};

use super::about;
use crate::error::Result;
use crate::model::{SettingsChange, stored_object};
use crate::store::Store;

pub async fn settings(store: Store<'_>, group: Option<&str>) -> Result<Map<String, Value>> {
    Ok(stored_object(&store.stored_settings(group).await.map_err(about(store))?))
}

/// Returns the settings as they are now. Changes that are made at the same time all take effect.
pub async fn configure(store: Store<'_>, given: Value, group: Option<&str>) -> Result<Map<String, Value>> {
    let (checked, mut change) = (SettingsChange::check(given, group.is_some())?, store.change());
    loop {
        let as_seen = store.stored_settings(group).await.map_err(about(store))?;
        let text = checked.applied_to(&as_seen)?;
        if change.configure(group, &as_seen, &text, &checked.names()).await.map_err(about(store))? {
            if checked.concerns_all_groups() && text != as_seen {
                store.sweep_all(true).await.map_err(about(store))?;
            }
            return Ok(stored_object(&text));
        }
    }
}
