//! `publish`. It checks every line first, so that a bad one leaves nothing half done. The doc comments of its
//! arguments are its `--help`.

use std::io::{IsTerminal, Read, stdin};

use clap::Args;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::output::{Progress, note};
use super::{Cli, Exit};
use crate::context::mailbox::{CallId, Event};
use crate::error::{Error, Result};
use crate::model::Outgoing;
use crate::text::counted;

/// The most lines, and bytes, that wait for Redis at once.
const WINDOW_LINES: usize = 2048;
const WINDOW_BYTES: usize = 32 << 20;

const SPLIT_ARRAY: &str = "for a message per element, pipe it through jq -c '.[]'";

#[derive(Args)]
pub struct Publish {
    pub channel: String,
    /// UTF-8, one JSON value a line [default: standard input]
    file: Option<String>,
    #[command(flatten)]
    options: OptionFlags,
    /// Milliseconds before the messages may run
    #[arg(long, allow_negative_numbers = true)]
    delay: Option<u64>,
    /// Your own message id, for one message. While it is in use, nothing more is stored
    #[arg(long)]
    id: Option<String>,
    /// Publishes with this key become one message, with the last payload
    #[arg(long, value_name = "KEY", requires = "debounce_wait")]
    debounce: Option<String>,
    /// Milliseconds from the last of them until it may run
    #[arg(long, requires = "debounce", allow_negative_numbers = true)]
    debounce_wait: Option<u64>,
    /// The most milliseconds from the first of them
    #[arg(long, requires = "debounce", allow_negative_numbers = true)]
    debounce_max_wait: Option<u64>,
}

// The flags that `publish` and `schedule set` share. Each field becomes the publish option of the same name.
#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OptionFlags {
    /// Retries after the first attempt
    #[arg(long, allow_negative_numbers = true)]
    max_retries: Option<u32>,
    /// Milliseconds after which the handler's signal aborts; 0 is never
    #[arg(long, allow_negative_numbers = true)]
    timeout: Option<u64>,
    /// The messages of a group run one at a time, in order
    #[arg(long)]
    group: Option<String>,
    /// From -1000 to 1000; higher runs sooner
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i64>,
    /// Milliseconds for which `status` shows each outcome
    #[arg(long, allow_negative_numbers = true)]
    keep: Option<u64>,
}

impl OptionFlags {
    /// These options, and the `others` that only one command has, as one object.
    pub fn with(&self, others: Value) -> Map<String, Value> {
        [json!(self), others].iter().filter_map(Value::as_object).flat_map(Map::clone).collect()
    }
}

impl Publish {
    /// A message without content, which has the options of every line.
    fn template(&self) -> Result<Outgoing> {
        let debounce =
            |key| json!({ "key": key, "wait": self.debounce_wait, "maxWait": self.debounce_max_wait });
        let others =
            json!({ "delay": self.delay, "id": self.id, "debounce": self.debounce.as_ref().map(debounce) });
        let timestamp = json!(jiff::Timestamp::now().as_millisecond());
        let data = Map::from_iter([("timestamp".to_owned(), timestamp)]);
        Outgoing::with_options(String::new(), self.options.with(others), data)
    }
}

/// A line's number, and its JSON.
type Line<'a> = (CallId, &'a str);

/// What became of the lines so far.
#[derive(Default, Serialize)]
struct Tally {
    published: u64,
    /// This and `ids` are shown only with `--id`, `--keep` or `--debounce`. `ids` has one for each line.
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
        let wants_ids =
            arguments.id.is_some() || arguments.options.keep.is_some() || arguments.debounce.is_some();
        // A wrong flag is refused before the input is read, which may take long. The timestamp is taken afterwards.
        arguments.template()?;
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

        let (progress, template) = (Progress::new("published", lines.len() as u64), arguments.template()?);
        let (mut rest, mut tally) = (lines.iter().peekable(), Tally::default());
        while rest.peek().is_some() && tally.failure.is_none() {
            let (mut count, mut bytes) = (0, 0);
            while let Some((number, content)) = rest.next_if(|_| count < WINDOW_LINES && bytes < WINDOW_BYTES)
            {
                let message = Outgoing { content: content.to_string(), ..template.clone() };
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
            let problem = multiline_problem(input, text).unwrap_or_else(|| {
                format!("is not one JSON value ({})", error.to_string().replace(" line 1 ", " "))
            });
            return Err(refuse(problem));
        }
        lines.push((number, text));
    }
    Ok(lines)
}

/// What to say when a bad `line` is only the start of a value, as in a file that was saved with indentation.
fn multiline_problem(input: &[u8], line: &str) -> Option<String> {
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
