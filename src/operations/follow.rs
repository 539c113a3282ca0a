//! One message's status, cancelling it, and waiting for a channel to settle.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::about;
use super::lists::{Line, Stage};
use super::selection::entry_id;
use crate::error::Result;
use crate::message::{readings_of, retried};
use crate::redis::Reply;
use crate::session::Session;
use crate::store::{CancelAnswer, Cancelling, Depth, MessageState, Place, Receipt, Standing, Store, Whole};

/// Three surveys, so a holder that hears no notices answers in time too.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(1500);
/// Polls begin at once, and slow down to this.
const MAX_PAUSE: Duration = Duration::from_millis(50);

/// `progress` and `result` are JSON text, which only JavaScript parses.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub state: MessageState,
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
        Some(Place::Delayed) => vec![id.to_owned()],
        Some(_) => vec![entry_id("id", id)?.to_string()],
    };
    look_up(store, names, place, true).await
}

async fn look_up(
    store: Store<'_>,
    names: Vec<String>,
    place: Option<Place>,
    is_whole: bool,
) -> Result<Option<Details>> {
    for name in names {
        if let Some(standing) = store.standing(&name, place, is_whole).await.map_err(about(store))? {
            return describe(store, name, standing).await.map(Some).map_err(about(store));
        }
    }
    Ok(None)
}

async fn describe(store: Store<'_>, name: String, standing: Standing) -> Reply<Details> {
    let Standing {
        mut state,
        options,
        progress,
        result,
        error,
        mut due,
        put_off,
        group,
        priority,
        whole,
        ..
    } = standing;
    // A retry waits out its backoff at the head of its group.
    if state == MessageState::Waiting && due.is_some() {
        let now_ms = store.now_ms().await?;
        due = due.filter(|due| *due > now_ms);
        state = due.map_or(state, |_| MessageState::Delayed);
    }
    let (retried, line) = (retried(options.as_deref().unwrap_or_default()), Line::of(group, priority));
    let put_off = put_off.and_then(|count| count.parse().ok());
    let status = Status { state, retried, put_off, line, progress, result, error, due_at: due };
    let Whole { id, message_id, content, reason, consumer, deliveries } = *whole.unwrap_or_default();
    let stage = match id.as_ref().filter(|_| state == MessageState::Active).and_then(|id| id.parse().ok()) {
        Some(entry) => store.held_notes().await?.get(&entry).and_then(|note| note.stage).into(),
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
    let (mut receipt, mut asked, start) = (Receipt::new(store.channel), None, Instant::now());
    loop {
        match store.cancel(message_id, asked, false, receipt.next()).await? {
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
        Reply::Ok(!(has_publishes || has_due || survey.first_unread.is_some() || survey.held > 0))
    };
    loop {
        match is_settled().await {
            Ok(true) => return Ok(()),
            Err(fault) if !fault.is_outage() => return Err(about(store)(fault)),
            _ => tokio::time::sleep(start.elapsed().min(MAX_PAUSE)).await,
        }
    }
}
