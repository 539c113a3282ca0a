//! Sends `tracing` events to one adapter's mailbox, and so to its logger. `js/queue/report/log-limit.ts` limits their rate.

use std::fmt::{Debug, Write};
use std::sync::Arc;

use tracing::field::Field;
use tracing::{Dispatch, Level, Metadata, Subscriber, span};

use crate::context::mailbox::{Event, Mailbox};
use crate::text::printable;

pub fn dispatch_to(mailbox: Arc<Mailbox>) -> Dispatch {
    Dispatch::new(MailboxLogger(mailbox))
}

struct MailboxLogger(Arc<Mailbox>);

impl Subscriber for MailboxLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn event(&self, event: &tracing::Event) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| _ = write!(message, "{value:?}"));
        let level = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warn",
            Level::INFO => "info",
            _ => "debug",
        };
        self.0.post(Event::Log { level, kind: event.metadata().name(), message: printable(&message) });
    }

    // Spans are not enabled, so the rest is never called.
    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
