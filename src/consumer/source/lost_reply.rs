//! A read or claim whose connection broke. Redis may have delivered messages to it, which are then fetched in
//! smaller replies: Redis itself closes a connection whose reply is larger than it allows.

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
    record: &HeartbeatWriter,
    claimed: Vec<Orphan>,
    sent: Instant,
    with_turns: bool,
) -> Reply<LostReply> {
    let (delivered, has_twin) = unreceived(state, record, sent, with_turns).await?;
    let cut = state.change(|ledger| ledger.reply_lost(claimed, delivered, has_twin, Instant::now()));
    if cut == (LostReply::Shrunk { is_first: true }) {
        let channel = &state.channel.name;
        warn!(
            "redis queue channel ({channel}): a reply with messages was cut off, so reads are smaller for now; {REMEDY}"
        );
    }
    Ok(cut)
}

/// What Redis has put under our name since `sent` and we do not hold, and whether another process has that name.
pub async fn unreceived(
    state: &State,
    record: &HeartbeatWriter,
    sent: Instant,
    with_turns: bool,
) -> Reply<(Vec<PendingEntry>, bool)> {
    // These may be settled before the answer is here, and would then look unreceived.
    let received = state.read(Ledger::entries);
    let mut delivered = delivered_since(state, sent, with_turns).await?;
    delivered.retain(|entry| !received.contains(&entry.id));
    let has_twin = !delivered.is_empty() && {
        let records = state.store().survey(Depth::Roster).await?.heartbeats;
        records.iter().any(|stored| stored.heartbeat.name == state.name() && stored.token != record.token)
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
