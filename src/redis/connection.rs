//! One authenticated connection, which notices when it has gone silent.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use redis::{Cmd, Value};
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::frame::Frame;
use super::pipe::Pipe;
use super::socket::{Socket, SocketControl};
use super::{Fault, FaultKind, Reply};
use crate::runtime::{Scheduler, done_by};

/// The signals that all connections to one address listen to.
#[derive(Clone)]
pub struct Peer {
    /// Closes them all.
    pub closer: CancellationToken,
    /// Closes all but those in the middle of a large transfer, since that transfer may be the cause of the silence.
    pub went_silent: Arc<Notify>,
}

pub struct Connection {
    pipe: Pipe,
    socket: Arc<SocketControl>,
    /// The hashes of the scripts that were called with large arguments on this connection.
    large_scripts: Mutex<HashSet<&'static str>>,
    closed: CancellationToken,
    _close_on_drop: DropGuard,
}

impl Connection {
    /// The task that moves its bytes holds `tracked` until it ends.
    pub fn over(socket: Socket, peer: &Peer, scheduler: &Arc<Scheduler>, tracked: TaskTrackerToken) -> Self {
        let control = socket.control();
        let (pipe, driver) = Pipe::over(socket);
        let closed = peer.closer.child_token();
        let (went_silent, watched) = (peer.went_silent.clone(), control.clone());
        let given_up = async move {
            went_silent.notified().await;
            while watched.traffic.lock().is_transferring() {
                went_silent.notified().await;
            }
        };
        // However the task ends, a panic included, the connection counts as closed and is dialled again.
        let close_at_end = closed.clone().drop_guard();
        let driving = closed.clone().run_until_cancelled_owned(async move {
            tokio::select! { biased; () = driver => {}, () = given_up => {} }
            drop(close_at_end);
        });
        scheduler.spawn(driving.map(|_| drop(tracked)));
        let _close_on_drop = closed.clone().drop_guard();
        Self { pipe, socket: control, large_scripts: Mutex::default(), closed, _close_on_drop }
    }

    /// An error reply is returned as a value, and not as a fault.
    pub async fn send(&self, command: &Cmd, max_silence: Duration) -> Reply<Value> {
        self.send_together(&[command], max_silence)
            .await?
            .first()
            .ok_or_else(Fault::unexpected_reply)?
            .value()
    }

    pub async fn send_for_success(&self, command: &Cmd, max_silence: Duration) -> Reply<Value> {
        match self.send(command, max_silence).await? {
            Value::ServerError(error) => Err(Fault::from(&error)),
            reply => Ok(reply),
        }
    }

    pub async fn send_together(&self, commands: &[&Cmd], max_silence: Duration) -> Reply<Vec<Frame>> {
        self.socket.is_answering.store(false, Relaxed);
        let mut request = pin!(self.pipe.exchange(commands));
        let asked = Instant::now();
        let deadline = || self.socket.traffic.lock().silent_since(asked) + max_silence;
        loop {
            // The deadline moves closer when a large command before ours is answered, so it is checked again.
            let look_again = deadline().min(Instant::now() + max_silence);
            match done_by(look_again, &mut request).await {
                Some(Some(reply)) => return Ok(reply),
                Some(None) => {
                    self.close();
                    let lost = || Fault::new(FaultKind::Disconnected, "the connection was lost");
                    return Err(self.socket.failure.get().cloned().unwrap_or_else(lost));
                }
                None if Instant::now() < deadline() => {}
                None => {
                    self.close();
                    return Err(Fault::new(
                        FaultKind::Silent,
                        format!("no answer for {} ms", max_silence.as_millis()),
                    ));
                }
            }
        }
    }

    /// Sends bytes that are not a whole command. It waits for the reply without a limit.
    pub async fn send_bytes(&self, bytes: Vec<u8>) -> Option<Frame> {
        self.pipe.exchange_bytes(bytes).await
    }

    pub fn is_first_large_call_of(&self, script: &'static str) -> bool {
        self.large_scripts.lock().insert(script)
    }

    pub fn is_answering(&self) -> bool {
        self.socket.is_answering.load(Relaxed)
    }

    pub fn hang_up(&self) {
        self.socket.hang_up();
    }

    pub fn close(&self) {
        self.closed.cancel();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }
}
