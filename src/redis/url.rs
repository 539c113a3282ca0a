//! Redis URLs as people paste them. URL libraries take neither a list of hosts nor a password with a bare
//! `#` or `/`. The error for a URL that does not parse repeats no part of it, since any part may be the
//! password. A URL that does parse is shown only as `Target::masked`.

use std::fmt;
use std::net::IpAddr;

use super::query::{Query, RestOfUrl};
use super::resolver::Family;
use super::url_parts::{Credentials, decode, invalid, secret};
use crate::error::Result;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Address {
    Tcp { host: String, port: u16 },
    Unix(String),
}

#[derive(Clone, PartialEq, Eq)]
pub enum Topology {
    Standalone,
    Cluster,
    Sentinel { master: String, credentials: Credentials },
}

#[derive(Clone)]
pub struct Target {
    pub topology: Topology,
    /// The server, the cluster's seed nodes or the sentinels; never empty.
    pub addresses: Vec<Address>,
    pub credentials: Credentials,
    pub database: u32,
    pub tls: bool,
    pub sentinel_tls: bool,
    /// Addresses of this family are tried first. Others follow, so that a URL with the wrong family still works.
    pub family: Family,
    /// The URL as given, with `***` for each password.
    pub masked: String,
    pub warning: Option<String>,
}

const SCHEMES: &str = "it must start with redis://, rediss://, redis+cluster://, redis+sentinel://, \
                       rediss+cluster://, rediss+sentinel:// or redis+unix://, or the same with valkey";

impl Target {
    pub fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(|| invalid(SCHEMES))?;
        let lowercase = scheme.to_ascii_lowercase();
        let (base, kind) = lowercase.split_once('+').unwrap_or((&lowercase, ""));
        let (tls, kind) = match (base, kind) {
            ("redis" | "valkey", "" | "cluster" | "sentinel" | "unix") => (false, kind),
            ("rediss" | "valkeys", "" | "cluster" | "sentinel") => (true, kind),
            ("unix", "") => (false, "unix"),
            _ => return Err(invalid(SCHEMES)),
        };
        let (userinfo, location, query) = split(rest, kind);
        let is_sentinel = kind == "sentinel";
        let query = Query::parse(
            query,
            RestOfUrl { is_sentinel, has_tls: tls, has_credentials: userinfo.is_some() },
        )?;
        let (hosts, path) = location.split_once('/').unwrap_or((location, ""));
        let mut segments = path.split('/').filter(|segment| !segment.is_empty());
        let (topology, addresses) = match kind {
            "unix" if query.tls => return Err(invalid("a socket has no TLS")),
            "unix" if hosts.is_empty() && !path.is_empty() => {
                (Topology::Standalone, vec![Address::Unix(decode(location)?)])
            }
            "unix" => {
                return Err(invalid("a socket needs its full path, as in redis+unix:///run/redis.sock"));
            }
            "cluster" => (Topology::Cluster, addresses(hosts, 6379)?),
            "sentinel" => {
                let unnamed =
                    || invalid("it must name the master, as in redis+sentinel://host:26379/mymaster");
                let master = decode(segments.next().ok_or_else(unnamed)?)?;
                (Topology::Sentinel { master, credentials: query.sentinel }, addresses(hosts, 26379)?)
            }
            _ if hosts.contains(',') => {
                return Err(invalid("several hosts need redis+cluster:// or redis+sentinel://"));
            }
            _ => (Topology::Standalone, addresses(hosts, 6379)?),
        };
        let in_path = if kind == "unix" { Vec::new() } else { segments.collect() };
        let database = database(&in_path, &query.databases)?;
        if topology == Topology::Cluster && database != 0 {
            return Err(invalid("a cluster has only database 0"));
        }
        let (credentials, shown) = userinfo.map_or(Ok((query.credentials, String::new())), credentials)?;
        Ok(Self {
            topology,
            addresses,
            credentials,
            database,
            tls: query.tls,
            sentinel_tls: is_sentinel && query.sentinel_tls.unwrap_or(query.tls),
            family: query.family,
            masked: format!("{scheme}://{shown}{location}{}", query.masked),
            warning: query.warning,
        })
    }
}

