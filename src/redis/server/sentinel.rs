//! Finds the primary as the Sentinel client specification says: it stays with the Sentinel that answers, and
//! has each new connection confirm its role.
//!
//! A replaced primary that its Sentinel still names confirms that role too. So when two Sentinels disagree,
//! the one that knows of the later failover is believed.

use std::cmp::Ordering;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use redis::Value;

use super::{Occasion, ROUTE_TIMEOUT};
use crate::redis::connection::Connection;
use crate::redis::dial::Party;
use crate::redis::reply::{self, Items};
use crate::redis::routes::Routes;
use crate::redis::{Address, Fault, FaultKind, Reply, Server};

/// What one Sentinel says.
#[derive(Clone)]
struct View {
    /// Its place in the URL.
    sentinel: usize,
    primary: Address,
    /// It rises with each failover. None when the Sentinel's user may not ask.
    epoch: Option<u64>,
}

impl View {
    fn compare_epoch(&self, other: &Self) -> Ordering {
        self.epoch.zip(other.epoch).map_or(Ordering::Equal, |(own, other)| own.cmp(&other))
    }
}

/// The Sentinel that is followed.
#[derive(Default)]
pub struct Followed {
    view: Option<View>,
    connection: Option<Connection>,
}

pub struct Sentinels<'a> {
    pub server: &'a Server,
    pub master: &'a str,
}

impl Sentinels<'_> {
    /// `is_doubted` means that the primary could not be reached, or was a replica.
    pub async fn discover(&self, followed: &mut Followed, occasion: Occasion, is_doubted: bool) -> Reply<()> {
        let view = self.first_answer(followed, is_doubted).await?;
        if is_doubted && let Some(better) = self.second_opinion(&view, occasion).await {
            self.follow(followed, better);
        }
        Ok(())
    }

    async fn first_answer(&self, followed: &mut Followed, is_doubted: bool) -> Reply<View> {
        let (count, known) = (self.server.target.addresses.len(), followed.view.clone());
        if let Some((view, open)) = known.as_ref().zip(followed.connection.take())
            && let Ok(answer) = self.ask_over(open, view.sentinel, Some(view).filter(|_| !is_doubted)).await
        {
            return Ok(self.follow(followed, answer));
        }
        // A broken connection says nothing against its Sentinel, so that one is dialled first.
        let first = known.as_ref().map_or(0, |view| view.sentinel);
        let (mut worst, mut behind) = (Fault::new(FaultKind::Disconnected, "the URL names no host"), None);
        for sentinel in (first..count).chain(0..first) {
            let is_behind = |view: &View| {
                known.as_ref().is_some_and(|known| sentinel != first && view.compare_epoch(known).is_lt())
            };
            match self.ask(sentinel).await {
                Ok(answer) if is_behind(&answer.0) => behind = behind.or(Some(answer)),
                Ok(answer) => return Ok(self.follow(followed, answer)),
                Err(fault) => worst = worst.or_more_telling(fault),
            }
        }
        // Sentinels that were set up anew count from 0, so they are followed once our primary is gone.
        match behind.zip(known).filter(|_| is_doubted) {
            Some((answer, known)) if self.check(&known).await.is_err() => Ok(self.follow(followed, answer)),
            _ => Err(worst),
        }
    }

    async fn second_opinion(&self, own: &View, occasion: Occasion) -> Option<(View, Connection)> {
        let others = (0..self.server.target.addresses.len()).filter(|sentinel| *sentinel != own.sentinel);
        let answers = join_all(others.map(|sentinel| self.ask(sentinel))).await.into_iter().flatten();
        let (other, connection) =
            answers.filter(|(view, _)| view.primary != own.primary).max_by_key(|(view, _)| view.epoch)?;
        let is_better = match other.compare_epoch(own) {
            Ordering::Greater => true,
            Ordering::Less => false,
            // A primary that we have used and can not reach may only be restarting.
            Ordering::Equal => {
                let is_wrong =
                    |fault: Fault| fault.kind == FaultKind::ReadOnly || occasion == Occasion::Connecting;
                self.check(own).await.is_err_and(is_wrong) && self.check(&other).await.is_ok()
            }
        };
        is_better.then_some((other, connection))
    }

    fn follow(&self, followed: &mut Followed, (view, connection): (View, Connection)) -> View {
        self.server.adopt(Routes::single(view.primary.clone()));
        *followed = Followed { view: Some(view.clone()), connection: Some(connection) };
        view
    }

    /// Fails when the node can not be reached, or is a replica.
    async fn check(&self, view: &View) -> Reply<()> {
        match self.server.dial(&view.primary, ROUTE_TIMEOUT).await {
            Err(fault) if fault.is_of_connection_or_role() => Err(fault),
            _ => Ok(()),
        }
    }

    async fn ask(&self, sentinel: usize) -> Reply<(View, Connection)> {
        let address = self.server.target.addresses.get(sentinel).ok_or_else(Fault::unexpected_reply)?;
        let dialled = self.server.dial_as(address, Party::Sentinel, ROUTE_TIMEOUT).await;
        self.ask_over(dialled.map_err(explain)?, sentinel, None).await
    }

    /// While the Sentinel names the same primary as in `last`, the epoch is not asked for again.
    async fn ask_over(
        &self,
        connection: Connection,
        sentinel: usize,
        last: Option<&View>,
    ) -> Reply<(View, Connection)> {
        let ask = async |question| {
            let command = redis::cmd("SENTINEL").arg(question).arg(self.master).clone();
            connection.send_for_success(&command, ROUTE_TIMEOUT).await
        };
        let primary = match ask("get-master-addr-by-name").await.map_err(explain)? {
            Value::Nil => {
                let text = format!("the sentinels know no master named {:?}", self.master);
                return Err(Fault::new(FaultKind::WrongUrl, text));
            }
            reply => {
                let mut items = Items::of(reply)?;
                Address::Tcp { host: items.text()?, port: items.parsed()? }
            }
        };
        let epoch = match last.filter(|last| last.primary == primary) {
            Some(last) => last.epoch,
            None => ask("master").await.ok().and_then(|reply| field(reply, "config-epoch")?.parse().ok()),
        };
        Ok((View { sentinel, primary, epoch }, connection))
    }
}

