//! An agent's page: a trend for each metric, a night split by each dimension, and the latest runs.

mod splits;
mod trends;

use std::sync::Arc;

use af_ledger::Ledger;
use af_model::conversation::Dimension;
use af_model::fault::Result;
use af_model::ids::RunId;
use af_model::judging::Metric;
use af_model::run::{Run, StoredRun};
use af_views::JudgedRun;
use askama::Template;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::Html;
use chrono::NaiveDate;

use self::splits::Split;
use self::trends::{Series, Trend};
use super::{NO_SUCH_AGENT, read_calendar, read_headings, render};
use crate::App;
use crate::days::{RecentDays, find_agent};
use crate::dimensions::{self, ValueHistory};
use crate::display::chart::ReleaseChange;
use crate::display::heading::RunHeading;
use crate::display::links::{Link, Subset};
use crate::display::{format, links};
use crate::error::{HttpError, HttpResult};
use crate::query::{PERIODS, Parameters};

/// The page lists about a week of runs, and links to the rest.
const MAX_RUNS: u64 = 7;
/// More lines than this cannot be told apart. The style sheet has a colour for each.
const MAX_LINES: usize = 5;
/// The charts mark every release, and the list below them has the latest few.
const MAX_RELEASES_LISTED: usize = 5;

const NO_SUCH_NIGHT: HttpError = HttpError::not_found("That agent has no such run with scores.");

#[derive(Template)]
#[template(path = "agent.html")]
struct AgentPage {
    query: TrendsQuery,
    /// What the period's scores show, if it has any.
    scores: Option<PeriodScores>,
    runs: Vec<RunHeading>,
}

/// What the trends cover.
#[derive(Clone)]
struct TrendsQuery {
    agent_id: String,
    days: u64,
    /// The dimension that splits the trends.
    by: Option<Dimension>,
    /// The only value of that dimension which is charted.
    value: Option<String>,
    /// The run that is marked and split, in place of the latest.
    run_id: Option<RunId>,
}

/// The charts, and the night that the tables split.
struct PeriodScores {
    trends: Vec<Trend>,
    /// The value that each line of a chart stands for. It is empty if the trends are not split.
    line_values: Vec<String>,
    /// The releases that took the lead, oldest first.
    releases: Vec<ReleaseChange>,
    run_id: RunId,
    day: NaiveDate,
    /// The metrics that regressed that night.
    regressed: Vec<Metric>,
    /// The dimensions that the night has values for.
    dimensions: Vec<Dimension>,
    splits: Vec<Split>,
}

/// Shows an agent's trends, over all its conversations or split by a dimension.
pub async fn page(
    State(app): State<Arc<App>>,
    Path(agent_id): Path<String>,
    uri: Uri,
) -> HttpResult<Html<String>> {
    let observer = app.observer();
    let query = TrendsQuery::parse(agent_id, &uri)?;
    let ledger = app.reader.ledger().await?.ok_or(NO_SUCH_AGENT)?;
    let agent = find_agent(ledger, &query.agent_id).await?;
    let agent = agent.ok_or(NO_SUCH_AGENT)?;
    let chosen = read_chosen_run(ledger, &query).await?;

    let mut scores = None;
    let days = RecentDays::read_around(ledger, &agent, query.days, chosen.as_ref(), observer.zone);
    let days = days.await?;
    if let Some(days) = &days
        && let Some(night) = chosen.as_ref().or(days.last_scored())
        && let Some(night) = JudgedRun::if_judged(night)
    {
        scores = Some(PeriodScores::read(ledger, &query, days, night).await?);
    }

    let runs = ledger
        .recent_runs(Some(&query.agent_id), None, MAX_RUNS)
        .await?;
    render(&AgentPage {
        query,
        scores,
        runs: read_headings(ledger, &runs, &observer).await?,
    })
}

impl TrendsQuery {
    fn parse(agent_id: String, uri: &Uri) -> HttpResult<Self> {
        let mut parameters = Parameters::of(uri);
        Ok(Self {
            agent_id,
            days: parameters.take_days()?,
            by: parameters.take_by()?,
            value: parameters.take("value")?,
            run_id: parameters.take("run")?,
        })
    }

