//! What holds for a channel or a group on every instance: its settings, and a pause.

use serde_json::{Map, Value};

use super::arguments::Scope;
use super::limits;
use super::operator::Operator;
use crate::context::registrar::register_now;
use crate::error::Result;
use crate::model::{SettingsChange, stored_object};

pub async fn settings(on: &Operator, Scope(group): Scope) -> Result<Map<String, Value>> {
    Ok(stored_object(&on.store().stored_settings(group.as_deref()).await?))
}

/// Returns the settings as they are now. Changes that are made at the same time all take effect.
pub async fn configure(on: &Operator, given: Value, Scope(group): Scope) -> Result<Map<String, Value>> {
    let (store, group) = (on.store(), group.as_deref());
    let (checked, mut change) = (SettingsChange::check(given, group.is_some())?, store.change());
    if let Some(limit) = checked.limit() {
        limits::configured(on.context(), limit).await?;
        // So that a removal of the limit finds this channel.
        register_now(store).await;
    }
    loop {
        let as_seen = store.stored_settings(group).await?;
        let text = checked.applied_to(&as_seen)?;
        if change.configure(group, &as_seen, &text, &checked.names()).await? {
            if checked.concerns_all_groups() && text != as_seen {
                store.sweep_all(true).await?;
            }
            on.tell_consumers().await;
            return Ok(stored_object(&text));
        }
    }
}

pub async fn pause(on: &Operator, scope: Scope) -> Result<()> {
    set_paused(on, scope, true).await
}

pub async fn resume(on: &Operator, scope: Scope) -> Result<()> {
    set_paused(on, scope, false).await
}

async fn set_paused(on: &Operator, Scope(group): Scope, is_paused: bool) -> Result<()> {
    on.store().change().set_paused(group.as_deref(), is_paused).await?;
    if group.is_none() {
        if is_paused {
            register_now(on.store()).await;
        }
        on.consumers().iter().for_each(|consumer| consumer.set_paused(is_paused));
    }
    on.tell_consumers().await;
    Ok(())
}
