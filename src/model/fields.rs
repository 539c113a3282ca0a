//! Reads settings from a JavaScript object and the environment, and refuses wrong ones by name.
//!
//! Serde is not used for this. Its errors repeat the wrong value, which may hold a password, and it knows neither the
//! variable that goes with an option nor the range that is accepted.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use super::unknown_option::unknown_option;
use crate::error::{Error, Result};
use crate::text::{shorten, switch};

/// Ten years. Anything longer is a mistake, such as a date given as a wait.
pub const MAX_WAIT_MS: u64 = 10 * 365 * 24 * 3_600_000;
/// For a setting that has no variable.
pub const NO_VARIABLE: &str = "";
pub const MAX_COUNT: u64 = 1_000_000_000;

pub type Environment = HashMap<String, String>;

pub struct Fields<'a> {
    /// What stands before a name in a message, such as `backoff.`.
    prefix: String,
    given: Map<String, Value>,
    environment: Option<&'a Environment>,
}

enum Found<'a> {
    Option(&'a Value),
    Variable(&'static str, &'a str),
}

impl<'a> Fields<'a> {
    pub fn parse(json: &str, known: &[&str], environment: Option<&'a Environment>) -> Result<Self> {
        let value = serde_json::from_str(json).map_err(|error| Error::option(format!("options: {error}")))?;
        Self::new(String::new(), value, known, environment)
    }

    /// For settings that have no variables.
    pub fn of(value: Value, known: &[&str]) -> Result<Self> {
        Self::new(String::new(), value, known, None)
    }

