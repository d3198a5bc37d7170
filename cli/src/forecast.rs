//! What a dry run says of the intervals and alarms that its sample would give.

use std::collections::BTreeMap;
use std::time::Duration;

use af_config::{Database, Settings};
use af_db::DbOptions;
use af_ledger::{Ledger, SchemaState};
use af_model::analysis::{Forecast, MetricForecast};
use af_model::judging::Metric;
use af_model::run::Plan;
use af_step::Result;

use crate::describe::in_metric_order;
use crate::output::{or_dash, table};

/// Someone is waiting, and a dry run can do without the ledger.
const MAX_RETRY_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns the forecast from the agent's recent nights. Without a ledger that can be read, it is
/// that of a first night.
pub async fn read(settings: &Settings, plan: &Plan) -> Forecast {
    let found = from_ledger(settings, plan).await.unwrap_or_else(|fault| {
        tracing::warn!(
            "{}: its recent nights are not known: {fault}",
            plan.agent_id
        );
        None
    });
    found.unwrap_or_else(|| Forecast::new(&plan.own_metrics, &[]))
}

/// A dry run records nothing, so this neither creates a ledger nor upgrades one.
async fn from_ledger(settings: &Settings, plan: &Plan) -> Result<Option<Forecast>> {
    let options = DbOptions::from_settings(&settings.with_max_retry_timeout(MAX_RETRY_TIMEOUT))?;
    if matches!(&options.database, Database::Sqlite(file) if !file.exists()) {
        return Ok(None);
    }
    let ledger = Ledger::new(options);
    if ledger.schema_state().await? != SchemaState::Current {
        return Ok(None);
    }
    ledger.forecast(plan, settings.zone).await.map(Some)
}

pub fn describe(agent_id: &str, metrics: &BTreeMap<String, MetricForecast>) -> String {
    let mut rows = Vec::new();
    for name in in_metric_order(metrics.keys()) {
        let forecast = metrics[name];
        rows.push([
            Metric::title_of(name).to_owned(),
            format!("±{:.3}", forecast.half_width),
            or_dash(forecast.detectable_drop.map(|drop| format!("{drop:.2}"))),
        ]);
    }
    let table = table(["METRIC", "95% INTERVAL", "DETECTABLE DROP"], rows);
    format!(
        "\n{agent_id}: what this sample gives, going by recent nights, or at worst if there are \
         none\n{table}"
    )
}