/// Credentials, location and query. The credentials end at the last `@` before the query, so a password needs no
/// escapes.
fn split<'a>(rest: &'a str, kind: &str) -> (Option<&'a str>, &'a str, &'a str) {
    let is_socket = kind == "unix";
    let mut candidates = rest.match_indices('?').filter_map(|(at, _)| rest.split_at_checked(at));
    let head = candidates.find(|(head, query)| is_surely_query(head, query)).map_or(rest, |(head, _)| head);
    let parts = if is_socket && head.starts_with('/') { None } else { head.rsplit_once('@') };
    let userinfo = parts.map(|(userinfo, _)| userinfo);
    let tail = rest.get(userinfo.map_or(0, |userinfo| userinfo.len() + 1)..).unwrap_or_default();
    let (location, query) = tail.split_once('?').unwrap_or((tail, ""));
    // A socket's path and a master's name may have a `#`.
    let without_fragment = location
        .split_once('#')
        .filter(|_| !is_socket && kind != "sentinel")
        .map_or(location, |parts| parts.0);
    // Among credentials a `#` is one of their characters.
    let has_credentials = ["username=", "password="].iter().any(|name| query.to_lowercase().contains(name));
    let query = query.split_once('#').filter(|_| !has_credentials).map_or(query, |parts| parts.0);
    (userinfo, without_fragment, query)
}

/// Whether a `?` starts the query. Otherwise it may be part of a password.
fn is_surely_query(head: &str, query: &str) -> bool {
    let last_part = head.rsplit_once('@').and_then(|(_, location)| location.rsplit_once([':', '/']));
    let follows_number = last_part.is_some_and(|(_, number)| number.parse::<u16>().is_ok());
    let names = query.split(['?', '@']).nth(1).unwrap_or_default().to_ascii_lowercase();
    let is_known = |pair: &str| {
        ["sentinel", "db=", "username=", "password="].iter().any(|start| pair.starts_with(start))
    };
    follows_number || names.split('&').any(is_known)
}

/// The credentials, and how they are shown. Without a colon it is first taken for a password, as by `redis-cli`.
fn credentials(userinfo: &str) -> Result<(Credentials, String)> {
    let (username, password, shown) = match userinfo.split_once(':') {
        Some((username, password)) => (username, password, format!("{username}:***@")),
        None => ("", userinfo, "***@".to_owned()),
    };
    let username = Some(decode(username)?).filter(|name| !name.is_empty());
    let lone_word = decode(userinfo).ok().filter(|word| !word.is_empty() && !userinfo.contains(':'));
    Ok((Credentials { username, password: secret(password), lone_word }, shown))
}

fn database(in_path: &[&str], in_query: &[&str]) -> Result<u32> {
    let numbers: Option<Vec<u32>> =
        in_path.iter().chain(in_query).map(|number| number.parse().ok()).collect();
    match numbers.filter(|_| in_path.len() <= 1).as_deref() {
        Some([]) => Ok(0),
        Some([first, others @ ..]) if others.iter().all(|other| other == first) => Ok(*first),
        Some(_) => Err(invalid("it names two different databases")),
        None => Err(invalid("the database must be one number, as in redis://host:6379/0")),
    }
}

fn addresses(hosts: &str, default_port: u16) -> Result<Vec<Address>> {
    hosts.split(',').map(|host| address(host.trim(), default_port)).collect()
}

fn address(text: &str, default_port: u16) -> Result<Address> {
    let (host, port) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, rest)) => (host, rest.strip_prefix(':').unwrap_or(rest)),
        None if text.matches(':').count() > 1 => {
            return Err(invalid("an IPv6 address needs brackets, as in [::1]:6379"));
        }
        None => text.split_once(':').unwrap_or((text, "")),
    };
    if host.is_empty() || !host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:%".contains(c)) {
        return Err(invalid("its host is missing, or is not a host name or address"));
    }
    let port = if port.is_empty() { Some(default_port) } else { port.parse().ok().filter(|&port| port != 0) };
    let port = port.ok_or_else(|| invalid("its port must be a number from 1 to 65535"))?;
    Ok(Address::Tcp { host: host.to_owned(), port })
}

