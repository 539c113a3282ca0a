//! One message's status, cancelling it, and waiting for a channel to settle.

use std::time::Instant;

use serde::Serialize;

use super::about;
use super::lists::{Line, Stage};
use super::manage::{ANSWER_TIMEOUT, MAX_PAUSE};
use super::selection::entry_id;
use crate::error::Result;
use crate::model::{EntryId, readings_of, retried};
use crate::redis::{FaultKind, Reply};
use crate::session::Session;
use crate::store::{
    self, CancelAnswer, Cancelling, Depth, MessageDetails, MessageState, MessageStatus, Place, Receipt, Store,
};

/// `progress` and `result` are JSON text, which only JavaScript parses.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub state: MessageState,
    /// This and the times are left out of an outcome that an older release has kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    pub retried: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub put_off: Option<u64>,
    #[serde(flatten)]
    pub line: Line,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub started_at: u64,
    pub ended_at: u64,
    pub instance: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// A status with all that is stored of the message. `content` and `options` are JSON text too.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    pub message_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(flatten)]
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consumer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deliveries: Option<u64>,
    #[serde(flatten)]
    pub stage: Stage,
}

pub async fn status(store: Store<'_>, id: &str) -> Result<Option<Status>> {
    Ok(look_up(store, readings_of(id)?, None, false).await?.map(|details| details.status))
}

/// `id` is a `messageId`, or else an id in `place`.
pub async fn message(store: Store<'_>, id: &str, place: Option<Place>) -> Result<Option<Details>> {
    let names = match place {
        None => readings_of(id)?,
        Some(_) => vec![entry_id("id", id)?.to_string()],
    };
    look_up(store, names, place, true).await
}

async fn look_up(
    store: Store<'_>,
    names: Vec<String>,
    place: Option<Place>,
    with_details: bool,
) -> Result<Option<Details>> {
    for name in names {
        if let Some(status) = store.status(&name, place, with_details).await.map_err(about(store))? {
            return describe(store, name, status).await.map(Some).map_err(about(store));
        }
    }
    Ok(None)
}

async fn describe(store: Store<'_>, name: String, status: MessageStatus) -> Reply<Details> {
    let MessageStatus {
        state,
        key,
        published,
        ended,
        attempts,
        options,
        progress,
        result,
        error,
        due,
        put_off,
        group,
        priority,
        details,
        ..
    } = status;
    let published_at = published.or_else(|| Some(key.as_deref()?.parse::<EntryId>().ok()?.ms));
    // A consumer knows Redis's clock only to a few milliseconds.
    let mut latest = published_at.unwrap_or(0);
    let mut in_order = |time: u64| {
        latest = latest.max(time);
        latest
    };
    let attempts = Vec::from_iter(attempts.into_iter().map(
        |store::Attempt { started, ended, instance, error, .. }| Attempt {
            started_at: in_order(started),
            ended_at: in_order(ended),
            instance,
            error,
        },
    ));
    let ended_at = ended.map(in_order);
    let (retried, line) = (retried(options.as_deref().unwrap_or_default()), Line::of(group, priority));
    let put_off = put_off.and_then(|count| count.parse().ok());
    let status = Status {
        state,
        key,
        published_at,
        ended_at,
        attempts,
        retried,
        put_off,
        line,
        progress,
        result,
        error,
        due_at: due,
    };
    let MessageDetails { id, message_id, content, reason, consumer, deliveries } =
        *details.unwrap_or_default();
    let stage = match id.as_ref().filter(|_| state == MessageState::Active).and_then(|id| id.parse().ok()) {
        Some(entry) => store.active_notes().await?.get(&entry).and_then(|note| note.stage).into(),
        None => Stage::default(),
    };
    Ok(Details {
        message_id: message_id.unwrap_or(name),
        id,
        status,
        content,
        options,
        reason,
        consumer,
        deliveries,
        stage,
    })
}

pub async fn cancel(store: Store<'_>, id: &str) -> Result<CancelAnswer> {
    for message_id in readings_of(id)? {
        match ask_until_answered(store, &message_id).await.map_err(about(store))? {
            CancelAnswer::Unknown => {}
            answer => return Ok(answer),
        }
    }
    Ok(CancelAnswer::Unknown)
}

async fn ask_until_answered(store: Store<'_>, message_id: &str) -> Reply<CancelAnswer> {
    let (mut receipt, mut asked, start) = (Receipt::new(), None, Instant::now());
    loop {
        match store.cancel(message_id, asked, receipt.next()).await? {
            Cancelling::Answered(answer) => return Ok(answer),
            // Its holder may be gone. The note stays, for whoever recovers it.
            Cancelling::Asked(_) if start.elapsed() > ANSWER_TIMEOUT => return Ok(CancelAnswer::Signalled),
            Cancelling::Asked(id) => asked = Some(id),
        }
        tokio::time::sleep(start.elapsed().min(MAX_PAUSE)).await;
    }
}

/// Returns when nothing is waiting, held or due, nor on its way from this adapter. An outage is waited out.
pub async fn settled(session: &Session, store: Store<'_>) -> Result<()> {
    let start = Instant::now();
    let is_settled = || async {
        let (has_publishes, now_ms) =
            (session.publisher.has_unsettled(&store.channel.name), store.now_ms().await?);
        let survey = store.survey(Depth::Brief).await?;
        let has_due = survey.first_due.is_some_and(|due| due <= now_ms);
        Reply::Ok(
            !(has_publishes
                || has_due
                || survey.is_retry_awaited
                || survey.first_unread.is_some()
                || survey.active > 0),
        )
    };
    loop {
        match is_settled().await {
            Ok(true) => return Ok(()),
            Err(fault) if !fault.is_outage() && fault.kind != FaultKind::OlderRelease => {
                return Err(about(store)(fault));
            }
            _ => tokio::time::sleep(start.elapsed().min(MAX_PAUSE)).await,
        }
    }
}