    fn subset(&self) -> Option<Subset<'_>> {
        Some(Subset {
            dimension: self.by.as_ref()?,
            value: self.value.as_deref()?,
        })
    }

    fn url(&self) -> Link {
        Link::to(links::agent(&self.agent_id))
            .with("days", self.days)
            .with_optional("run", self.run_id.as_ref())
            .with_optional("by", self.by.as_ref())
            .with_optional("value", self.value.as_ref())
    }

    fn url_of_period(&self, days: u64) -> Link {
        Self {
            days,
            ..self.clone()
        }
        .url()
    }

    fn url_of_whole(&self) -> Link {
        let mut whole = self.clone();
        whole.by = None;
        whole.value = None;
        whole.url()
    }

    fn url_of_split(&self, dimension: &Dimension) -> Link {
        self.url_of_whole().with("by", dimension)
    }

    fn url_of_value(&self, dimension: &Dimension, value: &str) -> Link {
        self.url_of_split(dimension).with("value", value)
    }

    fn url_of_comparison(&self, dimension: &str) -> Link {
        let link = links::compare(&self.agent_id);
        link.with("by", dimension).with("days", self.days)
    }

    fn is_split_by(&self, dimension: &Dimension) -> bool {
        self.by.as_ref() == Some(dimension)
    }
}

async fn read_chosen_run(ledger: &Ledger, query: &TrendsQuery) -> HttpResult<Option<Run>> {
    let Some(run_id) = &query.run_id else {
        return Ok(None);
    };
    match ledger.run(run_id).await?.and_then(StoredRun::into_ours) {
        Some(run) if run.plan.agent_id == query.agent_id && run.summary().is_some() => {
            Ok(Some(run))
        }
        _ => Err(NO_SUCH_NIGHT),
    }
}

impl PeriodScores {
    async fn read(
        ledger: &Ledger,
        query: &TrendsQuery,
        days: &RecentDays,
        JudgedRun { run, summary }: JudgedRun<'_>,
    ) -> Result<Self> {
        let mut line_values = Vec::new();
        let mut series = vec![Series::Whole];
        if let Some(dimension) = &query.by {
            line_values = read_line_values(ledger, days, dimension, query).await?;
            series = Series::read_each(ledger, days, dimension, &line_values).await?;
        }

        let day = run.plan.day;
        let runs = days.scored_with(run);
        let chosen_day = query.run_id.is_some().then_some(day);
        let calendar = read_calendar(ledger, days, &runs, chosen_day).await?;

        // A team can change its own metrics, so the night says which ones are shown.
        let metrics: Vec<_> = summary.definitions().collect();
        let mut trends = Vec::new();
        let mut regressed = Vec::new();
        for &metric in &metrics {
            trends.push(Trend::new(metric, &series, &runs, &calendar));
            if summary.has_regressed(&metric.name) {
                regressed.push(metric.clone());
            }
        }

        let stored = ledger.dimension_metrics(&run.id).await?;
        let dimensions = dimensions::with_values(&stored);
        let mut splits = Vec::new();
        for dimension in &dimensions {
            if query.by.is_none() || query.is_split_by(dimension) {
                splits.push(Split::new(&run.id, dimension, &stored, &metrics));
            }
        }
        Ok(Self {
            trends,
            line_values,
            releases: calendar.releases,
            run_id: run.id.clone(),
            day,
            regressed,
            dimensions,
            splits,
        })
    }

    /// Returns the address of the night's charted conversations, with a metric's worst first.
    fn url_of_worst(&self, query: &TrendsQuery, metric: &Metric) -> Link {
        links::worst(&self.run_id, Some(metric), query.subset())
    }

    /// Returns the address of the night's charted conversations, with the worst overall first.
    fn url_of_results(&self, query: &TrendsQuery) -> Link {
        links::worst(&self.run_id, None, query.subset())
    }
}

async fn read_line_values(
    ledger: &Ledger,
    days: &RecentDays,
    dimension: &Dimension,
    query: &TrendsQuery,
) -> Result<Vec<String>> {
    if let Some(value) = &query.value {
        return Ok(vec![value.clone()]);
    }
    let history = ValueHistory::read(ledger, days, dimension).await?;
    let mut values = history.newest_first();
    values.truncate(MAX_LINES);
    Ok(values)
}
