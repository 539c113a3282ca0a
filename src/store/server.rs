//! Commands about the servers themselves, not about one channel.

use std::collections::{BTreeSet, HashMap};

use futures_util::future::{join_all, try_join_all};
use redis::Value;

use super::keys::channel_of;
use super::reply::{self, Items};
use super::script::{command, script};
use super::{Channel, Fault, FaultKind, Keys, Link, Reply};
use crate::config::{Address, Topology};

const KEYS_A_SCAN: usize = 2000;

/// What a primary says of itself in `INFO`. Hosted Redis may say nothing.
pub struct ServerFacts {
    pub address: Address,
    values: HashMap<String, String>,
}

impl ServerFacts {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// The eviction policy, if it can delete keys that have no expiry.
    pub fn evicts_streams(&self) -> Option<&str> {
        self.get("maxmemory_policy").filter(|policy| policy.starts_with("allkeys"))
    }
}

impl Link {
    /// One try to reach Redis, which also checks that the URL fits it.
    pub async fn greet(&self) -> Reply<()> {
        let server = self.server();
        server.discover().await?;
        let (primaries, topology) = (server.primaries(), &server.config.target.topology);
        // A cluster with one shard down still serves the channels on the others.
        let answers = join_all(primaries.iter().map(|address| self.ping(address))).await;
        let answer = answers.into_iter().reduce(Result::or).unwrap_or(Ok(()));
        if *topology != Topology::Standalone {
            return answer;
        }
        match answer {
            Err(fault) if fault.text.contains("cluster mode") => Err(server.cluster_behind_plain_url()),
            Err(fault) => Err(fault),
            Ok(()) => self.refuse_other_topologies().await,
        }
    }

    async fn refuse_other_topologies(&self) -> Reply<()> {
        let (slots, time) = (command!("CLUSTER", "SLOTS"), command!("TIME"));
        match tokio::join!(self.send(0, &slots), self.send(0, &time)) {
            (Ok(Value::Array(_)), _) => Err(self.server().cluster_behind_plain_url()),
            (_, Err(fault)) if fault.text.contains("unknown command") => {
                let text =
                    "the server has no TIME command; a sentinel takes redis+sentinel://host:port/<master>";
                Err(Fault::new(FaultKind::WrongUrl, text))
            }
            (_, time) => time.map(drop),
        }
    }

    async fn ping(&self, address: &Address) -> Reply<()> {
        self.send_to(address, &command!("PING")).await.map(drop)
    }

    pub async fn ping_all(&self) -> Reply<()> {
        try_join_all(self.server().primaries().iter().map(|address| self.ping(address))).await.map(drop)
    }

    pub async fn server_facts(&self) -> Vec<ServerFacts> {
        let ask = async |address: Address| {
            let info =
                self.send_to(&address, &command!("INFO")).await.and_then(reply::text).unwrap_or_default();
            let pairs = info.lines().filter_map(|line| line.split_once(':'));
            ServerFacts {
                address,
                values: pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            }
        };
        join_all(self.server().primaries().into_iter().map(ask)).await
    }

    /// Found by scanning, since the original adapter keeps no list.
    pub async fn channels(&self) -> Reply<BTreeSet<String>> {
        let mut channels = BTreeSet::new();
        for address in self.server().primaries() {
            // A channel may have these before it has a stream.
            for (name, kind) in [("delayed", "zset"), ("paused", "string")] {
                let keys = self.scan(&address, &format!("*:{name}"), kind).await?;
                let found =
                    try_join_all(keys.iter().map(|key| self.channel_with_side_key(key, name))).await?;
                channels.extend(found.into_iter().flatten().map(str::to_owned));
            }
            let streams = self.scan(&address, "*", "stream").await?;
            let found = try_join_all(streams.iter().map(|key| self.channel_with_stream(key))).await?;
            channels.extend(found.into_iter().flatten().map(str::to_owned));
        }
        Ok(channels)
    }

    async fn channel_with_side_key<'a>(&self, key: &'a str, kind: &str) -> Reply<Option<&'a str>> {
        let Some(channel) = channel_of(key, kind) else { return Ok(None) };
        let Ok(keys) = Keys::new(channel, &self.server().config.target.topology) else { return Ok(None) };
        let answer = unless_forbidden(self.send(keys.slot, &command!("EXISTS", key)).await)?;
        Ok((answer == Value::Int(1)).then_some(channel))
    }

    async fn channel_with_stream<'a>(&self, key: &'a str) -> Reply<Option<&'a str>> {
        if channel_of(key, "deadletter").is_some() {
            return self.channel_with_side_key(key, "deadletter").await;
        }
        let Ok(keys) = Keys::new(key, &self.server().config.target.topology) else { return Ok(None) };
        let request = script!("common", "is_channel").call(&[key]);
        let answer = unless_forbidden(Channel { keys: &keys, link: self }.send(&request).await)?;
        Ok((answer == Value::Int(1)).then_some(key))
    }

    async fn scan(&self, address: &Address, pattern: &str, kind: &str) -> Reply<Vec<String>> {
        let (mut found, mut cursor, mut has_type_filter) = (Vec::new(), "0".to_owned(), true);
        loop {
            let mut request = command!("SCAN", &cursor, "MATCH", pattern, "COUNT", KEYS_A_SCAN);
            if has_type_filter {
                request.arg("TYPE").arg(kind);
            }
            let mut page = match self.send_to(address, &request).await {
                // Redis 5 has no TYPE in SCAN.
                Err(fault) if has_type_filter && fault.text.contains("syntax error") => {
                    has_type_filter = false;
                    continue;
                }
                reply => Items::of(reply?)?,
            };
            cursor = page.text()?;
            let keys = page.items()?.map(reply::text).collect::<Reply<Vec<_>>>()?;
            found.extend(if has_type_filter { keys } else { self.of_type(address, keys, kind).await? });
            if cursor == "0" {
                return Ok(found);
            }
        }
    }

    async fn of_type(&self, address: &Address, keys: Vec<String>, kind: &str) -> Reply<Vec<String>> {
        let requests: Vec<_> = keys.iter().map(|key| command!("TYPE", key)).collect();
        let kinds = try_join_all(requests.iter().map(|request| self.send_to(address, request))).await?;
        let matches = |found: &Value| matches!(found, Value::SimpleString(found) if found == kind);
        Ok(keys.into_iter().zip(kinds).filter(|(_, found)| matches(found)).map(|(key, _)| key).collect())
    }
}

/// A scan also finds keys that the user may not read. Those are other applications'.
fn unless_forbidden(reply: Reply<Value>) -> Reply<Value> {
    match reply {
        Err(fault) if fault.kind == FaultKind::Permission && fault.text.contains("key") => Ok(Value::Nil),
        reply => reply,
    }
}
