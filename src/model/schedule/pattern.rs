//! A cron pattern in a time zone. Zones are bundled, so that all instances agree.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ZonedDateTime};

use crate::error::{Error, Result};
use crate::text::shorten;

const MAX_BYTES: usize = 1024;

pub struct Pattern {
    cron: Cron,
    zone: TimeZone,
}

pub fn zone_named(name: &str) -> Result<TimeZone> {
    let zone = TimeZoneDatabase::bundled().get(name.trim()).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| {
        Error::option(format!(
            "timeZone must be an IANA name such as Europe/Berlin, not {:?}",
            shorten(name, 60)
        ))
    })
}

impl Pattern {
    pub fn parse(text: &str, zone: &str) -> Result<Self> {
        let wrong = |cause: &str| {
            Error::option(format!(
                "cron {:?} is not valid: {}",
                shorten(text, 60),
                shorten(cause, 200).escape_debug()
            ))
        };
        let fields = Vec::from_iter(text.split_whitespace());
        if text.len() > MAX_BYTES {
            return Err(wrong("it is longer than 1024 bytes"));
        }
        if !matches!(fields.as_slice(), [name] if name.starts_with('@')) && !matches!(fields.len(), 5 | 6) {
            return Err(wrong(&format!(
                "it must have 5 fields, or 6 with seconds first, and has {}",
                fields.len()
            )));
        }
        // With `NoWildcard` alone, the crate takes a step of 1, as in `0/1`, for a list of fixed times.
        let follows_real_time = fields.iter().rev().skip(3).any(|field| field.contains('/'));
        let rule = if follows_real_time { FixedTimeRule::SingleValue } else { FixedTimeRule::NoWildcard };
        let parser =
            CronParser::builder().year(Year::Disallowed).sloppy_ranges(true).fixed_time_rule(rule).build();
        Ok(Self {
            cron: parser.parse(text).map_err(|error| wrong(&error.to_string()))?,
            zone: zone_named(zone)?,
        })
    }

    /// Refuses a pattern that never fires. Finding that out takes long.
    pub fn first_after(&self, ms: u64) -> Result<u64> {
        self.after(ms)
            .ok_or_else(|| Error::option(format!("cron {:?} never fires", shorten(self.cron.as_str(), 60))))
    }

    pub fn after(&self, ms: u64) -> Option<u64> {
        in_ms(&self.cron.find_next_occurrence(&self.second_of(ms)?, false).ok()?)
    }

    pub fn at_or_before(&self, ms: u64) -> Option<u64> {
        in_ms(&self.cron.find_previous_occurrence(&self.second_of(ms)?, true).ok()?)
    }

    fn second_of(&self, ms: u64) -> Option<ZonedDateTime> {
        Some(
            Timestamp::from_second(i64::try_from(ms / 1000).ok()?).ok()?.to_zoned_datetime(self.zone.clone()),
        )
    }
}

fn in_ms(time: &ZonedDateTime) -> Option<u64> {
    time.timestamp().as_millisecond().try_into().ok()
}
