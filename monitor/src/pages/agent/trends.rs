//! The charts of an agent's metrics: over all its conversations, or with a line for each of some
//! values of a dimension.

use std::collections::{BTreeMap, HashMap};

use af_ledger::{Ledger, NamedIntent};
use af_model::conversation::Dimension;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::Metric;
use af_model::run::Run;
use af_model::stats::Estimate;

use crate::days::RecentDays;
use crate::display::chart::{Calendar, Chart, Interval, TrendPoint, Unit};
use crate::display::links::{self, Subset};

/// One metric over the days.
pub struct Trend {
    pub metric: Metric,
    /// The mean on the chosen day, or else on the last that has one. Several lines have none.
    pub mean: Option<f64>,
    pub chart: Chart,
}

/// The conversations that one line of each chart is about.
pub enum Series {
    /// All of them.
    Whole,
    /// Those that have one value of a dimension.
    Value {
        dimension: Dimension,
        value: String,
        /// Their estimates, by run and then by metric.
        estimates: HashMap<RunId, BTreeMap<String, Estimate>>,
        /// The regressions that are put down to this value.
        regressions: Vec<NamedIntent>,
    },
}

impl Series {
    /// Reads a series for each of `values`.
    pub async fn read_each(
        ledger: &Ledger,
        days: &RecentDays,
        dimension: &Dimension,
        values: &[String],
    ) -> Result<Vec<Self>> {
        let agent_id = &days.agent_id;
        let mut named = Vec::new();
        if *dimension == Dimension::INTENT {
            named = ledger.regressed_intents(agent_id, days.start()).await?;
        }
        let mut series = Vec::new();
        for value in values {
            let estimates = ledger
                .dimension_history(agent_id, days.start(), dimension, value)
                .await?;
            let regressions = named.extract_if(.., |it| it.intent == *value).collect();
            series.push(Self::Value {
                dimension: dimension.clone(),
                value: value.clone(),
                estimates,
                regressions,
            });
        }
        Ok(series)
    }

    /// Returns a metric's point for a run, if the run has final scores for it.
    fn point<'a>(&self, run: &'a Run, metric: &Metric) -> Option<TrendPoint<'a>> {
        let summary = run.summary()?;
        let name = &*metric.name;
        let estimates = match self {
            Self::Whole => &summary.metrics,
            Self::Value { estimates, .. } => estimates.get(&run.id)?,
        };
        let has_regressed = match self {
            Self::Whole => summary.has_regressed(name),
            Self::Value { regressions, .. } => regressions
                .iter()
                .any(|named| named.run_id == run.id && named.metric == name),
        };
        let estimate = estimates.get(name)?;
        let mut text = estimate.to_string();
        if has_regressed {
            text += ", a regression";
        }
        Some(TrendPoint {
            url: self.url_of_day(run, metric),
            day: run.plan.day,
            judge: summary.judge_of(metric),
            interval: Interval {
                value: estimate.mean,
                low: estimate.low,
                high: estimate.high,
            },
            text,
            has_regressed,
        })
    }

    fn url_of_day(&self, run: &Run, metric: &Metric) -> String {
        match self {
            Self::Whole => links::run(&run.id),
            Self::Value {
                dimension, value, ..
            } => links::worst(&run.id, Some(metric), Some(Subset { dimension, value })).to_string(),
        }
    }
}

impl Trend {
    /// Charts a metric over `runs`, which are oldest first.
    pub fn new(metric: &Metric, series: &[Series], runs: &[&Run], calendar: &Calendar) -> Self {
        let mut lines = Vec::new();
        for one in series {
            let points = runs.iter().filter_map(|run| one.point(run, metric));
            lines.push(points.collect::<Vec<_>>());
        }
        let shown_point = match (lines.as_slice(), calendar.chosen_day) {
            ([points], Some(day)) => points.iter().find(|point| point.day == day),
            ([points], None) => points.last(),
            _ => None,
        };
        Self {
            metric: metric.clone(),
            mean: shown_point.map(|point| point.interval.value),
            chart: Chart::new(&lines, Unit::Score, calendar),
        }
    }
}
