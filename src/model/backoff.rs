//! The wait before a retry.

use super::{Fields, MAX_WAIT_MS, NO_VARIABLE};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backoff {
    exponential: bool,
    delay: f64,
    max: f64,
    jitter: f64,
}

impl Backoff {
    /// Reads the key `backoff` of `parent`. A delay variable alone means `fixed`.
    pub fn read(parent: &Fields) -> Result<Option<Self>> {
        let fields = parent.nested("backoff", &["type", "delay", "max", "jitter"])?;
        let longest = MAX_WAIT_MS as f64;
        let exponential =
            fields.keyword("type", "QUEUE_BACKOFF_TYPE", &[("fixed", false), ("exponential", true)])?;
        let delay = fields.number("delay", "QUEUE_BACKOFF_DELAY", 0.0..=longest)?;
        let is_given = parent.given("backoff").is_some();
        if !is_given && exponential.is_none() && delay.is_none() {
            return Ok(None);
        }
        if is_given && exponential.is_none() {
            return Err(fields.missing("type", "QUEUE_BACKOFF_TYPE"));
        }
        Ok(Some(Self {
            exponential: exponential.unwrap_or(false),
            delay: delay.ok_or_else(|| fields.missing("delay", "QUEUE_BACKOFF_DELAY"))?,
            max: fields.number("max", NO_VARIABLE, 0.0..=longest)?.unwrap_or(longest),
            jitter: fields.number("jitter", NO_VARIABLE, 0.0..=1.0)?.unwrap_or(0.0),
        }))
    }

    /// `retried` counts the retries before the failed attempt. `chance` is a random number from 0 to 1.
    pub fn wait_ms(&self, retried: u64, chance: f64) -> u64 {
        let factor = if self.exponential { 2f64.powi(retried.min(128) as i32) } else { 1.0 };
        ((self.delay * factor).min(self.max) * (1.0 - self.jitter * chance)).ceil() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backoff(json: &str) -> Backoff {
        let fields = Fields::parse(&format!(r#"{{"backoff":{json}}}"#), &["backoff"], None).unwrap();
        Backoff::read(&fields).unwrap().unwrap()
    }

    #[test]
    fn doubles_up_to_the_maximum() {
        let backoff = backoff(r#"{"type":"exponential","delay":100,"max":500}"#);
        assert_eq!(
            [0, 1, 2, 3, u64::MAX].map(|retried| backoff.wait_ms(retried, 0.9)),
            [100, 200, 400, 500, 500]
        );
    }

    #[test]
    fn jitter_only_shortens() {
        let backoff = backoff(r#"{"type":"fixed","delay":1000,"jitter":0.25}"#);
        assert_eq!([0.0, 0.5, 1.0].map(|chance| backoff.wait_ms(7, chance)), [1000, 875, 750]);
    }

    #[test]
    fn an_endless_series_stays_within_the_longest_wait() {
        assert_eq!(backoff(r#"{"type":"exponential","delay":1}"#).wait_ms(5000, 0.0), MAX_WAIT_MS);
        assert_eq!(backoff(r#"{"type":"exponential","delay":0}"#).wait_ms(5000, 0.0), 0);
    }
}
