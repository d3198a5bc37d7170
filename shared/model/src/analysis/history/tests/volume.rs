//! Days with an unusual number of sessions.

use chrono::{Days, NaiveDate};

use crate::analysis::Category;
use crate::analysis::history::{NightFigures, raise_alarms};

const WEEK: [u64; 7] = [200, 190, 210, 205, 195, 80, 50];

/// Runs days with these volumes, starting on a Monday, and returns those that raised an alarm.
fn unusual_days(weeks: &[&[u64]]) -> Vec<usize> {
    let monday = NaiveDate::from_ymd_opt(2026, 8, 3).unwrap();
    let mut nights = Vec::new();
    let mut unusual = Vec::new();
    for (position, volume) in weeks.concat().into_iter().enumerate() {
        let mut night = NightFigures {
            day: monday + Days::new(position as u64),
            volume,
            ..NightFigures::default()
        };
        let findings = raise_alarms(&mut night, &nights);
        if super::categories(&findings) == [Category::Volume] {
            assert_eq!(night.summary.flagged[&Category::Volume], 1);
            unusual.push(position);
        }
        nights.push(night);
    }
    unusual
}

#[test]
fn a_day_is_compared_with_like_days() {
    assert_eq!(unusual_days(&[&WEEK, &WEEK, &WEEK]), [0; 0]);
    assert_eq!(
        unusual_days(&[&WEEK, &[200, 51, 500, 200, 200, 200, 20]]),
        [8, 9, 12, 13]
    );
}

#[test]
fn a_first_weekend_is_unusual_only_if_it_is_nearly_empty() {
    assert_eq!(unusual_days(&[&WEEK[..5], &[30, 0]]), [6]);
    assert_eq!(
        unusual_days(&[&WEEK[..5], &[2, 3], &WEEK[..5], &[4, 2]]),
        [5, 6]
    );
}

#[test]
fn an_outage_does_not_hide_the_next_one_and_a_lasting_one_goes_on_being_reported() {
    assert_eq!(unusual_days(&[&WEEK, &[0], &WEEK[1..], &[60]]), [7, 14]);
    assert_eq!(unusual_days(&[&WEEK, &[10; 21]]), Vec::from_iter(7..28));
}

#[test]
fn a_weekday_that_is_always_quiet_is_unusual_once() {
    let week = [200, 190, 210, 205, 60, 60, 200];
    assert_eq!(unusual_days(&[&week, &week, &week]), [4]);
}

#[test]
fn a_small_agents_volume_can_vary_freely() {
    assert_eq!(unusual_days(&[&[12, 15, 14, 2, 34]]), [0; 0]);
}
