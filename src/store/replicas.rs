//! The option `waitReplicas`.

use ::redis::Value;

use crate::config::Config;
use crate::redis::reply::Items;
use crate::redis::{Fault, FaultKind, Reply, Request};

/// How long one `WAIT` may hold up the publishing connection.
const WAIT_MS: u64 = 1000;

/// Sends a request, and fails unless enough replicas have what it has written.
pub(super) async fn with_replicas<Sent: Future<Output = Reply<Value>>>(
    mut request: Request,
    config: &Config,
    send: impl FnOnce(Request) -> Sent,
) -> Reply<Value> {
    if config.wait_replicas == 0 {
        return send(request).await;
    }
    request.follow_up = Some(redis::cmd("WAIT").arg(config.wait_replicas).arg(WAIT_MS).clone());
    let mut replies = Items::of(send(request).await?)?;
    let (reply, replicas) = (replies.value(), replies.number()?);
    if replicas < config.wait_replicas {
        let text = format!("{replicas} of the {} replicas in waitReplicas answer", config.wait_replicas);
        return Err(Fault::new(FaultKind::NotServing, text));
    }
    Ok(reply)
}
