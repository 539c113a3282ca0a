//! Hears the names of channels that have a new first delayed message, or were paused or resumed.

use std::time::Duration;

use futures_util::StreamExt;
use redis::aio::PubSub;
use tokio::time::{sleep, timeout};

use super::Server;
use super::socket::Socket;
use crate::store::{Fault, FaultKind, Reply};

/// The same as in `common.lua`. A cluster passes it on to all of its nodes.
const TOPIC: &str = "digiforce-queue";
const PING_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Notice {
    Due,
    Pause,
}

pub struct Notifications<'a>(pub &'a Server);

impl Notifications<'_> {
    /// Returns when the connection has broken, or with the fault that kept it from being made.
    pub async fn listen(&self, mut heard: impl FnMut(Notice, &str)) -> Reply<()> {
        let address = self.0.primary(0)?;
        let silent = |_| Fault::new(FaultKind::Silent, "no answer");
        let listening = async {
            let subscribing = async {
                let mut pubsub =
                    PubSub::new(&self.login(), Socket::open(&address, self.0.config.tls.as_ref()).await?)
                        .await?;
                pubsub.subscribe(TOPIC).await?;
                Reply::Ok(pubsub.split())
            };
            let (mut sink, mut messages) = timeout(PING_INTERVAL, subscribing).await.map_err(silent)??;
            let hearing = async {
                while let Some(message) = messages.next().await {
                    match String::from_utf8_lossy(message.get_payload_bytes()).split_once(' ') {
                        Some(("due", channel)) => heard(Notice::Due, channel),
                        Some(("pause", channel)) => heard(Notice::Pause, channel),
                        _ => {}
                    }
                }
            };
            let pinging = async {
                while let Ok(Ok(_)) = timeout(PING_INTERVAL, sink.ping::<redis::Value>()).await {
                    sleep(PING_INTERVAL).await;
                }
            };
            tokio::select! { () = hearing => Ok(()), () = pinging => Ok(()) }
        };
        self.0.lifeline(&address).run_until_cancelled(listening).await.unwrap_or(Ok(()))
    }

    fn login(&self) -> redis::RedisConnectionInfo {
        let credentials = &self.0.config.target.credentials;
        let mut login = redis::RedisConnectionInfo::default().set_skip_set_lib_name();
        if let Some(username) = &credentials.username {
            login = login.set_username(username).set_password("");
        }
        if let Some(password) = &credentials.password {
            login = login.set_password(String::from_utf8_lossy(password));
        }
        login
    }
}
