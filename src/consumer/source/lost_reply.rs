//! When a connection breaks during a fetch, Redis may already have delivered messages to it. They are found here, and
//! then claimed in smaller replies, because Redis itself closes a connection whose reply is larger than it allows.

use std::time::Instant;

use tracing::warn;

use crate::consumer::lease::HeartbeatWriter;
use crate::consumer::ledger::{Ledger, LostReply, Orphan};
use crate::consumer::state::State;
use crate::consumer::timers::{IDLE_TOLERANCE, in_ms};
use crate::model::EntryId;
use crate::redis::Reply;
use crate::store::{Depth, PendingEntry};

const ENTRIES_PER_PAGE: usize = 500;
pub const REMEDY: &str =
    "if Redis closed the connection, raise its client-output-buffer-limit for normal clients";

pub async fn find_unreceived(
    state: &State,
    heartbeat: &HeartbeatWriter,
    claimed: Vec<Orphan>,
    sent: Instant,
    with_turns: bool,
) -> Reply<LostReply> {
    let (delivered, has_twin) = unreceived(state, heartbeat, sent, with_turns).await?;
    let lost = state.change(|ledger| ledger.reply_lost(claimed, delivered, has_twin, Instant::now()));
    if lost == (LostReply::Shrunk { is_first: true }) {
        let channel = &state.channel.name;
        warn!(
            "redis queue channel ({channel}): a reply with messages was cut off, so reads are smaller for now; {REMEDY}"
        );
    }
    Ok(lost)
}

/// Returns what Redis has delivered to our name since `sent` without our receiving it, and whether we have a twin:
/// another process with the same name.
pub async fn unreceived(
    state: &State,
    heartbeat: &HeartbeatWriter,
    sent: Instant,
    with_turns: bool,
) -> Reply<(Vec<PendingEntry>, bool)> {
    // These may be settled before the answer is here, and would then look unreceived.
    let received = state.read(Ledger::entries);
    let mut delivered = delivered_since(state, sent, with_turns).await?;
    delivered.retain(|entry| !received.contains(&entry.id));
    let has_twin = !delivered.is_empty() && {
        let heartbeats = state.store().survey(Depth::Roster).await?.heartbeats;
        heartbeats
            .iter()
            .any(|stored| stored.heartbeat.name == state.name() && stored.token != heartbeat.token)
    };
    Ok((delivered, has_twin))
}

async fn delivered_since(state: &State, sent: Instant, with_turns: bool) -> Reply<Vec<PendingEntry>> {
    let (mut from, mut delivered) = (Some(EntryId::default()), Vec::new());
    while let Some(first) = from {
        let page =
            state.store().pending_entries(Some(state.name()), with_turns, first, ENTRIES_PER_PAGE).await?;
        from = page.last().filter(|_| page.len() == ENTRIES_PER_PAGE).and_then(|last| last.id.next());
        let max_idle_ms = in_ms(sent.elapsed() + IDLE_TOLERANCE);
        delivered.extend(page.into_iter().filter(|entry| entry.idle_ms <= max_idle_ms));
    }
    Ok(delivered)
}
