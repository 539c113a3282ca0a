//! Recognises a command that is too large for the server. Redis only hangs up on one, as a network fault does.

use std::cmp::Reverse;
use std::time::Duration;

use redis::Cmd;
use tokio::time::{sleep, timeout};

use super::request::{size, words};
use super::timeouts::{DIAL_TIMEOUT, MAX_SILENCE};
use super::{Address, Fault, FaultKind, Server};

/// Redis's two size limits can not be set below 1 MiB. The protocol's own bytes count towards them too.
pub(super) const ALWAYS_FITS: usize = 1_000_000;
/// More than one, so that a link that happens to break again is not taken for a limit.
const TRIALS: usize = 2;
/// How long a large command may go unanswered before its length is tried, and how long that trial may take.
const LENGTH_WAIT: Duration = Duration::from_secs(1);

impl Server {
    /// Returns only if an argument is longer than `proto-max-bulk-len`. Redis 8.8 says so when that length is in
    /// a command's first packet, and otherwise never answers. So the length alone is sent on a new connection.
    pub(super) async fn until_length_is_refused(&self, address: &Address, command: &Cmd) {
        let longest = words(command).map(<[u8]>::len).max().unwrap_or(0);
        let is_refused = async {
            sleep(LENGTH_WAIT).await;
            let connection = self.dial(address, DIAL_TIMEOUT).await.ok()?;
            let start = format!("*2\r\n$4\r\nTIME\r\n${longest}\r\n").into_bytes();
            let error = timeout(LENGTH_WAIT, connection.send_bytes(start)).await.ok()??.error()?;
            Some(Fault::from(&error).kind == FaultKind::TooLarge)
        };
        if is_refused.await != Some(true) {
            std::future::pending().await
        }
    }

    /// For a command whose connection broke. It sends the same arguments where they do nothing, on a connection
    /// of its own, to see whether a server that otherwise answers hangs up on them each time.
    pub(super) async fn refuses_size_of(&self, address: &Address, command: &Cmd) -> bool {
        if size(command) <= ALWAYS_FITS {
            return false;
        }
        let _one_at_a_time = self.size_trial.lock().await;
        // `TIME` takes no arguments, so Redis reads them all and answers with an error.
        let mut trial = redis::cmd("TIME");
        // The longest first, so that its length is in the first packet.
        let mut arguments = Vec::from_iter(words(command));
        arguments.sort_by_key(|word| Reverse(word.len()));
        trial.arg(arguments);
        let answering = async || {
            let connection = self.dial(address, DIAL_TIMEOUT).await.ok()?;
            connection.send_for_success(&redis::cmd("PING"), DIAL_TIMEOUT).await.ok().map(|_| connection)
        };
        for _ in 0..TRIALS {
            let Some(connection) = answering().await else { return false };
            let is_refusal =
                |fault: Fault| matches!(fault.kind, FaultKind::Disconnected | FaultKind::TooLarge);
            if !connection.send_for_success(&trial, MAX_SILENCE).await.is_err_and(is_refusal) {
                return false;
            }
        }
        answering().await.is_some()
    }
}
