//! Reads one small thing from each of an agent's runs, in one query however many runs there are.

use std::cmp::Reverse;
use std::collections::HashMap;

use af_db::{Row, params};
use af_model::analysis::{Category, FindingEvidence, Measure};
use af_model::conversation::Dimension;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::metric::JUDGE_SCORE;
use af_model::time::Time;

use crate::Ledger;
use crate::columns::json;

const OF_AGENT_SINCE: &str = "RUN_ID IN (SELECT RUN_ID FROM @RUN
    WHERE AGENT_ID = $agent_id AND PERIOD_START >= $since:time AND SUMMARY_JSON IS NOT NULL)";

/// A value of a dimension, with how common it is in a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueSize {
    /// The value.
    pub value: String,
    /// The number of scored turns that have it.
    pub turns: u64,
}

/// An intent that a regression's finding names as a cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedIntent {
    /// The run that has the finding.
    pub run_id: RunId,
    /// The name of the metric that regressed.
    pub metric: String,
    /// The intent.
    pub intent: String,
}

impl Ledger {
    /// Returns the values of a dimension that have metrics in each of the agent's runs since a
    /// time. A run's largest value comes first.
    pub async fn value_sizes(
        &self,
        agent_id: &str,
        since: Time,
        dimension: &Dimension,
    ) -> Result<HashMap<RunId, Vec<ValueSize>>> {
        let select = format!(
            "SELECT RUN_ID, DIMENSION_VALUE, SCORES FROM @METRIC
            WHERE {OF_AGENT_SINCE} AND DIMENSION_NAME = $dimension AND METRIC_NAME = $metric"
        );
        let params = params![
            agent_id = agent_id,
            since = since,
            dimension = dimension.name(),
            metric = JUDGE_SCORE,
        ];
        let mut by_run = HashMap::<_, Vec<_>>::new();
        for (run_id, size) in self.query(select, params, read_size).await? {
            by_run.entry(run_id).or_default().push(size);
        }
        for sizes in by_run.values_mut() {
            sizes.sort_by(|a, b| (Reverse(a.turns), &a.value).cmp(&(Reverse(b.turns), &b.value)));
        }
        Ok(by_run)
    }

    /// Returns the intents that the regressions of the agent's runs since a time name as causes.
    pub async fn regressed_intents(&self, agent_id: &str, since: Time) -> Result<Vec<NamedIntent>> {
        let select = format!(
            "SELECT RUN_ID, EVIDENCE_JSON FROM @FINDING
            WHERE {OF_AGENT_SINCE} AND CATEGORY = $category"
        );
        let category = Category::Regression.as_str();
        let params = params![agent_id = agent_id, since = since, category = category];
        Ok(self.query(select, params, read_intents).await?.concat())
    }
}

fn read_size(row: &Row) -> af_db::Result<(RunId, ValueSize)> {
    let size = ValueSize {
        value: row.get("DIMENSION_VALUE")?,
        turns: row.get("SCORES")?,
    };
    Ok((row.parse("RUN_ID")?, size))
}

fn read_intents(row: &Row) -> af_db::Result<Vec<NamedIntent>> {
    let evidence: FindingEvidence = json::read(row, "EVIDENCE_JSON")?.unwrap_or_default();
    let mut named = Vec::new();
    if let Some(Measure::Regression {
        metric, intents, ..
    }) = evidence.measure
    {
        for cause in intents {
            named.push(NamedIntent {
                run_id: row.parse("RUN_ID")?,
                metric: metric.clone(),
                intent: cause.intent,
            });
        }
    }
    Ok(named)
}
