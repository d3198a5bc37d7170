//! The tables that split one night's metrics by each dimension.

use af_model::analysis::DimensionMetric;
use af_model::conversation::Dimension;
use af_model::ids::RunId;
use af_model::judging::Metric;
use af_model::stats::Estimate;

use crate::display::links::{self, Link, Subset};

/// A table of one night's metrics, with a row for each value of a dimension.
pub struct Split {
    pub dimension: Dimension,
    pub rows: Vec<SplitRow>,
}

pub struct SplitRow {
    pub value: String,
    /// The address of the night's turns that have the value.
    pub results_url: Link,
    /// An estimate for each of the page's metrics, in the order of its trends.
    pub estimates: Vec<Option<Estimate>>,
}

impl Split {
    /// Makes a dimension's table from all of a run's metrics by dimension.
    pub fn new(
        run_id: &RunId,
        dimension: &Dimension,
        stored: &[DimensionMetric],
        metrics: &[&Metric],
    ) -> Self {
        let mut rows = Vec::new();
        // The ledger keeps the metrics of one value together.
        for of_value in stored.chunk_by(|a, b| a.dimension == b.dimension && a.value == b.value) {
            if of_value[0].dimension != *dimension {
                continue;
            }
            let value = &of_value[0].value;
            rows.push(SplitRow {
                value: value.clone(),
                results_url: links::worst(run_id, None, Some(Subset { dimension, value })),
                estimates: metrics.iter().map(|it| estimate_of(it, of_value)).collect(),
            });
        }
        Self {
            dimension: dimension.clone(),
            rows,
        }
    }
}

fn estimate_of(metric: &Metric, of_value: &[DimensionMetric]) -> Option<Estimate> {
    let found = of_value.iter().find(|entry| entry.metric == metric.name);
    found.map(|entry| entry.estimate)
}