    fn new(
        prefix: String,
        value: Value,
        known: &[&str],
        environment: Option<&'a Environment>,
    ) -> Result<Self> {
        let given = match value {
            Value::Object(given) => given,
            Value::Null => Map::new(),
            _ => {
                let name = prefix.strip_suffix('.').unwrap_or("options");
                return Err(Error::option(format!(
                    "{name} must be an object with the keys {}",
                    known.join(", ")
                )));
            }
        };
        match given.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(unknown_option(&prefix, name, known)),
            None => Ok(Self { prefix, given, environment }),
        }
    }

    pub fn nested(&self, name: &str, known: &[&str]) -> Result<Self> {
        let value = self.given.get(name).cloned().unwrap_or_default();
        Self::new(format!("{}{name}.", self.prefix), value, known, self.environment)
    }

    pub fn into_given(self) -> Map<String, Value> {
        self.given
    }

    pub fn given(&self, name: &str) -> Option<&Value> {
        self.given.get(name).filter(|value| !value.is_null())
    }

    /// A variable without the spaces and quotes that some `.env` readers leave on it. Empty is unset.
    pub fn variable(&self, variable: &str) -> Option<&'a str> {
        let value = self.environment?.get(variable)?.trim();
        let unquoted = ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
        Some(unquoted.unwrap_or(value).trim()).filter(|value| !value.is_empty())
    }

    /// A variable exactly as it is, which is how Node reads its own.
    pub fn exact_variable(&self, variable: &str) -> Option<&'a str> {
        self.environment?.get(variable).map(String::as_str)
    }

    pub fn switch(&self, name: &str, variable: &'static str) -> Result<Option<bool>> {
        self.read(
            name,
            variable,
            || "true or false".to_owned(),
            |found| match found {
                Found::Option(value) => value.as_bool(),
                Found::Variable(_, text) => switch(text),
            },
        )
    }

    pub fn whole(
        &self,
        name: &str,
        variable: &'static str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>> {
        let accepted = || format!("a whole number from {} to {}", range.start(), range.end());
        self.read(name, variable, accepted, |found| {
            let number = match found {
                Found::Option(value) => value.as_u64(),
                Found::Variable(_, text) => text.parse().ok(),
            };
            number.filter(|number| range.contains(number))
        })
    }

    /// A whole number from `-most` to `most`, for a setting that has no variable.
    pub fn signed(&self, name: &str, most: i64) -> Result<Option<i64>> {
        let accepted = || format!("a whole number from -{most} to {most}");
        self.read(name, NO_VARIABLE, accepted, |found| match found {
            Found::Option(value) => value.as_i64().filter(|number| (-most..=most).contains(number)),
            Found::Variable(..) => None,
        })
    }

    /// For a setting that 0 turns off, whose variable may also say so in a word.
    pub fn whole_or_off(
        &self,
        name: &str,
        variable: &'static str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>> {
        let is_off = self.given(name).is_none()
            && self.variable(variable).is_some_and(|text| text.eq_ignore_ascii_case("off"));
        if is_off { Ok(Some(0)) } else { self.whole(name, variable, range) }
    }

    /// Fractions are allowed, since waits are often computed.
    pub fn number(
        &self,
        name: &str,
        variable: &'static str,
        range: RangeInclusive<f64>,
    ) -> Result<Option<f64>> {
        let accepted = || format!("a number from {} to {}", range.start(), range.end());
        self.read(name, variable, accepted, |found| {
            let number = match found {
                Found::Option(value) => value.as_f64(),
                Found::Variable(_, text) => text.parse().ok(),
            };
            number.filter(|number| range.contains(number))
        })
    }

    pub fn keyword<T: Copy>(
        &self,
        name: &str,
        variable: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>> {
        let accepted =
            || format!("one of {}", choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", "));
        self.read(name, variable, accepted, |found| {
            let text = match found {
                Found::Option(Value::Number(number)) => &number.to_string(),
                Found::Option(value) => value.as_str()?,
                Found::Variable(_, text) => *text,
            };
            choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(text.trim())).map(|choice| choice.1)
        })
    }

    pub fn text_that(
        &self,
        name: &str,
        variable: &'static str,
        accepted: impl Fn() -> String,
        fits: impl Fn(&str) -> bool,
    ) -> Result<Option<String>> {
        self.read(name, variable, accepted, |found| {
            let text = match found {
                Found::Option(value) => value.as_str()?,
                Found::Variable(_, text) => text,
            };
            fits(text).then(|| text.to_owned())
        })
    }

    /// The value is never repeated in the error: it may be a secret.
    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        let wrong = || Error::option(format!("{}{name} must be a string of whole characters", self.prefix));
        self.given(name).map(|value| value.as_str().ok_or_else(wrong)).transpose()
    }

    pub fn missing(&self, name: &str, variable: &str) -> Error {
        let alternative =
            if self.environment.is_some() { format!(" (or {variable})") } else { String::new() };
        Error::option(format!("{}{name}{alternative} is required", self.prefix))
    }

    fn read<T>(
        &self,
        name: &str,
        variable: &'static str,
        accepted: impl Fn() -> String,
        convert: impl Fn(&Found) -> Option<T>,
    ) -> Result<Option<T>> {
        let from_environment = || self.variable(variable).map(|text| Found::Variable(variable, text));
        let Some(found) = self.given(name).map(Found::Option).or_else(from_environment) else {
            return Ok(None);
        };
        convert(&found).map(Some).ok_or_else(|| {
            let (name, shown) = match found {
                Found::Option(value) => (format!("{}{name}", self.prefix), describe(value)),
                Found::Variable(variable, text) => (variable.to_owned(), format!("{text:?}")),
            };
            // A URL that slipped into the wrong setting may hold a password.
            let shown = if shown.contains("://") { "a URL".to_owned() } else { shorten(&shown, 40) };
            Error::option(format!("{name} must be {}, not {shown}", accepted()))
        })
    }
}

/// JavaScript sends what JSON can not hold as its name in an array, such as `["NaN"]`.
fn describe(value: &Value) -> String {
    match value.as_array().map(Vec::as_slice) {
        Some([Value::String(name)])
            if ["NaN", "Infinity", "-Infinity", "function", "symbol", "bigint"].contains(&name.as_str()) =>
        {
            name.clone()
        }
        _ => value.to_string(),
    }
}
