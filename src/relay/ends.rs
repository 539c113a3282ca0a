//! Tells parents how their children have ended.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::carried::Carried;
use crate::context::Context;
use crate::model::steps::{ChildEnd, Link};
use crate::redis::Reply;
use crate::store::{EndedChild, Errands, Report};

#[derive(Default)]
struct ForChannel {
    reports: BTreeMap<String, Report>,
    errands: Vec<String>,
}

/// What is done is the errands' names.
pub async fn tell_parents(context: &Context, errands: &Errands) -> Carried<Vec<String>> {
    let (mut by_channel, mut last) =
        (BTreeMap::<String, ForChannel>::new(), (String::new(), Link::default()));
    for (errand, EndedChild { link, number, end }) in errands.ended_children() {
        // The children of a map come in a row.
        if link != last.0 {
            last = (link.clone(), serde_json::from_str(&link).unwrap_or_default());
        }
        let for_channel = by_channel.entry(last.1.channel.clone()).or_default();
        let known =
            for_channel.reports.entry(last.1.family.clone()).or_default().ends.entry(number).or_default();
        let rank = |end: &str| ChildEnd::from_stored(end).map(|end| end.rank());
        if rank(&end) > rank(known) {
            *known = end;
        }
        for_channel.errands.push(errand);
    }
    let tell = async |name: &str, reports| -> Reply<bool> {
        // A damaged errand names no channel, and is dropped.
        let Ok(channel) = context.channel(name) else { return Ok(false) };
        context.store(&channel).report(reports, &[]).await
    };
    let results = join_all(by_channel.iter().map(|(name, each)| tell(name, &each.reports))).await;
    let mut carried = Carried::default();
    for ((name, each), result) in by_channel.iter().zip(results) {
        carried.add(name, result.map(|has_errands| (each.errands.iter().cloned(), has_errands)));
    }
    carried
}
