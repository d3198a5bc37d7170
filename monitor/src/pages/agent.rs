//! An agent's page: a trend for each metric, the last scored day split by each dimension, and the
//! latest runs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use af_ledger::Ledger;
use af_model::analysis::DimensionMetric;
use af_model::conversation::Dimension;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::Metric;
use af_model::run::{DayRuns, Run};
use af_model::stats::Estimate;
use askama::Template;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::Html;
use chrono::{NaiveDate, Utc};
use chrono_tz::Tz;

use super::render;
use crate::App;
use crate::days::RecentDays;
use crate::display::chart::{Chart, TrendPoint};
use crate::display::heading::RunHeading;
use crate::display::{format, links};
use crate::error::{HttpError, HttpResult};
use crate::query::{BAD_PARAMETER, Parameters};

/// The trends cover a month unless the request asks for another period.
const DEFAULT_DAYS: u64 = 30;
/// Two years, one of them a leap year, is the most that one request may read.
const MAX_DAYS: u64 = 731;
/// The periods that the page offers, in days: a week, a month, a quarter and a year.
const PERIODS: [u64; 4] = [7, 30, 90, 365];
/// The page lists about a week of runs, and links to the rest.
const MAX_RUNS: u64 = 7;

const NO_SUCH_AGENT: HttpError = HttpError::not_found("That agent has no runs.");

#[derive(Template)]
#[template(path = "agent.html")]
struct AgentPage {
    agent_id: String,
    query: TrendsQuery,
    trends: Vec<Trend>,
    splits: Vec<Split>,
    runs: Vec<RunHeading>,
}

/// What the trends cover.
struct TrendsQuery {
    days: u64,
    /// The only conversations that count, if not all do.
    subset: Option<Subset>,
}

/// The conversations that have one value of a dimension.
struct Subset {
    dimension: Dimension,
    value: String,
}

/// A subset's estimates, by run and then by metric.
type SubsetHistory = HashMap<RunId, BTreeMap<String, Estimate>>;

/// One metric over the days.
struct Trend {
    metric: Metric,
    /// The mean on the last day that has one.
    last_mean: Option<f64>,
    chart: Chart,
}

/// A table of one day's metrics, with a row for each value of a dimension.
struct Split {
    dimension: Dimension,
    day: NaiveDate,
    rows: Vec<SplitRow>,
}

struct SplitRow {
    value: String,
    /// An estimate for each of the page's metrics, in the order of its trends.
    estimates: Vec<Option<Estimate>>,
}

/// Shows an agent's trends, over all its conversations or over one subset of them.
pub async fn page(
    State(app): State<Arc<App>>,
    Path(agent_id): Path<String>,
    uri: Uri,
) -> HttpResult<Html<String>> {
    let query = TrendsQuery::parse(&uri)?;
    let ledger = app.reader.ledger().await?.ok_or(NO_SUCH_AGENT)?;
    let days = read_days(ledger, &agent_id, query.days, app.zone).await?;
    let days = days.ok_or(NO_SUCH_AGENT)?;

    let mut trends = Vec::new();
    let mut splits = Vec::new();
    // A team can change its own metrics, so the last scored run says which ones are shown.
    if let Some(run) = days.last_scored()
        && let Some(summary) = run.summary()
    {
        let metrics: Vec<_> = summary.definitions().collect();
        trends = read_trends(ledger, &days, &metrics, query.subset.as_ref()).await?;
        splits = read_splits(ledger, run, &metrics).await?;
    }

    let runs = ledger.recent_runs(Some(&agent_id), None, MAX_RUNS).await?;
    render(&AgentPage {
        agent_id,
        query,
        trends,
        splits,
        runs: RunHeading::of_each(&runs, Utc::now(), app.zone),
    })
}

impl TrendsQuery {
    fn parse(uri: &Uri) -> HttpResult<Self> {
        let mut parameters = Parameters::of(uri)?;
        let days = parameters.take("days")?.unwrap_or(DEFAULT_DAYS);
        let dimension = match parameters.take::<String>("by")? {
            Some(name) => Some(Dimension::built_in(&name).ok_or(BAD_PARAMETER)?),
            None => None,
        };
        let value = parameters.take("value")?;
        parameters.reject_unknown()?;

        if !(1..=MAX_DAYS).contains(&days) {
            return Err(HttpError::bad_request("`days` must be from 1 to 731."));
        }
        let subset = match (dimension, value) {
            (Some(dimension), Some(value)) => Some(Subset { dimension, value }),
            _ => None,
        };
        Ok(Self { days, subset })
    }

