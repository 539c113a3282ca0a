//! The options that say how the URL's servers are reached.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::tls::{self, NodeRoots};
use crate::error::{Error, Result};
use crate::model::Fields;
use crate::redis::{Address, DialSettings, Family, Target};

const MAP_VARIABLE: &str = "QUEUE_NODE_ADDRESS_MAP";

pub fn read(
    fields: &Fields,
    target: &Target,
    roots: NodeRoots,
    warnings: &mut Vec<String>,
) -> Result<DialSettings> {
    let (tls, sentinel_tls) = tls::read(fields, target, roots, warnings)?;
    let family = fields.keyword("family", "QUEUE_FAMILY", &Family::NAMES)?.unwrap_or(Family::Any);
    Ok(DialSettings { tls, sentinel_tls, family, address_map: address_map(fields)? })
}

/// The function itself stays in JavaScript.
pub fn has_credentials_callback(fields: &Fields) -> Result<bool> {
    match fields.given("credentials") {
        Some(given) if *given != json!(["function"]) => {
            Err(Error::option("credentials must be a function that gives { username, password }"))
        }
        given => Ok(given.is_some()),
    }
}

fn address_map(fields: &Fields) -> Result<HashMap<Address, Address>> {
    let pair = |from: &str, to: &str| Some((Address::announced(from)?, Address::announced(to)?));
    let Some(given) = fields.given("nodeAddressMap") else {
        let pairs = fields
            .variable(MAP_VARIABLE)
            .unwrap_or_default()
            .split(',')
            .filter(|pair| !pair.trim().is_empty());
        let map: Option<_> =
            pairs.map(|text| text.split_once('=').and_then(|(from, to)| pair(from, to))).collect();
        let form = "must be pairs of host:port, as in 10.0.0.1:6379=redis.example.com:7001,10.0.0.2:6379=…";
        return map.ok_or_else(|| Error::option(format!("{MAP_VARIABLE} {form}")));
    };
    let entry = |(from, to): (&String, &Value)| match to {
        Value::String(to) => pair(from, to),
        _ => pair(from, &format!("{}:{}", to.get("host")?.as_str()?, to.get("port")?.as_u64()?)),
    };
    let form = "must be an object such as { '10.0.0.1:6379': { host: 'redis.example.com', port: 7001 } }";
    let map = given.as_object().and_then(|map| map.iter().map(entry).collect());
    map.ok_or_else(|| Error::option(format!("nodeAddressMap {form}")))
}
