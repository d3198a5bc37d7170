//! The geometry of a trend's chart. Coordinates are percentages of the chart's box, from its top
//! left corner, so the browser can draw it at any size.

use af_model::ids::RunId;
use af_model::stats::Estimate;
use chrono::NaiveDate;

use super::format;

/// With more points than this, dots would touch, so only the points that matter get one.
const MAX_DOTS: usize = 45;
/// The vertical axis covers at least this much, so that a small change does not look dramatic.
const MIN_AXIS_SPAN: f64 = 0.2;
/// The axis starts no higher than this, which leaves room for that span below a score of 1.
const MAX_AXIS_BOTTOM: f64 = 0.8;
/// This keeps a rounding error, as in 0.6000000000000001, from adding a tenth to the axis.
const ROUNDING_TOLERANCE: f64 = 1e-9;

/// A metric on one day.
pub struct TrendPoint<'a> {
    /// The run that stands for the day.
    pub run_id: &'a RunId,
    /// The day.
    pub day: NaiveDate,
    /// The digest of the run's judge.
    pub judge: &'a str,
    /// The metric's mean and interval.
    pub estimate: Estimate,
    /// Whether the metric was worse than on the nights before.
    pub has_regressed: bool,
}

/// Everything that the template needs to draw a chart.
#[derive(Default)]
pub struct Chart {
    /// The SVG path around the intervals.
    pub band: String,
    /// The SVG path through the means.
    pub line: String,
    /// The points that link to their runs.
    pub dots: Vec<Dot>,
    /// The horizontal lines, from the top down.
    pub gridlines: Vec<Gridline>,
    /// The label at the left end of the horizontal axis.
    pub first_day: String,
    /// The label at its right end.
    pub last_day: String,
}

/// A marked point on the line.
pub struct Dot {
    /// The distance from the left.
    pub x: f64,
    /// The distance from the top.
    pub y: f64,
    /// The run that it links to.
    pub run_id: RunId,
    /// Its tooltip.
    pub label: String,
    /// Whether it marks a regression.
    pub has_regressed: bool,
}

/// A horizontal line at one score.
pub struct Gridline {
    /// The distance from the top.
    pub y: f64,
    /// The score.
    pub label: String,
}

/// The days and the scores that a chart covers.
struct Axes {
    first_day: NaiveDate,
    last_day: NaiveDate,
    bottom: f64,
    top: f64,
}

impl Chart {
    /// Lays out `points`, which are oldest first. The line breaks where a day is missing, and where
    /// the judge changes.
    pub fn new(points: &[TrendPoint]) -> Self {
        let Some(axes) = Axes::around(points) else {
            return Self::default();
        };
        let mut chart = Self {
            gridlines: axes.gridlines(),
            first_day: day_label(axes.first_day),
            last_day: day_label(axes.last_day),
            ..Self::default()
        };
        let has_room_for_all_dots = points.len() <= MAX_DOTS;
        for segment in points.chunk_by(are_connected) {
            chart.line += &axes.line_path(segment);
            chart.band += &axes.band_path(segment);
            // A point with no neighbour has no line, so without a dot it could not be seen.
            let is_isolated = segment.len() == 1;
            for point in segment {
                let is_last = point.day == axes.last_day;
                if has_room_for_all_dots || is_isolated || is_last || point.has_regressed {
                    chart.dots.push(axes.dot(point));
                }
            }
        }
        chart
    }
}

impl Axes {
    /// Returns axes that hold every interval and end on whole tenths, if there is any point.
    fn around(points: &[TrendPoint]) -> Option<Self> {
        let lows = points.iter().map(|point| point.estimate.low);
        let lowest = lows.fold(MAX_AXIS_BOTTOM, f64::min);
        let bottom = (lowest * 10.0).floor() / 10.0;

        let highs = points.iter().map(|point| point.estimate.high);
        let highest = highs.fold(bottom + MIN_AXIS_SPAN, f64::max);
        let top = (highest * 10.0 - ROUNDING_TOLERANCE).ceil() / 10.0;
        Some(Self {
            first_day: points.first()?.day,
            last_day: points.last()?.day,
            bottom,
            top,
        })
    }

