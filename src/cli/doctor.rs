//! `doctor`: looks for what loses or strands messages, and names the remedy.

use serde::Serialize;

use super::layout::duration;
use super::{Cli, Exit};
use crate::admin::{self, ActivePage, Page, Stats};
use crate::error::Result;
use crate::redis::ServerFacts;
use crate::text::counted;

/// The rules that the queue can do without, and what that costs. `&` stands for the topic's.
const OPTIONAL_RULES: &[(&[&str], &str)] = &[
    (
        &["&", "+publish", "+subscribe"],
        "no notifications, so empty channels are polled, and delayed messages may start half a second late",
    ),
    (&["+xread"], "shared reads are polled"),
    (&["+asking"], "a channel stops while its slot migrates"),
];

/// How long a consumer that renews nothing may hold a message before that is worth a word.
const FOREIGN_WARNING_MS: u64 = 60_000;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    detail: String,
    remedy: Option<String>,
}

impl Finding {
    fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self { check, status: Status::Ok, detail: detail.into(), remedy: None }
    }

    fn warning(check: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { check, status: Status::Warning, detail: detail.into(), remedy: Some(remedy.into()) }
    }

    fn problem(check: &'static str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Status::Problem, ..Self::warning(check, detail, remedy) }
    }

    fn lines(&self) -> Vec<String> {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Problem => "PROBLEM",
        };
        let remedy = self.remedy.iter().map(|remedy| format!("{:<22}→ {remedy}", ""));
        [format!("{status:<9}{:<13}{}", self.check, self.detail)].into_iter().chain(remedy).collect()
    }
}

impl Cli {
    pub(super) async fn doctor(&self) -> Result<Exit> {
        let servers = self.context().commands.server_facts().await;
        let mut findings = Vec::new();
        for facts in &servers {
            let place = if servers.len() > 1 { format!("{}: ", facts.address) } else { String::new() };
            findings.extend(
                check_server(facts)
                    .into_iter()
                    .map(|finding| Finding { detail: format!("{place}{}", finding.detail), ..finding }),
            );
        }
        let (channels, missing) = tokio::join!(self.stats_of(&[]), admin::missing_shards(self.context()));
        let remedy = "start its primary, or promote a replica; its channels are not checked";
        findings.extend(missing.map(|missing| Finding::problem("shards", missing, remedy)));
        findings.extend(
            self.check_commands(channels.as_ref().ok().and_then(|channels| channels.keys().next())).await?,
        );
        match channels {
            Ok(channels) => {
                let before = findings.len();
                for (name, stats) in &channels {
                    findings.extend(self.check_channel(name, stats).await?);
                }
                if findings.len() == before {
                    findings.push(Finding::ok(
                        "stranded",
                        format!("nothing, in {}", counted(channels.len(), "channel")),
                    ));
                }
            }
            Err(error) => findings.push(Finding::problem(
                "stranded",
                format!("can not look: {error}"),
                "mend that, and run doctor again",
            )),
        }
        self.output.show(&findings, || findings.iter().flat_map(Finding::lines).collect());
        Ok(if findings.iter().any(|finding| finding.status == Status::Problem) {
            Exit::Incomplete
        } else {
            Exit::Done
        })
    }

    /// Tried on a channel's keys, since the user may be limited to those.
    async fn check_commands(&self, name: Option<&String>) -> Result<Vec<Finding>> {
        let channel = self.context().channel(name.map_or("digiforce-queue", String::as_str))?;
        let missing =
            self.context().store(&channel).find_missing(self.context().config.wait_replicas > 0).await?;
        Ok(check_features(&missing.features)
            .into_iter()
            .chain([check_permissions(&missing.rules, name.is_some())])
            .collect())
    }

