//! Which primary serves which slot, as a sentinel or a cluster node tells it.

use std::ops::RangeInclusive;

use redis::Value;

use super::Address;
use super::reply::Items;
use super::slot::SLOTS;
use super::{Fault, FaultKind, Reply};

#[derive(Default)]
pub struct Routes {
    /// Where ranges overlap, the first one counts.
    ranges: Vec<(RangeInclusive<u16>, Address)>,
    /// The nodes of a cluster with one shard, where no other primary can tell of a failover.
    pub lone_shard: Vec<Address>,
}

impl Routes {
    pub fn single(address: Address) -> Self {
        Self { ranges: vec![(0..=SLOTS - 1, address)], lone_shard: Vec::new() }
    }

    /// From `CLUSTER SLOTS`.
    pub fn from_cluster(reply: Value, asked: &Address) -> Reply<Self> {
        let address_of = |node| {
            let mut node = Items::of(node)?;
            let host = node.text().unwrap_or_default();
            Reply::Ok(node_address(&host, node.number()? as u16, asked))
        };
        let (mut routes, mut replicas) = (Self::default(), Vec::new());
        for range in Items::of(reply)? {
            let mut range = Items::of(range)?;
            let slots = range.number()? as u16..=range.number()? as u16;
            routes.ranges.push((slots, address_of(range.value())?));
            replicas = range.flat_map(address_of).collect();
        }
        match routes.primaries().as_slice() {
            [] => return Err(Fault::new(FaultKind::NotServing, "the cluster has no slots assigned")),
            primary @ [_] => routes.lone_shard = [primary, &replicas].concat(),
            _ => {}
        }
        Ok(routes)
    }

    pub fn primary(&self, slot: u16) -> Option<&Address> {
        self.ranges.iter().find(|(slots, _)| slots.contains(&slot)).map(|(_, address)| address)
    }

    pub fn primaries(&self) -> Vec<Address> {
        let mut addresses: Vec<_> = self.ranges.iter().map(|(_, address)| address.clone()).collect();
        addresses.sort();
        addresses.dedup();
        addresses
    }

    /// Such as `0-5460`. After much resharding, only the first few ranges.
    pub fn slots_of(&self, address: &Address) -> String {
        let own = self.ranges.iter().filter(|(_, primary)| primary == address);
        let mut ranges = own.map(|(slots, _)| format!("{}-{}", slots.start(), slots.end()));
        let shown = Vec::from_iter(ranges.by_ref().take(3)).join(", ");
        if ranges.next().is_some() { shown + ", …" } else { shown }
    }

    pub fn lead_all_to(&mut self, address: Address) {
        self.ranges = Self::single(address).ranges;
    }

    pub fn redirect(&mut self, slot: u16, address: Address) {
        self.ranges.retain(|(slots, _)| *slots != (slot..=slot));
        self.ranges.insert(0, (slot..=slot, address));
    }
}

/// The node in the details of a `MOVED` or `ASK` error, such as `3999 10.0.0.1:6381`.
pub fn redirect_target(details: &str, asked: &Address) -> Option<Address> {
    let (host, port) = details.split_once(' ')?.1.rsplit_once(':')?;
    Some(node_address(host.trim_matches(['[', ']']), port.parse().ok()?, asked))
}

/// A node that does not know its own address gives none, which means the one that it was asked at.
fn node_address(host: &str, port: u16, asked: &Address) -> Address {
    match asked {
        Address::Tcp { host: asked, .. } if host.is_empty() || host == "?" => {
            Address::Tcp { host: asked.clone(), port }
        }
        _ => Address::Tcp { host: host.to_owned(), port },
    }
}
