//! Says whether one set of scores, B, is better or worse than another, A.

mod pairing;

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::Serialize;

pub use self::pairing::{ChangedSession, FirstRun, Pairing, Pairs};
use crate::judging::Metric;
use crate::stats::{Difference, DifferenceBounds, Estimate, INTERVAL_TAIL, SampledDay, pool};

/// Ordinary days differ from each other by about this much, however many sessions they have.
const DAY_TO_DAY_DEVIATION: f64 = 0.01;

crate::spelled_enum! {
    /// What an interval says about B.
    pub enum Change {
        Better = "better",
        Worse = "worse",
        /// The interval holds zero.
        Unclear = "unclear",
    }
}

/// One side's estimates on one day, by metric.
#[derive(Clone, Debug, PartialEq)]
pub struct DayEstimates {
    /// The day that the conversations are from.
    pub day: NaiveDate,
    /// The estimate of each metric.
    pub metrics: BTreeMap<String, Estimate>,
    /// The share of the day's sessions that were sampled.
    pub sampled_share: f64,
}

impl DayEstimates {
    fn of_metric(&self, name: &str) -> Option<SampledDay> {
        Some(SampledDay {
            estimate: *self.metrics.get(name)?,
            sampled_share: self.sampled_share,
        })
    }
}

/// How one metric differs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MetricComparison {
    /// The estimate for A.
    pub a: Estimate,
    /// The estimate for B.
    pub b: Estimate,
    /// B's mean minus A's.
    pub difference: f64,
    /// The lower end of the 95% interval of that difference.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// What the interval says.
    pub outcome: Change,
}

/// How B differs from A.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Differences {
    /// Each metric that both sides have, by name.
    pub metrics: BTreeMap<String, MetricComparison>,
    /// The metrics that are worse even after allowing for how many were compared.
    pub clearly_worse: Vec<String>,
}

/// Compares two sides on each of `metrics`.
pub fn compare(
    metrics: &[Metric],
    a: &[DayEstimates],
    b: &[DayEstimates],
    pairs: &Pairs,
) -> Differences {
    let mut compared = Vec::new();
    for metric in metrics {
        if let (Some(of_a), Some(of_b)) = (pooled(a, metric), pooled(b, metric)) {
            compared.push((metric, of_a, of_b));
        }
    }
    // This is Bonferroni's correction.
    let corrected_tail = INTERVAL_TAIL / compared.len().max(1) as f64;

    let mut differences = Differences::default();
    for (metric, of_a, of_b) in compared {
        let name = metric.name.to_string();
        // Sessions that are in both runs were not held on different days, whenever they were judged.
        let of_days = match pairs.sessions {
            0 => day_to_day_variance(a, b, &name),
            _ => 0.0,
        };
        let difference = Difference::new(&of_a, &of_b, pairs.correlation(&name), of_days);
        if change(metric, difference.bounds(corrected_tail)) == Change::Worse {
            differences.clearly_worse.push(name.clone());
        }
        let bounds = difference.bounds(INTERVAL_TAIL);
        let comparison = MetricComparison {
            a: of_a,
            b: of_b,
            difference: difference.value,
            low: bounds.low,
            high: bounds.high,
            outcome: change(metric, bounds),
        };
        differences.metrics.insert(name, comparison);
    }
    differences
}

fn pooled(side: &[DayEstimates], metric: &Metric) -> Option<Estimate> {
    let days = side.iter().filter_map(|day| day.of_metric(&metric.name));
    pool(&days.collect::<Vec<_>>())
}

fn change(metric: &Metric, bounds: DifferenceBounds) -> Change {
    let has_risen = bounds.low > 0.0;
    if !has_risen && bounds.high >= 0.0 {
        Change::Unclear
    } else if has_risen == metric.higher_is_worse {
        Change::Worse
    } else {
        Change::Better
    }
}

/// Returns the variance that comes from the two sides being on different days. It is zero if each
/// day has the same share of both.
fn day_to_day_variance(a: &[DayEstimates], b: &[DayEstimates], metric: &str) -> f64 {
    let mut share_gaps = BTreeMap::<NaiveDate, f64>::new();
    for (side, sign) in [(a, -1.0), (b, 1.0)] {
        let traffic_on =
            |day: &DayEstimates| day.of_metric(metric).map_or(0.0, |found| found.traffic());
        let traffic: f64 = side.iter().map(traffic_on).sum();
        for day in side {
            *share_gaps.entry(day.day).or_default() += sign * traffic_on(day) / traffic;
        }
    }
    let deviations = share_gaps.values().map(|gap| gap * DAY_TO_DAY_DEVIATION);
    deviations.map(|deviation| deviation.powi(2)).sum()
}

#[cfg(test)]
mod tests;