    async fn check_channel(&self, name: &str, stats: &Stats) -> Result<Vec<Finding>> {
        let active =
            self.operator(name)?.active(ActivePage(Page { limit: 1000, ..Page::default() })).await?.items;
        let mut findings = Vec::new();
        for consumer in stats.consumers.iter().filter(|consumer| consumer.active > 0) {
            let idle_ms = active
                .iter()
                .filter(|entry| entry.consumer == consumer.name)
                .map(|entry| entry.idle_ms)
                .max()
                .unwrap_or(consumer.idle_ms);
            let detail = format!(
                "{name}: consumer {} holds {}, untouched for up to {}",
                consumer.name,
                counted(consumer.active, "message"),
                duration(idle_ms)
            );
            if !consumer.live || consumer.lease.is_some_and(|lease| idle_ms > lease.saturating_mul(2)) {
                findings.push(Finding::problem(
                    "stranded",
                    detail,
                    "start a worker with a free slot, or see `pending` and `requeue` them",
                ));
            } else if consumer.lease.is_none() && idle_ms > FOREIGN_WARNING_MS {
                findings.push(Finding::warning(
                    "stranded",
                    detail,
                    "it renews no leases; if it is gone, `requeue` them, or wait for foreignLease",
                ));
            }
        }
        for consumer in stats.consumers.iter().filter(|consumer| consumer.blocked) {
            let detail = format!("{name}: the event loop of consumer {} is blocked", consumer.name);
            let remedy = "if it stays so, cancel the message that it runs, and restart that process";
            findings.push(Finding::warning("blocked", detail, remedy));
        }
        for consumer in stats.consumers.iter().filter(|consumer| consumer.ignores_limits) {
            let detail = format!(
                "{name}: consumer {} is the original adapter, which ignores limits, groups and priorities (last seen {} ago)",
                consumer.name,
                duration(consumer.idle_ms)
            );
            findings.push(Finding::warning("limits", detail, "upgrade that instance, or stop it"));
        }
        if stats.held_groups > 0 {
            findings.push(Finding::warning(
                "groups",
                format!("{name}: groups are held by {}", counted(stats.held_groups, "dead letter")),
                "see `groups` and `dead list`, then `dead replay` or `dead purge`",
            ));
        }
        if stats.paused {
            findings.push(Finding::warning(
                "paused",
                format!("{name}: {} waiting", stats.waiting),
                "`resume` it when it should run",
            ));
        } else if stats.waiting + stats.delayed > 0 && !stats.consumers.iter().any(|consumer| consumer.live) {
            let detail = format!(
                "{name}: {}, and no live consumer",
                counted(stats.waiting + stats.delayed, "message")
            );
            findings.push(Finding::warning("consumers", detail, "start a worker that subscribes to it"));
        }
        Ok(findings)
    }
}

fn check_features(missing: &[String]) -> Option<Finding> {
    let is_optional = |name: &String| ["PUBLISH", "SUBSCRIBE", "ASKING", "XREAD"].contains(&name.as_str());
    let detail = format!("the server lacks {}", missing.join(", "));
    match missing {
        [] => None,
        _ if missing.iter().all(is_optional) => Some(Finding::warning(
            "commands",
            detail,
            "the queue works, but may be slower to notice a change",
        )),
        _ => Some(Finding::problem(
            "commands",
            detail,
            "undo its rename-command, or use a server that has them",
        )),
    }
}

fn check_permissions(missing: &[String], has_channel: bool) -> Finding {
    let is_among =
        |rules: &[&str], rule: &str| rules.contains(&if rule.starts_with('&') { "&" } else { rule });
    let remedy = format!("ACL SETUSER <user> {}", missing.join(" "));
    match missing {
        [] => Finding::ok("permissions", "every command is allowed"),
        _ if missing.iter().all(|rule| OPTIONAL_RULES.iter().any(|(rules, _)| is_among(rules, rule))) => {
            let lacked =
                OPTIONAL_RULES.iter().filter(|(rules, _)| missing.iter().any(|rule| is_among(rules, rule)));
            Finding::warning("permissions", Vec::from_iter(lacked.map(|(_, cost)| *cost)).join("; "), remedy)
        }
        [rule] if rule == "~*" && !has_channel => Finding::warning(
            "permissions",
            "the user is limited to some keys, and there is no channel to try them on",
            "run doctor again when there is one",
        ),
        _ => Finding::problem("permissions", format!("the user lacks {}", missing.join(" ")), remedy),
    }
}

fn check_server(facts: &ServerFacts) -> Vec<Finding> {
    let Some(version) = facts.get("redis_version") else {
        let remedy = "check by hand: Redis 5.0 or later, appendonly yes, maxmemory-policy noeviction";
        return vec![Finding::warning("version", "the server does not answer INFO", remedy)];
    };
    let number = |name| facts.get(name).and_then(|value| value.parse::<u64>().ok()).unwrap_or(0);
    let server =
        facts.get("valkey_version").map_or(format!("Redis {version}"), |version| format!("Valkey {version}"));
    let is_supported = version.split('.').next().and_then(|major| major.parse::<u32>().ok()) >= Some(5);
    let mut findings = vec![
        if is_supported {
            Finding::ok("version", server)
        } else {
            Finding::problem("version", server, "upgrade to Redis 5.0 or later")
        },
        match number("aof_enabled") {
            0 => Finding::warning(
                "persistence",
                "no append-only file, so a restart loses recent messages",
                "set appendonly yes",
            ),
            _ => Finding::ok("persistence", "the append-only file is on"),
        },
        match (facts.evicts_streams(), facts.get("maxmemory_policy")) {
            (Some(policy), _) => Finding::problem(
                "eviction",
                format!("{policy} can delete whole streams"),
                "set maxmemory-policy noeviction",
            ),
            (None, policy) => Finding::ok("eviction", policy.unwrap_or("no policy")),
        },
    ];
    if number("maxmemory") > 0 && number("used_memory") > number("maxmemory") / 10 * 9 {
        findings.push(Finding::problem(
            "memory",
            "over 90% of maxmemory is in use",
            "raise maxmemory, or purge dead letters",
        ));
    }
    if facts.get("role") == Some("slave") {
        findings.push(Finding::problem(
            "role",
            "the server is a replica",
            "point the URL at the primary, or use redis+sentinel://",
        ));
    }
    findings
}
