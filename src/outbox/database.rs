//! Has JavaScript run one statement at a time.

use std::time::Duration;

use napi_derive::napi;
use tokio::sync::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use super::Statement;

/// After this, a statement counts as failed.
#[napi]
pub const QUERY_TIMEOUT_MS: u32 = 10_000;

/// A statement's number, and its rows or what went wrong.
pub type Answer = (u32, Result<Vec<Vec<String>>, String>);

/// Why a relay can not go on under its lease.
pub enum End {
    Database(String),
    /// Another instance has the lease.
    Replaced,
}

pub struct Database {
    ask: Box<dyn Fn(u32, Statement) + Send + Sync>,
    /// With the number of the last statement.
    answers: Mutex<(UnboundedReceiver<Answer>, u32)>,
}

impl Database {
    pub fn new(
        ask: impl Fn(u32, Statement) + Send + Sync + 'static,
        answers: UnboundedReceiver<Answer>,
    ) -> Self {
        Self { ask: Box::new(ask), answers: Mutex::new((answers, 0)) }
    }

    pub(super) async fn write(&self, statement: Statement) -> Result<(), End> {
        self.read::<0>(statement).await.map(drop)
    }

    pub(super) async fn read<const COLUMNS: usize>(
        &self,
        statement: Statement,
    ) -> Result<Vec<[String; COLUMNS]>, End> {
        let (answers, asked) = &mut *self.answers.lock().await;
        *asked = asked.wrapping_add(1);
        (self.ask)(*asked, statement);
        let answer = async {
            loop {
                match answers.recv().await {
                    // A statement that was given up may yet be answered.
                    Some((number, _)) if number != *asked => {}
                    Some((_, answer)) => return answer,
                    None => return std::future::pending().await,
                }
            }
        };
        let late = |_| Err(format!("query gave no answer in {QUERY_TIMEOUT_MS} ms"));
        let rows = timeout(Duration::from_millis(QUERY_TIMEOUT_MS.into()), answer)
            .await
            .unwrap_or_else(late)
            .map_err(End::Database)?;
        rows.into_iter().map(|row| row.try_into().map_err(|_| unexpected())).collect()
    }
}

pub fn number(text: &str) -> Result<u64, End> {
    text.parse().map_err(|_| unexpected())
}

fn unexpected() -> End {
    End::Database("query gave other rows than the statement selects".to_owned())
}
