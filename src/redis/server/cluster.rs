//! Finds the primaries of a Cluster, which a plain URL may lead to as well.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio_util::sync::CancellationToken;

use super::ROUTE_TIMEOUT;
use crate::redis::connection::Connection;
use crate::redis::dial::Party;
use crate::redis::routes::Routes;
use crate::redis::{Address, Fault, FaultKind, Reply, Server, Topology};

#[derive(Default)]
pub struct Cluster {
    /// A signal that a plain URL has turned out to lead to a Cluster.
    pub found: CancellationToken,
    /// A node has redirected us, so the address in a plain URL does not serve every slot.
    was_redirected: AtomicBool,
    source: tokio::sync::Mutex<Source>,
}

/// The node that is asked for the routes.
#[derive(Default)]
struct Source {
    next: usize,
    connection: Option<(Address, Connection)>,
}

impl Server {
    pub fn is_cluster(&self) -> bool {
        self.target.topology == Topology::Cluster || self.cluster.found.is_cancelled()
    }

    pub(in crate::redis) fn treat_as_cluster(&self) {
        self.cluster.found.cancel();
    }

    pub(in crate::redis) fn redirect(&self, slot: u16, address: Address) {
        self.treat_as_cluster();
        self.cluster.was_redirected.store(true, Relaxed);
        self.routes.lock().redirect(slot, address);
    }

    /// `is_doubted` means that a command has failed, so the node that gave the routes may be out of date.
    pub(super) async fn discover_cluster(&self, is_doubted: bool) -> Reply<()> {
        let mut source = self.cluster.source.lock().await;
        let doubted_url = self.plain_url().filter(|_| is_doubted);
        if is_doubted {
            source.connection = None;
        }
        if let Some(own) = doubted_url {
            source.next = 0;
            self.return_if_out_of_reach(own).await;
        }
        let lone_shard = self.routes.lock().lone_shard.clone();
        let known = if lone_shard.is_empty() { self.primaries() } else { lone_shard };
        let candidates = [self.target.addresses.clone(), known].concat();
        let mut worst = Fault::new(FaultKind::Disconnected, "the URL names no host");
        for _ in 0..=candidates.len() {
            match self.ask_cluster(&mut source, &candidates).await {
                Ok(routes) => {
                    self.adopt(routes);
                    return Ok(());
                }
                Err(fault) => worst = worst.or_more_telling(fault),
            }
        }
        // Without the slot map, only a redirect tells where to go, and only the URL's address is sure to give one.
        if let Some(own) = doubted_url.filter(|_| worst.kind == FaultKind::Permission) {
            self.adopt(Routes::single(own.clone()));
        }
        Err(worst)
    }

    fn plain_url(&self) -> Option<&Address> {
        self.target.addresses.first().filter(|_| self.target.topology == Topology::Standalone)
    }

    /// Goes back to a plain URL's own address, when a lone shard's announced primary does not answer.
    async fn return_if_out_of_reach(&self, own: &Address) {
        let announced = self.routes.lock().lone_shard.first().cloned();
        let Some(primary) = announced.filter(|_| self.cluster.was_redirected.load(Relaxed)) else { return };
        let answer = async {
            self.dial(&primary, ROUTE_TIMEOUT).await?.send(&redis::cmd("PING"), ROUTE_TIMEOUT).await
        };
        if answer.await.is_err() {
            self.cluster.was_redirected.store(false, Relaxed);
            // A new connection may lead to the new primary.
            self.disconnect(own);
        }
    }

    async fn ask_cluster(&self, source: &mut Source, candidates: &[Address]) -> Reply<Routes> {
        let (address, connection) = match source.connection.take() {
            Some(open) => open,
            None => {
                let next = candidates
                    .get(source.next % candidates.len().max(1))
                    .ok_or_else(Fault::unexpected_reply)?;
                source.next += 1;
                (next.clone(), self.dial_as(next, Party::Node { database: 0 }, ROUTE_TIMEOUT).await?)
            }
        };
        let slots = connection.send_for_success(redis::cmd("CLUSTER").arg("SLOTS"), ROUTE_TIMEOUT).await;
        let mut routes =
            Routes::from_cluster(slots.map_err(|fault| fault.blaming_url("cluster"))?, &address)?;
        // A lone shard behind a proxy or a mapped port announces an address that we may not reach.
        let serves_all = !routes.lone_shard.is_empty() && !self.cluster.was_redirected.load(Relaxed);
        if serves_all && self.plain_url() == Some(&address) {
            routes.lead_all_to(address.clone());
        }
        source.connection = Some((address, connection));
        Ok(routes)
    }
}
