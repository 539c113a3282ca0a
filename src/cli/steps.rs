//! A message's steps as a timeline, what a parked one waits for, and `notify`.

use serde_json::json;

use super::arguments::Notification;
use super::layout::{due_in, duration, table, word};
use super::times::iso;
use super::{Cli, Exit};
use crate::admin::{ChildCounts, NotifyOptions, StepStatus};
use crate::error::Result;
use crate::model::steps::Wait;
use crate::text::{first_line, shorten};

const WAITS_CHARACTERS: usize = 80;

impl Cli {
    pub(super) async fn notify(&self, notification: &Notification) -> Result<Exit> {
        let Notification { message, event, value, key } = notification;
        let (id, options) = (&message.id, NotifyOptions { key: key.clone() });
        self.operator(&message.channel)?.notify(id.clone(), event.clone(), value.clone(), options).await?;
        self.output.show(&json!({ "id": id, "event": event }), || vec![format!("notified {id} of {event}")]);
        Ok(Exit::Done)
    }
}

pub fn timeline(steps: &[StepStatus], now: u64) -> Vec<String> {
    if steps.is_empty() {
        return Vec::new();
    }
    let rows = steps.iter().map(|step| {
        [
            step.name.clone(),
            word(step.kind),
            word(step.state),
            iso(step.started_at),
            step.ended_at.map(|end| duration(end.saturating_sub(step.started_at))).unwrap_or_default(),
            step.due_at.map(|due| due_in(due, now)).unwrap_or_default(),
            step.retried.map(|count| count.to_string()).unwrap_or_default(),
            details(step),
        ]
    });
    let headings = ["STEP", "KIND", "STATE", "STARTED", ">TOOK?", ">DUE IN?", ">RETRIED?", "DETAILS?"];
    [String::new()].into_iter().chain(table(headings, rows)).collect()
}

fn details(step: &StepStatus) -> String {
    let parts = [
        step.event.as_ref().map(|event| format!("event {event}")),
        step.child.as_ref().map(|child| format!("child {} in {}", child.message_id, child.channel)),
        step.children.as_ref().map(|ChildCounts { channel, id_prefix, total, done, failed }| {
            format!(
                "{done} done and {failed} failed of {total} in {channel}, whose ids start with {id_prefix}"
            )
        }),
        step.error.as_deref().map(first_line),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}

/// Such as `approval (event approved), remind (sleep)`.
pub fn waits_cell(waits: &[Wait]) -> String {
    let each = waits.iter().map(|Wait { name, kind, event, .. }| match event {
        Some(event) => format!("{name} (event {event})"),
        None => format!("{name} ({})", word(kind)),
    });
    shorten(&Vec::from_iter(each).join(", "), WAITS_CHARACTERS)
}
