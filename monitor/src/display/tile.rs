//! A tile shows one metric of a run: its mean, its interval, and its change from the usual level.

use af_model::analysis::Summary;
use af_model::judging::Metric;
use af_model::stats::Estimate;

use super::badge::{Badge, Tone};
use super::format;

/// A smaller change would be written as 0.00.
const MIN_CHANGE_SHOWN: f64 = 0.005;

/// One metric of a run.
pub struct Tile {
    /// The metric's definition.
    pub metric: Metric,
    /// Its mean and interval, if anything has a score for it.
    pub estimate: Option<Estimate>,
    /// How far the mean is from the level that the alarm expected, or that it could not test.
    pub change: Option<Badge>,
    /// Whether it is worse than on recent nights.
    pub has_regressed: bool,
}

impl Tile {
    /// Returns a tile for each metric of `summary`.
    pub fn of_each_metric(summary: &Summary) -> Vec<Self> {
        summary
            .definitions()
            .map(|metric| Self::new(metric, summary))
            .collect()
    }

    fn new(metric: &Metric, summary: &Summary) -> Self {
        let name = &*metric.name;
        let estimate = summary.metrics.get(name).copied();
        let has_regressed = summary.has_regressed(name);
        let change = match (estimate, summary.usual.get(name)) {
            (Some(tonight), Some(&usual)) => {
                // One intent can regress on a night whose overall mean is better than usual.
                let is_worse = metric.goodness(tonight.mean) < metric.goodness(usual);
                Some(change_badge(
                    tonight.mean - usual,
                    has_regressed && is_worse,
                ))
            }
            _ if summary.alarms_off.contains_key(name) => Some(Badge::new(Tone::Plain, "untested")),
            _ => None,
        };
        Self {
            metric: metric.clone(),
            estimate,
            change,
            has_regressed,
        }
    }
}

fn change_badge(change: f64, is_regression: bool) -> Badge {
    let text = if change.abs() < MIN_CHANGE_SHOWN {
        "steady".to_owned()
    } else if change > 0.0 {
        format!("▲ {}", format::score(change))
    } else {
        format!("▼ {}", format::score(-change))
    };
    // Most changes are chance, so only one that the regression test has confirmed gets a colour.
    let tone = if is_regression {
        Tone::Bad
    } else {
        Tone::Plain
    };
    Badge { tone, text }
}
