//! The Redis behind a URL: one server, or the primaries that Sentinel or Cluster currently name.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use redis::Value;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::routes::Routes;
use super::socket::Socket;
use crate::config::{Address, Config, Credentials, Topology};
use crate::store::{Fault, FaultKind, Reply};

/// How often the routes are asked for. A frozen primary gives no error, so waiting for one is too slow.
const ROUTE_REFRESH: Duration = Duration::from_secs(1);
const GUIDE_PATIENCE: Duration = Duration::from_millis(1500);

pub struct Server {
    pub config: Arc<Config>,
    pub reconnects: AtomicU64,
    routes: Mutex<Routes>,
    guide: tokio::sync::Mutex<Guide>,
    /// A command failed, so the guide may be out of date, and the next one is asked.
    doubted: AtomicBool,
    /// Cancelling an address's token closes every connection to it.
    lifelines: Mutex<HashMap<Address, CancellationToken>>,
    shutdown: CancellationToken,
}

/// The sentinel or cluster node that is asked for the routes.
#[derive(Default)]
struct Guide {
    turn: usize,
    connection: Option<(Address, Connection)>,
}

impl Server {
    pub fn new(config: Arc<Config>, shutdown: CancellationToken) -> Self {
        let fixed =
            config.target.addresses.first().filter(|_| config.target.topology == Topology::Standalone);
        Self {
            routes: Mutex::new(fixed.cloned().map(Routes::single).unwrap_or_default()),
            config,
            reconnects: AtomicU64::new(0),
            guide: Default::default(),
            doubted: AtomicBool::new(false),
            lifelines: Default::default(),
            shutdown,
        }
    }

    pub fn primary(&self, slot: u16) -> Reply<Address> {
        let unserved = || Fault::new(FaultKind::NotServing, format!("no node serves slot {slot}"));
        self.routes.lock().primary(slot).cloned().ok_or_else(unserved)
    }

    pub fn primaries(&self) -> Vec<Address> {
        self.routes.lock().primaries()
    }

    pub(super) fn redirect(&self, slot: u16, address: Address) {
        self.routes.lock().redirect(slot, address);
    }

    pub(super) fn doubt_routes(&self) {
        self.doubted.store(true, Relaxed);
    }

    /// Closes every connection to an address, so that each does not have to find out by itself.
    pub(super) fn condemn(&self, address: &Address) {
        if let Some(lifeline) = self.lifelines.lock().remove(address) {
            lifeline.cancel();
        }
    }

    pub(super) fn lifeline(&self, address: &Address) -> CancellationToken {
        self.lifelines.lock().entry(address.clone()).or_insert_with(|| self.shutdown.child_token()).clone()
    }

    pub(super) async fn dial(&self, address: &Address, patience: Duration) -> Reply<Connection> {
        let target = &self.config.target;
        self.dial_as(address, &target.credentials, target.database, patience).await
    }

    async fn dial_as(
        &self,
        address: &Address,
        user: &Credentials,
        database: u32,
        patience: Duration,
    ) -> Reply<Connection> {
        let lifeline = self.lifeline(address);
        let dialling = async {
            let connection =
                Connection::over(Socket::open(address, self.config.tls.as_ref()).await?, &lifeline);
            connection.log_in(user, database, patience).await.map(|()| connection)
        };
        match timeout(patience, lifeline.run_until_cancelled(dialling)).await {
            Ok(Some(dialled)) => dialled,
            Ok(None) => {
                Err(Fault::new(FaultKind::Disconnected, format!("{address} is not serving any more")))
            }
            Err(_) => Err(Fault::new(
                FaultKind::Silent,
                format!("{address} took no connection in {} ms", patience.as_millis()),
            )),
        }
    }

    pub async fn follow_routes(&self) {
        if self.config.target.topology == Topology::Standalone {
            return;
        }
        loop {
            sleep(ROUTE_REFRESH).await;
            // The old routes stay in use. If they are wrong, commands fail and say so.
            let _ = self.discover().await;
        }
    }

    pub async fn discover(&self) -> Reply<()> {
        let mut candidates = self.config.target.addresses.clone();
        match self.config.target.topology {
            Topology::Standalone => return Ok(()),
            Topology::Cluster => candidates.extend(self.primaries()),
            Topology::Sentinel { .. } => {}
        }
        let mut guide = self.guide.lock().await;
        if self.doubted.swap(false, Relaxed) {
            guide.connection = None;
        }
        let mut worst = Fault::new(FaultKind::Disconnected, "the URL names no host");
        for _ in 0..=candidates.len() {
            match self.ask(&mut guide, &candidates).await {
                Ok(routes) => {
                    self.adopt(routes);
                    return Ok(());
                }
                // A refusal says more than a node that is down.
                Err(fault) if matches!(worst.kind, FaultKind::Disconnected | FaultKind::Silent) => {
                    worst = fault
                }
                Err(_) => {}
            }
        }
        Err(worst)
    }

    async fn ask(&self, guide: &mut Guide, candidates: &[Address]) -> Reply<Routes> {
        let target = &self.config.target;
        let (credentials, question) = match &target.topology {
            Topology::Sentinel { master, credentials } => {
                (credentials, redis::cmd("SENTINEL").arg("get-master-addr-by-name").arg(master).clone())
            }
            _ => (&target.credentials, redis::cmd("CLUSTER").arg("SLOTS").clone()),
        };
        let (address, connection) = match guide.connection.take() {
            Some(open) => open,
            None => {
                let next = candidates
                    .get(guide.turn % candidates.len().max(1))
                    .ok_or_else(Fault::unexpected_reply)?;
                guide.turn += 1;
                let dialled = self.dial_as(next, credentials, 0, GUIDE_PATIENCE).await;
                (next.clone(), dialled.map_err(|fault| self.explain(fault))?)
            }
        };
        let routes = match (connection.send(&question, GUIDE_PATIENCE).await?, &target.topology) {
            (Value::ServerError(error), _) => Err(self.explain(Fault::from(&error))),
            (reply, Topology::Sentinel { master, .. }) => Routes::from_sentinel(reply, master),
            (reply, _) => Routes::from_cluster(reply, &address),
        }?;
        guide.connection = Some((address, connection));
        Ok(routes)
    }

    fn explain(&self, fault: Fault) -> Fault {
        let is_sentinel = matches!(self.config.target.topology, Topology::Sentinel { .. });
        match fault.kind {
            FaultKind::Auth if is_sentinel => Fault::new(
                FaultKind::Auth,
                format!("{fault} (at the sentinel, whose own are ?sentinelUsername=…&sentinelPassword=…)"),
            ),
            FaultKind::Other => {
                let expected = if is_sentinel { "sentinel" } else { "cluster" };
                Fault::new(
                    FaultKind::WrongUrl,
                    format!("the server is not a {expected}; a plain one takes redis:// ({fault})"),
                )
            }
            _ => fault,
        }
    }

    fn adopt(&self, routes: Routes) {
        let primaries = routes.primaries();
        let former = std::mem::replace(&mut *self.routes.lock(), routes).primaries();
        former
            .iter()
            .filter(|address| !primaries.contains(address))
            .for_each(|address| self.condemn(address));
    }

    pub fn cluster_behind_plain_url(&self) -> Fault {
        let url = self.config.target.as_cluster_url();
        Fault::new(
            FaultKind::WrongUrl,
            format!("the server is part of a Redis Cluster, so the URL must be {url}"),
        )
    }
}
