//! The pub/sub notices that `library/notify.lua` sends. All who listen also poll, so a notice only makes them quicker.

use crate::model::Prefix;
use crate::redis::{Link, Reply, Server, command};
use crate::store::Keys;

/// For a channel's consumers.
#[derive(Clone, Copy)]
pub enum Notice {
    /// There is a new first delayed message.
    Due,
    /// A survey would tell of a pause, new settings, a cancelled message, a new consumer or fewer dead letters.
    Survey,
    /// The channel has begun or ceased to use turns.
    Ready,
    /// There is a new first schedule.
    Schedule,
    /// A setting or schedule has changed, or there are errands. There may be thousands a second, so the next survey is
    /// soon enough.
    Activity,
}

pub enum Heard<'a> {
    /// Notices are heard from now on, and earlier ones were missed.
    Listening,
    /// What somebody gave to `send_echo`.
    Echo(&'a str),
    Notice {
        stream: &'a str,
        notice: Notice,
    },
    /// The shared limit of this name has changed.
    Limit(&'a str),
    /// These messages have ended, or have new progress.
    Changed {
        stream: String,
        message_ids: Vec<String>,
    },
}

/// Returns when the connection has broken.
pub async fn listen(server: &Server, prefix: &Prefix, mut heard: impl FnMut(Heard)) -> Reply<()> {
    let hear = |text: Option<&str>| match text.map(|text| text.split_once(' ').unwrap_or_default()) {
        None => heard(Heard::Listening),
        Some(("echo", token)) => heard(Heard::Echo(token)),
        Some(("limit", name)) => heard(Heard::Limit(name)),
        Some(("ready", stream)) => heard(Heard::Notice { stream, notice: Notice::Ready }),
        Some(("schedule", stream)) => heard(Heard::Notice { stream, notice: Notice::Schedule }),
        Some(("era" | "errands", stream)) => heard(Heard::Notice { stream, notice: Notice::Activity }),
        Some(("due", stream)) => heard(Heard::Notice { stream, notice: Notice::Due }),
        Some(("pause" | "settings" | "cancel" | "lease" | "dead", stream)) => {
            heard(Heard::Notice { stream, notice: Notice::Survey })
        }
        Some(("changed", json)) => {
            if let Ok((stream, message_ids)) = serde_json::from_str(json) {
                heard(Heard::Changed { stream, message_ids });
            }
        }
        Some(_) => {}
    };
    server.listen(&prefix.topic(), hear).await
}

/// Tests whether notices arrive. It is sent from a script as they are, since ElastiCache Serverless delivers none of those.
pub async fn send_echo(link: &Link, keys: &Keys, token: &str) -> Reply<()> {
    let script = "return redis.call('PUBLISH', ARGV[1], 'echo ' .. ARGV[2])";
    link.send(keys.slot, &command!("EVAL", script, 1, &keys.stream, keys.prefix.topic(), token))
        .await
        .map(drop)
}
