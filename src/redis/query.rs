//! A URL's query, with the parameters of other clients. A value that is not understood is never repeated.

use super::resolver::Family;
use super::url_parts::{Credentials, decode, invalid, secret};
use crate::error::Result;
use crate::text::{self, printable, shorten};

const ACCEPTED: &str = "accepted are db, tls, family, username, password, and for Sentinel sentinelUsername, sentinelPassword and sentinelTls";
/// Parts of the names with which other clients turn verification on or off. Here it stays on.
const VERIFICATION: [&str; 5] = ["verify", "cert_reqs", "check_hostname", "unauthorized", "insecure"];
/// Parts of the names with which they ask for TLS, or narrow what it accepts.
const SECURITY: [&str; 12] = [
    "tls",
    "ssl",
    "cert",
    "secure",
    "encrypt",
    "servername",
    "fingerprint",
    "cipher",
    "cafile",
    "ca_file",
    "keyfile",
    "key_file",
];
/// As in `sslmode=disable`, which a URL without TLS fulfils.
const NOTHING: [&str; 3] = ["disable", "disabled", "none"];

#[derive(Clone, Copy)]
pub struct RestOfUrl {
    pub is_sentinel: bool,
    pub has_tls: bool,
    pub has_credentials: bool,
}

pub struct Query<'a> {
    pub databases: Vec<&'a str>,
    pub tls: bool,
    pub family: Family,
    pub credentials: Credentials,
    pub sentinel: Credentials,
    pub sentinel_tls: Option<bool>,
    /// The query with its `?`, and with `***` for each secret.
    pub masked: String,
    pub warning: Option<String>,
}

impl<'a> Query<'a> {
    pub fn parse(
        text: &'a str,
        RestOfUrl { is_sentinel, has_tls, has_credentials }: RestOfUrl,
    ) -> Result<Self> {
        let mut query = Self {
            databases: Vec::new(),
            tls: has_tls,
            family: Family::Any,
            credentials: Credentials::default(),
            sentinel: Credentials::default(),
            sentinel_tls: None,
            masked: String::new(),
            warning: None,
        };
        let (mut unknown, mut ignored) = (Vec::new(), Vec::new());
        for pair in text.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let mut shown = format!("{name}={value}");
            let hidden = if pair.contains('=') {
                format!("{}=***", printable(&shorten(name, 40)))
            } else {
                "***".into()
            };
            match name.to_ascii_lowercase().as_str() {
                "db" | "database" => query.databases.push(value),
                "tls" | "ssl" => match switch(name, value)? {
                    false if query.tls => ignored.push(shown.clone()),
                    is_on => query.tls = is_on,
                },
                "family" => match Family::NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(value)) {
                    Some((_, family)) => query.family = *family,
                    None => {
                        ignored.push(hidden.clone());
                        shown = hidden;
                    }
                },
                "username" if !has_credentials => query.credentials.username = Some(decode(value)?),
                "password" if !has_credentials => {
                    (query.credentials.password, shown) = (secret(value), hidden)
                }
                "sentinelusername" if is_sentinel => query.sentinel.username = Some(decode(value)?),
                "sentinelpassword" if is_sentinel => {
                    (query.sentinel.password, shown) = (secret(value), hidden)
                }
                "sentineltls" if is_sentinel => query.sentinel_tls = Some(switch(name, value)?),
                lowercase => {
                    let asks_for_nothing = NOTHING.iter().any(|word| word.eq_ignore_ascii_case(value));
                    unknown.push((lowercase.to_owned(), hidden.clone(), asks_for_nothing));
                    shown = hidden;
                }
            }
            query.masked += if query.masked.is_empty() { "?" } else { "&" };
            query.masked += &shown;
        }
        for (name, shown, asks_for_nothing) in unknown {
            if query.tls || !asks_for_nothing {
                query.check_harmless(&name, &shown)?;
            }
            ignored.push(shown);
        }
        if !ignored.is_empty() {
            query.warning = Some(format!("ignores {} in the Redis URL; {ACCEPTED}", ignored.join(", ")));
        }
        Ok(query)
    }

    fn check_harmless(&self, name: &str, shown: &str) -> Result<()> {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_about_security =
            has(&VERIFICATION) || has(&SECURITY) || ["ca", "sni", "crl", "pin"].contains(&name);
        if !is_about_security || (self.tls && has(&VERIFICATION)) {
            return Ok(());
        }
        Err(invalid(&format!(
            "its parameter {shown} is not supported, and to ignore it could weaken security; TLS is turned on by \
             rediss:// and set by the tls option or the QUEUE_TLS_ variables"
        )))
    }
}

/// A parameter without a value is on.
fn switch(name: &str, value: &str) -> Result<bool> {
    let is_on = if value.is_empty() { Some(true) } else { text::switch(value) };
    is_on.ok_or_else(|| invalid(&format!("its parameter {name} must be true or false")))
}
