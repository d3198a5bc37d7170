//! The geometry of a trend's chart. Coordinates are percentages of the chart's box, from its top
//! left corner, so the browser can draw it at any size.

mod axes;

use std::ops::RangeInclusive;

use chrono::NaiveDate;

use self::axes::{Axes, DateLabel, Gridline};

/// With more points than this, dots would touch, so only the points that matter get one.
const MAX_DOTS: usize = 45;
/// A marker's label is cut to this length. Its tooltip has all of it.
const MAX_LABEL_CHARS: usize = 10;
/// A label of that length takes about this share of a narrow chart's width.
const LABEL_WIDTH: f64 = 24.0;

/// What a chart's values are.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Means of scores, of which the axis shows only the range that matters.
    Score,
    /// Shares of the sessions, which the axis shows as percentages from zero.
    Share,
}

/// A value with its 95% interval.
#[derive(Clone, Copy, Default)]
pub struct Interval {
    /// The value.
    pub value: f64,
    /// The lower bound.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
}

/// A metric or a problem on one day.
pub struct TrendPoint<'a> {
    /// The address of the page that shows more of the day.
    pub url: String,
    /// The day.
    pub day: NaiveDate,
    /// The digest of the run's judge.
    pub judge: &'a str,
    /// Its value on that day.
    pub interval: Interval,
    /// The same in words.
    pub text: String,
    /// Whether it was worse than on the nights before.
    pub has_regressed: bool,
}

/// What all the charts of a page have in common.
pub struct Calendar {
    /// The days along the horizontal axis.
    pub days: RangeInclusive<NaiveDate>,
    /// The day that the page is about, if it is about one.
    pub chosen_day: Option<NaiveDate>,
    /// The releases that took the lead in those days, oldest first.
    pub releases: Vec<ReleaseChange>,
}

/// A day on which most turns had another release than before.
pub struct ReleaseChange {
    /// The day.
    pub day: NaiveDate,
    /// The release that led before.
    pub from: String,
    /// The release that leads on that day.
    pub to: String,
}

/// Everything that the template needs to draw a chart.
pub struct Chart {
    /// A line for each series of points, in the same order.
    pub lines: Vec<Line>,
    /// The horizontal lines, from the top down.
    pub gridlines: Vec<Gridline>,
    /// The dates below the chart.
    pub dates: Vec<DateLabel>,
    /// A vertical line for each release.
    pub markers: Vec<Marker>,
    /// The distance of the chosen day from the left.
    pub chosen_x: Option<f64>,
}

/// One series of points.
#[derive(Default)]
pub struct Line {
    /// The SVG path around the intervals. It is empty if the chart has several lines.
    pub band: String,
    /// The SVG path through the means.
    pub path: String,
    /// The points that link to their days.
    pub dots: Vec<Dot>,
}

/// A marked point on a line.
pub struct Dot {
    /// The distance from the left.
    pub x: f64,
    /// The distance from the top.
    pub y: f64,
    /// The address that it links to.
    pub url: String,
    /// Its tooltip.
    pub label: String,
    /// Whether it marks a regression.
    pub has_regressed: bool,
}

/// A vertical line at a release.
pub struct Marker {
    /// The distance from the left.
    pub x: f64,
    /// The start of the release's name, if there is room for it.
    pub label: Option<String>,
    /// Its tooltip.
    pub title: String,
}

impl Chart {
    /// Lays out series of points, each oldest first. A line breaks where a day is missing, and
    /// where the judge changes.
    pub fn new(series: &[Vec<TrendPoint>], unit: Unit, calendar: &Calendar) -> Self {
        let points = series.iter().flatten();
        let intervals: Vec<_> = points.map(|point| point.interval).collect();
        let axes = Axes::around(&intervals, unit, calendar.days.clone());
        let has_room_for_all_dots = intervals.len() <= MAX_DOTS;

        let mut lines = Vec::new();
        for points in series {
            let mut line = Line::default();
            for segment in points.chunk_by(are_connected) {
                line.path += &line_path(&axes, segment);
                if series.len() == 1 {
                    line.band += &band_path(&axes, segment);
                }
                // A point with no neighbour has no line, so without a dot it could not be seen.
                let is_isolated = segment.len() == 1;
                for point in segment {
                    let is_last = point.day == *calendar.days.end();
                    if has_room_for_all_dots || is_isolated || is_last || point.has_regressed {
                        line.dots.push(dot(&axes, point));
                    }
                }
            }
            lines.push(line);
        }
        Self {
            lines,
            gridlines: axes.gridlines(),
            dates: axes.date_labels(),
            markers: markers(&axes, &calendar.releases),
            chosen_x: calendar.chosen_day.map(|day| axes.x(day)),
        }
    }
}

fn are_connected(earlier: &TrendPoint, later: &TrendPoint) -> bool {
    earlier.judge == later.judge && (later.day - earlier.day).num_days() == 1
}

fn line_path(axes: &Axes, segment: &[TrendPoint]) -> String {
    let mut path = "M".to_owned();
    for point in segment {
        path += &vertex(axes, point.day, point.interval.value);
    }
    path
}

/// Returns a closed path, which goes right along the upper bounds and back along the lower.
fn band_path(axes: &Axes, segment: &[TrendPoint]) -> String {
    let mut path = "M".to_owned();
    for point in segment {
        path += &vertex(axes, point.day, point.interval.high);
    }
    for point in segment.iter().rev() {
        path += &vertex(axes, point.day, point.interval.low);
    }
    path + "Z"
}

fn vertex(axes: &Axes, day: NaiveDate, score: f64) -> String {
    format!("{},{} ", axes.x(day), axes.y(score))
}

fn dot(axes: &Axes, point: &TrendPoint) -> Dot {
    let label = format!("{}: {}", point.day, point.text);
    Dot {
        x: axes.x(point.day),
        y: axes.y(point.interval.value),
        url: point.url.clone(),
        label,
        has_regressed: point.has_regressed,
    }
}

/// A label ends at its line. Where labels would overlap, the newest release keeps its own.
fn markers(axes: &Axes, releases: &[ReleaseChange]) -> Vec<Marker> {
    let mut markers = Vec::new();
    let mut free_until = f64::INFINITY;
    for release in releases.iter().rev() {
        let x = axes.x(release.day);
        let mut label = None;
        if x <= free_until {
            label = Some(shorten(&release.to));
            free_until = x - LABEL_WIDTH;
        }
        let title = format!("{}: release {}", release.day, release.to);
        markers.push(Marker { x, label, title });
    }
    markers
}

fn shorten(name: &str) -> String {
    match name.char_indices().nth(MAX_LABEL_CHARS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests;
