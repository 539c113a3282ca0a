//! Dead letters by error, whole, and as JSON lines.

use std::cell::Cell;

use serde_json::value::RawValue;

use super::arguments::{Chosen, Export};
use super::changes::all_found;
use super::output::{duration, note, print_json, table};
use super::views::{WithValues, content_of, error_lines, labelled, or_none, screenful};
use super::{Cli, Exit};
use crate::admin::{self, Death, Filter, Listed, Page, Selection};
use crate::error::Result;
use crate::store::Store;
use crate::text::counted;

const MAX_LEFT_OUT_NAMED: u64 = 10;

impl Cli {
    pub(super) async fn dead_errors(&self, name: &str) -> Result<Exit> {
        let channel = self.context().channel(name)?;
        let store = self.context().store(&channel);
        let (errors, now) = (admin::dead_errors(store).await?, store.now_ms().await?);
        let ago = |time: u64| format!("{} ago", duration(now.saturating_sub(time)));
        let rows = errors
            .iter()
            .map(|each| [each.count.to_string(), ago(each.first_at), ago(each.last_at), each.error.clone()]);
        self.output.show(&errors, || {
            or_none(table([">COUNT", ">FIRST", ">LAST", "ERROR"], rows), "No dead letters.")
        });
        Ok(Exit::Done)
    }

    /// With `--json`, a line for each, since there may be more than fit in memory.
    pub(super) async fn show_dead(&self, chosen: &Chosen) -> Result<Exit> {
        let channel = self.context().channel(&chosen.channel)?;
        let store = self.context().store(&channel);
        let now = store.now_ms().await?;
        each_letter(store, &chosen.selection()?, |mut letter| {
            let lines = dead_letter_lines(&letter, now);
            let texts =
                [content_of(&mut letter.content), ("options", options_of(&letter).map(str::to_owned))];
            self.output.show(&WithValues::new(letter, texts), || lines)
        })
        .await
    }

    /// One line that is not JSON would make `publish` refuse them all, so such a payload is left out.
    pub(super) async fn export_dead(&self, export: &Export) -> Result<Exit> {
        let (channel, left_out) = (self.context().channel(&export.channel)?, Cell::new(0));
        let exit = each_letter(self.context().store(&channel), &export.selection()?, |letter| {
            let content = letter.content.as_deref().filter(|_| !letter.details.is_mended);
            if let Some(payload) = content.and_then(|text| serde_json::from_str::<&RawValue>(text).ok()) {
                return print_json(&payload);
            }
            if left_out.replace(left_out.get() + 1) < MAX_LEFT_OUT_NAMED {
                note(&format!("warning: the payload of dead letter {} is not JSON", letter.id));
            }
            true
        })
        .await?;
        if left_out.get() == 0 {
            return Ok(exit);
        }
        note(&format!("left out {}, which `dead show` shows", counted(left_out.get(), "payload")));
        Ok(Exit::Incomplete)
    }
}

/// Oldest first, until `show` returns false.
async fn each_letter(
    store: Store<'_>,
    selection: &Selection,
    show: impl Fn(Listed<Death>) -> bool,
) -> Result<Exit> {
    let filter = match selection {
        Selection::All => Filter::default(),
        Selection::Narrowed(narrowed) => narrowed.filter.clone(),
        Selection::Named(..) => {
            let letters = admin::chosen_dead_letters(store, selection).await?;
            let count = letters.len() as u64;
            _ = letters.into_iter().all(show);
            return Ok(all_found(selection, count, "dead letter"));
        }
    };
    let mut page =
        Page { limit: 1000, content_bytes: Page::WHOLE, filter, is_slice: true, ..Page::default() };
    let mut count = 0;
    loop {
        let step = admin::dead_letters(store, &page).await?;
        (page.after, count) = (step.next, count + step.items.len() as u64);
        if !step.items.into_iter().all(&show) || page.after.is_none() {
            return Ok(all_found(selection, count, "dead letter"));
        }
    }
}

fn options_of(letter: &Listed<Death>) -> Option<&str> {
    Some(letter.details.options.as_str()).filter(|text| !text.is_empty())
}

fn dead_letter_lines(letter: &Listed<Death>, now: u64) -> Vec<String> {
    let rows = labelled([
        ("message id", Some(letter.message_id.clone())),
        ("id", Some(letter.id.to_string())),
        ("group", letter.line.group.clone()),
        ("priority", letter.line.priority.map(|priority| priority.to_string())),
        ("dead for", Some(duration(now.saturating_sub(letter.details.dead_at)))),
        ("reason", Some(letter.details.reason.clone())),
        ("retried", Some(letter.retried.to_string())),
        ("options", options_of(letter).map(screenful)),
        ("content", Some(screenful(letter.content.as_deref().unwrap_or("(none)")))),
    ]);
    rows.chain(error_lines(&letter.details.error)).chain([String::new()]).collect()
}