impl Address {
    /// `host:port` as Redis writes it, which is without brackets for IPv6.
    pub fn announced(text: &str) -> Option<Self> {
        let (host, port) = text.trim().rsplit_once(':').filter(|(_, port)| !port.is_empty())?;
        address(&format!("[{}]:{port}", host.trim_matches(['[', ']'])), 0).ok()
    }

    pub(super) fn host(&self) -> Option<&str> {
        if let Self::Tcp { host, .. } = self { Some(host) } else { None }
    }

    pub(super) fn has_host_name(&self) -> bool {
        self.host().is_some_and(|host| host.parse::<IpAddr>().is_err())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(formatter, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(formatter, "{host}:{port}"),
            Self::Unix(path) => formatter.write_str(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Code;

    fn summary(url: &str) -> (String, String, u32, String) {
        let target = Target::parse(url).unwrap();
        let addresses = target.addresses.iter().map(Address::to_string).collect::<Vec<_>>().join(" ");
        let password = String::from_utf8(target.credentials.password.unwrap_or_default()).unwrap();
        (addresses, password, target.database, target.masked)
    }

    #[test]
    fn reads_urls_as_people_paste_them() {
        for (url, addresses, password, database, masked) in [
            (" REDIS://db ", "db:6379", "", 0, "REDIS://db"),
            ("redis://u:p%40ss@db:1/2", "db:1", "p@ss", 2, "redis://u:***@db:1/2"),
            ("redis://:a/b#c?d@e@db/", "db:6379", "a/b#c?d@e", 0, "redis://:***@db/"),
            ("rediss://secret@[::1]:7", "[::1]:7", "secret", 0, "rediss://***@[::1]:7"),
            ("redis+cluster://a:1, b", "a:1 b:6379", "", 0, "redis+cluster://a:1, b"),
            ("unix:///run/a@b.sock?db=3", "/run/a@b.sock", "", 3, "unix:///run/a@b.sock?db=3"),
            ("valkey://db/2?db=2", "db:6379", "", 2, "valkey://db/2?db=2"),
            ("redis://db/2#note", "db:6379", "", 2, "redis://db/2"),
            ("redis://db?password=a@b", "db:6379", "a@b", 0, "redis://db?password=***"),
            ("redis://:p@db:1?name=a@b", "db:1", "p", 0, "redis://:***@db:1?name=***"),
            ("redis://u:1?a=b@c?d@db", "db:6379", "1?a=b@c?d", 0, "redis://u:***@db"),
            ("redis+sentinel://:p@a/m/1?sentinelPassword=x@y", "a:26379", "p", 1, {
                "redis+sentinel://:***@a/m/1?sentinelPassword=***"
            }),
        ] {
            assert_eq!(summary(url), (addresses.into(), password.into(), database, masked.into()), "{url}");
        }
    }

    #[test]
    fn a_masters_name_keeps_its_hash_sign() {
        let Topology::Sentinel { master, .. } = Target::parse("redis+sentinel://a/m#1").unwrap().topology
        else {
            panic!("no sentinel");
        };
        assert_eq!(master, "m#1");
    }

    #[test]
    fn a_parameter_that_asks_for_no_tls_is_only_a_warning() {
        for query in ["sslmode=disable", "ssl_cert_reqs=NONE"] {
            assert!(Target::parse(&format!("redis://db?{query}")).unwrap().warning.is_some());
        }
        assert!(Target::parse("redis://db?sslmode=require").is_err());
    }

    #[test]
    fn errors_never_repeat_a_password() {
        for url in [
            "secret",
            "redis://:secret",
            "redis://u:secret",
            "http://:secret@a",
            "redis://a?ssl_password=secret",
        ] {
            let error = Target::parse(url).err().unwrap();
            assert_eq!(error.code, Code::InvalidUrl);
            assert!(!error.message.contains("secret"), "{}", error.message);
        }
    }
}
