//! Host names. The system's resolver blocks a thread and can not be cancelled, so a process has one lookup of a
//! name under way, however many dials want it.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::shared_answer::{SharedAnswer, WAIT_FOR_FRESH};
use super::{Fault, FaultKind, Reply};

/// A resolver waits 5 s for each packet that is lost.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);
const FRESH_FOR: Duration = Duration::from_millis(250);
/// An older answer is not used while a new one is late, since the address may have gone to another server.
const MAX_AGE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Any,
    V4,
    V6,
}

impl Family {
    pub const NAMES: [(&str, Self); 5] =
        [("0", Self::Any), ("4", Self::V4), ("6", Self::V6), ("IPv4", Self::V4), ("IPv6", Self::V6)];

    pub(super) fn has(self, address: &SocketAddr) -> bool {
        self == Self::Any || address.is_ipv4() == (self == Self::V4)
    }
}

/// Never empty. As in Node, `family` does not apply to a host that is an address.
pub async fn resolve(host: &str, port: u16, family: Family) -> Reply<Vec<SocketAddr>> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Ok(vec![(address, port).into()]);
    }
    let mut addresses = look_up(host).await?;
    addresses.retain(|address| family.has(address));
    addresses.iter_mut().for_each(|address| address.set_port(port));
    if addresses.is_empty() {
        return Err(unresolved("its name has no address of the family that family or QUEUE_FAMILY asks for"));
    }
    Ok(alternating(addresses))
}

async fn look_up(host: &str) -> Reply<Vec<SocketAddr>> {
    type Names = HashMap<String, Arc<SharedAnswer<Vec<SocketAddr>>>>;
    static NAMES: LazyLock<Mutex<Names>> = LazyLock::new(Mutex::default);
    let lookup = NAMES.lock().entry(host.to_owned()).or_default().clone();
    lookup.refresh(FRESH_FOR, || {
        let (lookup, host) = (lookup.clone(), host.to_owned());
        tokio::task::spawn_blocking(move || {
            let found = (host, 0).to_socket_addrs();
            lookup.answer(found.map(Vec::from_iter).map_err(|error| unresolved(error.to_string())));
        });
    });
    match lookup.last_good(MAX_AGE) {
        Some(recent) => lookup.within(WAIT_FOR_FRESH).await.unwrap_or(Ok(recent)),
        None => lookup.within(LOOKUP_TIMEOUT).await.unwrap_or_else(|| {
            Err(unresolved(format!("DNS has not answered for {} s", LOOKUP_TIMEOUT.as_secs())))
        }),
    }
}

/// Alternates IPv4 and IPv6, since one of them may be broken as a whole.
fn alternating(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let (mut fours, mut sixes) = (0.., 0..);
    let numbered =
        |address: SocketAddr| (if address.is_ipv4() { fours.next() } else { sixes.next() }, address);
    let mut sorted = Vec::from_iter(addresses.into_iter().map(numbered));
    sorted.sort_by_key(|(number, _)| *number);
    sorted.into_iter().map(|(_, address)| address).collect()
}

fn unresolved(cause: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Disconnected, cause)
}
