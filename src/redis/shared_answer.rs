//! Shares one slow lookup, of DNS or of the credentials, among all dials that need it. The last good answer is
//! remembered, so that a dial can use it when the new one is late.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::Reply;

/// How long a dial waits for a new answer when it has an earlier one. It is short, as the dial may be urgent.
pub const WAIT_FOR_FRESH: Duration = Duration::from_millis(250);

pub struct SharedAnswer<T>(watch::Sender<State<T>>);

struct State<T> {
    /// When the lookup that is under way began.
    asked_at: Option<Instant>,
    answer: Option<(Instant, Reply<T>)>,
    last_good: Option<(Instant, T)>,
}

impl<T> Default for SharedAnswer<T> {
    fn default() -> Self {
        Self(watch::Sender::new(State { asked_at: None, answer: None, last_good: None }))
    }
}

impl<T: Clone> SharedAnswer<T> {
    /// Calls `ask`, unless a lookup is under way or was answered within `fresh_for`. `answer` must follow.
    pub fn refresh(&self, fresh_for: Duration, ask: impl FnOnce()) {
        let mut is_due = false;
        // Waiters are woken only by an answer.
        self.0.send_if_modified(|state| {
            let is_fresh = state.answer.as_ref().is_some_and(|(at, _)| at.elapsed() <= fresh_for);
            is_due = state.asked_at.is_none() && !is_fresh;
            state.asked_at = state.asked_at.or(is_due.then(Instant::now));
            false
        });
        if is_due {
            ask();
        }
    }

    pub fn answer(&self, answer: Reply<T>) {
        self.0.send_modify(|state| {
            if let Ok(good) = &answer {
                state.last_good = Some((Instant::now(), good.clone()));
            }
            (state.asked_at, state.answer) = (None, Some((Instant::now(), answer)));
        });
    }

    /// Waits for the answer. `limit` counts from the start of the lookup, so dials that follow do not each wait anew.
    pub async fn within(&self, limit: Duration) -> Option<Reply<T>> {
        let mut state = self.0.subscribe();
        let asked_at = state.borrow_and_update().asked_at;
        if let Some(asked_at) = asked_at {
            timeout(limit.saturating_sub(asked_at.elapsed()), state.changed()).await.ok()?.ok()?;
        }
        state.borrow().answer.clone().map(|(_, answer)| answer)
    }

    pub fn last_good(&self, max_age: Duration) -> Option<T> {
        self.0.borrow().last_good.clone().filter(|(at, _)| at.elapsed() <= max_age).map(|(_, good)| good)
    }
}
