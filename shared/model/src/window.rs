//! Spans of time, and the local days that they stand for.

use chrono::{
    DateTime, Days, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Timelike, Utc,
};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

pub type Time = DateTime<Utc>;

/// `[start, end)`, so that each instant is in exactly one day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub start: Time,
    pub end: Time,
}

impl Window {
    /// Whatever a file holds: from 1970 to 2200.
    pub const ALL_TIME: Self = Self {
        start: Time::UNIX_EPOCH,
        end: Time::from_timestamp_nanos(7_258_118_400_000_000_000),
    };

    /// From local midnight to the next local midnight.
    pub fn of_day(day: NaiveDate, zone: Tz) -> Self {
        let midnight = |day: NaiveDate| instant(day.and_time(NaiveTime::MIN), zone);
        Self {
            start: midnight(day),
            end: midnight(day + Days::new(1)),
        }
    }

    /// A period as people type it. An end of 23:59:59 means the end of that day.
    pub fn parse(start: &str, end: &str, zone: Tz) -> Result<Self, String> {
        let (start_time, _) = parse_time(start, zone)?;
        let (mut end_time, clock) = parse_time(end, zone)?;
        if clock.num_seconds_from_midnight() == 86_399 {
            end_time += TimeDelta::seconds(1) - TimeDelta::nanoseconds(clock.nanosecond().into());
        }
        if end_time <= start_time {
            return Err(format!(
                "the period from {start} to {end} is empty: its end is exclusive, so give a later one"
            ));
        }
        Ok(Self {
            start: start_time,
            end: end_time,
        })
    }

    pub fn contains(&self, time: Time) -> bool {
        self.start <= time && time < self.end
    }

    pub fn widened(&self, before: TimeDelta, after: TimeDelta) -> Self {
        Self {
            start: self.start - before,
            end: self.end + after,
        }
    }
}

/// The date that a wall calendar in `zone` shows at `time`.
pub fn local_day(time: Time, zone: Tz) -> NaiveDate {
    time.with_timezone(&zone).date_naive()
}

/// Reads `2026-08-13`. Day-first and month-first dates are refused, since 01/02 could be either.
pub fn parse_day(text: &str) -> Result<NaiveDate, String> {
    let year_first = text.trim().bytes().take_while(u8::is_ascii_digit).count() == 4;
    NaiveDate::parse_from_str(&text.trim().replace('/', "-"), "%Y-%m-%d")
        .ok()
        .filter(|_| year_first)
        .ok_or_else(|| format!("`{text}` is not a date: write it year first, like 2026-08-13"))
}

/// A time as people type it, year first. It is in `zone` unless it carries an offset.
pub fn parse_instant(text: &str, zone: Tz) -> Result<Time, String> {
    parse_time(text, zone).map(|(time, _)| time)
}

/// The instant, and the clock time as it was typed.
fn parse_time(text: &str, zone: Tz) -> Result<(Time, NaiveTime), String> {
    let typed = text.trim().replacen(' ', "T", 1);
    if let Ok(time) = DateTime::parse_from_rfc3339(&typed) {
        return Ok((time.to_utc(), time.time()));
    }
    let (day, clock) = typed.split_once('T').unwrap_or((&typed, "00:00"));
    let (Ok(day), Ok(clock)) = (parse_day(day), clock.parse::<NaiveTime>()) else {
        return Err(format!(
            "`{text}` is not a time: write it like 2026-08-13T00:00:00, or add an offset"
        ));
    };
    Ok((instant(day.and_time(clock), zone), clock))
}

/// The first instant at which the clocks in `zone` show `local` or later; summer time can skip midnight.
fn instant(local: NaiveDateTime, zone: Tz) -> Time {
    (0..=96)
        .find_map(|quarters| {
            zone.from_local_datetime(&(local + TimeDelta::minutes(15 * quarters)))
                .earliest()
        })
        .map_or_else(|| local.and_utc(), |time| time.to_utc())
}

#[cfg(test)]
mod tests {
    use chrono_tz::America::Sao_Paulo;
    use proptest::prelude::*;

    use super::*;

    fn window(start: &str, end: &str) -> Window {
        Window {
            start: start.parse().unwrap(),
            end: end.parse().unwrap(),
        }
    }

    #[test]
    fn a_day_runs_between_local_midnights() {
        let day = |text| Window::of_day(parse_day(text).unwrap(), Sao_Paulo);
        assert_eq!(
            day("2026-08-13"),
            window("2026-08-13T03:00:00Z", "2026-08-14T03:00:00Z")
        );
        // Summer time began at midnight that day, so it had no 00:00.
        assert_eq!(
            day("2018-11-04"),
            window("2018-11-04T03:00:00Z", "2018-11-05T02:00:00Z")
        );
    }

    #[test]
    fn typed_periods_mean_the_same_day() {
        for (start, end) in [
            ("2026-08-12T00:00:00", "2026-08-12T23:59:59"),
            ("2026-08-12 00:00", "2026-08-12 23:59:59.999999"),
            ("2026-08-12", "2026/08/13"),
            ("2026-08-12T03:00:00Z", "2026-08-12T23:59:59-03:00"),
        ] {
            let expected = window("2026-08-12T03:00:00Z", "2026-08-13T03:00:00Z");
            assert_eq!(
                Window::parse(start, end, Sao_Paulo),
                Ok(expected),
                "{start} {end}"
            );
        }
    }

    #[test]
    fn ambiguous_and_empty_periods_are_refused() {
        assert!(parse_day("01/02/03").unwrap_err().contains("year first"));
        assert!(
            Window::parse("2026-08-12", "2026-08-12", Sao_Paulo)
                .unwrap_err()
                .contains("exclusive")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_instant_is_in_its_own_day(seconds in 1_400_000_000_i64..1_900_000_000, zone in 0..chrono_tz::TZ_VARIANTS.len()) {
            let (time, zone) = (Time::from_timestamp(seconds, 0).unwrap(), chrono_tz::TZ_VARIANTS[zone]);
            prop_assert!(Window::of_day(local_day(time, zone), zone).contains(time));
        }
    }
}
