//! A handler's call of a step, with its options checked.

use super::StepKind;
use crate::error::{Error, Result};
use crate::model::{Backoff, Fields, MAX_COUNT, MAX_WAIT_MS, NO_VARIABLE};

const MAX_NAME_BYTES: usize = 1024;
/// The last day of the year 2199. Ids have 13 digits for their time.
const MAX_DATE_MS: f64 = 7_258_118_399_999.0;

#[derive(Default)]
pub struct StepCall {
    pub name: String,
    pub kind: StepKind,
    pub max_retries: u64,
    pub backoff: Option<Backoff>,
    /// A sleep's length, or a wait's timeout.
    pub wait_ms: Option<u64>,
    pub date_ms: Option<u64>,
    pub event: Option<String>,
    /// JavaScript must check the notification before it counts as the result.
    pub has_schema: bool,
    pub concurrency: Option<u64>,
    pub is_settled: bool,
}

impl StepCall {
    /// `options` is JSON. A sleep has its time there, as `ms` or `date`.
    pub fn parse(name: String, kind: StepKind, options: Option<&str>) -> Result<Self> {
        check_name("a step's name", &name)?;
        let known: &[&str] = match kind {
            StepKind::Run => &["maxRetries", "backoff", "timeout"],
            StepKind::Sleep => &["ms", "date"],
            StepKind::WaitFor => &["event", "timeout", "schema"],
            StepKind::Map => &["concurrency", "options", "settled"],
            StepKind::Call | StepKind::Publish => &[],
        };
        let event = (kind == StepKind::WaitFor).then(|| name.clone());
        let Some(options) = options else { return Ok(Self { name, kind, event, ..Self::default() }) };
        let fields = Fields::parse(options, known, None)?;
        let time = |name, most| {
            Result::Ok(fields.number(name, NO_VARIABLE, 0.0..=most)?.map(|ms: f64| ms.ceil() as u64))
        };
        let given_event = fields.text("event")?;
        given_event.map(|event| check_name("event", event)).transpose()?;
        Ok(Self {
            name,
            kind,
            max_retries: fields.whole("maxRetries", NO_VARIABLE, 0..=MAX_COUNT)?.unwrap_or(0),
            backoff: Backoff::read(&fields)?,
            wait_ms: time("ms", MAX_WAIT_MS as f64)?.or(time("timeout", MAX_WAIT_MS as f64)?),
            date_ms: time("date", MAX_DATE_MS)?,
            event: given_event.map(str::to_owned).or(event),
            has_schema: fields.given("schema").is_some(),
            concurrency: fields.whole("concurrency", NO_VARIABLE, 0..=MAX_COUNT)?.filter(|most| *most > 0),
            is_settled: fields.switch("settled", NO_VARIABLE)?.unwrap_or(false),
        })
    }
}

/// For the name of a step or an event, and a notification's key.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    match name.len() {
        1..=MAX_NAME_BYTES => Ok(()),
        _ => Err(Error::argument(format!("{what} must be a string of 1 to {MAX_NAME_BYTES} bytes"))),
    }
}
