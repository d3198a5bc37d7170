use chrono::Days;

use super::*;

fn day(number: u64) -> NaiveDate {
    NaiveDate::from_ymd_opt(2026, 12, 1).unwrap() + Days::new(number)
}

fn calendar(first: u64, last: u64) -> Calendar {
    Calendar {
        days: day(first)..=day(last),
        chosen_day: None,
        releases: Vec::new(),
    }
}

fn point(number: u64, judge: &str, mean: f64) -> TrendPoint<'_> {
    TrendPoint {
        url: String::new(),
        day: day(number),
        judge,
        interval: Interval {
            value: mean,
            low: mean - 0.05,
            high: mean + 0.05,
        },
        text: String::new(),
        has_regressed: false,
    }
}

#[test]
fn a_missing_day_and_a_new_judge_break_the_line() {
    let points = vec![
        point(1, "a", 0.8),
        point(2, "a", 0.7),
        point(4, "a", 0.8),
        point(5, "b", 0.9),
    ];
    let chart = Chart::new(&[points], Unit::Score, &calendar(1, 5));
    assert_eq!(chart.lines[0].path, "M0,50 25,75 M75,50 M100,25 ");
    let labels: Vec<_> = chart.gridlines.iter().map(|line| &line.label).collect();
    assert_eq!(labels, ["1.00", "0.80", "0.60"]);
}

#[test]
fn shares_are_drawn_from_zero_in_whole_percentages() {
    let points = vec![point(1, "a", 0.05), point(2, "a", 0.1)];
    let chart = Chart::new(&[points], Unit::Share, &calendar(1, 2));
    assert_eq!(chart.lines[0].path, "M0,75 100,50 ");
    let labels: Vec<_> = chart.gridlines.iter().map(|line| &line.label).collect();
    assert_eq!(labels, ["20%", "10%", "0%"]);
}

#[test]
fn a_long_trend_marks_only_regressions_isolated_days_and_the_last_day() {
    let mut points: Vec<_> = (0..=100).map(|day| point(day, "a", 0.8)).collect();
    points[20].has_regressed = true;
    points[60].judge = "b";
    let chart = Chart::new(&[points], Unit::Score, &calendar(0, 100));
    let marked: Vec<_> = chart.lines[0].dots.iter().map(|dot| dot.x).collect();
    assert_eq!(marked, [20.0, 60.0, 100.0]);
}

fn dates(first: u64, last: u64) -> Vec<String> {
    let describe = |label: &DateLabel| match label.year {
        Some(year) => format!("{} {year}", label.date),
        None => label.date.clone(),
    };
    let chart = Chart::new(&[], Unit::Score, &calendar(first, last));
    chart.dates.iter().map(describe).collect()
}

#[test]
fn dates_are_spread_along_the_axis_and_each_year_is_named_once() {
    let expected = ["1 Dec 2026", "16 Dec", "31 Dec", "15 Jan 2027", "30 Jan"];
    assert_eq!(dates(0, 60), expected);
    assert_eq!(dates(0, 1), ["1 Dec 2026", "2 Dec"]);
    assert_eq!(dates(0, 0), ["1 Dec 2026"]);
}

#[test]
fn of_releases_that_are_close_together_only_the_newest_is_labelled() {
    let mut calendar = calendar(0, 100);
    for (number, name) in [(30, "a-very-long-name"), (80, "b"), (90, "c")] {
        calendar.releases.push(ReleaseChange {
            day: day(number),
            from: String::new(),
            to: name.to_owned(),
        });
    }
    let markers = Chart::new(&[], Unit::Score, &calendar).markers;
    let labels: Vec<_> = markers.iter().map(|mark| mark.label.as_deref()).collect();
    assert_eq!(labels, [Some("c"), None, Some("a-very-lon…")]);
}