    fn x(&self, day: NaiveDate) -> f64 {
        let width = (self.last_day - self.first_day).num_days();
        if width == 0 {
            // A single day is drawn in the middle.
            return 50.0;
        }
        let offset = (day - self.first_day).num_days();
        percentage(offset as f64, width as f64)
    }

    fn y(&self, score: f64) -> f64 {
        percentage(self.top - score, self.top - self.bottom)
    }

    fn gridlines(&self) -> Vec<Gridline> {
        let middle = (self.top + self.bottom) / 2.0;
        let mut gridlines = Vec::new();
        for score in [self.top, middle, self.bottom] {
            gridlines.push(Gridline {
                y: self.y(score),
                label: format::score(score),
            });
        }
        gridlines
    }

    fn line_path(&self, segment: &[TrendPoint]) -> String {
        let mut path = "M".to_owned();
        for point in segment {
            path += &self.vertex(point.day, point.estimate.mean);
        }
        path
    }

    /// Returns a closed path, which goes right along the upper bounds and back along the lower.
    fn band_path(&self, segment: &[TrendPoint]) -> String {
        let mut path = "M".to_owned();
        for point in segment {
            path += &self.vertex(point.day, point.estimate.high);
        }
        for point in segment.iter().rev() {
            path += &self.vertex(point.day, point.estimate.low);
        }
        path + "Z"
    }

    fn vertex(&self, day: NaiveDate, score: f64) -> String {
        format!("{},{} ", self.x(day), self.y(score))
    }

    fn dot(&self, point: &TrendPoint) -> Dot {
        let mut label = format!("{}: {}", point.day, point.estimate);
        if point.has_regressed {
            label += ", a regression";
        }
        Dot {
            x: self.x(point.day),
            y: self.y(point.estimate.mean),
            run_id: point.run_id.clone(),
            label,
            has_regressed: point.has_regressed,
        }
    }
}

fn are_connected(earlier: &TrendPoint, later: &TrendPoint) -> bool {
    earlier.judge == later.judge && (later.day - earlier.day).num_days() == 1
}

/// Returns `part` as a percentage of `whole`, rounded to two decimals to keep the page short.
fn percentage(part: f64, whole: f64) -> f64 {
    let exact = 100.0 * part / whole;
    (exact * 100.0).round() / 100.0
}

fn day_label(day: NaiveDate) -> String {
    day.format("%-d %b").to_string()
}

#[cfg(test)]
mod tests {
    use chrono::Days;

    use super::*;

    fn point<'a>(run_id: &'a RunId, day: u64, judge: &'a str, mean: f64) -> TrendPoint<'a> {
        TrendPoint {
            run_id,
            day: NaiveDate::default() + Days::new(day),
            judge,
            estimate: Estimate {
                mean,
                low: mean - 0.05,
                high: mean + 0.05,
                ..Estimate::default()
            },
            has_regressed: false,
        }
    }

    #[test]
    fn a_missing_day_and_a_new_judge_break_the_line() {
        let run_id = RunId::from("r");
        let chart = Chart::new(&[
            point(&run_id, 1, "a", 0.8),
            point(&run_id, 2, "a", 0.7),
            point(&run_id, 4, "a", 0.8),
            point(&run_id, 5, "b", 0.9),
        ]);
        assert_eq!(chart.line, "M0,50 25,75 M75,50 M100,25 ");
        let labels: Vec<_> = chart.gridlines.iter().map(|line| &line.label).collect();
        assert_eq!(labels, ["1.00", "0.80", "0.60"]);
    }

    #[test]
    fn a_long_trend_marks_only_regressions_isolated_days_and_the_last_day() {
        let run_id = RunId::from("r");
        let mut points: Vec<_> = (0..=100).map(|day| point(&run_id, day, "a", 0.8)).collect();
        points[20].has_regressed = true;
        points[60].judge = "b";
        let marked: Vec<_> = Chart::new(&points).dots.iter().map(|dot| dot.x).collect();
        assert_eq!(marked, [20.0, 60.0, 100.0]);
    }
}
