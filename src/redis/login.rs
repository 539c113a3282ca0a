//! What a new connection says first: who it is, and which database it wants.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use redis::{Cmd, ServerError, Value};
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use tokio_util::codec::FramedRead;
use tracing::warn;

use super::frame::Frames;
use super::shared_answer::{SharedAnswer, WAIT_FOR_FRESH};
use super::socket::Socket;
use super::{Address, Credentials, Fault, FaultKind, Reply};

/// How long to wait for the callback once its last answer has been refused.
/// JavaScript gives up on it sooner, unless the event loop is blocked.
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(11);
/// In what the callback throws, a word of this length may be a token.
const TOKEN_LENGTH: usize = 24;

/// Asks JavaScript to call the `credentials` callback. `Login::answer` must follow.
pub type AskForCredentials = Box<dyn Fn() + Send + Sync>;

pub struct Login {
    of_url: Credentials,
    /// Whether the lone word before the URL's `@` has turned out to be a user's name.
    word_is_name: OnceLock<bool>,
    ask: Option<AskForCredentials>,
    answers: SharedAnswer<Credentials>,
}

impl Login {
    pub fn new(of_url: Credentials, ask: Option<AskForCredentials>) -> Self {
        Self { of_url, word_is_name: OnceLock::new(), ask, answers: SharedAnswer::default() }
    }

    /// What the callback gave, or how it failed.
    pub fn answer(&self, answer: Result<(Option<String>, String), String>) {
        self.answers.answer(match answer {
            Ok((username, password)) => Ok(Credentials {
                username: username
                    .or_else(|| self.of_url.username.clone())
                    .or_else(|| self.of_url.lone_word.clone()),
                password: Some(password.into_bytes()),
                lone_word: None,
            }),
            Err(problem) => {
                let problem = self.without_secrets(problem);
                Err(Fault::new(FaultKind::Auth, format!("the credentials callback {problem}")))
            }
        });
    }

    fn without_secrets(&self, mut text: String) -> String {
        if let Some(last) = self.answers.last_good(Duration::MAX).and_then(|last| last.password) {
            text = text.replace(&*String::from_utf8_lossy(&last), "***");
        }
        Vec::from_iter(text.split(' ').map(|word| if word.len() < TOKEN_LENGTH { word } else { "***" }))
            .join(" ")
    }

    /// The callback is not asked again if it has answered since `dialled_at`.
    pub(super) async fn perform(&self, handshake: &mut Handshake<'_>, dialled_at: Instant) -> Reply<()> {
        let Some(ask) = &self.ask else { return self.by_url(handshake).await };
        self.answers.refresh(dialled_at.elapsed(), ask);
        self.by_callback(handshake).await
    }

    /// In `redis://word@host`, `redis-cli` takes the word for a password, and node-redis for a user. Both are tried.
    async fn by_url(&self, handshake: &mut Handshake<'_>) -> Reply<()> {
        let Some(word) = &self.of_url.lone_word else { return handshake.authenticate(&self.of_url).await };
        let user = Credentials { username: Some(word.clone()), ..Credentials::default() };
        if let Some(&is_name) = self.word_is_name.get() {
            return handshake.authenticate(if is_name { &user } else { &self.of_url }).await;
        }
        let is_name = match handshake.authenticate(&self.of_url).await {
            Err(refusal) if refusal.kind == FaultKind::Auth => {
                handshake.authenticate(&user).await.map_err(|_| refusal).map(|()| true)
            }
            other => other.map(|()| false),
        };
        _ = self.word_is_name.set(is_name?);
        Ok(())
    }

