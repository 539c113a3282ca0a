//! Commands about the primaries themselves.

use std::collections::HashMap;

use futures_util::future::{join_all, try_join_all};
use redis::Value;

use super::reply::{self, Items};
use super::server::Occasion;
use super::{Address, Fault, FaultKind, Link, Reply, Topology, command};

const KEYS_PER_SCAN: usize = 2000;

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
        self.reach_a_primary().await?;
        if server.target.topology == Topology::Standalone
            && !server.is_cluster()
            && self.finds_cluster().await?
        {
            server.treat_as_cluster();
            self.reach_a_primary().await?;
        }
        Ok(())
    }

    async fn reach_a_primary(&self) -> Reply<()> {
        let server = self.server();
        server.discover(Occasion::Connecting).await?;
        let ping = async |address| {
            self.ping(address).await.map_err(|fault| match fault.kind {
                FaultKind::Disconnected | FaultKind::Silent if !server.target.addresses.contains(address) => {
                    let hint = "behind NAT, nodeAddressMap or QUEUE_NODE_ADDRESS_MAP says where to reach it";
                    Fault::new(fault.kind, format!("{fault} (the primary is announced as {address}; {hint})"))
                }
                _ => fault,
            })
        };
        // A cluster with one shard down still serves the keys on the others.
        join_all(server.primaries().iter().map(ping)).await.into_iter().reduce(Result::or).unwrap_or(Ok(()))
    }

    /// Whether a plain URL leads to a Cluster. Fails if it leads to a Sentinel.
    async fn finds_cluster(&self) -> Reply<bool> {
        let (slots, time) = (command!("CLUSTER", "SLOTS"), command!("TIME"));
        match tokio::join!(self.send(0, &slots), self.send(0, &time)) {
            (Ok(Value::Array(_)), _) => Ok(true),
            (_, Err(fault)) if fault.is_unknown_command() => {
                let text =
                    "the server has no TIME command; a sentinel takes redis+sentinel://host:port/<master>";
                Err(Fault::new(FaultKind::WrongUrl, text))
            }
            (_, time) => time.map(|_| false),
        }
    }

    pub(super) async fn ping(&self, address: &Address) -> Reply<()> {
        self.send_to(address, &command!("PING")).await.map(drop)
    }

    pub async fn now_ms_at(&self, address: &Address) -> Reply<u64> {
        reply::time_ms(self.send_to(address, &command!("TIME")).await?)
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

    /// The keys that match a pattern, of any type or of one.
    pub async fn scan(&self, address: &Address, pattern: &str, kind: Option<&str>) -> Reply<Vec<String>> {
        let (mut found, mut cursor, mut has_type_filter) = (Vec::new(), "0".to_owned(), kind.is_some());
        loop {
            let mut request = command!("SCAN", &cursor, "MATCH", pattern, "COUNT", KEYS_PER_SCAN);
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
            found.extend(match kind.filter(|_| !has_type_filter) {
                Some(kind) => self.of_type(address, keys, kind).await?,
                None => keys,
            });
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
