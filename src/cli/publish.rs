//! `publish`: checks every line first, so that a bad one leaves nothing half done.

use std::io::{IsTerminal, Read, stdin};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Map, json};

use super::arguments::Publish;
use super::output::{Progress, note};
use super::{Cli, Exit};
use crate::context::mailbox::{CallId, Event};
use crate::error::{Error, Result};
use crate::model::{Outgoing, PublishExtras, stored_timeout};
use crate::text::counted;

/// Lines that are under way at once.
const WINDOW_LINES: usize = 2048;
const WINDOW_BYTES: usize = 32 << 20;

const SPLIT_ARRAY: &str = "for a message per element, pipe it through jq -c '.[]'";

/// A line's number, and its JSON.
type Line<'a> = (CallId, &'a str);

/// What became of the lines so far.
#[derive(Default, Serialize)]
struct Tally {
    published: u64,
    /// These two are shown with the options that are about following a message. `ids` has one for each line.
    #[serde(skip_serializing_if = "Option::is_none")]
    duplicates: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ids: Vec<String>,
    #[serde(skip)]
    failure: Option<(CallId, Error)>,
}

impl Tally {
    fn confirmed(&self) -> u64 {
        self.published + self.duplicates.unwrap_or(0)
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!("published {}", counted(self.published, "message"))];
        if let Some(count @ 1..) = self.duplicates {
            lines.push(format!("{} of a message that was there already", counted(count, "duplicate")));
        }
        lines.extend(self.ids.iter().map(|id| format!("message id  {id}")));
        lines.dedup();
        lines
    }
}

impl Cli {
    pub(super) async fn publish(&self, arguments: &Publish) -> Result<Exit> {
        let operator = self.operator(&arguments.channel)?;
        let wants_ids = arguments.id.is_some() || arguments.keep.is_some() || arguments.debounce.is_some();
        let has_line = arguments.group.is_some() || arguments.priority.is_some();
        let extras =
            Some(Box::new(extras(arguments)?)).filter(|_| wants_ids || has_line || arguments.delay.is_some());
        let input = read_input(arguments)?;
        let lines = check_lines(&input, self.context().config.max_message_size)?;
        if arguments.id.is_some() && lines.len() > 1 {
            let count = lines.len();
            return Err(Error::argument(format!(
                "nothing was published: --id names one message, and there are {count}"
            )));
        }
        if matches!(lines[..], [(_, only)] if only.starts_with('[')) {
            note(&format!("warning: the input is one JSON array, which makes one message; {SPLIT_ARRAY}"));
        }

        let (progress, options) = (Progress::new("published", lines.len() as u64), stored_options(arguments));
        let (mut rest, mut tally) = (lines.iter().peekable(), Tally::default());
        while rest.peek().is_some() && tally.failure.is_none() {
            let (mut count, mut bytes) = (0, 0);
            while let Some((number, content)) = rest.next_if(|_| count < WINDOW_LINES && bytes < WINDOW_BYTES)
            {
                let extras = extras.clone();
                let message = Outgoing { content: content.to_string(), options: options.clone(), extras };
                self.session.publisher.publish(*number, &arguments.channel, message, wants_ids)?;
                (count, bytes) = (count + 1, bytes + content.len());
            }
            self.await_results(count, &mut tally).await;
            progress.reached(tally.confirmed());
        }
        if tally.confirmed() > 0 {
            operator.log(&format!("publish {}", counted(tally.confirmed(), "message"))).await;
        }
        self.output.show(&tally, || tally.lines());
        match &tally.failure {
            None => Ok(Exit::Done),
            Some((number, error)) => {
                let left = lines.len() as u64 - tally.confirmed();
                Err(Error::new(
                    error.code,
                    format!("line {number} is the first of {left} that were not published: {error}"),
                ))
            }
        }
    }

