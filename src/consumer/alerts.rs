//! Tells once when a channel passes a threshold, and once when it is back.

use serde_json::json;
use tracing::{info, warn};

use super::{Consumer, Roster};
use crate::mailbox::Event;

#[derive(Default)]
pub struct Alerts {
    raised: [bool; 3],
}

impl Alerts {
    pub fn check(&mut self, consumer: &Consumer, roster: &Roster) {
        let (survey, thresholds, channel) =
            (roster.survey, consumer.context.config.alerts, &consumer.keys.stream);
        let oldest_ms = survey.first_unread.map_or(0, |id| roster.now_ms.saturating_sub(id.ms));
        let readings = [
            ("pending", survey.held, thresholds.pending),
            ("oldestWaitingMs", oldest_ms, thresholds.oldest_waiting_ms),
            ("dead", survey.dead, thresholds.dead),
        ];
        for (was_raised, (kind, value, threshold)) in self.raised.iter_mut().zip(readings) {
            let is_raised = threshold > 0 && value > threshold;
            if std::mem::replace(was_raised, is_raised) == is_raised {
                continue;
            }
            if is_raised {
                warn!("redis queue channel ({channel}): alert raised: {kind} is {value}, above {threshold}");
            } else {
                info!(
                    "redis queue channel ({channel}): alert cleared: {kind} is {value}, within {threshold}"
                );
            }
            let state = if is_raised { "raised" } else { "cleared" };
            let alert = json!({ "channel": channel, "kind": kind, "state": state, "value": value, "threshold": threshold });
            consumer.context.mailbox.post(Event::Alert { alert });
        }
    }
}
