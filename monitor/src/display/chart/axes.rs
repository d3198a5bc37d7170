//! Places days and scores in a chart's box, and labels its two axes.

use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate, TimeDelta};

use super::{Interval, Unit};
use crate::display::format;

/// The vertical axis covers at least this much, so that a small change does not look dramatic.
const MIN_AXIS_SPAN: f64 = 0.2;
/// The axis starts no higher than this, which leaves room for that span below a score of 1.
const MAX_AXIS_BOTTOM: f64 = 0.8;
/// This keeps a rounding error, as in 0.6000000000000001, from adding a tenth to the axis.
const ROUNDING_TOLERANCE: f64 = 1e-9;
/// An axis of shares ends at one of these, each of which has a whole percentage as its middle.
const SHARE_AXIS_TOPS: [f64; 7] = [0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 1.0];
/// A chart on a phone has room for the dates at the ends of this many stretches.
const DATE_INTERVALS: i64 = 4;

/// The days and the scores that a chart covers.
pub struct Axes {
    days: RangeInclusive<NaiveDate>,
    unit: Unit,
    bottom: f64,
    top: f64,
}

/// A horizontal line at one score.
pub struct Gridline {
    /// The distance from the top.
    pub y: f64,
    /// The score.
    pub label: String,
}

/// A date below the chart.
pub struct DateLabel {
    /// The distance from the left.
    pub x: f64,
    /// The day and the month.
    pub date: String,
    /// The year, unless the label before has the same.
    pub year: Option<i32>,
}

impl Axes {
    /// Returns axes over `days` that hold every interval.
    pub fn around(intervals: &[Interval], unit: Unit, days: RangeInclusive<NaiveDate>) -> Self {
        let values = match unit {
            Unit::Score => range_of_scores(intervals),
            Unit::Share => range_of_shares(intervals),
        };
        Self {
            days,
            unit,
            bottom: *values.start(),
            top: *values.end(),
        }
    }

    /// Returns a day's distance from the left.
    pub fn x(&self, day: NaiveDate) -> f64 {
        if self.width_in_days() == 0 {
            // A single day is drawn in the middle.
            return 50.0;
        }
        let offset = (day - *self.days.start()).num_days();
        percentage(offset as f64, self.width_in_days() as f64)
    }

    /// Returns a score's distance from the top.
    pub fn y(&self, score: f64) -> f64 {
        percentage(self.top - score, self.top - self.bottom)
    }

    /// Returns the horizontal lines, from the top down.
    pub fn gridlines(&self) -> Vec<Gridline> {
        let middle = (self.top + self.bottom) / 2.0;
        let mut gridlines = Vec::new();
        for value in [self.top, middle, self.bottom] {
            gridlines.push(Gridline {
                y: self.y(value),
                label: match self.unit {
                    Unit::Score => format::score(value),
                    Unit::Share => format!("{:.0}%", value * 100.0),
                },
            });
        }
        gridlines
    }

    /// Returns the dates of the first day, of the last, and of some evenly spaced between them.
    pub fn date_labels(&self) -> Vec<DateLabel> {
        let width = self.width_in_days();
        let intervals = width.min(DATE_INTERVALS);
        let mut labels = Vec::new();
        let mut last_year = None;
        for number in 0..=intervals {
            let day = *self.days.start() + TimeDelta::days(width * number / intervals.max(1));
            let year = Some(day.year());
            labels.push(DateLabel {
                x: self.x(day),
                date: day.format("%-d %b").to_string(),
                year: if year == last_year { None } else { year },
            });
            last_year = year;
        }
        labels
    }

    fn width_in_days(&self) -> i64 {
        (*self.days.end() - *self.days.start()).num_days()
    }
}

/// Returns a range that ends on whole tenths.
fn range_of_scores(intervals: &[Interval]) -> RangeInclusive<f64> {
    let lows = intervals.iter().map(|interval| interval.low);
    let lowest = lows.fold(MAX_AXIS_BOTTOM, f64::min);
    let bottom = (lowest * 10.0).floor() / 10.0;

    let highs = intervals.iter().map(|interval| interval.high);
    let highest = highs.fold(bottom + MIN_AXIS_SPAN, f64::max);
    let top = (highest * 10.0 - ROUNDING_TOLERANCE).ceil() / 10.0;
    bottom..=top
}

/// Returns a range that starts at zero.
fn range_of_shares(intervals: &[Interval]) -> RangeInclusive<f64> {
    let holds_all = |top: &f64| intervals.iter().all(|interval| interval.high <= *top);
    let top = SHARE_AXIS_TOPS.into_iter().find(holds_all);
    0.0..=top.unwrap_or(1.0)
}

/// Returns `part` as a percentage of `whole`, rounded to two decimals to keep the page short.
fn percentage(part: f64, whole: f64) -> f64 {
    let exact = 100.0 * part / whole;
    (exact * 100.0).round() / 100.0
}
