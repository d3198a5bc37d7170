//! Spans of time, and the local days that they stand for.

use chrono::{
    DateTime, Days, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Timelike, Utc,
};
use chrono_tz::Tz;
use serde::Serialize;

/// This is 23:59:59, which people type when they mean the end of a day.
const LAST_SECOND_OF_DAY: u32 = 86_399;
/// This is the start of the year 2200, which is later than any conversation.
const END_OF_ALL_TIME_NANOS: i64 = 7_258_118_400_000_000_000;
/// Time zones move their clocks by whole quarters of an hour.
const CLOCK_CHANGE_STEP_MINUTES: i64 = 15;
/// No time zone has skipped more than one day, which is this many steps.
const MAX_CLOCK_CHANGE_STEPS: i64 = 96;

/// An instant, in UTC.
pub type Time = DateTime<Utc>;

/// A span of time that includes its start but not its end, so that each instant is in exactly one
/// day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Window {
    /// The first instant in the window.
    pub start: Time,
    /// The first instant after the window.
    pub end: Time,
}

impl Window {
    /// The window from 1970 to 2200, which covers every conversation that a file can hold.
    pub const ALL_TIME: Self = Self {
        start: Time::UNIX_EPOCH,
        end: Time::from_timestamp_nanos(END_OF_ALL_TIME_NANOS),
    };

    /// Returns the window from the day's midnight in `zone` to the next midnight.
    pub fn of_day(day: NaiveDate, zone: Tz) -> Self {
        Self {
            start: midnight(day, zone),
            end: midnight(day + Days::new(1), zone),
        }
    }

    /// Parses a period as people type it. An end of 23:59:59 means the end of that day.
    pub fn parse(start: &str, end: &str, zone: Tz) -> Result<Self, String> {
        let window = Self {
            start: parse_instant(start, zone)?,
            end: TypedTime::parse(end, zone)?.exclusive_end(),
        };
        if window.end <= window.start {
            return Err(format!(
                "the period from {start} to {end} is empty: its end is exclusive, so give a \
                 later one"
            ));
        }
        Ok(window)
    }

    /// Returns whether `time` is in the window.
    pub fn contains(&self, time: Time) -> bool {
        self.start <= time && time < self.end
    }

    /// Returns a window that starts earlier by `before` and ends later by `after`.
    pub fn widened(&self, before: TimeDelta, after: TimeDelta) -> Self {
        Self {
            start: self.start - before,
            end: self.end + after,
        }
    }
}

/// Returns the date in `zone` at `time`.
pub fn local_day(time: Time, zone: Tz) -> NaiveDate {
    time.with_timezone(&zone).date_naive()
}

/// Parses a date such as `2026-08-13` or `2026/08/13`. Day-first and month-first dates are
/// refused, since 01/02 could be either.
pub fn parse_day(text: &str) -> Result<NaiveDate, String> {
    let dashed = text.trim().replace('/', "-");
    let leading_digits = dashed.bytes().take_while(u8::is_ascii_digit).count();
    match NaiveDate::parse_from_str(&dashed, "%Y-%m-%d") {
        Ok(day) if leading_digits == "YYYY".len() => Ok(day),
        _ => Err(format!(
            "`{text}` is not a date: write it year first, like 2026-08-13"
        )),
    }
}

/// Parses a time as people type it, year first. It is in `zone` unless it carries an offset.
pub fn parse_instant(text: &str, zone: Tz) -> Result<Time, String> {
    Ok(TypedTime::parse(text, zone)?.instant)
}

/// A time that a person typed.
struct TypedTime {
    instant: Time,
    /// The time of day as it was typed, before any conversion to UTC.
    clock: NaiveTime,
}