    async fn await_results(&self, count: usize, tally: &mut Tally) {
        let mut heard = 0;
        while heard < count {
            self.mail.notified().await;
            for event in self.context().mailbox.take() {
                match event {
                    Event::Stored { calls } => {
                        heard += calls.len();
                        tally.published += calls.len() as u64;
                    }
                    Event::Enqueued { calls, ids, duplicates } => {
                        heard += calls.len();
                        tally.published += calls.len().saturating_sub(duplicates.len()) as u64;
                        *tally.duplicates.get_or_insert(0) += duplicates.len() as u64;
                        tally.ids.extend(ids);
                    }
                    Event::Failed { calls, error } => {
                        heard += calls.len();
                        tally.failure.get_or_insert((calls.first().copied().unwrap_or(0), error));
                    }
                    Event::Log { level: "warn", message, .. } => note(&format!("warning: {message}")),
                    _ => {}
                }
            }
        }
    }
}

fn extras(arguments: &Publish) -> Result<PublishExtras> {
    let Publish { delay, timeout, id, keep, group, priority, debounce_wait, debounce_max_wait, .. } =
        arguments;
    let debounce = arguments
        .debounce
        .as_ref()
        .map(|key| json!({ "key": key, "wait": debounce_wait, "maxWait": debounce_max_wait }));
    let options = json!({
        "delay": delay, "timeout": timeout, "id": id, "keep": keep, "debounce": debounce,
        "group": group, "priority": priority,
    });
    PublishExtras::parse(&options.to_string())
}

fn read_input(arguments: &Publish) -> Result<Vec<u8>> {
    if let Some(path) = arguments.file.as_ref().filter(|path| *path != "-") {
        return std::fs::read(path).map_err(|error| Error::argument(format!("can not read {path}: {error}")));
    }
    if stdin().is_terminal() {
        note("Type one JSON value a line, then Ctrl-D.");
    }
    let mut input = Vec::new();
    stdin()
        .read_to_end(&mut input)
        .map_err(|error| Error::argument(format!("can not read standard input: {error}")))?;
    Ok(input)
}

fn check_lines(input: &[u8], max_size: usize) -> Result<Vec<Line<'_>>> {
    let mut lines = Vec::new();
    for (number, bytes) in (1..).zip(input.split(|byte| *byte == b'\n')) {
        let refuse =
            |problem: String| Error::argument(format!("nothing was published: line {number} {problem}"));
        let text =
            str::from_utf8(bytes).map_err(|_| refuse("is not UTF-8: save the file as UTF-8".to_owned()))?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.len() > max_size {
            let remedy = if text.starts_with('[') {
                format!(". It is an array: {SPLIT_ARRAY}")
            } else {
                String::new()
            };
            return Err(refuse(format!(
                "is {} bytes, and maxMessageSize (QUEUE_MAX_MESSAGE_SIZE) is {max_size}{remedy}",
                text.len()
            )));
        }
        if text.is_empty() {
            continue;
        }
        if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
            let problem = spread_value(input, text).unwrap_or_else(|| {
                format!("is not one JSON value ({})", error.to_string().replace(" line 1 ", " "))
            });
            return Err(refuse(problem));
        }
        lines.push((number, text));
    }
    Ok(lines)
}

/// What to say when a bad `line` is only the start of a value, as in a file that was saved with indentation.
fn spread_value(input: &[u8], line: &str) -> Option<String> {
    let whole = str::from_utf8(input).ok()?.trim_start_matches('\u{feff}');
    let is_json =
        serde_json::Deserializer::from_str(whole).into_iter::<IgnoredAny>().all(|value| value.is_ok());
    let is_unfinished = serde_json::from_str::<IgnoredAny>(line).is_err_and(|error| error.is_eof());
    if line == "[" || (is_json && is_unfinished && line.starts_with('[')) {
        Some(format!(
            "starts a JSON array of several lines, but each line must be one message: {SPLIT_ARRAY}"
        ))
    } else {
        let problem = "starts a JSON value of several lines, but each line must be one message: pipe it through jq -c .";
        (is_json && is_unfinished).then(|| problem.to_owned())
    }
}

fn stored_options(arguments: &Publish) -> String {
    let timestamp = SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_millis() as u64);
    let options = [
        ("timeout", arguments.timeout.map(stored_timeout)),
        ("maxRetries", arguments.max_retries.map(u64::from)),
        ("timestamp", timestamp),
    ];
    json!(
        options
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.into())))
            .collect::<Map<_, _>>()
    )
    .to_string()
}
