//! The metric table. A row is a metric's mean and interval, over a whole run or over one value of a
//! dimension.

use std::collections::{BTreeMap, HashMap};

use af_db::ColumnType::{Integer, LongText, Number, Text, Time as TimeColumn};
use af_db::{Connection, Params, Row, ignore_duplicate, params};
use af_model::analysis::{DimensionMetric, Summary};
use af_model::conversation::Dimension;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::stats::{Estimate, SessionFigures};
use af_model::time::Time;
use chrono::Utc;
use serde_json::json;

use crate::Ledger;
use crate::schema::{ID, Table};

pub static TABLE: Table = Table {
    name: "METRIC",
    primary_key: Some("METRIC_ID"),
    columns: &[
        ("METRIC_ID", ID),
        ("RUN_ID", ID),
        ("ITEM_ID", ID),
        ("METRIC_NAME", Text(128)),
        ("METRIC_VALUE", Number),
        ("CREATED_AT", TimeColumn),
        ("DIMENSION_NAME", Text(32)),
        ("DIMENSION_VALUE", Text(256)),
        ("INTERVAL_LOW", Number),
        ("INTERVAL_HIGH", Number),
        ("SCORES", Integer),
        ("SESSIONS", Integer),
        ("COVERAGE", Number),
        ("STD_ERROR", Number),
        ("EFFECTIVE_SESSIONS", Number),
        ("TOTAL_WEIGHT", Number),
        ("SESSION_MEAN", Number),
        ("SESSION_VARIANCE", Number),
        // The dimension and its value again, as the Python evaluator's readers expect them.
        ("DIMENSIONS_JSON", LongText),
    ],
    indexes: &[
        ("METRIC_PART_IX", "RUN_ID, DIMENSION_VALUE"),
        (
            "METRIC_SIZE_IX",
            "RUN_ID, DIMENSION_NAME, METRIC_NAME, DIMENSION_VALUE, SCORES",
        ),
    ],
};

const COLUMNS_READ: &str = "RUN_ID, DIMENSION_NAME, DIMENSION_VALUE, METRIC_NAME, METRIC_VALUE,
    INTERVAL_LOW, INTERVAL_HIGH, SCORES, SESSIONS, COVERAGE, STD_ERROR, EFFECTIVE_SESSIONS,
    TOTAL_WEIGHT, SESSION_MEAN, SESSION_VARIANCE";

impl Ledger {
    /// Replaces the run's metrics: the overall ones of its summary, and those by dimension.
    pub async fn store_metrics(
        &self,
        run_id: &RunId,
        summary: &Summary,
        by_dimension: &[DimensionMetric],
    ) -> Result<()> {
        let mut rows = Vec::new();
        for (metric, estimate) in &summary.metrics {
            let whole_run = params![
                dimension_name = None::<&str>,
                dimension_value = None::<&str>,
                dimensions_json = "{}",
            ];
            rows.push(row(run_id, rows.len(), metric, estimate).and(whole_run));
        }
        for split in by_dimension {
            let dimension = params![
                dimension_name = split.dimension.name(),
                dimension_value = &split.value,
                dimensions_json = json!({split.dimension.name(): split.value}).to_string(),
            ];
            rows.push(row(run_id, rows.len(), &split.metric, &split.estimate).and(dimension));
        }
        self.replace_rows(&TABLE, run_id, rows).await
    }

    /// Returns the run's metrics by dimension, in the order in which they were stored.
    pub async fn dimension_metrics(&self, run_id: &RunId) -> Result<Vec<DimensionMetric>> {
        let select = format!(
            "SELECT {COLUMNS_READ} FROM @METRIC
            WHERE RUN_ID = $run_id AND DIMENSION_NAME IS NOT NULL ORDER BY METRIC_ID"
        );
        self.query(select, params![run_id = run_id], read).await
    }

