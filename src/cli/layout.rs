//! How values are laid out for a person, or as JSON.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::times::iso;
use crate::store::Rest;
use crate::text::{counted, printable, shorten};

const STORED_AS_JSON: [&str; 4] = ["content", "options", "progress", "result"];

/// As in the API, stored JSON stands as the value itself, and any other text as a string.
pub fn with_values(item: &impl Serialize) -> IndexMap<String, Box<RawValue>> {
    let Ok(Value::Object(fields)) = serde_json::to_value(item) else { return IndexMap::new() };
    let shown = |(name, value): (String, Value)| {
        let stored = value.as_str().filter(|_| STORED_AS_JSON.contains(&name.as_str()));
        Some((
            name,
            stored.and_then(|text| serde_json::from_str(text).ok()).or_else(|| to_raw_value(&value).ok())?,
        ))
    };
    fields.into_iter().filter_map(shown).collect()
}

/// A heading that starts with `>` is for a column of numbers, which stand to the right. One that ends
/// with `?` is for a column that is left out when it is empty.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<String> {
    let head = headings.map(|heading| heading.trim_start_matches('>').trim_end_matches('?').to_owned());
    let rows: Vec<_> =
        [head].into_iter().chain(rows.into_iter().map(|row| row.map(|cell| printable(&cell)))).collect();
    let mut widths = [0; N];
    for row in &rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.chars().count().max(*width));
    }
    let is_shown: [bool; N] = std::array::from_fn(|at| {
        headings.get(at).is_some_and(|heading| !heading.ends_with('?'))
            || rows.iter().skip(1).filter_map(|row| row.get(at)).any(|cell| !cell.is_empty())
    });
    let line = |row: &[String; N]| {
        let columns = row.iter().zip(widths).zip(headings).zip(is_shown).filter(|(_, is_shown)| *is_shown);
        let cells = columns.map(|(((cell, width), heading), _)| {
            if heading.starts_with('>') { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn duration(ms: u64) -> String {
    let seconds = ms / 1000;
    match seconds {
        0 => format!("{ms}ms"),
        1..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn due_in(due: u64, now: u64) -> String {
    due.checked_sub(now).map_or("now".to_owned(), duration)
}

/// As the API spells it.
pub fn word(variant: impl Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}

pub fn resting(Rest { until, cause }: &Rest) -> String {
    match cause.as_str() {
        "missingLimit" => "stopped: its limit is not configured".to_owned(),
        _ => format!("resting until {} ({cause})", iso(*until)),
    }
}

pub fn screenful(content: &str) -> String {
    const MAX_CHARACTERS: usize = 10_000;
    if content.chars().nth(MAX_CHARACTERS).is_none() {
        return content.to_owned();
    }
    format!("{} ({}; --json shows all)", shorten(content, MAX_CHARACTERS), counted(content.len(), "byte"))
}

pub fn error_lines(error: &str) -> impl Iterator<Item = String> {
    let labels = ["error"].into_iter().chain(std::iter::repeat(""));
    labels.zip(error.lines()).map(|(label, line)| format!("{label:<12}{line}"))
}

/// A line for each text that is there.
pub fn labelled<const N: usize>(rows: [(&str, Option<String>); N]) -> impl Iterator<Item = String> {
    rows.into_iter().filter_map(|(label, text)| Some(format!("{label:<12}{}", text?)))
}

pub fn or_none(table: Vec<String>, none: &str) -> Vec<String> {
    if table.len() > 1 { table } else { vec![none.to_owned()] }
}
