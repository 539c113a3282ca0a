//! Which primaries answer. Without Cluster there is one.

use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use tokio::time::timeout;

use super::{Address, Fault, FaultKind, Link, Reply, command, slot_of};

/// The least part of the time that is kept for asking a shard that answers about the others.
const WITNESS_TIMEOUT: Duration = Duration::from_millis(200);

pub struct Shards {
    pub answering: Vec<Address>,
    /// The slowest round trip to those.
    pub latency: Duration,
    /// Names each of the others.
    pub missing: Option<String>,
}

impl Link {
    /// Returns within `limit`. Fails when no channel can be served.
    pub async fn shards(&self, limit: Duration) -> Reply<Shards> {
        let (primaries, asked) = (self.server().primaries(), Instant::now());
        if primaries.is_empty() {
            return Err(Fault::new(FaultKind::Disconnected, "no host of the URL has named a primary yet"));
        }
        let end = asked + limit;
        let limit = if primaries.len() > 1 { limit.saturating_sub(WITNESS_TIMEOUT) } else { limit };
        let silent = || Fault::new(FaultKind::Silent, format!("no answer for {} ms", limit.as_millis()));
        let ping = async |address| {
            timeout(limit, self.ping(address)).await.map_err(|_| silent())?.map(|()| asked.elapsed())
        };
        let (mut answering, mut latency, mut failures) = (Vec::new(), Duration::ZERO, Vec::new());
        for (address, answer) in primaries.iter().zip(join_all(primaries.iter().map(ping)).await) {
            match answer {
                Ok(time) => {
                    answering.push(address.clone());
                    latency = latency.max(time);
                }
                Err(fault) => failures.push((address, fault)),
            }
        }
        let Some((_, first)) = failures.first() else {
            return Ok(Shards { answering, latency, missing: None });
        };
        let Some(witness) = answering.first() else { return Err(first.clone()) };
        let describe = |(address, fault): &(&Address, Fault)| {
            format!("the shard at {address} (slots {}) is down: {fault}", self.server().slots_of(address))
        };
        let missing = Vec::from_iter(failures.iter().map(describe)).join("; ");
        let left = end.saturating_duration_since(Instant::now()).max(WITNESS_TIMEOUT);
        if timeout(left, self.refuses_every_key(witness)).await == Ok(true) {
            let text = format!("{missing}; the other shards have stopped too (CLUSTERDOWN)");
            return Err(Fault::new(FaultKind::NotServing, text));
        }
        Ok(Shards { answering, latency, missing: Some(missing) })
    }

    /// Whether the primary of each key runs a script in time. One that holds back writes still answers `PING`.
    pub async fn runs_scripts(&self, keys: &[String], topic: &str, limit: Duration) -> Reply<()> {
        let run =
            async |key: &String| match self.send(slot_of(key), &command!("EVAL", "return 1", 1, key)).await {
                // For a user who is limited to other keys. This is held back as a script is.
                Err(fault) if fault.is_about_key_rule() => {
                    _ = self.send(slot_of(key), &command!("PUBLISH", topic, "probe")).await;
                    Ok(())
                }
                answer => answer.map(drop),
            };
        let all = try_join_all(keys.iter().map(run));
        let text =
            "it answers PING but runs no script, as when writes are paused by CLIENT PAUSE or for a failover";
        timeout(limit, all).await.map_err(|_| Fault::new(FaultKind::NotServing, text))?.map(drop)
    }

    /// A node does, and still answers `PING`, with `cluster-require-full-coverage` or without a majority.
    async fn refuses_every_key(&self, address: &Address) -> bool {
        let answer = self.send_to(address, &command!("EXISTS", "digiforce-queue")).await;
        answer.is_err_and(|fault| fault.text.starts_with("CLUSTERDOWN The cluster is down"))
    }
}
