//! Tells once when a channel passes a threshold, and once when it is back.

use serde_json::json;
use tracing::{info, warn};

use crate::consumer::lease::Roster;
use crate::consumer::state::State;
use crate::context::mailbox::Event;

#[derive(Default)]
pub struct Alerts {
    raised: [bool; 4],
}

impl Alerts {
    pub fn check(&mut self, state: &State, roster: &Roster) {
        let (survey, thresholds, channel) = (roster.survey, state.context.config.alerts, &state.channel.name);
        let oldest_ms = survey.first_unread.map_or(0, |id| roster.now_ms.saturating_sub(id.ms));
        let unless_off = |threshold| Some(threshold).filter(|threshold| *threshold > 0);
        let readings = [
            ("pending", survey.active, unless_off(thresholds.pending)),
            ("oldestWaitingMs", oldest_ms, unless_off(thresholds.oldest_waiting_ms)),
            ("dead", survey.dead, unless_off(thresholds.dead)),
            ("heldGroups", survey.holds, Some(0)),
        ];
        for (was_raised, (kind, value, threshold)) in self.raised.iter_mut().zip(readings) {
            let Some(threshold) = threshold else { continue };
            let is_raised = value > threshold;
            if std::mem::replace(was_raised, is_raised) == is_raised {
                continue;
            }
            if is_raised {
                warn!(name: "alert", "redis queue channel ({channel}): alert raised: {kind} is {value}, above {threshold}");
            } else {
                info!(name: "alert",
                    "redis queue channel ({channel}): alert cleared: {kind} is {value}, within {threshold}"
                );
            }
            let change = if is_raised { "raised" } else { "cleared" };
            let alert = json!({ "channel": channel, "kind": kind, "state": change, "value": value, "threshold": threshold });
            state.context.mailbox.post(Event::Alert { alert });
        }
    }
}