    /// Returns the relative address of the same trends over another period.
    fn url_for_period(&self, days: u64) -> String {
        match &self.subset {
            Some(subset) => links::trends_of_value(days, &subset.dimension, &subset.value),
            None => format!("?days={days}"),
        }
    }
}

async fn read_days(
    ledger: &Ledger,
    agent_id: &str,
    days: u64,
    zone: Tz,
) -> Result<Option<RecentDays>> {
    let agents = ledger.agents().await?;
    match agents.iter().find(|agent| agent.agent_id == agent_id) {
        Some(agent) => RecentDays::read(ledger, agent, days, zone).await,
        None => Ok(None),
    }
}

async fn read_trends(
    ledger: &Ledger,
    days: &RecentDays,
    metrics: &[&Metric],
    subset: Option<&Subset>,
) -> Result<Vec<Trend>> {
    let subset_history = match subset {
        Some(subset) => Some(read_subset_history(ledger, days, subset).await?),
        None => None,
    };
    let mut trends = Vec::new();
    for &metric in metrics {
        let points: Vec<_> = days
            .iter()
            .filter_map(|day| trend_point(day, metric, subset_history.as_ref()))
            .collect();
        trends.push(Trend {
            metric: metric.clone(),
            last_mean: points.last().map(|point| point.estimate.mean),
            chart: Chart::new(&points),
        });
    }
    Ok(trends)
}

async fn read_subset_history(
    ledger: &Ledger,
    days: &RecentDays,
    subset: &Subset,
) -> Result<SubsetHistory> {
    let since = days.oldest().standing.window().start;
    ledger
        .dimension_history(&days.agent_id, since, &subset.dimension, &subset.value)
        .await
}

/// Returns a metric's point for a day, if the run that stands for the day has final scores for it.
fn trend_point<'a>(
    day: &'a DayRuns,
    metric: &Metric,
    subset_history: Option<&SubsetHistory>,
) -> Option<TrendPoint<'a>> {
    let run = day.standing.ours()?;
    let summary = run.summary()?;
    let estimates = match subset_history {
        Some(history) => history.get(&run.id)?,
        None => &summary.metrics,
    };
    Some(TrendPoint {
        run_id: &run.id,
        day: day.day,
        judge: summary.judge_of(metric),
        estimate: *estimates.get(&*metric.name)?,
        // The regression test is about the whole run, and says nothing about a subset.
        has_regressed: subset_history.is_none() && summary.has_regressed(&metric.name),
    })
}

/// Returns a split for each dimension that the run has metrics for.
async fn read_splits(ledger: &Ledger, run: &Run, metrics: &[&Metric]) -> Result<Vec<Split>> {
    let stored = ledger.dimension_metrics(&run.id).await?;
    let mut splits = Vec::new();
    for dimension in Dimension::BUILT_IN {
        let of_dimension: Vec<_> = stored
            .iter()
            .filter(|entry| entry.dimension == *dimension)
            .collect();
        // The ledger keeps the metrics of one value together.
        let rows: Vec<_> = of_dimension
            .chunk_by(|a, b| a.value == b.value)
            .filter_map(|of_value| split_row(of_value, metrics))
            .collect();
        if !rows.is_empty() {
            splits.push(Split {
                dimension: dimension.clone(),
                day: run.plan.day,
                rows,
            });
        }
    }
    Ok(splits)
}

fn split_row(of_value: &[&DimensionMetric], metrics: &[&Metric]) -> Option<SplitRow> {
    let mut estimates = Vec::new();
    for metric in metrics {
        let found = of_value.iter().find(|entry| entry.metric == metric.name);
        estimates.push(found.map(|entry| entry.estimate));
    }
    Some(SplitRow {
        value: of_value.first()?.value.clone(),
        estimates,
    })
}