impl TypedTime {
    fn parse(text: &str, zone: Tz) -> Result<Self, String> {
        let typed = text.trim().replacen(' ', "T", 1);
        if let Ok(with_offset) = DateTime::parse_from_rfc3339(&typed) {
            return Ok(Self {
                instant: with_offset.to_utc(),
                clock: with_offset.time(),
            });
        }
        let not_a_time = || {
            format!("`{text}` is not a time: write it like 2026-08-13T00:00:00, or add an offset")
        };
        let (day, clock) = typed.split_once('T').unwrap_or((&typed, "00:00"));
        let day = parse_day(day).map_err(|_| not_a_time())?;
        let clock: NaiveTime = clock.parse().map_err(|_| not_a_time())?;
        Ok(Self {
            instant: local_instant(day.and_time(clock), zone),
            clock,
        })
    }

    /// Returns the time as the end of a window, where a day's last second means the next midnight.
    fn exclusive_end(&self) -> Time {
        if self.clock.num_seconds_from_midnight() != LAST_SECOND_OF_DAY {
            return self.instant;
        }
        let fraction = TimeDelta::nanoseconds(self.clock.nanosecond().into());
        self.instant + (TimeDelta::seconds(1) - fraction)
    }
}

fn midnight(day: NaiveDate, zone: Tz) -> Time {
    local_instant(day.and_time(NaiveTime::MIN), zone)
}

/// Returns the first instant at which the clocks in `zone` show `local`. If daylight saving time
/// skips `local`, it steps forward to a time that they do show.
pub fn local_instant(local: NaiveDateTime, zone: Tz) -> Time {
    for step in 0..=MAX_CLOCK_CHANGE_STEPS {
        let later = local + TimeDelta::minutes(CLOCK_CHANGE_STEP_MINUTES * step);
        if let Some(time) = zone.from_local_datetime(&later).earliest() {
            return time.to_utc();
        }
    }
    local.and_utc()
}

#[cfg(test)]
mod tests {
    use chrono_tz::America::Sao_Paulo;
    use chrono_tz::TZ_VARIANTS;
    use proptest::prelude::*;

    use super::*;

    fn window(start: &str, end: &str) -> Window {
        Window {
            start: start.parse().unwrap(),
            end: end.parse().unwrap(),
        }
    }

    fn day_in_sao_paulo(day: &str) -> Window {
        Window::of_day(parse_day(day).unwrap(), Sao_Paulo)
    }

    #[test]
    fn a_day_runs_between_local_midnights() {
        assert_eq!(
            day_in_sao_paulo("2026-08-13"),
            window("2026-08-13T03:00:00Z", "2026-08-14T03:00:00Z")
        );
        // Daylight saving time began at midnight that day, so it had no 00:00.
        assert_eq!(
            day_in_sao_paulo("2018-11-04"),
            window("2018-11-04T03:00:00Z", "2018-11-05T02:00:00Z")
        );
    }

    #[test]
    fn typed_periods_mean_the_same_day() {
        let expected = window("2026-08-12T03:00:00Z", "2026-08-13T03:00:00Z");
        for (start, end) in [
            ("2026-08-12T00:00:00", "2026-08-12T23:59:59"),
            ("2026-08-12 00:00", "2026-08-12 23:59:59.999999"),
            ("2026-08-12", "2026/08/13"),
            ("2026-08-12T03:00:00Z", "2026-08-12T23:59:59-03:00"),
        ] {
            let parsed = Window::parse(start, end, Sao_Paulo);
            assert_eq!(parsed, Ok(expected), "{start} {end}");
        }
    }

    #[test]
    fn ambiguous_and_empty_periods_are_refused() {
        let ambiguous = parse_day("01/02/03").unwrap_err();
        assert!(ambiguous.contains("year first"));
        let empty = Window::parse("2026-08-12", "2026-08-12", Sao_Paulo).unwrap_err();
        assert!(empty.contains("exclusive"));
    }

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn each_instant_is_in_its_own_day(
            seconds in 1_400_000_000_i64..1_900_000_000,
            zone_index in 0..TZ_VARIANTS.len(),
        ) {
            let time = Time::from_timestamp(seconds, 0).unwrap();
            let zone = TZ_VARIANTS[zone_index];
            let day = Window::of_day(local_day(time, zone), zone);
            prop_assert!(day.contains(time));
        }
    }
}
