//! Claims orphans, the entries whose lease has run out. `upkeep/recovery.rs` finds them.

use std::time::Instant;

use tokio::time::sleep;
use tracing::warn;

use crate::consumer::lease::renew;
use crate::consumer::ledger::{
    Arrival, Ledger, Orphan, OrphanKind, SuspectPermit, Sweeping, suspect_deliveries,
};
use crate::consumer::state::State;
use crate::consumer::timers::RECOVERY_WARNING_INTERVAL;
use crate::model::Message;
use crate::redis::Reply;
use crate::store::{Claim, Claimed, Delivery, Recovered, Renewed, Store};
use crate::text::counted;

#[derive(Default)]
pub struct Claimer {
    warned_at: Option<Instant>,
}

impl Claimer {
    pub async fn claim(
        &mut self,
        state: &State,
        store: Store<'_>,
        orphans: &[Orphan],
        permit: Option<SuspectPermit>,
    ) -> Reply<Arrival> {
        let sent = Instant::now();
        // Entries of the stream and leases of turns need different scripts, so one claim takes only one kind.
        let is_alike =
            |one: &Orphan, other: &Orphan| one.entry.id.is_in_turn() == other.entry.id.is_in_turn();
        let alike = orphans.chunk_by(is_alike).next().unwrap_or_default();
        let claims: Vec<_> = alike.iter().map(|orphan| orphan.claim(sent)).collect();
        let Taken { reached, recovered, messages, lease_from } = match alike.first() {
            Some(first) if first.entry.id.is_in_turn() => {
                end_leases(state, store, alike, &claims, permit.is_some()).await?
            }
            _ => claim_entries(state, store, &claims).await?,
        };
        let not_reached = orphans.iter().skip(reached).cloned().collect();
        state.change(|ledger| ledger.claim_later(not_reached));

        let channel = &state.channel.name;
        let first = orphans.first().filter(|orphan| orphan.kind != OrphanKind::Unreceived && recovered > 0);
        state.metrics.recovered.add(first.map_or(0, |_| recovered));
        if let Some(orphan) = first
            && self.warned_at.is_none_or(|at| at.elapsed() > RECOVERY_WARNING_INTERVAL)
        {
            self.warned_at = Some(sent);
            let owner = String::from_utf8_lossy(&orphan.entry.owner);
            warn!(
                "redis queue channel ({channel}): recovering messages of consumer {owner}, whose lease ran out"
            );
        }
        Ok(Arrival { asked: messages.len(), messages, sent: lease_from, permit })
    }
}

struct Taken {
    /// How many of the orphans the script got to.
    reached: usize,
    recovered: u64,
    messages: Vec<Message>,
    lease_from: Instant,
}

async fn claim_entries(state: &State, store: Store<'_>, claims: &[Claim]) -> Reply<Taken> {
    let (results, lease_from) = claim_and_renew(state, store, claims).await?;
    let (reached, deleted) =
        (results.len(), results.iter().filter(|result| matches!(result, Claimed::Deleted)).count());
    if deleted > 0 {
        let (channel, count) = (&state.channel.name, counted(deleted, "message"));
        warn!(
            "redis queue channel ({channel}): {count} could not be recovered: trimmed or deleted while held"
        );
    }
    let taken = |result| if let Claimed::Taken(message) = result { Some(message) } else { None };
    let messages: Vec<_> = results.into_iter().filter_map(taken).collect();
    Ok(Taken { reached, recovered: messages.len() as u64, messages, lease_from })
}

/// Ends expired leases of turns, whose messages then go back to their lines. Only a suspect is delivered to us
/// directly, since a request for turns could bring several at once.
async fn end_leases(
    state: &State,
    store: Store<'_>,
    orphans: &[Orphan],
    claims: &[Claim],
    has_permit: bool,
) -> Reply<Taken> {
    let (lease_from, suspects) = (Instant::now(), suspect_deliveries(state.context.config.max_deliveries));
    let (results, count, suspect) = store.recover(state.name(), claims, suspects, has_permit).await?;
    let staying = orphans.iter().zip(&results).filter(|(_, result)| **result == Recovered::Suspects);
    let staying =
        staying.map(|(orphan, _)| Orphan { kind: OrphanKind::Suspects, ..orphan.clone() }).collect();
    state.change(|ledger| {
        ledger.claim_later(staying);
        if results.contains(&Recovered::Deleted) {
            ledger.ask_for_sweep(Sweeping::Whole);
        }
        ledger.ask_for_turns_if_used();
    });
    let messages = Vec::from_iter(suspect);
    Ok(Taken { reached: results.len(), recovered: count + messages.len() as u64, messages, lease_from })
}

/// Claims, and renews for as long as the reply is on its way. Otherwise consumers would for ever take from each other a
/// message that needs longer than a lease to arrive. Also returns the time from which the leases count.
async fn claim_and_renew(
    state: &State,
    store: Store<'_>,
    claims: &[Claim],
) -> Reply<(Vec<Claimed>, Instant)> {
    let (sent, mut renewal) = (Instant::now(), None);
    let renewing = async {
        let deliveries: Vec<_> = claims
            .iter()
            .map(|claim| Delivery { id: claim.entry.id, count: claim.new_count, key: None })
            .collect();
        loop {
            sleep(state.timers.renewal).await;
            let at = Instant::now();
            if let Ok(renewed) = renew(state, &deliveries).await {
                renewal = Some((renewed, at));
            }
        }
    };
    let results = tokio::select! {
        results = store.claim(state.name(), claims, state.read(Ledger::room)) => results?,
        never = renewing => never,
    };
    let is_still_ours = |(result, renewed): (&Claimed, &Renewed)| {
        *renewed == Renewed::Ours || !matches!(result, Claimed::Taken(_))
    };
    let renewal = renewal.filter(|(renewed, _)| results.iter().zip(renewed).all(is_still_ours));
    Ok((results, renewal.map_or(sent, |(_, at)| at)))
}
