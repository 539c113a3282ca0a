//! An adapter from `connect` to `close`.

mod advancing;
mod connecting;
mod listening;
mod results;
mod settled;
mod stopping;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use self::results::Results;
pub use self::settled::Scope;
use crate::config::SubscriptionSettings;
use crate::consumer::Consumer;
use crate::context::Context;
use crate::context::mailbox::SubscriptionId;
use crate::error::Result;
use crate::outbox::Backlog;
use crate::publisher::Publisher;

pub struct Session {
    pub context: Arc<Context>,
    pub publisher: Arc<Publisher>,
    pub results: Results,
    /// With those that were stopped and have not finished.
    consumers: Mutex<Vec<Arc<Consumer>>>,
    /// By channel: how many publishes JavaScript has yet to hand over.
    announced: Mutex<HashMap<String, i32>>,
    outboxes: Mutex<Vec<Backlog>>,
    listening: std::sync::Once,
    /// When a stop last gave up on Redis.
    gave_up_at: Mutex<Option<std::time::Instant>>,
}

impl Session {
    pub fn new(context: Context) -> Arc<Self> {
        let context = Arc::new(context);
        let publisher = Publisher::new(context.clone());
        Arc::new(Self {
            context,
            publisher,
            results: Results::default(),
            consumers: Mutex::default(),
            announced: Mutex::default(),
            outboxes: Mutex::default(),
            listening: std::sync::Once::new(),
            gave_up_at: Mutex::default(),
        })
    }

    pub fn subscribe(
        self: &Arc<Self>,
        subscription: SubscriptionId,
        channel: &str,
        settings: SubscriptionSettings,
    ) -> Result<Arc<Consumer>> {
        let consumer = Consumer::start(&self.context, subscription, self.context.channel(channel)?, settings);
        let mut consumers = self.consumers.lock();
        consumers.retain(|consumer| !consumer.is_over());
        consumers.push(consumer.clone());
        self.start_listening();
        Ok(consumer)
    }

    pub fn note_outbox(&self, backlog: Backlog) {
        let mut outboxes = self.outboxes.lock();
        outboxes.retain(|known| !known.is_over());
        outboxes.push(backlog);
    }

    /// The channels that have any, each with their number.
    pub fn hung_handlers(&self) -> Vec<(String, usize)> {
        let consumers = self.consumers.lock();
        let counts = consumers.iter().map(|consumer| (&consumer.channel().name, consumer.hung_handlers()));
        counts.filter(|(_, count)| *count > 0).map(|(name, count)| (name.clone(), count)).collect()
    }

    pub fn consumers_of(&self, stream: &str) -> Vec<Arc<Consumer>> {
        self.consumers
            .lock()
            .iter()
            .filter(|consumer| consumer.channel().keys.stream == stream)
            .cloned()
            .collect()
    }
}
