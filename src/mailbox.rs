//! Events on their way to JavaScript. However many are posted, it is woken once until it has taken them.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use crate::error::Error;

/// Names a call, a publish or an attempt across the boundary.
pub type Ticket = i64;

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Event {
    /// These publishes are stored.
    Stored {
        tickets: Vec<Ticket>,
    },
    Reply {
        ticket: Ticket,
        value: Value,
    },
    Failed {
        tickets: Vec<Ticket>,
        error: Error,
    },
    /// The subscription wants its slots filled, or its `idle` asked.
    Ready {
        subscription: Ticket,
    },
    /// These attempts are no longer ours, and their signals must abort.
    Abort {
        subscription: Ticket,
        attempts: Vec<Ticket>,
        reason: AbortReason,
    },
    Alert {
        alert: Value,
    },
    Log {
        level: &'static str,
        message: String,
    },
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AbortReason {
    LeaseLost,
    Deadline,
    Closed,
}

pub type Waker = Box<dyn Fn() + Send>;

pub struct Mailbox(Mutex<Inner>);

struct Inner {
    events: Vec<Event>,
    woken_at: Option<Instant>,
    /// None once nobody listens any more.
    wake: Option<Waker>,
}

impl Mailbox {
    pub fn new(wake: Waker) -> Self {
        Self(Mutex::new(Inner { events: Vec::new(), woken_at: None, wake: Some(wake) }))
    }

    pub fn post(&self, event: Event) {
        let mut inner = self.0.lock();
        if inner.wake.is_some() {
            inner.events.push(event);
            inner.wake_once();
        }
    }

    /// Wakes JavaScript for nothing, so that `unanswered_for` tells whether its event loop turns.
    pub fn knock(&self) {
        self.0.lock().wake_once();
    }

    pub fn unanswered_for(&self) -> Duration {
        self.0.lock().woken_at.map_or(Duration::ZERO, |at| at.elapsed())
    }

    pub fn take(&self) -> Vec<Event> {
        let mut inner = self.0.lock();
        inner.woken_at = None;
        std::mem::take(&mut inner.events)
    }

    /// Drops the waker, which is what keeps the JavaScript event loop alive.
    pub fn close(&self) {
        self.0.lock().wake = None;
    }
}

impl Inner {
    fn wake_once(&mut self) {
        if let (None, Some(wake)) = (self.woken_at, &self.wake) {
            self.woken_at = Some(Instant::now());
            wake();
        }
    }
}
