//! Reads a time in the ways that programs and spreadsheets write it.

use std::ops::Range;
use std::sync::LazyLock;

use af_config::{DateOrder, Term};
use af_model::text::{fold_key, pattern};
use af_model::time::{Time, local_instant};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveTime};
use chrono_tz::Tz;
use regex::{Captures, Regex};
use serde_json::Value;

use super::lexicon::Field;
use super::{Fields, Shapes};

/// A number of seconds since 1970 has this many digits from 2001 to 2286. Milliseconds, microseconds
/// and nanoseconds each have three more. Any other number could be something else, such as 20260813.
const EPOCH_SECONDS_DIGITS: i32 = 10;
/// A smaller number counts from the start of a call, and says nothing about the day.
const MAX_OFFSET_INTO_CALL: f64 = 1e7;
/// A spreadsheet counts days from the end of 1899. These are the counts from 2015 to 2040.
const SPREADSHEET_DAYS: Range<f64> = 42_005.0..51_136.0;
/// A spreadsheet gives the first day of 1970 this number.
const SPREADSHEET_DAYS_TO_1970: f64 = 25_569.0;
const SECONDS_IN_DAY: f64 = 86_400.0;
const MONTHS_IN_YEAR: u32 = 12;

/// This matches a date, and then perhaps a time of day and a zone.
static DATE_AND_TIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u) ^
        (?: (?<year>\d{4}) [-/.] (?<month>\d\d?) [-/.] (?<day>\d\d?)
          | (?<first>\d\d?) [-/.] (?<second>\d\d?) [-/.] (?<last_year>\d{4})
          | (?<packed>\d{8}) T )
        (?: (?: T | ,?\ + | \ -\  )?
            (?<hour>\d\d?) [:h]? (?<minute>\d\d) (?: :? (?<seconds>\d\d) (?: [.,] (?<fraction>\d+) )? )?
            \ * (?<half>[AP]M)?
            \ * (?<utc>Z|UTC|GMT)?
            (?: (?<sign>[-+]) (?<zone_hours>\d\d?) (?: :? (?<zone_minutes>\d\d) )?
                (?: \ [A-Z]{3,4} | \ [-+]\d\d | \[ [A-Z_/]+ \] )? )?
        )? $",
    )
});
static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)^\d\d?:\d\d"));

/// How times that leave something unsaid are read.
#[derive(Clone, Copy)]
pub struct TimeFormat {
    /// The zone of a time that names none.
    pub zone: Tz,
    pub date_order: DateOrder,
}

/// A time that a source gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrittenTime {
    pub at: Time,
    /// Whether only its day was given, so that `at` is that day's midnight.
    pub is_date_only: bool,
}

/// Why a value cannot be read as a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeError {
    NotATime,
    /// Its year comes last, and it is not known whether its day or its month comes first.
    UnknownOrder,
}

impl TimeFormat {
    pub const UTC: Self = Self {
        zone: Tz::UTC,
        date_order: DateOrder::Auto,
    };

    pub fn parse(&self, text: &str) -> Result<WrittenTime, TimeError> {
        let exact = |at| WrittenTime {
            at,
            is_date_only: false,
        };
        // Nearly every time is of this kind, which needs no pattern.
        if let Ok(time) = DateTime::parse_from_rfc3339(text) {
            return Ok(exact(time.to_utc()));
        }
        if let Ok(number) = text.parse() {
            return since_1970(number).map(exact).ok_or(TimeError::NotATime);
        }
        let Some(found) = DATE_AND_TIME.captures(text) else {
            let as_in_mail = DateTime::parse_from_rfc2822(text).map_err(|_| TimeError::NotATime);
            return Ok(exact(as_in_mail?.to_utc()));
        };
        let date = self.date(&found)?;
        Ok(WrittenTime {
            at: self.instant(date, &found).ok_or(TimeError::NotATime)?,
            is_date_only: found.name("hour").is_none(),
        })
    }

    /// Reads a spreadsheet's count of days. Under a key that can count milliseconds from the start
    /// of a call, that is only a cell of a table that has a fraction.
    fn spreadsheet_time(&self, field: Field, text: &str) -> Option<WrittenTime> {
        let days: f64 = text.replace(',', ".").parse().ok()?;
        let is_date_only = days.fract() == 0.0;
        let can_be_offset = matches!(
            &*fold_key(field.key),
            "time" | "timestamp" | "starttime" | "ts"
        );
        let is_doubtful = can_be_offset && (is_date_only || !field.value.is_string());
        if is_doubtful || !SPREADSHEET_DAYS.contains(&days) {
            return None;
        }
        let seconds = ((days - SPREADSHEET_DAYS_TO_1970) * SECONDS_IN_DAY).round();
        let local = Time::from_timestamp(seconds as i64, 0)?.naive_utc();
        let at = local_instant(local, self.zone);
        Some(WrittenTime { at, is_date_only })
    }