impl Server {
    /// `ROLE` counts as an admin command, which many users may not run. `HELLO` tells the role too, to any user.
    pub(super) async fn confirm_role(
        &self,
        connection: &Connection,
        address: &Address,
        max_silence: Duration,
    ) -> Reply<()> {
        let ask = async |command: &redis::Cmd| match connection.send_for_success(command, max_silence).await {
            Err(fault) if !fault.is_outage() => Ok(None),
            reply => reply.map(Some),
        };
        let mut role = None;
        if !self.refuses_role.load(Relaxed) {
            role = ask(&redis::cmd("ROLE")).await?.and_then(|reply| Items::of(reply).ok()?.text().ok());
            self.refuses_role.store(role.is_none(), Relaxed);
        }
        if role.is_none() {
            role = ask(redis::cmd("HELLO").arg(2)).await?.and_then(|reply| field(reply, "role"));
        }
        match role.as_deref() {
            // A replica that does not say so still refuses writes.
            Some("master") | None => Ok(()),
            Some(_) => Err(Fault::new(
                FaultKind::ReadOnly,
                format!("the sentinel names {address}, which is not a primary"),
            )),
        }
    }
}

fn field(reply: Value, name: &str) -> Option<String> {
    let is_named = |found: &Value| matches!(found, Value::BulkString(found) if found == name.as_bytes());
    reply::text(Items::of(reply).ok()?.pairs().find(|(found, _)| is_named(found))?.1).ok()
}

fn explain(fault: Fault) -> Fault {
    match fault.kind {
        FaultKind::Auth => Fault::new(
            FaultKind::Auth,
            format!("{fault} (at the sentinel, whose own are ?sentinelUsername=…&sentinelPassword=…)"),
        ),
        FaultKind::Tls => Fault::new(
            FaultKind::Tls,
            format!(
                "{fault} (at the sentinel, whose own are ?sentinelTls=true or false, and the option sentinelTls)"
            ),
        ),
        _ => fault.blaming_url("sentinel"),
    }
}
