//! The geometry of a trend, in percent of its box.

use af_model::stats::Estimate;
use chrono::NaiveDate;

/// With more nights than this, only regressions and the last night get a dot.
const MOST_DOTS: usize = 45;

pub struct Night<'a> {
    pub run_id: &'a str,
    pub day: NaiveDate,
    pub judge: &'a str,
    pub estimate: Estimate,
    pub regressed: bool,
}

#[derive(Default)]
pub struct Chart {
    /// SVG paths: the interval, and the mean.
    pub band: String,
    pub line: String,
    pub dots: Vec<Dot>,
    /// Each gridline's height and value.
    pub ticks: Vec<(f64, String)>,
    pub first_day: String,
    pub last_day: String,
}

pub struct Dot {
    pub x: f64,
    pub y: f64,
    pub run_id: String,
    pub label: String,
    pub regressed: bool,
}

impl Chart {
    /// The line breaks where a day is missing, and where the judge changes.
    pub fn new(nights: &[Night]) -> Self {
        let Some((first, last)) = nights.first().zip(nights.last()) else {
            return Self::default();
        };
        let bottom = (nights
            .iter()
            .map(|night| night.estimate.low)
            .fold(0.8, f64::min)
            * 10.0)
            .floor()
            / 10.0;
        let top = (nights
            .iter()
            .map(|night| night.estimate.high)
            .fold(bottom + 0.2, f64::max)
            * 10.0
            - 1e-9)
            .ceil()
            / 10.0;
        let round = |percent: f64| (percent * 100.0).round() / 100.0;
        let y = |value: f64| round(100.0 * (top - value) / (top - bottom));
        let days = (last.day - first.day).num_days() as f64;
        let x = |night: &Night| {
            if days > 0.0 {
                round(100.0 * (night.day - first.day).num_days() as f64 / days)
            } else {
                50.0
            }
        };

        let mut chart = Self {
            ticks: [top, (top + bottom) / 2.0, bottom]
                .map(|value| (y(value), format!("{value:.2}")))
                .into(),
            first_day: first.day.format("%-d %b").to_string(),
            last_day: last.day.format("%-d %b").to_string(),
            ..Self::default()
        };
        for stretch in nights.chunk_by(|a, b| a.judge == b.judge && (b.day - a.day).num_days() == 1)
        {
            let points = |value: fn(&Estimate) -> f64| {
                stretch
                    .iter()
                    .map(move |night| format!("{},{} ", x(night), y(value(&night.estimate))))
            };
            chart.line += &format!("M{}", points(|it| it.mean).collect::<String>());
            chart.band += &format!(
                "M{}Z",
                points(|it| it.high)
                    .chain(points(|it| it.low).rev())
                    .collect::<String>()
            );
            let is_marked = |night: &&Night| {
                night.regressed
                    || night.day == last.day
                    || nights.len() <= MOST_DOTS
                    || stretch.len() == 1
            };
            chart
                .dots
                .extend(stretch.iter().filter(is_marked).map(|night| Dot {
                    x: x(night),
                    y: y(night.estimate.mean),
                    run_id: night.run_id.to_owned(),
                    label: format!(
                        "{}: {}{}",
                        night.day,
                        night.estimate,
                        if night.regressed {
                            ", a regression"
                        } else {
                            ""
                        }
                    ),
                    regressed: night.regressed,
                }));
        }
        chart
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_day_and_a_new_judge_break_the_line() {
        let night = |day, judge, mean| Night {
            run_id: "r",
            day: NaiveDate::from_ymd_opt(2026, 8, day).unwrap(),
            judge,
            estimate: Estimate {
                mean,
                low: mean - 0.05,
                high: mean + 0.05,
                ..Estimate::default()
            },
            regressed: false,
        };
        let chart = Chart::new(&[
            night(1, "a", 0.8),
            night(2, "a", 0.7),
            night(4, "a", 0.8),
            night(5, "b", 0.9),
        ]);
        assert_eq!(chart.line, "M0,50 25,75 M75,50 M100,25 ");
        assert_eq!(
            chart
                .ticks
                .iter()
                .map(|(_, value)| value.as_str())
                .collect::<Vec<_>>(),
            ["1.00", "0.80", "0.60"]
        );
    }
}
