//! Listens to a pub/sub topic, on a connection of its own. A cluster passes a topic on to all of its nodes.

use std::time::Duration;

use futures_util::StreamExt;
use redis::aio::PubSub;
use tokio::time::{sleep, timeout};

use super::Server;
use super::dial::Party;
use super::timeouts::DIAL_TIMEOUT;
use super::{Fault, FaultKind, Reply};

const PING_INTERVAL: Duration = Duration::from_secs(5);

impl Server {
    /// `heard` gets None once the topic is subscribed, and then each text. Returns when the connection has broken,
    /// or with the fault that kept it from being made.
    pub async fn listen(&self, topic: &str, mut heard: impl FnMut(Option<&str>)) -> Reply<()> {
        let address = self.primary(0)?;
        let peer = self.peer(&address);
        let silent = |_| Fault::new(FaultKind::Silent, "no answer");
        let listening = async {
            let socket = self.dialler.open(&address, Party::Node { database: 0 }, DIAL_TIMEOUT).await?;
            let subscribing = async {
                let logged_in = redis::RedisConnectionInfo::default().set_skip_set_lib_name();
                let mut pubsub = PubSub::new(&logged_in, socket).await?;
                pubsub.subscribe(topic).await?;
                Reply::Ok(pubsub.split())
            };
            let (mut sink, mut messages) = timeout(PING_INTERVAL, subscribing).await.map_err(silent)??;
            let hearing = async {
                heard(None);
                while let Some(message) = messages.next().await {
                    heard(Some(&String::from_utf8_lossy(message.get_payload_bytes())));
                }
            };
            let pinging = async {
                while let Ok(Ok(_)) = timeout(PING_INTERVAL, sink.ping::<redis::Value>()).await {
                    sleep(PING_INTERVAL).await;
                }
            };
            tokio::select! { () = hearing => {}, () = pinging => {}, () = peer.went_silent.notified() => {} }
            Ok(())
        };
        peer.closer.run_until_cancelled(listening).await.unwrap_or(Ok(()))
    }

    /// Fails as `listen` would at its start.
    pub async fn try_listening(&self, topic: &str) -> Reply<()> {
        let connection = self.dial(&self.primary(0)?, DIAL_TIMEOUT).await?;
        connection.send_for_success(redis::cmd("SUBSCRIBE").arg(topic), DIAL_TIMEOUT).await.map(drop)
    }
}
