//! A tile shows one metric of a run: its mean, its interval, and its change from earlier nights.

use af_model::analysis::Summary;
use af_model::judging::Metric;
use af_model::stats::Estimate;

use super::badge::{Badge, Tone};
use super::format;

/// A smaller change would be written as 0.00.
const MIN_CHANGE_SHOWN: f64 = 0.005;
/// A run's scores are compared with those of one week's nights.
const MAX_BASELINE_NIGHTS: usize = 7;

/// One metric of a run.
pub struct Tile {
    /// The metric's definition.
    pub metric: Metric,
    /// Its mean and interval, if anything has a score for it.
    pub estimate: Option<Estimate>,
    /// How far the mean is from that of earlier nights, if there are any.
    pub change: Option<Badge>,
    /// Whether it is worse than on recent nights.
    pub has_regressed: bool,
}

impl Tile {
    /// Returns a tile for each metric of `summary`, compared with the nights of `baseline`.
    pub fn of_each_metric(summary: &Summary, baseline: &[Summary]) -> Vec<Self> {
        summary
            .definitions()
            .map(|metric| Self::new(metric, summary, baseline))
            .collect()
    }

    fn new(metric: &Metric, summary: &Summary, baseline: &[Summary]) -> Self {
        let name = &*metric.name;
        let estimate = summary.metrics.get(name).copied();
        let has_regressed = summary.has_regressed(name);
        let change = match (estimate, usual_mean(metric, summary, baseline)) {
            (Some(tonight), Some(usual)) => Some(change_badge(tonight.mean - usual, has_regressed)),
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

/// Returns the average of a metric's means, over the latest nights that had the same judge for it.
fn usual_mean(metric: &Metric, tonight: &Summary, nights: &[Summary]) -> Option<f64> {
    let means: Vec<_> = nights
        .iter()
        .filter(|night| night.judge_of(metric) == tonight.judge_of(metric))
        .take(MAX_BASELINE_NIGHTS)
        .filter_map(|night| night.mean(&metric.name))
        .collect();
    if means.is_empty() {
        return None;
    }
    Some(means.iter().sum::<f64>() / means.len() as f64)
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
