//! What a sample of an agent's next night should give, for all its metrics.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Summary;
use crate::judging::Metric;
use crate::stats::Estimate;
use crate::stats::precision::{Spread, sessions_for_half_width};
use crate::stats::regression::MAX_NIGHTS;

/// The spread of each of an agent's metrics, as its recent nights show it.
pub struct Forecast {
    metrics: Vec<MetricSpread>,
}

struct MetricSpread {
    name: String,
    /// On the good nights, which the alarm compares with.
    usual: Spread,
    /// Since the last good night, if the metric has regressed. A worse agent often varies more.
    current: Spread,
}

/// What one metric should give on a sample of some size. The keys of its JSON are an interface.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MetricForecast {
    /// Half the width of its 95% interval.
    pub half_width: f64,
    /// The smallest worsening that the alarm finds that night, 9 times in 10, if there is one.
    pub detectable_drop: Option<f64>,
}

impl Forecast {
    /// Makes the forecast for the built-in metrics and `own_metrics`. `earlier` is oldest first.
    pub fn new(own_metrics: &[Metric], earlier: &[&Summary]) -> Self {
        let tonight = Summary {
            own_metrics: own_metrics.to_vec(),
            ..Summary::default()
        };
        let definitions = tonight.definitions();
        Self {
            metrics: definitions
                .map(|metric| MetricSpread::new(metric, earlier))
                .collect(),
        }
    }

    /// Returns the number of sessions with which every metric's interval reaches about
    /// `half_width` to each side, or less.
    pub fn sessions_for(&self, half_width: f64) -> usize {
        let spreads: Vec<_> = self.metrics.iter().map(|metric| metric.current).collect();
        sessions_for_half_width(half_width, &spreads) as usize
    }

    /// Returns what each metric should give on this many sessions.
    pub fn with_sessions(&self, sessions: u64) -> BTreeMap<String, MetricForecast> {
        let mut by_name = BTreeMap::new();
        for metric in &self.metrics {
            let forecast = MetricForecast {
                half_width: metric.current.half_width(sessions),
                detectable_drop: metric.usual.detectable_drop(sessions, self.metrics.len()),
            };
            by_name.insert(metric.name.clone(), forecast);
        }
        by_name
    }
}

impl MetricSpread {
    fn new(metric: &Metric, earlier: &[&Summary]) -> Self {
        let name = &*metric.name;
        let latest_judge = earlier.last().map(|night| night.judge_of(metric));
        let newest_first = earlier.iter().rev().copied();
        let alike = newest_first.filter(|night| Some(night.judge_of(metric)) == latest_judge);
        let good = estimates(
            alike.clone().filter(|night| !night.has_regressed(name)),
            name,
        );
        let bad = estimates(alike.take_while(|night| night.has_regressed(name)), name);
        let current = if bad.is_empty() { &good } else { &bad };
        Self {
            name: name.to_owned(),
            usual: Spread::new(metric, &good),
            current: Spread::new(metric, current),
        }
    }
}

fn estimates<'a>(nights: impl Iterator<Item = &'a Summary>, metric: &str) -> Vec<Estimate> {
    let found = nights.filter_map(|night| night.metrics.get(metric).copied());
    found.take(MAX_NIGHTS).collect()
}
