//! Decides what follows a failed attempt, from the stored options. Other producers may have written them, so
//! a value that makes no sense counts as absent, and every other value keeps its exact text.

use std::time::Duration;

use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};

use super::timeout::HOST_TIMEOUT_MS;
use super::{Backoff, Fields};
use crate::text::gist;

#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    /// The options with `retried` one higher.
    pub options: String,
    pub wait_ms: u64,
    /// The failed attempt's error, for the log.
    pub error: String,
}

struct StoredOptions<'a>(IndexMap<String, &'a RawValue>);

/// None when the message is out of retries.
pub fn plan_retry(
    options: &str,
    error: &str,
    default_backoff: Option<Backoff>,
    chance: f64,
) -> Option<Retry> {
    let options = StoredOptions::parse(options)?;
    let retried = options.count("retried");
    if retried >= options.count("maxRetries") {
        return None;
    }
    let wait_ms = options.backoff().or(default_backoff).map_or(0, |backoff| backoff.wait_ms(retried, chance));
    Some(Retry { options: options.with_retried(retried + 1)?, wait_ms, error: gist(error) })
}

pub fn chosen_backoff(options: &str) -> Option<Backoff> {
    StoredOptions::parse(options)?.backoff()
}

pub fn retried(options: &str) -> u64 {
    StoredOptions::parse(options).map_or(0, |options| options.count("retried"))
}

/// The timeout, unless it is none or the host's default. The host gives every message that default and ignores the
/// signal, so a handler that runs past it is not hung.
pub fn chosen_timeout(options: &str) -> Option<Duration> {
    let ms = StoredOptions::parse(options)?.number("timeout")?;
    (ms > 0.0 && ms != f64::from(HOST_TIMEOUT_MS)).then(|| Duration::from_millis(ms as u64))
}

/// The options with `retried` set back to 0, or None when they need no change.
pub fn without_retries(options: &str) -> Option<String> {
    StoredOptions::parse(options).filter(|options| options.count("retried") > 0)?.with_retried(0)
}

impl<'a> StoredOptions<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok().map(Self)
    }

    /// A number in quotes counts, as it does in the original adapter's comparison.
    fn number(&self, name: &str) -> Option<f64> {
        self.0.get(name)?.get().trim_matches('"').parse().ok()
    }

    fn count(&self, name: &str) -> u64 {
        self.number(name).map_or(0, |number| number.ceil() as u64)
    }

    fn backoff(&self) -> Option<Backoff> {
        let json = format!(r#"{{"backoff":{}}}"#, self.0.get("backoff")?);
        Backoff::read(&Fields::parse(&json, &["backoff"], None).ok()?).ok()?
    }

    fn with_retried(self, retried: u64) -> Option<String> {
        let retried = to_raw_value(&retried).ok()?;
        let mut options = self.0;
        options.insert("retried".to_owned(), &retried);
        serde_json::to_string(&options).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_changes_nothing_but_the_count() {
        let options = r#"{"z":12345678901234567890123,"retried":1,"maxRetries":2,"a":[[],"\ud800"]}"#;
        let retry = plan_retry(options, "no", None, 0.0).unwrap();
        assert_eq!(
            retry,
            Retry {
                options: options.replace(r#""retried":1"#, r#""retried":2"#),
                wait_ms: 0,
                error: "no".into()
            }
        );
        assert_eq!(plan_retry(&retry.options, "no", None, 0.0), None);
    }

    #[test]
    fn senseless_options_give_no_retry() {
        for options in ["", "null", "[]", "{}", r#"{"maxRetries":-1}"#, r#"{"maxRetries":{}}"#] {
            assert_eq!(plan_retry(options, "no", None, 0.0), None, "{options}");
        }
    }

    #[test]
    fn the_default_timeout_and_none_are_not_chosen() {
        for options in ["", "{}", r#"{"timeout":15000}"#, r#"{"timeout":0}"#] {
            assert_eq!(chosen_timeout(options), None, "{options}");
        }
        assert_eq!(chosen_timeout(r#"{"timeout":20}"#), Some(Duration::from_millis(20)));
    }

    #[test]
    fn the_backoff_counts_from_the_failed_attempt() {
        let options = r#"{"retried":2,"maxRetries":9,"backoff":{"type":"exponential","delay":10}}"#;
        assert_eq!(plan_retry(options, "no", None, 0.0).unwrap().wait_ms, 40);
    }
}
