//! Decides which earlier days a night delivers besides its own.

use std::iter::successors;
use std::ops::RangeInclusive;

use chrono::{Days, NaiveDate};

/// A night looks this far back from its own day.
pub const MAX_AGE: Days = Days::new(7);

/// A day of an agent that has a nightly run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StartedDay {
    /// The local day.
    pub day: NaiveDate,
    /// Whether its file has been delivered, or at least built and named.
    pub has_file: bool,
    /// Whether nothing is left to do for it.
    pub is_done: bool,
}

/// The earlier days that still need work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    /// The days that the night takes up, oldest first.
    pub days: Vec<NaiveDate>,
    /// The days just before those, if they never started and are too old to be taken up.
    pub too_old: Option<RangeInclusive<NaiveDate>>,
}

/// Returns the days before `tonight` that are unfinished, or that never started.
///
/// A day that never started counts only if an earlier one has a file. Before that, nobody expected
/// files from the agent.
pub fn backlog(tonight: NaiveDate, started: &[StartedDay]) -> Backlog {
    let oldest = tonight - MAX_AGE;
    let with_a_file = started.iter().filter(|started| started.has_file);
    let first_file = with_a_file.map(|started| started.day).min();
    let was_missed = |day: NaiveDate| {
        let is_expected = first_file.is_some_and(|first| first < day);
        is_expected && started.iter().all(|started| started.day != day)
    };
    let is_unfinished = |day: NaiveDate| {
        let mut unfinished = started.iter().filter(|started| !started.is_done);
        unfinished.any(|started| started.day == day)
    };

    let recent = oldest.iter_days().take_while(|day| *day < tonight);
    let newest_too_old = oldest - Days::new(1);
    let older = successors(Some(newest_too_old), NaiveDate::pred_opt);
    let oldest_too_old = older.take_while(|day| was_missed(*day)).last();
    Backlog {
        days: recent
            .filter(|day| was_missed(*day) || is_unfinished(*day))
            .collect(),
        too_old: oldest_too_old.map(|first| first..=newest_too_old),
    }
}

#[cfg(test)]
mod tests {
    use chrono::Datelike;

    use super::*;

    fn august(day: u32) -> NaiveDate {
        NaiveDate::from_ymd_opt(2026, 8, day).unwrap()
    }

    /// Returns the backlog of 20 August, given the days of that month in each state.
    fn backlog_after(delivered: &[u32], failed: &[u32]) -> Backlog {
        let mut started = Vec::new();
        for (days, is_delivered) in [(delivered, true), (failed, false)] {
            started.extend(days.iter().map(|day| StartedDay {
                day: august(*day),
                has_file: is_delivered,
                is_done: is_delivered,
            }));
        }
        backlog(august(20), &started)
    }

    #[test]
    fn a_night_takes_the_weeks_unfinished_days_and_those_missed_since_the_first_file() {
        for (delivered, failed, expected) in [
            (&[][..], &[][..], &[][..]),
            (&[19], &[], &[]),
            (&[20], &[], &[]),
            (&[17], &[], &[18, 19]),
            (&[15, 18], &[16], &[16, 17, 19]),
            (&[], &[12, 15], &[15]),
            (&[18], &[15], &[15, 19]),
            (&[1], &[], &[13, 14, 15, 16, 17, 18, 19]),
        ] {
            let days = backlog_after(delivered, failed).days;
            let days: Vec<_> = days.iter().map(Datelike::day).collect();
            assert_eq!(days, expected, "{delivered:?} {failed:?}");
        }
    }

    #[test]
    fn a_gap_that_is_too_old_is_named_until_the_night_has_moved_on() {
        let too_old = |delivered| backlog_after(delivered, &[]).too_old;
        assert_eq!(too_old(&[1, 9]), Some(august(10)..=august(12)));
        assert_eq!(too_old(&[1, 12]), None);
        assert_eq!(too_old(&[15]), None);
    }
}
