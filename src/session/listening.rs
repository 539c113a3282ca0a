//! One connection hears the notices for all consumers of a session, and for those who wait for results.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::sleep;
use tracing::debug;

use super::Session;
use crate::model::random_token;
use crate::store::{self, Heard, Notice};

const LISTEN_AGAIN: Duration = Duration::from_millis(500);
/// After a refusal, such as a missing permission. Polling does the same work meanwhile.
const LISTEN_AGAIN_LATER: Duration = Duration::from_secs(30);

impl Session {
    pub fn start_listening(self: &Arc<Self>) {
        self.listening.call_once(|| self.context.tasks.spawn(self.clone().listen()));
    }

    async fn listen(self: Arc<Self>) {
        loop {
            let (token, subscribed) = (random_token(), Notify::new());
            let heard = |heard: Heard| match heard {
                Heard::Listening => {
                    self.results.wake_all();
                    subscribed.notify_one();
                }
                Heard::Echo(echo) if echo == token => self.set_hears_notices(true),
                Heard::Echo(_) => {}
                Heard::Notice { stream, notice } => {
                    self.consumers_of(stream).iter().for_each(|consumer| consumer.notice(notice))
                }
                Heard::Limit(name) => {
                    self.consumers.lock().clone().iter().for_each(|consumer| consumer.notice_limit(name))
                }
                Heard::Changed { stream, message_ids } => self.results.wake(&stream, &message_ids),
            };
            let ended = tokio::select! {
                ended = store::listen(&self.context.server, &self.context.config.prefix, heard) => ended,
                never = self.try_notices(&token, &subscribed) => never,
            };
            self.set_hears_notices(false);
            match ended {
                Err(fault) if !fault.is_outage() => {
                    debug!(
                        "redis queue hears no notifications, so delayed messages may start half a second late: {fault}"
                    );
                    sleep(LISTEN_AGAIN_LATER).await;
                }
                _ => sleep(LISTEN_AGAIN).await,
            }
        }
    }

    /// A user who may subscribe may still be unable to publish, and a proxy may pass nothing on.
    async fn try_notices<T>(&self, token: &str, subscribed: &Notify) -> T {
        let context = &self.context;
        subscribed.notified().await;
        for count in (0..).take_while(|_| !context.hears_notices.load(Relaxed)) {
            // Each consumer's key in turn, since the user may be denied one, or its shard may be down.
            let consumer = {
                let consumers = self.consumers.lock();
                consumers.get(count % consumers.len().max(1)).cloned()
            };
            let has_tried = match consumer {
                Some(consumer) => !store::send_echo(&context.commands, &consumer.channel().keys, token)
                    .await
                    .is_err_and(|fault| fault.is_outage() || fault.is_about_key_rule()),
                None => false,
            };
            sleep(if has_tried { LISTEN_AGAIN_LATER } else { LISTEN_AGAIN }).await;
        }
        std::future::pending().await
    }

    fn set_hears_notices(&self, hears: bool) {
        if self.context.hears_notices.swap(hears, Relaxed) != hears {
            // Either some were missed, or some will be.
            self.consumers.lock().clone().iter().for_each(|consumer| consumer.notice(Notice::Survey));
        }
    }
}
