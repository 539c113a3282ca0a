//! Times as people type and read them. Elsewhere they are milliseconds since 1970.

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::error::{Error, Result};
use crate::model::schedule::MAX_TIME_MS;
use crate::text::shorten;

/// ISO 8601. One with no offset is on the clock of `zone`.
pub fn read_time(flag: &str, text: &str, zone: &TimeZone) -> Result<u64> {
    let wrong = |problem| Error::argument(format!("{flag} {:?} {problem}", shorten(text, 60)));
    let text = text.trim();
    let time = match (text.parse::<Timestamp>(), text.parse::<civil::DateTime>()) {
        (Ok(time), _) => time,
        (_, Ok(clock)) if clock.year() > 2999 => Timestamp::MAX,
        // The parser would drop a zone in brackets.
        (_, Ok(clock)) if !text.contains('[') => zone
            .to_ambiguous_timestamp(clock)
            .unambiguous()
            .map_err(|_| wrong("is skipped or repeated by a clock change: add its offset, such as +01:00"))?,
        _ => return Err(wrong("is not an ISO time, such as 2030-01-31T06:00:00Z")),
    };
    let ms = time.as_millisecond().try_into().ok().filter(|ms| *ms <= MAX_TIME_MS);
    ms.ok_or_else(|| wrong("is not in the years 1970 to 2999"))
}

/// As JavaScript's `toISOString` writes it.
pub fn iso(ms: u64) -> String {
    written(ms, &TimeZone::UTC, "%Y-%m-%dT%H:%M:%S%.3fZ")
}

pub fn local(ms: u64, zone: &TimeZone) -> String {
    written(ms, zone, "%a %Y-%m-%d %H:%M:%S %:z")
}

fn written(ms: u64, zone: &TimeZone, format: &str) -> String {
    let time = ms.try_into().ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    time.map_or_else(
        || ms.to_string(),
        |time| time.to_zoned_datetime(zone.clone()).strftime(format).to_string(),
    )
}
