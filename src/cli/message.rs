//! `status`, `message` and `cancel`, of one message.

use serde_json::json;

use super::arguments::OneMessage;
use super::changes::agrees;
use super::layout::{due_in, duration, error_lines, labelled, screenful, with_values, word};
use super::output::note;
use super::steps::timeline;
use super::times::iso;
use super::{Cli, Exit};
use crate::admin::{Attempt, Details, Status};
use crate::error::Result;
use crate::store::CancelAnswer;

impl Cli {
    pub(super) async fn status(&self, OneMessage { channel, id }: &OneMessage) -> Result<Exit> {
        let operator = self.operator(channel)?;
        let Some(status) = operator.status(id.clone()).await? else {
            self.output.show(&(), Vec::new);
            return Ok(not_found(id));
        };
        let now = operator.store().now_ms().await?;
        self.output.show(&with_values(&status), || status_lines(&status, now, []));
        Ok(Exit::Done)
    }

    pub(super) async fn message(&self, OneMessage { channel, id }: &OneMessage) -> Result<Exit> {
        let operator = self.operator(channel)?;
        let Some(message) = operator.message(id.clone()).await? else {
            self.output.show(&(), Vec::new);
            return Ok(not_found(id));
        };
        let now = operator.store().now_ms().await?;
        self.output.show(&with_values(&message), || message_lines(&message, now));
        Ok(Exit::Done)
    }

    pub(super) async fn cancel(&self, OneMessage { channel, id }: &OneMessage, yes: bool) -> Result<Exit> {
        let (operator, what) = (self.operator(channel)?, format!("message {id}"));
        let has_steps = operator.status(id.clone()).await?.is_some_and(|status| !status.steps.is_empty());
        let is_agreed = if has_steps && !yes {
            let what = self.of_channel(&what, channel);
            agrees(&format!("Cancel {what}, and the children that it waits for?"), "Nothing was cancelled.")?
        } else {
            self.agrees_to_delete(&what, channel, yes)?
        };
        if !is_agreed {
            return Ok(Exit::Incomplete);
        }
        let answer = operator.cancel(id.clone()).await?;
        self.output.show(&json!({ "id": id, "answer": answer }), || match answer {
            CancelAnswer::Removed => vec![format!("removed {id}")],
            CancelAnswer::Signalled if has_steps => {
                vec![format!("signalled {id}: its waits are cancelled, and its handler may clean up")]
            }
            CancelAnswer::Signalled => vec![format!("signalled {id}: its handler is told to stop")],
            CancelAnswer::Finished | CancelAnswer::Unknown => Vec::new(),
        });
        Ok(match answer {
            CancelAnswer::Removed | CancelAnswer::Signalled => Exit::Done,
            CancelAnswer::Unknown => not_found(id),
            CancelAnswer::Finished => {
                note(&format!("message {id:?} has already ended; `status` shows how"));
                Exit::Incomplete
            }
        })
    }
}

fn not_found(id: &str) -> Exit {
    note(&format!("no message {id:?} was found; one that has ended is known only while it is kept (--keep)"));
    Exit::Incomplete
}

fn message_lines(message: &Details, now: u64) -> Vec<String> {
    let ids = labelled([("message id", Some(message.message_id.clone())), ("id", message.id.clone())]);
    let more = [
        ("consumer", message.consumer.clone()),
        ("stage", if message.stage.hung { Some("hung") } else { message.stage.stage }.map(str::to_owned)),
        ("delivery", message.deliveries.map(|count| count.to_string())),
        ("reason", message.reason.clone()),
        ("options", message.options.as_deref().map(screenful)),
        ("content", message.content.as_deref().map(screenful)),
    ];
    ids.chain(status_lines(&message.status, now, more)).collect()
}

fn attempt_line(Attempt { started_at, ended_at, instance, error }: &Attempt) -> String {
    let (start, length) = (iso(*started_at), duration(ended_at - started_at));
    format!("{start} for {length} on {instance}: {}", error.as_deref().unwrap_or("done"))
}

/// `more` stands before the error.
fn status_lines<const N: usize>(status: &Status, now: u64, more: [(&str, Option<String>); N]) -> Vec<String> {
    let parent = status.parent.as_ref().map(|parent| {
        let step = parent.step.as_deref().unwrap_or_default();
        format!("{} in {}, step {step}", parent.message_id, parent.channel)
    });
    let rows = [
        ("state", Some(word(status.state))),
        ("cancel", status.cancelling.then(|| "asked for; it is yet to end".to_owned())),
        ("parent", parent),
        ("group", status.line.group.clone()),
        ("priority", status.line.priority.map(|priority| priority.to_string())),
        ("retried", Some(status.retried.to_string())),
        ("put off", status.put_off.map(|count| count.to_string())),
        ("due in", status.due_at.map(|due| due_in(due, now))),
        ("published", status.published_at.map(iso)),
        ("ended", status.ended_at.map(iso)),
        ("progress", status.progress.as_deref().map(screenful)),
        ("result", status.result.as_deref().map(screenful)),
    ];
    labelled(rows)
        .chain(labelled(more))
        .chain(
            status.attempts.iter().flat_map(|attempt| labelled([("attempt", Some(attempt_line(attempt)))])),
        )
        .chain(error_lines(status.error.as_deref().unwrap_or_default()))
        .chain(timeline(&status.steps, now))
        .collect()
}
