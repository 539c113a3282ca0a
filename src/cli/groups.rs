//! Listing groups, and pausing one.

use serde_json::json;

use super::arguments::Listing;
use super::output::{duration, note, table};
use super::views::{or_none, resting};
use super::{Cli, Exit};
use crate::admin;
use crate::error::Result;
use crate::model::check_group;

impl Cli {
    pub(super) async fn list_groups(&self, listing: &Listing) -> Result<Exit> {
        let (channel, page) = (self.context().channel(&listing.channel)?, listing.page(0)?);
        let groups = admin::groups(self.context(), &channel, &page).await?;
        let rows = groups.iter().map(|each| {
            let oldest = if each.waiting == 0 { "-".to_owned() } else { duration(each.oldest_waiting_ms) };
            let state = each
                .rest
                .as_ref()
                .filter(|_| each.state == "resting")
                .map_or_else(|| each.state.clone(), resting);
            let [waiting, active, delayed] =
                [each.waiting, each.active, each.delayed].map(|count| count.to_string());
            [each.group.clone(), waiting, active, delayed, oldest, state]
        });
        let headings = ["GROUP", ">WAITING", ">ACTIVE", ">DELAYED", ">OLDEST", "STATE"];
        self.output.show(&groups, || or_none(table(headings, rows), "No groups."));
        // A name is any text, so it is not offered as words to paste into a shell.
        if groups.len() == page.limit {
            note("There may be more: add --after with the last group");
        }
        Ok(Exit::Done)
    }

    pub(super) async fn set_group_paused(&self, name: &str, group: &str, is_paused: bool) -> Result<Exit> {
        let (channel, group) = (self.context().channel(name)?, check_group(group)?);
        self.operator(name)?.set_paused(Some(&group), is_paused).await?;
        let verb = if is_paused { "paused" } else { "resumed" };
        let result = json!({ "channel": name, "group": group, "paused": is_paused });
        self.output.show(&result, || vec![format!("{verb} group {group} of {name}")]);
        if !is_paused && admin::stats(self.context(), &channel).await?.paused {
            note("warning: the whole channel is still paused; `resume` it without --group");
        }
        Ok(Exit::Done)
    }
}