    fn date(&self, found: &Captures) -> Result<NaiveDate, TimeError> {
        if let Some(packed) = found.name("packed") {
            let date = NaiveDate::parse_from_str(packed.as_str(), "%Y%m%d");
            return date.map_err(|_| TimeError::NotATime);
        }
        let names = match self.date_order {
            _ if found.name("year").is_some() => ["year", "month", "day"],
            DateOrder::DayFirst => ["last_year", "second", "first"],
            DateOrder::MonthFirst => ["last_year", "first", "second"],
            DateOrder::Auto if number(found, "first") == number(found, "second") => {
                ["last_year", "first", "second"]
            }
            DateOrder::Auto => return Err(TimeError::UnknownOrder),
        };
        let [year, month, day] = names.map(|name| number(found, name));
        NaiveDate::from_ymd_opt(year as i32, month, day).ok_or(TimeError::NotATime)
    }

    fn instant(&self, date: NaiveDate, found: &Captures) -> Option<Time> {
        let local = date.and_time(time_of_day(found)?);
        let sign = match found.name("sign").map(|sign| sign.as_str()) {
            Some("-") => -1,
            Some(_) => 1,
            None if found.name("utc").is_some() => 1,
            None => return Some(local_instant(local, self.zone)),
        };
        let minutes = 60 * number(found, "zone_hours") + number(found, "zone_minutes");
        let offset = FixedOffset::east_opt(sign * 60 * minutes as i32)?;
        Some(local.and_local_timezone(offset).single()?.to_utc())
    }
}

fn time_of_day(found: &Captures) -> Option<NaiveTime> {
    let written_hour = number(found, "hour");
    let hour = match found.name("half") {
        Some(half) if half.as_str().eq_ignore_ascii_case("PM") => written_hour % 12 + 12,
        Some(_) => written_hour % 12,
        None => written_hour,
    };
    let fraction = found.name("fraction").map_or("", |digits| digits.as_str());
    let nanoseconds = format!("{fraction:0<9.9}").parse().ok()?;
    let minute = number(found, "minute");
    NaiveTime::from_hms_nano_opt(hour, minute, number(found, "seconds"), nanoseconds)
}

/// Returns a group's number, or 0 if the group is absent.
fn number(found: &Captures, group: &str) -> u32 {
    let digits = found.name(group).map(|digits| digits.as_str());
    digits.and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

fn since_1970(number: f64) -> Option<Time> {
    let digits = (number as u64).checked_ilog10()? as i32 + 1;
    let extra_digits = digits - EPOCH_SECONDS_DIGITS;
    if ![0, 3, 6, 9].contains(&extra_digits) {
        return None;
    }
    Time::from_timestamp_millis((number * 10_f64.powi(3 - extra_digits)).round() as i64)
}

/// Returns the order that a date shows by having a day past the twelfth.
pub fn order_shown_by(text: &str) -> Option<DateOrder> {
    let found = DATE_AND_TIME.captures(text.trim())?;
    if number(&found, "first") > MONTHS_IN_YEAR {
        Some(DateOrder::DayFirst)
    } else if number(&found, "second") > MONTHS_IN_YEAR {
        Some(DateOrder::MonthFirst)
    } else {
        None
    }
}

/// Returns a time as text. MongoDB and Firestore write one as an object, whose first field has it.
fn time_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        Value::Object(fields) => time_text(fields.values().next()?),
        _ => None,
    }
}

/// Returns whether a value tells no day: it is a time of day, or counts from the start of a call.
fn is_without_day(text: &str) -> bool {
    let is_offset = |number: f64| number.abs() < MAX_OFFSET_INTO_CALL;
    text.parse().is_ok_and(is_offset) || TIME_OF_DAY.is_match(text)
}

impl Shapes<'_> {
    /// Returns the time of a message or a row. An error comes with the key that holds it.
    pub fn time_of<'v>(
        &self,
        fields: &Fields<'_, 'v>,
    ) -> Result<Option<WrittenTime>, (&'v str, TimeError)> {
        let mut day = None;
        let mut hints = fields.all(Term::TimeHint);
        hints.retain(|hint| hint.value.is_string());
        for field in fields.all(Term::Time).into_iter().chain(hints) {
            let Some(text) = time_text(field.value) else {
                continue;
            };
            let in_days = |error| self.time_format.spreadsheet_time(field, &text).ok_or(error);
            match self.time_format.parse(&text).or_else(in_days) {
                // A long number under such a key is more likely an id.
                Ok(_)
                    if !field.is(Term::Time)
                        && text.parse().ok().and_then(since_1970).is_some() => {}
                Ok(time) if !time.is_date_only => return Ok(Some(time)),
                Ok(time) => {
                    let with_clock = self.with_time_of_day(time, fields);
                    day = day.or(with_clock).or(Some(time));
                }
                Err(TimeError::NotATime) if day.is_some() || is_without_day(&text) => {}
                Err(TimeError::NotATime) if !field.is(Term::Time) => {}
                Err(error) => return Err((field.key, error)),
            }
        }
        Ok(day)
    }

    /// Joins a date with the time of day in another field, if there is one.
    fn with_time_of_day(&self, day: WrittenTime, fields: &Fields) -> Option<WrittenTime> {
        let date = day.at.with_timezone(&self.time_format.zone).date_naive();
        let mut others = fields.all(Term::Clock);
        others.extend(fields.all(Term::Time));
        let mut texts = others.iter().filter_map(|field| field.value.as_str());
        let clock = texts.find(|text| TIME_OF_DAY.is_match(text.trim()))?;
        let joined = format!("{date} {}", clock.trim());
        self.time_format.parse(&joined).ok()
    }
}