    /// Returns the metrics of one value of a dimension in each of the agent's runs since a time,
    /// by run and then by metric.
    pub async fn dimension_history(
        &self,
        agent_id: &str,
        since: Time,
        dimension: &Dimension,
        value: &str,
    ) -> Result<HashMap<RunId, BTreeMap<String, Estimate>>> {
        // The query leaves the dimension out. Given its name, SQLite chooses the index by name, and
        // then scans every value of the dimension in each run.
        let select = format!(
            "SELECT {COLUMNS_READ} FROM @METRIC
            WHERE RUN_ID IN
                (SELECT RUN_ID FROM @RUN WHERE AGENT_ID = $agent_id AND PERIOD_START >= $since:time)
                AND DIMENSION_VALUE = $value"
        );
        let params = params![agent_id = agent_id, since = since, value = value];
        let with_run = |row: &Row| Ok((row.parse::<RunId>("RUN_ID")?, read(row)?));
        let mut by_run = HashMap::<_, BTreeMap<_, _>>::new();
        for (run_id, split) in self.query(select, params, with_run).await? {
            if split.dimension != *dimension {
                continue;
            }
            by_run
                .entry(run_id)
                .or_default()
                .insert(split.metric, split.estimate);
        }
        Ok(by_run)
    }

    /// Replaces all of a run's rows in a table.
    pub(super) async fn replace_rows(
        &self,
        table: &'static Table,
        run_id: &RunId,
        rows: Vec<Params>,
    ) -> Result<()> {
        let delete = format!("DELETE FROM @{} WHERE RUN_ID = $run_id", table.name);
        let run = params![run_id = run_id];
        let replace = move |connection: &mut Connection| {
            connection.execute(&delete, &run)?;
            table.insert(connection, rows.iter().cloned())
        };
        // A duplicate means that another call has just stored the same rows.
        self.db
            .call(move |connection| ignore_duplicate(connection.transaction(&replace)))
            .await
    }
}

fn row(run_id: &RunId, number: usize, metric: &str, estimate: &Estimate) -> Params {
    params![
        metric_id = run_id.metric_id(number),
        run_id = run_id,
        metric_name = metric,
        metric_value = estimate.mean,
        created_at = Utc::now(),
        interval_low = estimate.low,
        interval_high = estimate.high,
        scores = estimate.n,
        sessions = estimate.sessions,
        coverage = estimate.coverage,
        std_error = estimate.std_error,
        effective_sessions = estimate.by_session.effective_sessions,
        total_weight = estimate.by_session.weight,
        session_mean = estimate.by_session.mean,
        session_variance = estimate.by_session.variance,
    ]
}

fn read(row: &Row) -> af_db::Result<DimensionMetric> {
    Ok(DimensionMetric {
        dimension: Dimension::named(&row.get::<String>("DIMENSION_NAME")?),
        value: row.get("DIMENSION_VALUE")?,
        metric: row.get("METRIC_NAME")?,
        estimate: read_estimate(row)?,
    })
}

fn read_estimate(row: &Row) -> af_db::Result<Estimate> {
    let mut estimate = Estimate {
        mean: row.get("METRIC_VALUE")?,
        low: row.get("INTERVAL_LOW")?,
        high: row.get("INTERVAL_HIGH")?,
        n: row.get("SCORES")?,
        sessions: row.get("SESSIONS")?,
        coverage: row.get("COVERAGE")?,
        std_error: row.get("STD_ERROR")?,
        by_session: SessionFigures::default(),
    };
    // Schema version 1 has no figures by session.
    let Some(effective_sessions) = row.get("EFFECTIVE_SESSIONS")? else {
        return Ok(estimate.with_equal_sessions());
    };
    estimate.by_session = SessionFigures {
        effective_sessions,
        weight: row.get("TOTAL_WEIGHT")?,
        mean: row.get("SESSION_MEAN")?,
        variance: row.get("SESSION_VARIANCE")?,
    };
    Ok(estimate)
}
