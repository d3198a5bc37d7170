//! An agent's trends, whole or within one intent or channel, and its last night split by those.

use af_model::analysis::{Dimension, Part};
use af_model::stats::Estimate;
use af_model::verdict::Metric;
use askama::Template;
use axum::extract::{Path, Query, State};
use serde::Deserialize;

use super::{Page, draw};
use crate::Shared;
use crate::api::Asked;
use crate::chart::{Chart, Night};
use crate::problem::Problem;
use crate::show::{Heading, title};

const RUNS_LISTED: u64 = 7;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct View {
    days: Option<u64>,
    by: Option<Dimension>,
    value: Option<String>,
}

#[derive(Template)]
#[template(path = "agent.html")]
struct Agent {
    agent_id: String,
    days: u64,
    within: Option<(Dimension, String)>,
    trends: Vec<Trend>,
    last_night: Option<Heading>,
    splits: Vec<Split>,
    runs: Vec<Heading>,
}

struct Trend {
    metric: Metric,
    title: String,
    last: Option<Estimate>,
    chart: Chart,
}

struct Split {
    dimension: Dimension,
    /// Each value, with an estimate for each trend.
    rows: Vec<(String, Vec<Option<Estimate>>)>,
}

pub async fn page(State(app): Shared, Path(agent_id): Path<String>, view: Asked<View>) -> Page {
    let Query(view) = view?;
    let days = Some(view.days.unwrap_or(30)).filter(|days| (1..=731).contains(days));
    let (days, within) = (
        days.ok_or(Problem::BadRequest("`days` must be from 1 to 731."))?,
        view.by.zip(view.value),
    );
    let nights = app
        .nights(Some(&agent_id), days)
        .await?
        .pop()
        .ok_or(Problem::NotFound("That agent has no runs."))?;
    let (ledger, last) = (&app.context.ledger, nights.last_finished());
    let slices = match &within {
        Some((dimension, value)) => Some(
            ledger
                .part_over_time(&agent_id, nights.runs[0].period_start, *dimension, value)
                .await?,
        ),
        None => None,
    };

    let definitions = last
        .and_then(|run| run.summary.as_ref())
        .into_iter()
        .flat_map(|summary| summary.definitions());
    let trend = |metric: &Metric| {
        let name = metric.name.to_string();
        let points = nights.runs.iter().filter_map(|run| {
            let summary = run.summary.as_ref()?;
            let estimate = slices
                .as_ref()
                .map_or(Some(&summary.metrics), |slices| slices.get(&run.id))?
                .get(&name)?;
            let regressed = within.is_none() && summary.regressed.contains(&name);
            Some(Night {
                run_id: &run.id,
                day: app.day(run),
                judge: &summary.judge,
                estimate: *estimate,
                regressed,
            })
        });
        let points: Vec<_> = points.collect();
        Trend {
            metric: metric.clone(),
            title: title(metric),
            last: points.last().map(|night| night.estimate),
            chart: Chart::new(&points),
        }
    };
    let trends: Vec<_> = definitions.map(trend).collect();

    let parts = match last {
        Some(run) => ledger.parts(&run.id).await?,
        None => Vec::new(),
    };
    let row = |parts: &[Part]| {
        let cell = |trend: &Trend| {
            parts
                .iter()
                .find(|part| part.metric == trend.metric.name)
                .map(|part| part.estimate)
        };
        (parts[0].value.clone(), trends.iter().map(cell).collect())
    };
    let split = |parts: &[Part]| Split {
        dimension: parts[0].dimension,
        rows: parts.chunk_by(|a, b| a.value == b.value).map(row).collect(),
    };
    let splits = parts
        .chunk_by(|a, b| a.dimension == b.dimension)
        .map(split)
        .collect();
    let runs = app
        .runs(Some(&agent_id), None, RUNS_LISTED)
        .await?
        .iter()
        .map(|run| app.heading(run))
        .collect();
    draw(&Agent {
        last_night: last.map(|run| app.heading(run)),
        agent_id,
        days,
        within,
        trends,
        splits,
        runs,
    })
}
