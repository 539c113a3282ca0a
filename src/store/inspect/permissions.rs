//! Finds out which of the queue's commands and keys the Redis user may not use, or the server does not have.

use crate::model::glob_for;
use crate::redis::{Fault, FaultKind, Reply, Request, command};
use crate::store::{Key, Store};

#[derive(Default)]
pub struct Missing {
    /// As ACL rules, such as `+xadd`.
    pub rules: Vec<String>,
    /// The commands and Lua libraries that the server does not have.
    pub features: Vec<String>,
}

impl Missing {
    /// `access` is the rule for the probe's key or topic.
    fn note<T>(&mut self, probe: &str, answer: Reply<T>, access: String) -> Reply<()> {
        let length = if probe.starts_with("XGROUP SETID") || probe.starts_with("CLUSTER") { 2 } else { 1 };
        let words = Vec::from_iter(probe.split(' ').take(length));
        let (list, entry) = match answer {
            Err(fault) if fault.kind == FaultKind::Permission && fault.text.contains("to run") => {
                (&mut self.rules, format!("+{}", words.join("|").to_lowercase()))
            }
            Err(fault) if fault.kind == FaultKind::Permission => (&mut self.rules, access),
            Err(fault) if fault.is_unknown_command() => (&mut self.features, words.join(" ")),
            Err(fault) if matches!(fault.kind, FaultKind::Disconnected | FaultKind::Silent) => {
                return Err(fault);
            }
            _ => return Ok(()),
        };
        if !list.contains(&entry) {
            list.push(entry);
        }
        Ok(())
    }
}

/// Each command in a form that changes nothing, for a key `K` that does not exist and the topic `T`.
/// Most fail on purpose: Redis checks the permission first.
const PROBES: &[&str] = &[
    "EVAL return 1 K",
    "EVALSHA 0 1 K",
    "EXISTS K",
    "GET K",
    "HDEL K a",
    "HGET K a",
    "HGETALL K",
    "HLEN K",
    "HMGET K a",
    "HSCAN K 0",
    "HSET K a b c",
    "MGET K",
    "PEXPIRE K 1",
    "PUBLISH T probe",
    "SCAN 0 COUNT 1",
    "SET K a XX",
    "TIME",
    "UNLINK K",
    "XACK K a 0-1",
    "XADD K 0-x a b",
    "XCLAIM K a b 0 0-1",
    "XDEL K 0-1",
    "XGROUP CREATE K a 0",
    "XGROUP DELCONSUMER K a b",
    "XGROUP SETID K a 0",
    "XINFO CONSUMERS K a",
    "XINFO GROUPS K",
    "XLEN K",
    "XPENDING K a",
    "XRANGE K - +",
    "XREAD STREAMS K 0",
    "XREADGROUP GROUP a b STREAMS K >",
    "XREVRANGE K + -",
    "ZADD K XX 1 a",
    "ZCARD K",
    "ZLEXCOUNT K - +",
    "ZRANGE K 0 0",
    "ZRANGEBYLEX K - +",
    "ZRANGEBYSCORE K 0 0",
    "ZREM K a",
    "ZREVRANGEBYLEX K + -",
    "ZSCORE K a",
];

impl Store<'_> {
    /// Redis names at most the key, and a rule such as `~shop:*` looks as if it covered a whole channel.
    pub(in crate::store) async fn name_missing_key_rules(self, fault: Fault) -> Fault {
        Fault::new(
            fault.kind,
            format!("{fault}; add {} to its ACL", self.missing_key_rules().await.join(" ")),
        )
    }

    async fn missing_key_rules(self) -> Vec<String> {
        let keys = &self.channel.keys;
        let is_refused = async |key| {
            let answer = self.link.send(keys.slot, &command!("EXISTS", keys.get(key))).await;
            answer.is_err_and(|fault| fault.is_about_key_rule())
        };
        let [of_stream, of_others] = keys.acl_rules();
        match tokio::join!(is_refused(Key::Stream), is_refused(Key::DeadLetters)) {
            (true, false) => vec![of_stream],
            (false, true) => vec![of_others],
            _ if of_stream == of_others => vec![of_stream],
            _ => vec![of_stream, of_others],
        }
    }

    /// Connecting has already tried `AUTH`, `SELECT` and `PING`.
    pub async fn find_missing(self, waits_for_replicas: bool) -> Reply<Missing> {
        let (prefix, server) = (&self.channel.keys.prefix, self.link.server());
        let (key, topic) = (self.channel.keys.get(Key::Clock), prefix.topic());
        let request = |probe: &str| {
            let mut command = redis::Cmd::new();
            for word in probe.split(' ') {
                command.arg(match word {
                    "K" => &key,
                    "T" => &topic,
                    word => word,
                });
            }
            Request::from(command)
        };
        let access = |probe: &str| match probe.contains(" T") {
            true => format!("&{}", glob_for(&topic)),
            false => format!("~{}", prefix.key_pattern()),
        };
        let mut missing = Missing::default();
        for probe in PROBES.iter().chain(waits_for_replicas.then_some(&"WAIT 0 1")) {
            missing.note(probe, self.send(&request(probe)).await, access(probe))?;
        }
        // A shard that is down has a finding of its own, so it ends nothing here.
        _ = missing.note("SUBSCRIBE", server.try_listening(&topic).await, access("SUBSCRIBE T"));
        // Each node has its own ACL. `ASKING` holds for the next command, so that one has no key.
        for address in server.primaries().iter().filter(|_| server.is_cluster()) {
            for probe in ["ASKING", "CLUSTER SLOTS"] {
                if missing
                    .note(probe, self.link.send_to(address, &request(probe)).await, access(probe))
                    .is_err()
                {
                    break;
                }
            }
        }
        for name in self.link.missing_script_features(&key).await {
            if !missing.features.contains(&name) {
                missing.features.push(name);
            }
        }
        Ok(missing)
    }
}