    /// A dial must work while the event loop is blocked, so the last answer is tried when the new one is late.
    async fn by_callback(&self, handshake: &mut Handshake<'_>) -> Reply<()> {
        let last = self.answers.last_good(Duration::MAX);
        let answer = self.answers.within(if last.is_some() { WAIT_FOR_FRESH } else { Duration::MAX }).await;
        let answer = match (answer, last) {
            (Some(Ok(fresh)), _) => Ok(fresh),
            (failure, Some(last)) => match handshake.authenticate(&last).await {
                Err(refusal) if refusal.kind == FaultKind::Auth => {
                    let late = "the credentials callback has not answered, and its last answer is refused";
                    let answer = self.answers.within(CALLBACK_TIMEOUT).await;
                    answer.unwrap_or_else(|| Err(Fault::new(FaultKind::Auth, late)))
                }
                outcome => {
                    if let Some(Err(failure)) = failure {
                        warn!("redis queue logs in with the last credentials, since {failure}");
                    }
                    return outcome;
                }
            },
            (failure, None) => failure.unwrap_or_else(|| Err(Fault::unexpected_reply())),
        };
        handshake.authenticate(&answer?).await.map_err(|fault| match fault.kind {
            FaultKind::Auth => {
                Fault::new(fault.kind, "authentication failed: the credentials callback's answer is refused")
            }
            _ => fault,
        })
    }
}

/// One command at a time, on a socket that nothing else uses yet.
pub(super) struct Handshake<'a> {
    pub socket: &'a mut Socket,
    pub address: &'a Address,
    pub max_silence: Duration,
}

impl Handshake<'_> {
    async fn authenticate(&mut self, credentials: &Credentials) -> Reply<()> {
        let username = credentials.username.as_deref();
        let Some(password) = credentials.password.as_deref().or(username.map(|_| &b""[..])) else {
            return Ok(());
        };
        // Redis 5 takes no user name, and `default` is what no name means to later ones.
        let named = username.filter(|name| *name != "default");
        let mut refusal = self.refusal_of(redis::cmd("AUTH").arg(named).arg(password)).await?;
        // A default user without a password accepts any password, but only when the user is named.
        if named != username && refusal.as_ref().is_some_and(|error| says(error, "without any password")) {
            refusal = self.refusal_of(redis::cmd("AUTH").arg(username).arg(password)).await?;
        }
        refusal.map_or(Ok(()), |error| Err(refused_login(&error)))
    }

    pub async fn select(&mut self, database: u32) -> Reply<()> {
        if database == 0 {
            return Ok(());
        }
        match self.refusal_of(redis::cmd("SELECT").arg(database)).await?.as_ref().map(Fault::from) {
            Some(Fault { kind: FaultKind::Other, text }) => {
                Err(Fault::new(FaultKind::WrongUrl, format!("can not use database {database}: {text}")))
            }
            fault => fault.map_or(Ok(()), Err),
        }
    }

    async fn refusal_of(&mut self, command: &Cmd) -> Reply<Option<ServerError>> {
        let exchange = async {
            self.socket.write_all(&command.get_packed_command()).await?;
            self.socket.flush().await?;
            FramedRead::new(&mut *self.socket, Frames::default()).next().await.transpose()
        };
        let reply = timeout(self.max_silence, exchange).await;
        let reply = reply.map_err(|_| Fault::no_connection(self.address, self.max_silence))?;
        // These bytes must not count towards the first command that the connection sends.
        *self.socket.control().traffic.lock() = Default::default();
        let lost = || Fault::new(FaultKind::Disconnected, "the connection was lost");
        Ok(match reply.map_err(|error| Fault::from_io(&error))?.ok_or_else(lost)?.value()? {
            Value::ServerError(error) => Some(error),
            _ => None,
        })
    }
}

fn says(error: &ServerError, words: &str) -> bool {
    error.details().is_some_and(|details| details.contains(words))
}

/// The server's own words are left out: for an unknown command they repeat its arguments.
fn refused_login(error: &ServerError) -> Fault {
    let fault = Fault::from(error);
    let cause = match fault.kind {
        FaultKind::NotServing => return fault,
        _ if says(error, "no password is set") || says(error, "without any password") => {
            "the URL has a password, and the server has none"
        }
        _ if says(error, "wrong number of arguments") => {
            "Redis 5 has no users, so the URL takes a password alone"
        }
        _ => "wrong user name or password",
    };
    Fault::new(FaultKind::Auth, format!("authentication failed: {cause}"))
}
